// Describe a matrix to TMA. This runs on the host, before the launch.
#pragma once

#include <cuda.h>
#include <cuda_runtime.h>

#include <stdexcept>
#include <string>

// A full box is 128 bytes wide, the span of the swizzle. That is this many 16-bit values.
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

// An axis of a batch of matrices. An axis of one needs an aligned stride all the same.
struct BatchAxis {
  uint64_t size = 1, stride = 16;
};

// A copy cares only for the size of the type, unless it is to round floats to tf32.
struct Tf32 {
  float value;
};

template <class T>
constexpr CUtensorMapDataType TENSOR_MAP_TYPE = sizeof(T) == 1   ? CU_TENSOR_MAP_DATA_TYPE_UINT8
                                                : sizeof(T) == 2 ? CU_TENSOR_MAP_DATA_TYPE_UINT16
                                                                 : CU_TENSOR_MAP_DATA_TYPE_UINT32;
template <>
constexpr CUtensorMapDataType TENSOR_MAP_TYPE<Tf32> = CU_TENSOR_MAP_DATA_TYPE_TFLOAT32;

// A row-major matrix, or a batch of them, to be moved in boxes of box_rows rows of 128 bytes. Its
// rows must start on multiples of 16 bytes. A narrower box's rows still land 128 bytes apart.
template <class T>
CUtensorMap make_tensor_map(const T* matrix, uint64_t rows, uint64_t cols, uint64_t stride,
                            uint32_t box_rows, BatchAxis inner = {}, BatchAxis outer = {},
                            uint32_t box_cols = 128 / sizeof(T)) {
  const uint64_t size[] = {cols, rows, inner.size, outer.size};  // the fastest-changing comes first
  const uint64_t stride_bytes[] = {stride * sizeof(T), inner.stride * sizeof(T),
                                   outer.stride * sizeof(T)};
  const uint32_t box[] = {box_cols, box_rows, 1, 1};
  const uint32_t step[] = {1, 1, 1, 1};  // take every element
  CUtensorMap map;
  const CUresult error =
      tensor_map_encoder()(&map, TENSOR_MAP_TYPE<T>, 4, const_cast<T*>(matrix), size, stride_bytes,
                           box, step, CU_TENSOR_MAP_INTERLEAVE_NONE,
                           CU_TENSOR_MAP_SWIZZLE_128B,  // rung 12's swizzle, done by the hardware
                           CU_TENSOR_MAP_L2_PROMOTION_L2_128B,  // how much L2 fetches on a miss
                           CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);  // zeros past the edge, not NaN
  if (error != CUDA_SUCCESS) {
    throw std::runtime_error("the driver refused a tensor map, error " + std::to_string(error));
  }
  return map;
}
