// The functions that stand in for CUDA's are compiled against its own headers, and exported from
// the simulator's executable to the rung's library.
#pragma once

#include <cuda.h>
#include <cuda_runtime_api.h>

#include "base/fault.h"

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

namespace sim {

// While one of these exists, the simulator is working, and host code is not what takes the time.
struct InsideRuntime {
  static inline volatile int depth = 0;

  InsideRuntime() { depth = depth + 1; }
  ~InsideRuntime() { depth = depth - 1; }
};

// p.stream, unless that is the default stream.
inline uint64_t callers_stream = 0;

// The call goes on, so that a check can judge its result too.
inline void require_callers_stream(cudaStream_t stream) {
  if (callers_stream == 0 || uint64_t(stream) == callers_stream) return;
  constexpr const char* WHY =
      "This work is not on p.stream. When torch uses any stream but the default one, it would race "
      "with what makes A and B, and with what reads C. Pass p.stream to every launch, as in "
      "<<<grid, block, 0, p.stream>>>, and to cudaMemsetAsync or cudaMemcpyAsync.";
  warn("wrong stream", describe("wrong stream", WHY));
}

// Turn a crash or an endless loop in host code into a fault.
void watch_host_code();

}  // namespace sim
