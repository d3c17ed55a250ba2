// cuTensorMapEncodeTiled, with the driver's rules, and the ways to ask for it.
#include <dlfcn.h>

#include "runtime/api.h"
#include "runtime/launch.h"
#include "tensor/tensor_map.h"

using namespace sim;

namespace {

// The driver would only return CUDA_ERROR_INVALID_VALUE.
template <class... Parts>
void require(bool rule_holds, const Parts&... rule) {
  if (!rule_holds) fault("tensor map refused", "cuTensorMapEncodeTiled needs ", rule..., ".");
}

cudaError_t find_entry_point(const char* symbol, void** function, int* status) {
  if (!(*function = dlsym(RTLD_DEFAULT, symbol))) lacks(symbol);
  if (status) *status = 0;
  return cudaSuccess;
}

}  // namespace

extern "C" {

CUresult cuTensorMapEncodeTiled(CUtensorMap* encoded, CUtensorMapDataType data_type,
                                cuuint32_t rank, void* address, const cuuint64_t* sizes,
                                const cuuint64_t* strides, const cuuint32_t* box,
                                const cuuint32_t* steps, CUtensorMapInterleave interleave,
                                CUtensorMapSwizzle swizzle, CUtensorMapL2promotion promotion,
                                CUtensorMapFloatOOBfill fill) {
  constexpr const char* TYPES[] = {"u8",  "u16", "u32",  "s32", "u64",  "s64", "f16",
                                   "f32", "f64", "bf16", "f32", "tf32", "tf32"};
  if (interleave != CU_TENSOR_MAP_INTERLEAVE_NONE) lacks("interleaved tensor maps");
  require(size_t(data_type) < std::size(TYPES), "a data type that Hopper has");
  require(unsigned(swizzle) <= CU_TENSOR_MAP_SWIZZLE_128B,
          "a swizzle of 32, 64 or 128 bytes, or none");
  require(unsigned(promotion) <= CU_TENSOR_MAP_L2_PROMOTION_L2_256B, "an L2 promotion that exists");
  require(rank >= 1 && rank <= TensorMap::MAX_RANK, "from 1 to 5 dimensions, not ", rank);
  require(uint64_t(address) % 16 == 0, "the tensor to start on a multiple of 16 bytes");

  const Type type = *Type::named(TYPES[data_type]);
  TensorMap map{TensorMap::MAGIC,
                type,
                uint8_t(rank),
                uint8_t(swizzle ? 16 << swizzle : 0),
                fill != CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE,
                uint64_t(address)};
  require(!map.fills_nan || type.is_real(), "a floating-point type, to fill with NaN");
  for (unsigned axis = 0; axis < rank; ++axis) {
    const uint64_t stride = axis == 0 ? type.bytes() : strides[axis - 1];
    require(sizes[axis] - 1 < 1ull << 32, "each size to be from 1 to 2^32, not ", sizes[axis]);
    require(axis == 0 || (stride % 16 == 0 && stride < 1ull << 40),
            "each stride to be a multiple of 16 bytes, under 2^40, not ", stride);
    require(box[axis] - 1 < 256, "each side of the box to be from 1 to 256, not ", box[axis]);
    require(steps[axis] - 1 < 8, "each element stride to be from 1 to 8, not ", steps[axis]);
    map.sizes[axis] = sizes[axis], map.strides[axis] = stride, map.box[axis] = box[axis],
    map.steps[axis] = steps[axis];
  }
  const int row_bytes = box[0] * type.bytes();
  require(row_bytes % 16 == 0, "a row of the box to be a multiple of 16 bytes, not ", row_bytes);
  require(!swizzle || row_bytes <= map.swizzle_bytes,
          "a row of the box to be at most the swizzle's ", map.swizzle_bytes, " bytes, not ",
          row_bytes);
  uint64_t box_bytes = row_bytes;
  for (unsigned axis = 1; axis < rank; ++axis)
    box_bytes *= (box[axis] + steps[axis] - 1) / steps[axis];
  require(box_bytes <= SM_SHARED_BYTES, "the box to fit shared memory, and it has ", box_bytes,
          " bytes");
  std::memset(encoded, 0, sizeof *encoded);
  std::memcpy(encoded, &map, sizeof map);
  return CUDA_SUCCESS;
}

CUresult cuInit(unsigned) { return CUDA_SUCCESS; }
CUresult cuGetErrorString(CUresult error, const char** text) {
  return *text = cudaGetErrorString(cudaError_t(error)), CUDA_SUCCESS;
}
CUresult cuGetErrorName(CUresult error, const char** text) { return cuGetErrorString(error, text); }

// Which of these two the headers declare depends on the release, so they are named for the linker.
cudaError_t entry_point(const char*, void**, unsigned long long,
                        int*) asm("cudaGetDriverEntryPoint");
cudaError_t entry_point(const char* symbol, void** function, unsigned long long, int* status) {
  return find_entry_point(symbol, function, status);
}

cudaError_t entry_point_of(const char*, void**, unsigned, unsigned long long,
                           int*) asm("cudaGetDriverEntryPointByVersion");
cudaError_t entry_point_of(const char* symbol, void** function, unsigned, unsigned long long,
                           int* status) {
  return find_entry_point(symbol, function, status);
}

}  // extern "C"
