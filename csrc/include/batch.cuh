// What Python passes to every kernel's file: a batch of products whose operands have any strides.
// A rung sees one product of it, as a Problem. The twin of `_Batch` in ladder/_run/launch.py.
#pragma once

#include "problem.cuh"

namespace entry {  // so that a rung's file is free to use these names

// One operand of every product. A batch has two axes, such as sequences and heads, and an operand
// that is broadcast along an axis has a stride of 0 there.
template <class T>
struct Matrices {
  T* first;
  int64_t rows, cols;
  int64_t outer_stride, inner_stride, row_stride, col_stride;

  __host__ __device__ Matrices transposed() const {
    return {first, cols, rows, outer_stride, inner_stride, col_stride, row_stride};
  }

  __host__ __device__ T* matrix(int outer, int inner) const {
    return first + outer * outer_stride + inner * inner_stride;
  }

  __host__ __device__ int64_t offset(int row, int col) const {
    return row * row_stride + col * col_stride;
  }

  // Whether each row is contiguous, apart from the others, and starts on a multiple of 16 bytes.
  __host__ __device__ bool has_aligned_rows() const {
    const int64_t strides = outer_stride | inner_stride | (rows > 1 ? row_stride : 0);
    const bool row_major = (cols == 1 || col_stride == 1) && (rows == 1 || row_stride >= cols);
    return row_major && (reinterpret_cast<uintptr_t>(first) | strides * sizeof(T)) % 16 == 0;
  }
};

using Operand = Matrices<const Element>;

// C = alpha * A @ B + beta * C, outer x inner times. No side is empty, and C is row-major.
struct Batch {
  Operand a, b;
  Matrices<Output> c;
  int outer, inner;
  int splits;  // how many slices of K the caller suggests
  float alpha, beta;
  cudaStream_t stream;
  void* (*allocate)(int64_t bytes);
  int sm_count;

  static Batch of(const Problem& p, int splits = 1) {
    const Operand a{p.a, p.m, p.k, 0, 0, p.lda, 1}, b{p.b, p.k, p.n, 0, 0, p.ldb, 1};
    const Matrices<Output> c{p.c, p.m, p.n, 0, 0, p.ldc, 1};
    return {a, b, c, 1, 1, splits, p.alpha, p.beta, p.stream, p.allocate, p.sm_count};
  }

  __host__ __device__ int count() const { return outer * inner; }

  // One of the products. It takes A and B to be row-major.
  __host__ __device__ Problem problem(int o = 0, int i = 0) const {
    return {c.rows,         c.cols,       a.cols,       a.matrix(o, i), b.matrix(o, i),
            c.matrix(o, i), a.row_stride, b.row_stride, c.row_stride,   alpha,
            beta,           stream,       allocate,     sm_count};
  }
};

}  // namespace entry
