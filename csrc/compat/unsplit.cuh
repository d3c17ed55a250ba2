// Rung 18's last step: turn a warp's scaled sums back into those of A @ B, or find that they cannot
// be trusted and compute them again in fp32.
#pragma once

#include "split_operands.cuh"
#include "window.cuh"

// What a line demands of a sum's size, before the sum can be trusted. A tiny value meets a factor
// under 2^15, and their product is off by less than 2^-20: fp32's own rounding, in a sum of 16.
// A typical sum is 2^30. A line of zeros gives exact zeros, whatever it meets.
__device__ __forceinline__ float least_sum(Line line) {
  return line.largest == 0 ? -INFINITY : 16.0f * line.tiny;
}

// Undo the lines' scales. Returns whether all the warp's sums are as good as fp32. An infinity or a
// NaN in either line has made the sum NaN, which fails the same test.
template <int PIECES>
__device__ __forceinline__ bool unscale(const Problem& p, const SplitOperands& split, int row,
                                        int col, float (&sums)[PIECES][4]) {
  const int lane = threadIdx.x % WARP_SIZE, y = row + lane / 4;
  auto of_a = [&](int y) { return y < int(p.m) ? split.a.lines[y] : Line{}; };
  auto of_b = [&](int x) { return x < int(p.n) ? split.b.lines[x] : Line{}; };
  const Line rows[] = {of_a(y), of_a(y + 8)};
  bool trusted = true;
#pragma unroll
  for (int j = 0; j < PIECES; ++j) {
    const int x = col + 8 * j + lane % 4 * 2;
    const Line cols[] = {of_b(x), of_b(x + 1)};
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const Line a = rows[i / 2], b = cols[i % 2];
      trusted &= fabsf(sums[j][i]) >= least_sum(a) + least_sum(b);
      const int shift = -a.shift() - b.shift();  // may be beyond a float's range: take two steps
      sums[j][i] = sums[j][i] * power_of_two(shift >> 1) * power_of_two(shift - (shift >> 1));
    }
  }
  return __all_sync(~0u, trusted);
}

// The same sums by plain FMAs, from the original operands. It is slow, and rarely needed.
template <int PIECES>
__device__ __forceinline__ void multiply_in_fp32(const Problem& p, int row, int col,
                                                 float (&sums)[PIECES][4]) {
  const int lane = threadIdx.x % WARP_SIZE;
  const Window a = window_on_a(p).from(row + lane / 4, 0);
  Window b = window_on_b(p).from(0, col + lane % 4 * 2);
  for (auto& piece : sums) piece[0] = piece[1] = piece[2] = piece[3] = 0;
#pragma unroll 1
  for (int k = 0; k < p.k; ++k, b = b.from(1, 0)) {
    const float upper = a.read(0, k), lower = a.read(8, k);
#pragma unroll
    for (int j = 0; j < PIECES; ++j) {
      const float2 two = b.read<float2>(0, 8 * j);
      sums[j][0] += upper * two.x;
      sums[j][1] += upper * two.y;
      sums[j][2] += lower * two.x;
      sums[j][3] += lower * two.y;
    }
  }
}
