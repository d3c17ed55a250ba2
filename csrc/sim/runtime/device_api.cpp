// The runtime's calls about the card, streams and errors. A call that would fail on a GPU is a
// fault here, so there is never an error to report.
#include "runtime/api.h"
#include "runtime/launch.h"

using namespace sim;

namespace {

constexpr int L2_BYTES = 50 << 20;

}  // namespace

extern "C" {

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int) {
  const std::map<cudaDeviceAttr, int> known = {
      {cudaDevAttrMultiProcessorCount, card.sm_count},
      {cudaDevAttrComputeCapabilityMajor, 9},
      {cudaDevAttrComputeCapabilityMinor, 0},
      {cudaDevAttrWarpSize, LANES},
      {cudaDevAttrMaxThreadsPerBlock, MAX_THREADS},
      {cudaDevAttrMaxThreadsPerMultiProcessor, SM_THREADS},
      {cudaDevAttrMaxBlocksPerMultiprocessor, SM_BLOCKS},
      {cudaDevAttrMaxRegistersPerBlock, SM_REGISTERS},
      {cudaDevAttrMaxRegistersPerMultiprocessor, SM_REGISTERS},
      {cudaDevAttrMaxSharedMemoryPerBlock, DEFAULT_SHARED_BYTES},
      {cudaDevAttrMaxSharedMemoryPerBlockOptin, card.max_shared_bytes},
      {cudaDevAttrMaxSharedMemoryPerMultiprocessor, SM_SHARED_BYTES},
      {cudaDevAttrL2CacheSize, L2_BYTES},
      {cudaDevAttrCooperativeLaunch, 1},
      {cudaDevAttrClusterLaunch, 1},
  };
  if (!known.count(attribute)) lacks(text("the device attribute ", int(attribute)));
  return *value = known.at(attribute), cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int) {
  cudaDeviceProp& it = *properties = {"the simulator"};
  it.multiProcessorCount = card.sm_count, it.major = 9, it.warpSize = LANES,
  it.l2CacheSize = L2_BYTES;
  it.maxThreadsPerBlock = MAX_THREADS, it.maxThreadsPerMultiProcessor = SM_THREADS;
  it.maxBlocksPerMultiProcessor = SM_BLOCKS,
  it.regsPerBlock = it.regsPerMultiprocessor = SM_REGISTERS;
  it.sharedMemPerBlock = DEFAULT_SHARED_BYTES, it.sharedMemPerBlockOptin = card.max_shared_bytes;
  it.sharedMemPerMultiprocessor = SM_SHARED_BYTES, it.cooperativeLaunch = it.clusterLaunch = 1;
  return cudaSuccess;
}

cudaError_t cudaGetDevice(int* device) { return *device = 0, cudaSuccess; }
cudaError_t cudaGetDeviceCount(int* count) { return *count = 1, cudaSuccess; }
cudaError_t cudaSetDevice(int) { return cudaSuccess; }
cudaError_t cudaDriverGetVersion(int* version) { return *version = CUDART_VERSION, cudaSuccess; }
cudaError_t cudaRuntimeGetVersion(int* version) { return cudaDriverGetVersion(version); }

cudaError_t cudaDeviceSynchronize() { return cudaSuccess; }
cudaError_t cudaStreamSynchronize(cudaStream_t) { return cudaSuccess; }

cudaError_t cudaGetLastError() { return cudaSuccess; }
cudaError_t cudaPeekAtLastError() { return cudaSuccess; }
const char* cudaGetErrorName(cudaError_t error) { return error ? "cudaError" : "cudaSuccess"; }
const char* cudaGetErrorString(cudaError_t error) { return error ? "an error" : "no error"; }

}  // extern "C"
