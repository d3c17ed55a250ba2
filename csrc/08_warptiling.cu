// Rung 8: block, warp and thread tiles.
//
// Shared memory serves a warp, not a thread, so what counts is how many different values a warp
// asks for. Its lanes now form a 4 x 8 grid over a compact tile. A thread tile is made of
// 4 x 4 squares, spaced so that the lanes' vectors always lie side by side.
#include "epilogue/store4.cuh"
#include "ladder.cuh"
#include "tiles/outer_product.cuh"
#include "tiles/vectors.cuh"
#include "tiles/window.cuh"

LADDER_RUNG(types = fp32, arch = sm_75, align = 16, after = 7);

constexpr int BM = tunable("BM", 64);  // a block computes BM x BN outputs,
constexpr int BN = tunable("BN", 128);
constexpr int BK = tunable("BK", 16);  // BK steps of K at a time
constexpr int TM = tunable("TM", 8);   // a thread computes TM x TN of them
constexpr int TN = tunable("TN", 8);
constexpr int PAD = tunable("PAD", 4);            // spreads the transposed stores over more banks
constexpr bool PAIRED = tunable("PAIRED", true);  // which lanes share a row: see the kernel
constexpr int BLOCKS_PER_SM = tunable("BLOCKS_PER_SM", 4);

constexpr int WM = 4 * TM;  // a warp computes WM x WN outputs
constexpr int WN = 8 * TN;
constexpr int THREADS = (BM / WM) * (BN / WN) * WARP_SIZE;
constexpr int A_STEP = THREADS / (BK / 4);  // rows of a tile that the block loads at once
constexpr int B_STEP = THREADS / (BN / 4);

static_assert(BK % 4 == 0 && TM % 4 == 0 && TN % 4 == 0 && PAD % 4 == 0,
              "sizes must be whole vectors of 4");
static_assert(BM % WM == 0 && BN % WN == 0, "the warps' tiles must fill the block's tile");
static_assert(THREADS >= 32 && THREADS <= 1024, "a block has from 32 to 1024 threads");
static_assert(THREADS % (BK / 4) == 0 && BM % A_STEP == 0, "threads must share A evenly");
static_assert(THREADS % (BN / 4) == 0 && BK % B_STEP == 0, "threads must share B evenly");
static_assert((BM + PAD + BN) * BK * 4 <= 48 * 1024, "the tiles must fit 48 KiB of shared memory");

__global__ void __launch_bounds__(THREADS, BLOCKS_PER_SM) warptiling(Problem p) {
  __shared__ __align__(16) float a_tile[BK][BM + PAD];
  __shared__ __align__(16) float b_tile[BK][BN];
  const int block_row = blockIdx.y * BM, block_col = blockIdx.x * BN;

  // What this thread loads.
  const int a_row = threadIdx.x / (BK / 4), a_col = threadIdx.x % (BK / 4) * 4;
  const int b_row = threadIdx.x / (BN / 4), b_col = threadIdx.x % (BN / 4) * 4;
  Window a = window_on_a(p).from(block_row + a_row, a_col);
  Window b = window_on_b(p).from(b_row, block_col + b_col);

  // What this thread computes. Shared memory serves a 128-bit read in half the time when lanes ask
  // for their vectors in pairs: PAIRED gives lane ^ 2 the same row, and lane ^ 1 the same column.
  const int warp = threadIdx.x / WARP_SIZE, lane = threadIdx.x % WARP_SIZE;
  const int lane_row = PAIRED ? lane / 16 * 2 + lane % 2 : lane / 8;
  const int lane_col = PAIRED ? lane / 2 % 8 : lane % 8;
  const int row = warp / (BN / WN) * WM + lane_row * 4;  // the first square; the others follow
  const int col = warp % (BN / WN) * WN + lane_col * 4;  // every 16 rows and every 32 columns
  float acc[TM][TN] = {};

  for (int k0 = 0; k0 < p.k; k0 += BK) {
    // Ask for every vector before using any, so that the thread waits for memory only once.
    float4 a_loaded[BM / A_STEP], b_loaded[BK / B_STEP];
    for (int i = 0; i < BM / A_STEP; ++i) a_loaded[i] = a.read<float4>(i * A_STEP, 0);
    for (int i = 0; i < BK / B_STEP; ++i) b_loaded[i] = b.read<float4>(i * B_STEP, 0);
    for (int i = 0; i < BM / A_STEP; ++i) {
      a_tile[a_col + 0][a_row + i * A_STEP] = a_loaded[i].x;
      a_tile[a_col + 1][a_row + i * A_STEP] = a_loaded[i].y;
      a_tile[a_col + 2][a_row + i * A_STEP] = a_loaded[i].z;
      a_tile[a_col + 3][a_row + i * A_STEP] = a_loaded[i].w;
    }
    for (int i = 0; i < BK / B_STEP; ++i) {
      as_float4(b_tile[b_row + i * B_STEP][b_col]) = b_loaded[i];
    }
    a = a.from(0, BK);
    b = b.from(BK, 0);
    __syncthreads();

#pragma unroll
    for (int k = 0; k < BK; ++k) {
      alignas(16) float a_values[TM], b_values[TN];
      for (int i = 0; i < TM; i += 4) as_float4(a_values[i]) = as_float4(a_tile[k][row + 4 * i]);
      for (int j = 0; j < TN; j += 4) as_float4(b_values[j]) = as_float4(b_tile[k][col + 8 * j]);
      add_outer_product(acc, a_values, b_values);
    }
    __syncthreads();
  }

#pragma unroll
  for (int i = 0; i < TM; ++i) {
#pragma unroll
    for (int j = 0; j < TN; j += 4) {
      store4(p, block_row + row + i / 4 * 16 + i % 4, block_col + col + 8 * j, &acc[i][j]);
    }
  }
}

void gemm(const Problem& p) {
  const dim3 grid(ceil_div(p.n, BN), ceil_div(p.m, BM));
  warptiling<<<grid, THREADS, 0, p.stream>>>(p);
}
