// Programmatic dependent launch (sm_90): start a kernel while the one ahead of it in the stream is
// still ending. On an older card it is an ordinary launch.
#pragma once

#include <cuda_runtime.h>

struct LaunchSizes {
  unsigned blocks, threads, shared_bytes = 0, cluster = 1;
};

// The kernel must call wait_for_previous_kernel() before it touches global memory.
template <class... Arguments>
void launch_dependent(void (*kernel)(Arguments...), LaunchSizes sizes, cudaStream_t stream,
                      const Arguments&... arguments) {
  cudaLaunchAttribute attributes[] = {{cudaLaunchAttributeProgrammaticStreamSerialization},
                                      {cudaLaunchAttributeClusterDimension}};
  attributes[0].val.programmaticStreamSerializationAllowed = true;
  attributes[1].val.clusterDim = {sizes.cluster, 1, 1};
  const unsigned count = __CUDA_ARCH_LIST__ < 900 ? 0 : sizes.cluster > 1 ? 2 : 1;
  const cudaLaunchConfig_t config{sizes.blocks, sizes.threads, sizes.shared_bytes,
                                  stream,       attributes,    count};
  cudaLaunchKernelEx(&config, kernel, arguments...);
}
