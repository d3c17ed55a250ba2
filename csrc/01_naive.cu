// Rung 1: a thread per output.
//
// Each thread walks along one row of A and down one column of B, straight from global memory.
#include "ladder.cuh"

LADDER_RUNG(types = fp32, arch = sm_75);

constexpr int TILE = tunable("TILE", 32);  // a block is TILE x TILE threads

static_assert(TILE >= 8, "a smaller tile would need too high a grid");
static_assert(TILE * TILE <= 1024, "a block has at most 1024 threads");

__global__ void naive(Problem p) {
  const int row = blockIdx.x * TILE + threadIdx.x;
  const int col = blockIdx.y * TILE + threadIdx.y;
  if (row >= p.m || col >= p.n) return;

  float acc = 0;
  for (int k = 0; k < p.k; ++k) {
    const float a = p.a[row * p.lda + k];
    const float b = p.b[k * p.ldb + col];
    acc += a * b;
  }
  store(p, row, col, acc);
}

void gemm(const Problem& p) {
  const dim3 grid(ceil_div(p.m, TILE), ceil_div(p.n, TILE));
  naive<<<grid, dim3(TILE, TILE), 0, p.stream>>>(p);
}
