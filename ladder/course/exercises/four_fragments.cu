// One warp computes 32 x 32 outputs with WMMA.
#include <mma.h>

#include "ladder.cuh"
#include "tiles/window.cuh"

LADDER_RUNG(types = fp16);

constexpr int TILE = 32;          // a block is one warp, and computes TILE x TILE outputs
constexpr int STRIDE = TILE + 8;  // between the rows of a tile

using namespace nvcuda::wmma;
using FragmentA = fragment<matrix_a, 16, 16, 16, Element, row_major>;
using FragmentB = fragment<matrix_b, 16, 16, 16, Element, row_major>;
using FragmentC = fragment<accumulator, 16, 16, 16, float>;

__global__ void four_fragments(Problem p) {
  __shared__ __align__(32) Element a_tile[TILE][STRIDE];
  __shared__ __align__(32) Element b_tile[TILE][STRIDE];
  __shared__ __align__(32) float c_tile[TILE][STRIDE];
  const int row = blockIdx.y * TILE, col = blockIdx.x * TILE, lane = threadIdx.x;

  FragmentC acc[2][2];
  for (int i = 0; i < 4; ++i) fill_fragment(acc[i / 2][i % 2], 0.0f);

  for (int k0 = 0; k0 < p.k; k0 += TILE) {
    for (int y = 0; y < TILE; ++y) {
      a_tile[y][lane] = window_on_a(p).read(row + y, k0 + lane);
      b_tile[y][lane] = window_on_b(p).read(k0 + y, col + lane);
    }
    __syncthreads();
    for (int k = 0; k < TILE; k += 16) {
      FragmentA a[2];
      FragmentB b[2];
      for (int i = 0; i < 2; ++i) load_matrix_sync(a[i], &a_tile[16 * i][k], STRIDE);
      for (int j = 0; j < 2; ++j) load_matrix_sync(b[j], &b_tile[k][16 * j], STRIDE);
      for (int i = 0; i < 2; ++i) {
        for (int j = 0; j < 2; ++j) mma_sync(acc[i][j], a[i], b[j], acc[i][j]);
      }
    }
    __syncthreads();
  }

  for (int i = 0; i < 4; ++i) {
    store_matrix_sync(&c_tile[i / 2 * 16][i % 2 * 16], acc[i / 2][i % 2], STRIDE, mem_row_major);
  }
  __syncthreads();
  for (int y = 0; y < TILE; ++y) store(p, row + y, col + lane, c_tile[y][lane]);
}

void gemm(const Problem& p) {
  const dim3 grid(ceil_div(p.n, TILE), ceil_div(p.m, TILE));
  four_fragments<<<grid, WARP_SIZE, 0, p.stream>>>(p);
}
