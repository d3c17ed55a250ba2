// Rung 5: an outer product in registers.
//
// A thread keeps TM x TN accumulators. Each step of K reads TM values of A and TN of B from shared
// memory, and multiplies every one by every other.
#include "ladder.cuh"
#include "tiles/window.cuh"

LADDER_RUNG(types = fp32, arch = sm_75, after = 4);

constexpr int BM = tunable("BM", 128);  // a block computes BM x BN outputs,
constexpr int BN = tunable("BN", 128);
constexpr int BK = tunable("BK", 32);  // BK steps of K at a time
constexpr int TM = tunable("TM", 8);   // a thread computes TM x TN of them
constexpr int TN = tunable("TN", 8);
// Padding shifts each row of A by one float. It is measured to be faster: the chapter asks why.
constexpr int PAD = tunable("PAD", 1);
// This many blocks must fit an SM at once, which caps the registers that a thread may use.
constexpr int BLOCKS_PER_SM = tunable("BLOCKS_PER_SM", 2);

constexpr int THREADS = (BM / TM) * (BN / TN);
constexpr int A_STEP = THREADS / BK;  // rows of a tile that the block loads at once
constexpr int B_STEP = THREADS / BN;

static_assert(BM % TM == 0 && BN % TN == 0, "the threads' tiles must fill the block's tile");
static_assert(THREADS >= 32 && THREADS <= 1024, "a block has from 32 to 1024 threads");
static_assert(THREADS % BK == 0 && BM % A_STEP == 0, "threads must share A evenly");
static_assert(THREADS % BN == 0 && BK % B_STEP == 0, "threads must share B evenly");
static_assert((BM * (BK + PAD) + BK * BN) * 4 <= 48 * 1024,
              "the tiles must fit 48 KiB of shared memory");

__global__ void __launch_bounds__(THREADS, BLOCKS_PER_SM) blocktiling_2d(Problem p) {
  __shared__ float a_tile[BM][BK + PAD];
  __shared__ float b_tile[BK][BN];
  const int block_row = blockIdx.y * BM, block_col = blockIdx.x * BN;

  // What this thread loads.
  const int a_row = threadIdx.x / BK, a_col = threadIdx.x % BK;
  const int b_row = threadIdx.x / BN, b_col = threadIdx.x % BN;
  Window a = window_on_a(p).from(block_row + a_row, a_col);
  Window b = window_on_b(p).from(b_row, block_col + b_col);

  // What this thread computes.
  const int row = threadIdx.x / (BN / TN) * TM;
  const int col = threadIdx.x % (BN / TN) * TN;
  float acc[TM][TN] = {};

  for (int k0 = 0; k0 < p.k; k0 += BK) {
#pragma unroll
    for (int r = 0; r < BM; r += A_STEP) a_tile[a_row + r][a_col] = a.read(r, 0);
#pragma unroll
    for (int r = 0; r < BK; r += B_STEP) b_tile[b_row + r][b_col] = b.read(r, 0);
    a = a.from(0, BK);
    b = b.from(BK, 0);
    __syncthreads();

#pragma unroll
    for (int k = 0; k < BK; ++k) {
      float a_values[TM], b_values[TN];
      for (int i = 0; i < TM; ++i) a_values[i] = a_tile[row + i][k];
      for (int j = 0; j < TN; ++j) b_values[j] = b_tile[k][col + j];
      for (int i = 0; i < TM; ++i) {
        for (int j = 0; j < TN; ++j) acc[i][j] += a_values[i] * b_values[j];
      }
    }
    __syncthreads();
  }

#pragma unroll
  for (int i = 0; i < TM; ++i) {
#pragma unroll
    for (int j = 0; j < TN; ++j) store(p, block_row + row + i, block_col + col + j, acc[i][j]);
  }
}

void gemm(const Problem& p) {
  const dim3 grid(ceil_div(p.n, BN), ceil_div(p.m, BM));
  blocktiling_2d<<<grid, THREADS, 0, p.stream>>>(p);
}
