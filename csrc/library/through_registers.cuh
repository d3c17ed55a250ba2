// What the two tf32 kernels have in common.
//
// In tf32, wgmma reads only K-major tiles from shared memory. But its first operand, X, can come
// from registers, which threads can fill from a tile in either layout. So only the second, Y, must
// be K-major. X is A and Y is B or, with SWAP, the kernel makes C's transpose and X is B.
#pragma once

#include <ptx/ldmatrix.cuh>

#include "pipeline.cuh"
#include "writer.cuh"

constexpr int BX = tunable("BX", 128);  // a tile's width in X, of which a consumer takes 64
constexpr int BY = tunable("BY", 96);
constexpr int BLOCKS_PER_SM = tunable("BLOCKS_PER_SM", 1);
constexpr bool SWAP = tunable("SWAP", true);
constexpr bool X_MN_MAJOR = tunable("X_MN_MAJOR", true);

constexpr int DEPTH = 32;  // steps of K in a stage

template <class X, class Y>
using JobOf = Pipeline<std::conditional_t<SWAP, Y, X>, std::conditional_t<SWAP, X, Y>, BX / 64,
                       BLOCKS_PER_SM>;

// X or Y, out of A and B. It also gives A or B, out of X and Y.
template <bool FIRST, class T, class U>
__host__ __device__ auto& pick(T& first, U& second) {
  if constexpr (FIRST != SWAP) {
    return first;
  } else {
    return second;
  }
}

// Both as rows of K.
inline Operand x_of(const Batch& batch) { return SWAP ? batch.b.transposed() : batch.a; }
inline Operand y_of(const Batch& batch) { return SWAP ? batch.a : batch.b.transposed(); }

inline StreamK schedule(const Batch& batch) {
  return {batch, SWAP ? BY : BX, SWAP ? BX : BY, DEPTH};
}

// A stage's worth of X for a warp's 16 rows: four fragments, each 8 steps of K deep.
template <class Tile>
__device__ __forceinline__ void read_x(uint32_t (&fragments)[4][4], Tile& tile, int warp) {
  const int lane = threadIdx.x % WARP_SIZE;
#pragma unroll
  for (int f = 0; f < 4; ++f) {
    if constexpr (X_MN_MAJOR) {
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        const int k = 8 * f + i / 2 * 4 + lane % 4, line = warp % 2 * 16 + i % 2 * 8 + lane / 4;
        fragments[f][i] = reinterpret_cast<uint32_t&>(*tile.boxes[warp / 2].at(k, line));
      }
    } else {
      ldmatrix(fragments[f], tile.boxes[0].at(16 * warp + lane % 16, 8 * f + lane / 16 * 4));
    }
  }
}

// With SWAP, a fragment's rows are columns of C. Eight lanes still fill a sector between them.
template <class Job>
__device__ __forceinline__ void write_tile(const Job& job, const WorkTile& work, int warp,
                                           const float (&acc)[BY / 8][4]) {
  const Problem p = job.batch.problem(work.outer, work.inner);
  const int lane = threadIdx.x % WARP_SIZE;
  const int rows = int(p.m) - work.row, cols = int(p.n) - work.col;
  auto for_each_output = [&](auto put) {
#pragma unroll
    for (int j = 0; j < BY / 8; ++j) {
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        const int x = 16 * warp + lane / 4 + i / 2 * 8, y = 8 * j + lane % 4 * 2 + i % 2;
        put(SWAP ? y : x, SWAP ? x : y, acc[j][i]);
      }
    }
  };
  if (work.slot >= 0) {
    if (!SWAP) return job.scheduler.put_fragments(work, 16 * warp, 0, acc);
    float* slot = job.scheduler.partial(work.slot, 0, 0);
    for_each_output([&](int y, int x, float sum) {
      if (y < rows) slot[y * BX + x] = sum;
    });
  } else if (p.beta != 0) {
    for_each_output([&](int y, int x, float sum) { store(p, work.row + y, work.col + x, sum); });
  } else if (!SWAP && cols >= BY && (reinterpret_cast<uintptr_t>(p.c) | 4 * p.ldc) % 16 == 0) {
    store_fragments(p, work.row + 16 * warp, work.col, acc);
  } else {
    float* corner = &p.c[work.row * p.ldc + work.col];
    for_each_output([&](int y, int x, float sum) {
      if (y < rows && x < cols) corner[y * p.ldc + x] = p.epilogue(sum, work.row + y, work.col + x);
    });
  }
}
