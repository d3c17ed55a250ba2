// Launches that <<<...>>> cannot express (sm_90).
#pragma once

#include <cuda_runtime.h>

struct LaunchConfig {
  dim3 grid;
  unsigned threads, shared_bytes = 0, cluster = 1;
  // Programmatic dependent launch: start while the kernel ahead in the stream is still ending. The
  // kernel must then call wait_for_previous_kernel() before it touches global memory.
  bool dependent = false;
};

template <class... Arguments>
void launch_kernel(void (*kernel)(Arguments...), LaunchConfig launch, cudaStream_t stream,
                   const Arguments&... arguments) {
  cudaLaunchAttribute attributes[2] = {};
  cudaLaunchConfig_t config{launch.grid, launch.threads, launch.shared_bytes, stream, attributes};
  if (launch.dependent) {
    attributes[config.numAttrs].id = cudaLaunchAttributeProgrammaticStreamSerialization;
    attributes[config.numAttrs++].val.programmaticStreamSerializationAllowed = true;
  }
  if (launch.cluster > 1) {
    attributes[config.numAttrs].id = cudaLaunchAttributeClusterDimension;
    attributes[config.numAttrs++].val.clusterDim = {launch.cluster, 1, 1};
  }
  cudaLaunchKernelEx(&config, kernel, arguments...);
}
