// The tiles of rung 14 and their product, for the rungs after it.
#pragma once

#include <ptx/wgmma.cuh>

#include "tensor_map.cuh"

constexpr int BK = BOX_COLS;  // steps of K in a stage: a row of A's tile is one row of a box

// A's tile is one box. B's is wider than a box may be, so it is several, one after another.
template <int BM, int BN>
struct alignas(1024) WgmmaStage {
  uint16_t a_tile[BM][BK];
  uint16_t b_tile[BN / BOX_COLS][BK][BOX_COLS];

  // A step along K changes only a descriptor's address, which is in its lowest bits.
  __device__ __forceinline__ uint64_t a_descriptor(int row, int k) const {
    return matrix_descriptor(a_tile[row], 0, 1024) + k * sizeof(uint16_t) / 16;
  }

  __device__ __forceinline__ uint64_t b_descriptor(int k) const {
    return matrix_descriptor(b_tile, sizeof(b_tile[0]), 1024) + k * sizeof(b_tile[0][0]) / 16;
  }

  // Start adding, to a warpgroup's sums, the product of B's tile and 64 rows of A's.
  __device__ __forceinline__ void multiply(float (&sums)[BN / 8][4], int row,
                                           bool accumulate = true) const {
    wgmma_fence();
#pragma unroll
    for (int k = 0; k < BK; k += 16) {
      wgmma(sums, a_descriptor(row, k), b_descriptor(k), accumulate || k > 0);
    }
    wgmma_commit();
  }
};
