// The outer product of rung 6, for the kernels after it.
#pragma once

// acc[i][j] += a[i] * b[j], in serpentine order: each row starts with the value of b on which the
// last one ended.
template <int TM, int TN>
__device__ __forceinline__ void add_outer_product(float (&acc)[TM][TN], const float (&a)[TM],
                                                  const float (&b)[TN]) {
#pragma unroll
  for (int i = 0; i < TM; ++i) {
#pragma unroll
    for (int step = 0; step < TN; ++step) {
      const int j = i % 2 == 0 ? step : TN - 1 - step;
      acc[i][j] += a[i] * b[j];
    }
  }
}
