// Rung 3: stage tiles of K in shared memory.
//
// The threads of a block need the same rows of A and columns of B. They fetch a square of each
// together, one value per thread, and then every value is used TILE times.
#include "ladder.cuh"
#include "tiles/window.cuh"

LADDER_RUNG(types = fp32, arch = sm_75, after = 2);

constexpr int TILE = tunable("TILE", 32);  // a block is TILE x TILE threads

static_assert(TILE >= 8, "a smaller tile would need too high a grid");
static_assert(TILE * TILE <= 1024, "a block has at most 1024 threads");

__global__ void shared_memory(Problem p) {
  __shared__ float a_tile[TILE][TILE];
  __shared__ float b_tile[TILE][TILE];

  // A thread past the edge of C stays: its neighbours need the values that it loads.
  const int y = threadIdx.y, x = threadIdx.x;
  const int row = blockIdx.y * TILE + y;
  const int col = blockIdx.x * TILE + x;
  Window a = window_on_a(p).from(row, x);
  Window b = window_on_b(p).from(y, col);

  float acc = 0;
  for (int k0 = 0; k0 < p.k; k0 += TILE) {
    a_tile[y][x] = a.read(0, 0);  // past the edge of A or B it is zero, which adds nothing
    b_tile[y][x] = b.read(0, 0);
    a = a.from(0, TILE);
    b = b.from(TILE, 0);
    __syncthreads();  // nobody reads the tiles until they are whole

    for (int k = 0; k < TILE; ++k) {
      const float a_value = a_tile[y][k];
      const float b_value = b_tile[k][x];
      acc += a_value * b_value;
    }
    __syncthreads();  // nobody overwrites the tiles until all have read them
  }
  store(p, row, col, acc);
}

void gemm(const Problem& p) {
  const dim3 grid(ceil_div(p.n, TILE), ceil_div(p.m, TILE));
  shared_memory<<<grid, dim3(TILE, TILE), 0, p.stream>>>(p);
}
