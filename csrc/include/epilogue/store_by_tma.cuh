// The epilogue that hands a warp's outputs to TMA, which writes C while the warp starts its next
// tile. C has a 16-bit type.
#pragma once

#include <ptx/cp_async_bulk.cuh>
#include <ptx/elect.cuh>
#include <ptx/stmatrix.cuh>

#include "epilogue/store_fragments.cuh"
#include "tiles/swizzled_tile.cuh"
#include "tiles/tensor_map.cuh"

using Box = SwizzledTile<16, BOX_COLS, Output>;

// A warp's two boxes of shared memory: it fills one while the other leaves.
struct alignas(1024) StagingBuffer {
  Box boxes[2];
};

// TMA writes whole 16-byte chunks, and cannot add beta * C.
__host__ __device__ inline bool tma_can_store(const Problem& p) {
  const bool aligned = reinterpret_cast<uintptr_t>(p.c) % 16 == 0 && p.ldc % 8 == 0;
  return aligned && p.n % 8 == 0 && p.beta == 0;
}

inline CUtensorMap make_output_map(const Problem& p) {
  return tma_can_store(p) ? make_tensor_map(p.c, p.m, p.n, p.ldc, 16) : CUtensorMap{};
}

// What the epilogue needs of a box's columns, if anything. Each lane loads that of two.
struct BoxColumns {
#ifdef LADDER_OPERANDS
  entry::LoadedColumn own[2];
#endif

  __device__ __forceinline__ static BoxColumns from(const Problem& p, int col) {
#ifdef LADDER_OPERANDS
    const int x = col + threadIdx.x % WARP_SIZE * 2;
    return {{p.column(x), p.column(x + 1)}};
#else
    return {};
#endif
  }
};

// The outputs of one box, rounded, in half as many registers as their accumulators.
struct RoundedBox {
  uint32_t pairs[BOX_COLS / 16][4];  // 16 x 16 values each, as stmatrix takes them

  // From the eight fragments that start at (row, col).
  __device__ __forceinline__ void take(const Problem& p, int row, int col, const float (*acc)[4]) {
    take(p, row, col, acc, BoxColumns::from(p, col));
  }

  __device__ __forceinline__ void take(const Problem& p, int row, int col, const float (*acc)[4],
                                       const BoxColumns& loaded) {
    const int lane = threadIdx.x % WARP_SIZE;
#ifdef LADDER_OPERANDS
    const entry::Column own[] = {loaded.own[0], loaded.own[1]};
#endif
#pragma unroll
    for (int j = 0; j < BOX_COLS / 8; ++j) {
      const int holder = 4 * j + lane % 4, x = col + 2 * holder;
#ifdef LADDER_OPERANDS
      const entry::Column columns[] = {shuffled(own[0], holder), shuffled(own[1], holder)};
      auto output = [&](int i, int y) {
        return p.epilogue(acc[j][i], y, x + i % 2, columns[i % 2], -0.0f);
      };
#else
      auto output = [&](int i, int y) { return p.epilogue(acc[j][i], y, x + i % 2); };
#endif
      const int y = row + lane / 4;
      pairs[j / 2][j % 2 * 2] = output_pair(output(0, y), output(1, y));
      pairs[j / 2][j % 2 * 2 + 1] = output_pair(output(2, y + 8), output(3, y + 8));
    }
  }

  // Put them where TMA can see them. The newest PENDING stores are reading other boxes.
  template <int PENDING>
  __device__ __forceinline__ void stage(Box& box) const {
    const int lane = threadIdx.x % WARP_SIZE;
    tma_store_wait<PENDING>();
    __syncwarp();
#pragma unroll
    for (int x = 0; x < BOX_COLS; x += 16)
      stmatrix(box.at(lane % 16, x + lane / 16 * 8), pairs[x / 16]);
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
  constexpr int BOXES = FRAGMENTS * 8 / BOX_COLS;
  static_assert(BOXES % 2 == 0, "every tile must start with the buffer's first box");
  RoundedBox rounded[BOXES];
#pragma unroll
  for (int i = 0; i < BOXES; ++i) rounded[i].take(p, row, col + i * BOX_COLS, &acc[8 * i]);
#pragma unroll
  for (int i = 0; i < BOXES; ++i) {
    Box& box = buffer.boxes[i % 2];
    rounded[i].stage<1>(box);
    if (elected()) tma_store(c_map, {row, col + i * BOX_COLS}, &box);
    tma_store_commit();
  }
}
