// 128-bit accesses to floats.
#pragma once

#include "problem.cuh"

// The four floats that start at `first`, whose address must be a multiple of 16.
__device__ __forceinline__ float4& as_float4(float& first) {
  return reinterpret_cast<float4&>(first);
}

__device__ __forceinline__ const float4& as_float4(const float& first) {
  return reinterpret_cast<const float4&>(first);
}

// Write four neighbouring sums to C: with one instruction where C's edge and alignment allow it.
__device__ __forceinline__ void store4(const Problem& p, int row, int col, const float* sums) {
  float* c = &p.c[row * p.ldc + col];
  if (row < p.m && col + 4 <= p.n && p.beta == 0 && reinterpret_cast<uintptr_t>(c) % 16 == 0) {
    const float alpha = p.alpha;
    as_float4(*c) = make_float4(alpha * sums[0], alpha * sums[1], alpha * sums[2], alpha * sums[3]);
  } else {
#pragma unroll
    for (int j = 0; j < 4; ++j) store(p, row, col + j, sums[j]);
  }
}
