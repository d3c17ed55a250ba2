// Describe a matrix to the copy engine. This runs on the host, before the launch.
#pragma once

#include <cuda.h>
#include <cuda_runtime.h>

#include <stdexcept>
#include <string>

// A box is this many 16-bit values wide: 128 bytes, the span of the swizzle.
constexpr int BOX_COLS = 64;

// The encoder belongs to the driver. Asking the runtime for it avoids linking against libcuda,
// which a machine with no GPU lacks.
inline auto tensor_map_encoder() {
  static void* const encoder = [] {
    void* found = nullptr;
    cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", &found, 12000, cudaEnableDefault);
    if (found == nullptr) throw std::runtime_error("the driver cannot make tensor maps: update it");
    return found;
  }();
  return reinterpret_cast<decltype(&cuTensorMapEncodeTiled)>(encoder);
}

// A row-major matrix of 16-bit values, to be moved in boxes of box_rows x BOX_COLS. Its rows must
// start on multiples of 16 bytes.
inline CUtensorMap make_tensor_map(const void* matrix, uint64_t rows, uint64_t cols,
                                   uint64_t stride, uint32_t box_rows) {
  const uint64_t size[] = {cols, rows};  // the fastest-changing dimension comes first
  const uint64_t stride_bytes[] = {stride * 2};
  const uint32_t box[] = {BOX_COLS, box_rows};
  const uint32_t step[] = {1, 1};  // take every element
  CUtensorMap map;
  const CUresult error = tensor_map_encoder()(
      &map, CU_TENSOR_MAP_DATA_TYPE_UINT16,  // a copy cares only for the size of the type
      2, const_cast<void*>(matrix), size, stride_bytes, box, step, CU_TENSOR_MAP_INTERLEAVE_NONE,
      CU_TENSOR_MAP_SWIZZLE_128B,          // rung 12's swizzle, done by the hardware
      CU_TENSOR_MAP_L2_PROMOTION_L2_128B,  // how much L2 fetches on a miss
      CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);  // zeros past the edge, not NaN
  if (error != CUDA_SUCCESS) {
    throw std::runtime_error("the driver refused a tensor map, error " + std::to_string(error));
  }
  return map;
}
