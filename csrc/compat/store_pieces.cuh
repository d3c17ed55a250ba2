// Write to C the sums that mma.sync or wgmma has left spread over a warp's registers.
#pragma once

#include "ladder.cuh"

#if defined(LADDER_FP16) || defined(LADDER_BF16)
// Two sums rounded to 16 bits each, in one register.
__device__ __forceinline__ uint32_t pack(float first, float second) {
  #ifdef LADDER_FP16
  const __half2 pair = __floats2half2_rn(first, second);
  #else
  const __nv_bfloat162 pair = __floats2bfloat162_rn(first, second);
  #endif
  return reinterpret_cast<const uint32_t&>(pair);
}

// Write the upper or `lower` row of four pieces. Its four lanes hold 4 bytes of each piece. They
// trade, so that each has all 16 bytes of one, and between them they write whole sectors.
__device__ __forceinline__ void store_row(Element* row, float alpha, const float (*pieces)[4],
                                          int lower) {
  const int place = threadIdx.x % 4;
  uint32_t words[4];
  for (int j = 0; j < 4; ++j) {
    words[j] = pack(alpha * pieces[j][2 * lower], alpha * pieces[j][2 * lower + 1]);
  }
  auto trade = [&](int distance, uint32_t& first, uint32_t& second) {
    const bool upper = place & distance;
    const uint32_t theirs = __shfl_xor_sync(~0u, upper ? first : second, distance);
    first = upper ? theirs : first;
    second = upper ? second : theirs;
  };
  trade(1, words[0], words[1]);
  trade(1, words[2], words[3]);
  trade(2, words[0], words[2]);
  trade(2, words[1], words[3]);
  reinterpret_cast<uint4*>(row)[place] = make_uint4(words[0], words[1], words[2], words[3]);
}
#else
// Write the upper or `lower` row of four pieces. In fp32, its four lanes fill a sector with each.
__device__ __forceinline__ void store_row(Element* row, float alpha, const float (*pieces)[4],
                                          int lower) {
  for (int j = 0; j < 4; ++j) {
    const float2 two = make_float2(alpha * pieces[j][2 * lower], alpha * pieces[j][2 * lower + 1]);
    reinterpret_cast<float2*>(row)[4 * j + threadIdx.x % 4] = two;
  }
}
#endif

// The warp holds PIECES pieces of 16 x 8 in a line from (row, col). In each, a lane has two
// neighbouring sums of one row, and two more 8 rows below.
template <int PIECES>
__device__ __forceinline__ void store_pieces(const Problem& p, int row, int col,
                                             const float (&sums)[PIECES][4]) {
  const bool inside = row + 16 <= p.m && col + 8 * PIECES <= p.n;
  const bool aligned = (reinterpret_cast<uintptr_t>(p.c) | p.ldc * sizeof(Element)) % 16 == 0;
  const int lane = threadIdx.x % WARP_SIZE;
  row += lane / 4;

  if (PIECES % 4 == 0 && inside && aligned && p.beta == 0) {
#pragma unroll
    for (int j = 0; j + 4 <= PIECES; j += 4) {
      store_row(&p.c[row * p.ldc + col + 8 * j], p.alpha, &sums[j], 0);
      store_row(&p.c[(row + 8) * p.ldc + col + 8 * j], p.alpha, &sums[j], 1);
    }
  } else {
#pragma unroll
    for (int j = 0; j < PIECES; ++j) {
      const int x = col + 8 * j + lane % 4 * 2;
#pragma unroll
      for (int i = 0; i < 4; ++i) store(p, row + i / 2 * 8, x + i % 2, sums[j][i]);
    }
  }
}
