// Split-K: cut K into slices that different blocks multiply, and add their sums up afterwards.
#pragma once

#include "ladder.cuh"

// Slice s covers `depth` steps of K from s * depth. Its sums go to matrix s of `partials`.
struct Slices {
  int count, depth;
  float* partials;  // count x m x stride, or null where one slice writes straight to C
  int64_t stride;

  // At most `wanted` slices, each a multiple of `step` deep, and none of them empty.
  Slices(const Problem& p, int wanted, int step)
      : depth(ceil_div(ceil_div(p.k, wanted), step) * step), stride(ceil_div(p.n, 4) * 4) {
    count = ceil_div(p.k, depth);
    partials = count > 1 ? p.workspace<float>(count * p.m * stride) : nullptr;
  }

  // The problem to launch: with several slices, their sums go to `partials` as they are.
  Problem redirected(Problem p) const {
    if (count == 1) return p;
    p.c = partials;
    p.ldc = stride;
    p.alpha = 1;
    p.beta = 0;
    return p;
  }

  // A slice of that is a problem in its own right.
  __device__ __forceinline__ Problem problem(Problem p, int slice) const {
    const int first = slice * depth;
    p.a += first;
    p.b += first * p.ldb;
    p.c += slice * p.m * p.ldc;
    p.k = min(depth, int(p.k) - first);
    return p;
  }
};

constexpr int ADD_THREADS = 128;

// A thread adds up one output's slices, always in the same order. With atomicAdd the order would be
// that in which the blocks happen to finish, and the last bits would differ from run to run.
__global__ void add_slices(Problem p, Slices slices) {
  const int row = blockIdx.x, col = blockIdx.y * ADD_THREADS + threadIdx.x;
  if (col >= p.n) return;
  float sum = 0;
#pragma unroll 16
  for (int s = 0; s < slices.count; ++s) {
    sum += slices.partials[(s * p.m + row) * slices.stride + col];
  }
  store(p, row, col, sum);
}

inline void launch_add_slices(const Problem& p, const Slices& slices) {
  const dim3 grid(p.m, ceil_div(p.n, ADD_THREADS));
  if (slices.count > 1) add_slices<<<grid, ADD_THREADS, 0, p.stream>>>(p, slices);
}
