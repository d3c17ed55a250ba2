// The epilogue that hands a warp's outputs to TMA, which writes C while the warp starts its next
// tile. C has a 16-bit type.
#pragma once

#include <ptx/cp_async_bulk.cuh>
#include <ptx/elect.cuh>
#include <ptx/stmatrix.cuh>

#include "epilogue/store_fragments.cuh"
#include "tiles/swizzled_tile.cuh"
#include "tiles/tensor_map.cuh"

using Box = SwizzledTile<16, BOX_COLS>;

// A warp's two boxes of shared memory: it fills one while the other leaves.
struct alignas(1024) StagingBuffer {
  Box boxes[2];
};

// TMA writes whole 16-byte chunks, and cannot add beta * C.
__host__ __device__ inline bool tma_can_store(const Problem& p) {
  const bool aligned = reinterpret_cast<uintptr_t>(p.c) % 16 == 0 && p.ldc % CHUNK == 0;
  return aligned && p.n % CHUNK == 0 && p.beta == 0;
}

inline CUtensorMap make_output_map(const Problem& p) {
  return tma_can_store(p) ? make_tensor_map(p.c, p.m, p.n, p.ldc, 16) : CUtensorMap{};
}

// A warp's 16 rows of outputs, rounded, in half as many registers as their accumulators.
template <int FRAGMENTS>
struct RoundedRows {
  static constexpr int BOXES = FRAGMENTS * 8 / BOX_COLS;
  uint32_t pairs[FRAGMENTS / 2][4];  // 16 x 16 values each, as stmatrix takes them

  __device__ __forceinline__ void take(const Problem& p, const float (&acc)[FRAGMENTS][4]) {
#pragma unroll
    for (int j = 0; j < 2 * FRAGMENTS; ++j) {
      pairs[j / 4][j % 4] = output_pair(p, &acc[j / 2][j % 2 * 2]);
    }
  }

  // Put the columns of box number `index` in shared memory, where TMA can see them.
  __device__ __forceinline__ void stage(int index, Box& box) const {
    const int lane = threadIdx.x % WARP_SIZE;
    tma_store_wait<1>();  // the store before last has left this box
    __syncwarp();
#pragma unroll
    for (int x = 0; x < FRAGMENTS * 8; x += 16) {  // registers can be indexed only by constants
      if (x / BOX_COLS != index) continue;
      stmatrix(box.at(lane % 16, x % BOX_COLS + lane / 16 * 8), pairs[x / 16]);
    }
    fence_proxy_async();
    __syncwarp();
  }
};

// As store_fragments. Before the block ends, the warp must call tma_store_wait<0>().
template <int FRAGMENTS>
__device__ __forceinline__ void store_by_tma(const Problem& p, const CUtensorMap& c_map, int row,
                                             int col, const float (&acc)[FRAGMENTS][4],
                                             StagingBuffer& buffer) {
  if (!tma_can_store(p)) return store_fragments(p, row, col, acc);
  RoundedRows<FRAGMENTS> rows;
  static_assert(rows.BOXES % 2 == 0, "every tile must start with the buffer's first box");
  rows.take(p, acc);
#pragma unroll
  for (int index = 0; index < rows.BOXES; ++index) {
    Box& box = buffer.boxes[index % 2];
    rows.stage(index, box);
    if (elected()) tma_store(c_map, {row, col + index * BOX_COLS}, &box);
    tma_store_commit();
  }
}
