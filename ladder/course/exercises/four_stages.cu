// Two warps compute 32 x 64 outputs through a pipeline of four stages.
#include <ptx/cp_async.cuh>
#include <ptx/ldmatrix.cuh>
#include <ptx/mma.cuh>

#include "epilogue/store_fragments.cuh"
#include "ladder.cuh"
#include "tiles/swizzled_tile.cuh"
#include "tiles/window.cuh"

LADDER_RUNG(types = fp16, arch = sm_80, align = 16);

constexpr int BM = 32, BN = 64, BK = 64, STAGES = 4;

struct Stage {
  SwizzledTile<BM, BK> a_tile;
  SwizzledTile<BK, BN> b_tile;
};

// Start copying one tile along K, as one group. Past the end of K it copies zeros.
__device__ void load(const Problem& p, Stage& stage, int tile) {
  const Window a = window_on_a(p).from(blockIdx.y * BM, tile * BK);
  const Window b = window_on_b(p).from(tile * BK, blockIdx.x * BN);
  for (int y = threadIdx.x / 8, x = threadIdx.x % 8 * CHUNK; y < BK; y += 8) {
    if (y < BM) cp_async<16>(stage.a_tile.at(y, x), a.at(y, x), a.holds(y, x));
    cp_async<16>(stage.b_tile.at(y, x), b.at(y, x), b.holds(y, x));
  }
  cp_async_commit();
}

__device__ void multiply(float (&acc)[BN / 8][4], Stage& stage) {
  const int warp = threadIdx.x / 32, y = threadIdx.x % 16, x = threadIdx.x % 32 / 16 * CHUNK;
  for (int k = 0; k < BK; k += 16) {
    uint32_t a[4], b[4];
    ldmatrix(a, stage.a_tile.at(16 * warp + y, k + x));
    for (int j = 0; j < BN / 16; ++j) {
      ldmatrix_transposed(b, stage.b_tile.at(k + y, 16 * j + x));
      mma(acc[2 * j], a, b[0], b[1]);
      mma(acc[2 * j + 1], a, b[2], b[3]);
    }
  }
}

__global__ void four_stages(Problem p) {
  __shared__ Stage stages[STAGES];
  float acc[BN / 8][4] = {};

  for (int tile = 0; tile < STAGES - 1; ++tile) load(p, stages[tile], tile);
  for (int tile = 0; tile < ceil_div(p.k, BK); ++tile) {
    cp_async_wait<STAGES - 2>();
    __syncthreads();
    load(p, stages[(tile + STAGES - 1) % STAGES], tile + STAGES - 1);
    multiply(acc, stages[tile % STAGES]);
  }

  store_fragments(p, blockIdx.y * BM + threadIdx.x / 32 * 16, blockIdx.x * BN, acc);
}

void gemm(const Problem& p) {
  const dim3 grid(ceil_div(p.n, BN), ceil_div(p.m, BM));
  four_stages<<<grid, 2 * WARP_SIZE, 0, p.stream>>>(p);
}
