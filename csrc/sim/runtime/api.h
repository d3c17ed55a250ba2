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

// Turn a crash or an endless loop in host code into a fault.
void watch_host_code();

}  // namespace sim
