// Rung 3's kernel with cp.async and two stages, of which it uses only one.
#include <ptx/cp_async.cuh>

#include "ladder.cuh"
#include "tiles/window.cuh"

LADDER_RUNG(types = fp32, arch = sm_80);

constexpr int TILE = 16;

struct Stage {
  float a_tile[TILE][TILE];
  float b_tile[TILE][TILE];
};

__global__ void overlapped(Problem p) {
  __shared__ Stage stages[2];
  const int y = threadIdx.y, x = threadIdx.x;
  const int row = blockIdx.y * TILE + y, col = blockIdx.x * TILE + x;
  const Window a = window_on_a(p).from(row, x), b = window_on_b(p).from(y, col);

  // Start to copy the tiles at k0. Past the end of K, they are zeros.
  auto load = [&](Stage& stage, int k0) {
    cp_async<4>(&stage.a_tile[y][x], a.at(0, k0), a.holds(0, k0));
    cp_async<4>(&stage.b_tile[y][x], b.at(k0, 0), b.holds(k0, 0));
    cp_async_commit();
  };

  float acc = 0;
  auto multiply = [&](const Stage& stage) {
    for (int k = 0; k < TILE; ++k) acc += stage.a_tile[y][k] * stage.b_tile[k][x];
  };

  for (int k0 = 0; k0 < p.k; k0 += TILE) {
    load(stages[0], k0);
    cp_async_wait<0>();
    __syncthreads();
    multiply(stages[0]);
    __syncthreads();
  }
  store(p, row, col, acc);
}

void gemm(const Problem& p) {
  const dim3 grid(ceil_div(p.n, TILE), ceil_div(p.m, TILE));
  overlapped<<<grid, dim3(TILE, TILE), 0, p.stream>>>(p);
}
