// Edges without clutter: a load that is guarded against the end of its matrix.
#pragma once

#include "problem.cuh"

// A matrix as seen from one of its elements: everything below it and to its right. A thread sets up
// a window once and slides it along K, so the main loop multiplies no indices.
struct Window {
  const Element* corner;
  int stride;
  int rows, cols;  // left before the edge; zero or less once the corner is past it

  __device__ __forceinline__ bool holds(int row, int col) const { return row < rows && col < cols; }

  __device__ __forceinline__ const Element* at(int row, int col) const {
    return corner + int64_t(row) * stride + col;
  }

  __device__ __forceinline__ Window from(int row, int col) const {
    return {at(row, col), stride, rows - row, cols - col};
  }

  // An element or an aligned vector. Past the edge it is zero, which adds nothing to a sum.
  template <class T = Element>
  __device__ __forceinline__ T read(int row, int col) const {
    if (holds(row, col)) return *reinterpret_cast<const T*>(at(row, col));
    return T{};
  }
};

__device__ __forceinline__ Window window_on_a(const Problem& p) {
  return {p.a, int(p.lda), int(p.m), int(p.k)};
}

__device__ __forceinline__ Window window_on_b(const Problem& p) {
  return {p.b, int(p.ldb), int(p.k), int(p.n)};
}
