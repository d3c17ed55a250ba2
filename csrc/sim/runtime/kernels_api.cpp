// The runtime's calls about kernels: those that nvcc's generated code makes, and those a user may.
#include "memory/spaces.h"
#include "runtime/api.h"
#include "runtime/launch.h"

using namespace sim;

namespace {

struct Configuration {
  dim3 grid, block;
  size_t shared_bytes;
  cudaStream_t stream;
};

std::vector<Configuration> configurations;  // from <<< >>>, on their way to the kernel's stub

Index index_of(dim3 size) { return {size.x, size.y, size.z}; }

Launch launch_of(const cudaLaunchConfig_t& config) {
  Launch launch{index_of(config.gridDim), index_of(config.blockDim), config.dynamicSmemBytes};
  for (unsigned i = 0; i < config.numAttrs; ++i) {
    const auto id = config.attrs[i].id;
    const cudaLaunchAttributeValue& value = config.attrs[i].val;
    if (id == cudaLaunchAttributeCooperative) launch.is_cooperative = value.cooperative;
    if (id == cudaLaunchAttributeClusterDimension)
      launch.cluster = {value.clusterDim.x, value.clusterDim.y, value.clusterDim.z};
    if (id == cudaLaunchAttributeProgrammaticStreamSerialization)
      launch.overlaps_previous = value.programmaticStreamSerializationAllowed;
  }
  return launch;
}

// Each launch runs to its end at once.
cudaError_t run(const void* stub, const Launch& sizes, void** arguments, cudaStream_t stream) {
  require_callers_stream(stream);
  const InsideRuntime inside;
  try {
    launch(host_kernel(stub), sizes, arguments);
  } catch (const std::bad_alloc&) {
    stop(Stop::out_of_memory, "the simulator ran out of memory");
  }
  return cudaSuccess;
}

}  // namespace

extern "C" {

void** __cudaRegisterFatBinary(void*) {
  static void* handle;  // the PTX comes from the build's own file, not from this binary
  return &handle;
}
void __cudaRegisterFatBinaryEnd(void**) {}
void __cudaUnregisterFatBinary(void**) {}
char __cudaInitModule(void**) { return 1; }

void __cudaRegisterFunction(void**, const char* stub, char*, const char* symbol, int, uint3*,
                            uint3*, dim3*, dim3*, int*) {
  register_kernel(stub, symbol);
}

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared_bytes,
                                     cudaStream_t stream) {
  return configurations.push_back({grid, block, shared_bytes, stream}), 0;
}

cudaError_t __cudaPopCallConfiguration(dim3* grid, dim3* block, size_t* shared_bytes,
                                       void* stream) {
  if (configurations.empty()) return cudaErrorMissingConfiguration;
  const Configuration last = configurations.back();
  configurations.pop_back();
  *grid = last.grid, *block = last.block, *shared_bytes = last.shared_bytes;
  *static_cast<cudaStream_t*>(stream) = last.stream;
  return cudaSuccess;
}

cudaError_t cudaLaunchKernel(const void* stub, dim3 grid, dim3 block, void** arguments,
                             size_t shared_bytes, cudaStream_t stream) {
  return run(stub, {index_of(grid), index_of(block), shared_bytes}, arguments, stream);
}

// CUDA 13 launches through a handle, which here is the stub again.
cudaError_t __cudaGetKernel(const void** handle, const void* stub) {
  return *handle = stub, cudaSuccess;
}

cudaError_t __cudaLaunchKernel(const void* stub, dim3 grid, dim3 block, void** arguments,
                               size_t shared_bytes, cudaStream_t stream) {
  return cudaLaunchKernel(stub, grid, block, arguments, shared_bytes, stream);
}

cudaError_t cudaLaunchCooperativeKernel(const void* stub, dim3 grid, dim3 block, void** arguments,
                                        size_t shared_bytes, cudaStream_t stream) {
  return run(stub, {index_of(grid), index_of(block), shared_bytes, {}, true}, arguments, stream);
}

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t* config, const void* stub,
                                void** arguments) {
  return run(stub, launch_of(*config), arguments, config->stream);
}

cudaError_t cudaFuncSetAttribute(const void* stub, cudaFuncAttribute attribute, int value) {
  HostKernel& host = host_kernel(stub);
  if (attribute == cudaFuncAttributeMaxDynamicSharedMemorySize) allow_dynamic_bytes(host, value);
  if (attribute == cudaFuncAttributeNonPortableClusterSizeAllowed)
    host.allows_large_clusters = value;
  return cudaSuccess;
}

cudaError_t cudaFuncSetCacheConfig(const void*, cudaFuncCache) { return cudaSuccess; }

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void* stub) {
  const HostKernel& host = host_kernel(stub);
  const Kernel& kernel = *host.kernel;
  *attributes = {};
  attributes->sharedSizeBytes = kernel.static_bytes;
  attributes->numRegs = kernel.routine.registers;
  attributes->maxThreadsPerBlock =
      kernel.routine.most_threads.value_or(Index{MAX_THREADS}).volume();
  attributes->maxDynamicSharedSizeBytes = host.dynamic_allowance >= 0
                                              ? host.dynamic_allowance
                                              : DEFAULT_SHARED_BYTES - kernel.static_bytes;
  attributes->ptxVersion = attributes->binaryVersion = 90;
  return cudaSuccess;
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, const void* stub,
                                                          int threads, size_t shared_bytes) {
  return *blocks = blocks_per_sm(*host_kernel(stub).kernel, threads, shared_bytes), cudaSuccess;
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks, const void* stub,
                                                                   int threads, size_t shared_bytes,
                                                                   unsigned) {
  return cudaOccupancyMaxActiveBlocksPerMultiprocessor(blocks, stub, threads, shared_bytes);
}

cudaError_t cudaOccupancyMaxActiveClusters(int* clusters, const void* stub,
                                           const cudaLaunchConfig_t* config) {
  const Launch launch = launch_of(*config);
  const Kernel& kernel = *host_kernel(stub).kernel;
  const uint64_t size = launch.cluster.value_or(kernel.routine.cluster.value_or(Index{})).volume();
  *clusters = blocks_per_sm(kernel, launch.threads.volume(), launch.dynamic_bytes) * card.sm_count /
              std::max<uint64_t>(size, 1);
  return cudaSuccess;
}

}  // extern "C"
