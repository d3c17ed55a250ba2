// The one argument that every rung receives.
#pragma once

#include <cuda_runtime.h>

#include <cstdint>
#include <new>

// A rung is built once for each type that it declares.
#if defined(LADDER_FP16)
  #include <cuda_fp16.h>
using Element = __half;
#elif defined(LADDER_BF16)
  #include <cuda_bf16.h>
using Element = __nv_bfloat16;
#elif defined(LADDER_E4M3)
  #include <cuda_fp8.h>
using Element = __nv_fp8_e4m3;
#else
using Element = float;
#endif

#if defined(LADDER_FP16_OUTPUT)
using Output = __half;
#elif defined(LADDER_BF16_OUTPUT)
using Output = __nv_bfloat16;
#else
using Output = float;
#endif

namespace entry {  // so that a rung's file is free to use these names

// A matrix with any strides.
template <class T>
struct Strided {
  const T* first;
  int64_t row_stride, col_stride;

  __device__ __forceinline__ const T& at(int row, int col) const {
    return first[row * row_stride + col * col_stride];
  }
};

// What the epilogue needs to know of one column of C.
struct Column {
  float scale = 1, bias = -0.0f;
};

// The same as memory holds it. A thread waits for the loads only when it converts this.
struct LoadedColumn {
  float scale = 1;
  Output bias = Output(-0.0f);

  __device__ __forceinline__ operator Column() const { return {scale, float(bias)}; }
};

}  // namespace entry

// C = alpha * A @ B + beta * C. No side is empty. A row, a column, an index along K, lda and ldb
// each fit an int. An offset such as row * lda may not, which is why the strides have 64 bits.
// A huge C arrives in panels, with one call of gemm() for each.
struct Problem {
  int64_t m, n, k;
  const Element* a;       // m x k, row-major
  const Element* b;       // k x n, row-major
  Output* c;              // m x n, row-major, with any alignment
  int64_t lda, ldb, ldc;  // elements from the start of one row to the start of the next
  float alpha, beta;
  cudaStream_t stream;
  void* (*allocate)(int64_t bytes);  // behind workspace(), below
  int sm_count;                      // of the GPU that runs it

  // Part four's operands, for a file that declares some. Any other is spared them, since nvcc
  // compiles a kernel differently once its argument passes 128 bytes.
#ifdef LADDER_OPERANDS
  const Output* bias;                      // one for each column, or null
  entry::Strided<Output> gate, residual;   // m x n: a factor of the result, and a term
  entry::Strided<float> scale_a, scale_b;  // what FP8 operands are to be multiplied by
  const int* offs;                         // the row at which each group of A ends, or null
  int groups;                              // each has its own B,
  int64_t group_stride;                    // this many elements after the one before
#endif

  // Uninitialised GPU memory from torch's allocator, for the kernels that this call launches.
  template <class T>
  T* workspace(int64_t count) const {
    void* memory = allocate(count * sizeof(T));
    if (memory == nullptr) throw std::bad_alloc();
    return static_cast<T*>(memory);
  }

  // What becomes of a finished accumulator, on every route to C.
#ifdef LADDER_OPERANDS  // with more steps, which are in epilogue/fused.cuh
  __device__ entry::LoadedColumn column(int col) const;
  __device__ float epilogue(float acc, int row, int col, entry::Column column, float old) const;
  __device__ float epilogue(float acc, int row, int col) const {
    return epilogue(acc, row, col, column(col), -0.0f);
  }
#else
  __device__ __forceinline__ float epilogue(float acc, int, int) const { return alpha * acc; }
#endif
};

#ifdef LADDER_OPERANDS
  #include "epilogue/fused.cuh"
#else
// Write one output to C, unless it lies past the edge. With beta = 0, C is not read: it may hold
// NaN, and 0 * NaN is NaN.
__device__ __forceinline__ void store(const Problem& p, int row, int col, float acc) {
  if (row >= p.m || col >= p.n) return;
  Output* c = &p.c[row * p.ldc + col];
  *c = Output(p.beta == 0 ? p.epilogue(acc, row, col)
                          : p.epilogue(acc, row, col) + p.beta * float(*c));
}
#endif
