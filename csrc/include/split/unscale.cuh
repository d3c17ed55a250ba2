// Rung 18's last step: turn a warp's scaled accumulators back into those of A @ B, or find that
// they cannot be trusted and compute them again in fp32.
#pragma once

#include "split/operands.cuh"
#include "tiles/window.cuh"

// What a row or column demands of a sum's size, before the sum can be trusted. A tiny value meets a
// factor under 2^15, and their product is off by less than 2^-20: fp32's own rounding, in a sum
// of 16. A typical sum is 2^30. A row of zeros gives exact zeros, whatever it meets.
__device__ __forceinline__ float least_trusted(Scaling scaling) {
  return scaling.largest == 0 ? -INFINITY : 16.0f * scaling.tiny;
}

// Undo the scaling. Returns whether all the warp's accumulators are as good as fp32. An
// infinity or a NaN in its row or column has made the sum NaN, which fails the same test.
template <int FRAGMENTS>
__device__ __forceinline__ bool unscale(const Problem& p, const SplitOperands& split, int row,
                                        int col, float (&acc)[FRAGMENTS][4]) {
  const int lane = threadIdx.x % WARP_SIZE, y = row + lane / 4;
  auto of_a = [&](int y) { return y < int(p.m) ? split.a.scalings[y] : Scaling{}; };
  auto of_b = [&](int x) { return x < int(p.n) ? split.b.scalings[x] : Scaling{}; };
  const Scaling rows[] = {of_a(y), of_a(y + 8)};
  bool trusted = true;
#pragma unroll
  for (int j = 0; j < FRAGMENTS; ++j) {
    const int x = col + 8 * j + lane % 4 * 2;
    const Scaling cols[] = {of_b(x), of_b(x + 1)};
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const Scaling a = rows[i / 2], b = cols[i % 2];
      const float least = least_trusted(a) + least_trusted(b);
      trusted &= y + i / 2 * 8 >= int(p.m) || x + i % 2 >= int(p.n) || fabsf(acc[j][i]) >= least;
      const int shift = -a.shift() - b.shift();  // may be beyond a float's range: take two steps
      acc[j][i] = acc[j][i] * power_of_two(shift >> 1) * power_of_two(shift - (shift >> 1));
    }
  }
  return __all_sync(~0u, trusted);
}

// The same accumulators by plain FMAs, from the original operands. It is slow, and rarely needed.
template <int FRAGMENTS>
__device__ __forceinline__ void multiply_in_fp32(const Problem& p, int row, int col,
                                                 float (&acc)[FRAGMENTS][4]) {
  const int lane = threadIdx.x % WARP_SIZE;
  const Window a = window_on_a(p).from(row + lane / 4, 0);
  Window b = window_on_b(p).from(0, col + lane % 4 * 2);
  for (auto& fragment : acc) fragment[0] = fragment[1] = fragment[2] = fragment[3] = 0;
#pragma unroll 1
  for (int k = 0; k < p.k; ++k, b = b.from(1, 0)) {
    const float upper = a.read(0, k), lower = a.read(8, k);
#pragma unroll
    for (int j = 0; j < FRAGMENTS; ++j) {
      const float2 two = b.read<float2>(0, 8 * j);
      acc[j][0] += upper * two.x;
      acc[j][1] += upper * two.y;
      acc[j][2] += lower * two.x;
      acc[j][3] += lower * two.y;
    }
  }
}
