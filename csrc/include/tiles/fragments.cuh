// The ldmatrix reads of rung 12, for the kernels after it. They count in 16-byte chunks, so they
// also take fp32, which they round to tf32.
#pragma once

#include <ptx/ldmatrix.cuh>
#include <ptx/mma.cuh>

#include "ladder.cuh"
#include "tiles/swizzled_tile.cuh"

constexpr int MMA_K = 2 * CHUNK;  // steps of K in one mma.sync

__device__ __forceinline__ void round_if_fp32(uint32_t (&fragment)[4]) {
  if constexpr (sizeof(Element) == 4) {
    for (uint32_t& bits : fragment) bits = round_to_tf32(bits);
  }
}

// 16 rows of A from `row`, MMA_K deep. Each lane points at one of their 32 chunks.
template <class Tile>
__device__ __forceinline__ void read_a(uint32_t (&fragment)[4], Tile& tile, int row, int k) {
  const int lane = threadIdx.x % WARP_SIZE;
  ldmatrix(fragment, tile.at(row + lane % 16, k + lane / 16 * CHUNK));
  round_if_fp32(fragment);
}

// Columns 16j to 16j + 15 of B, counted from `col`, a multiple of 32: two registers for the first
// 8, then two for the rest.
template <class Tile>
__device__ __forceinline__ void read_b(uint32_t (&fragment)[4], Tile& tile, int k, int col, int j) {
  const int lane = threadIdx.x % WARP_SIZE;
  if constexpr (sizeof(Element) == 2) {
    ldmatrix_transposed(fragment, tile.at(k + lane % 16, col + 16 * j + lane / 16 * CHUNK));
  } else {  // ldmatrix cannot transpose 32-bit values, so each lane fetches its own
    for (int word = 0; word < 4; ++word) {
      const int y = k + word % 2 * 4 + lane % 4, x = 16 * j + word / 2 * 8;
      // The swizzle repeats every 32 columns, so only x % 32 needs to go through it.
      const Element* first = tile.at(y, x % 32 + lane / 4);
      fragment[word] = round_to_tf32(__float_as_uint(first[col + x / 32 * 32]));
    }
  }
}
