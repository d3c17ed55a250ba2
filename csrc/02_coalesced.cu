// Rung 2: neighbouring lanes touch neighbouring addresses.
//
// A warp is 32 threads in a row along threadIdx.x. Give them 32 columns instead of 32 rows, and
// they read one value of A and one unbroken run of B.
#include "ladder.cuh"

LADDER_RUNG(types = fp32, arch = sm_75, after = 1);

constexpr int TILE = tunable("TILE", 32);  // a block is TILE x TILE threads

static_assert(TILE >= 8, "a smaller tile would need too high a grid");
static_assert(TILE * TILE <= 1024, "a block has at most 1024 threads");

__global__ void coalesced(Problem p) {
  const int row = blockIdx.y * TILE + threadIdx.y;
  const int col = blockIdx.x * TILE + threadIdx.x;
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
  const dim3 grid(ceil_div(p.n, TILE), ceil_div(p.m, TILE));
  coalesced<<<grid, dim3(TILE, TILE), 0, p.stream>>>(p);
}
