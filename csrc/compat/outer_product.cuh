// The outer product of rung 5, for the rungs after it.
#pragma once

// sums[i][j] += a[i] * b[j]. An FMA has three operands, and the register file delivers two a cycle;
// the third must be one that the FMA before it used. So the rows go left and right in turn, and
// each starts with the value of b on which the last one ended.
template <int TM, int TN>
__device__ __forceinline__ void add_outer_product(float (&sums)[TM][TN], const float (&a)[TM],
                                                  const float (&b)[TN]) {
#pragma unroll
  for (int i = 0; i < TM; ++i) {
#pragma unroll
    for (int step = 0; step < TN; ++step) {
      const int j = i % 2 == 0 ? step : TN - 1 - step;
      sums[i][j] += a[i] * b[j];
    }
  }
}
