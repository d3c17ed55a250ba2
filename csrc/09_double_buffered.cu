// Rung 9: load the next tile while computing on this one.
//
// cp.async copies into one stage of shared memory in the background while the math reads another.
// Three smaller steps build on that, each with a setting: BURST, PREFETCH and a larger tile.
#include <ptx/cp_async.cuh>

#include "epilogue/store4.cuh"
#include "ladder.cuh"
#include "tiles/outer_product.cuh"
#include "tiles/vectors.cuh"
#include "tiles/window.cuh"

LADDER_RUNG(types = fp32, arch = sm_80, align = 16, after = 8);

constexpr int BM = tunable("BM", 128);  // a block computes BM x BN outputs,
constexpr int BN = tunable("BN", 256);
constexpr int BK = tunable("BK", 16);  // BK steps of K at a time
constexpr int TM = tunable("TM", 16);  // a thread computes TM x TN of them
constexpr int TN = tunable("TN", 8);
constexpr int STAGES = tunable("STAGES", 3);  // 2 is double buffering; 3 allows for a slow load
// Steps of K that one call of load() copies. With fewer than BK, the copies are spread among the
// FMAs.
constexpr int BURST = tunable("BURST", 8);
// Hide shared memory's delay too: read the values for step k + 1 while step k multiplies.
constexpr bool PREFETCH = tunable("PREFETCH", true);
constexpr int BLOCKS_PER_SM = tunable("BLOCKS_PER_SM", 1);

constexpr int PAD = 4;      // spreads the transposed copies over more banks
constexpr int WM = 4 * TM;  // a warp computes WM x WN outputs
constexpr int WN = 8 * TN;
constexpr int THREADS = (BM / WM) * (BN / WN) * WARP_SIZE;
constexpr int A_STEP = THREADS / BURST;  // rows of a tile that the block loads at once
constexpr int B_STEP = THREADS / (BN / 4);
constexpr int SHARED_BYTES = STAGES * (BM + PAD + BN) * BK * 4;

static_assert(TM % 4 == 0 && TN % 4 == 0, "sizes must be whole vectors of 4");
static_assert(BURST % 8 == 0 && BK % BURST == 0 && BK > 0,
              "a stage is filled in bursts of 8 steps of K, or a multiple of that");
static_assert(BM % WM == 0 && BN % WN == 0, "the warps' tiles must fill the block's tile");
static_assert(THREADS >= 32 && THREADS <= 1024, "a block has from 32 to 1024 threads");
static_assert(THREADS % BURST == 0 && BM % A_STEP == 0, "threads must share A evenly");
static_assert(THREADS % (BN / 4) == 0 && BURST % B_STEP == 0, "threads must share B evenly");
static_assert(STAGES >= 2, "one stage is read while another is filled");
static_assert(SHARED_BYTES <= MAX_SHARED_BYTES, "the stages must fit shared memory");

struct alignas(16) Stage {
  float a_tile[BK][BM + PAD];
  float b_tile[BK][BN];
};

struct alignas(16) Values {
  float a[TM], b[TN];
};

__global__ void __launch_bounds__(THREADS, BLOCKS_PER_SM) double_buffered(Problem p) {
  extern __shared__ Stage stages[];
  const int block_row = blockIdx.y * BM, block_col = blockIdx.x * BN;

  // What this thread loads. Copying A one float at a time transposes it on the way in.
  const int a_row = threadIdx.x / BURST, a_col = threadIdx.x % BURST;
  const int b_row = threadIdx.x / (BN / 4), b_col = threadIdx.x % (BN / 4) * 4;
  Window a = window_on_a(p).from(block_row + a_row, a_col);
  Window b = window_on_b(p).from(b_row, block_col + b_col);
  auto load = [&](Stage& stage, int k) {
#pragma unroll
    for (int r = 0; r < BM; r += A_STEP) {
      cp_async<4>(&stage.a_tile[k + a_col][a_row + r], a.at(r, 0), a.holds(r, 0));
    }
#pragma unroll
    for (int r = 0; r < BURST; r += B_STEP) {
      cp_async<16>(&stage.b_tile[k + b_row + r][b_col], b.at(r, 0), b.holds(r, 0));
    }
    a = a.from(0, BURST);
    b = b.from(BURST, 0);
  };

  // What this thread computes.
  const int warp = threadIdx.x / WARP_SIZE, lane = threadIdx.x % WARP_SIZE;
  const int row = warp / (BN / WN) * WM + (lane / 16 * 2 + lane % 2) * 4;
  const int col = warp % (BN / WN) * WN + lane / 2 % 8 * 4;
  float acc[TM][TN] = {};
  Values values[2];
  auto read = [&](Values& to, const Stage& stage, int k) {
    for (int i = 0; i < TM; i += 4) as_float4(to.a[i]) = as_float4(stage.a_tile[k][row + 4 * i]);
    for (int j = 0; j < TN; j += 4) as_float4(to.b[j]) = as_float4(stage.b_tile[k][col + 8 * j]);
  };

  for (int s = 0; s < STAGES - 1; ++s) {
    for (int k = 0; k < BK; k += BURST) load(stages[s], k);
    cp_async_commit();
  }
  if (PREFETCH) {
    cp_async_wait<STAGES - 2>();
    __syncthreads();
    read(values[0], stages[0], 0);
  }

  // After each barrier, `current` has landed, and every thread has finished reading `spare`.
  int current = PREFETCH ? 0 : STAGES - 1, spare = STAGES - 1;
  for (int k0 = 0; k0 < int(p.k); k0 += BK) {
#pragma unroll
    for (int k = 0; k < BK; ++k) {
      const int ahead = k + PREFETCH;  // the step whose values are read now
      if (ahead % BK == 0) {           // they are in the next stage
        cp_async_commit();
        cp_async_wait<STAGES - 2>();
        __syncthreads();
        spare = current;
        current = current + 1 == STAGES ? 0 : current + 1;
      }
      read(values[ahead % 2], stages[current], ahead % BK);
      if (k % BURST == 0) load(stages[spare], k);  // past the end of K: zeros, never multiplied
      add_outer_product(acc, values[k % 2].a, values[k % 2].b);
    }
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
  allow_shared_bytes(double_buffered, SHARED_BYTES);
  double_buffered<<<grid, THREADS, SHARED_BYTES, p.stream>>>(p);
}
