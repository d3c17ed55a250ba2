// Rung 13: a pipeline of several stages.
//
// This is rung 9's pipeline, for tensor cores. They finish a tile in less time than global memory
// takes to answer, so STAGES - 1 tiles are on their way at once. As there, PREFETCH and a larger
// tile are further steps. Rung 12's swizzle and reads move to headers, which also take tf32.
#include <ptx/cp_async.cuh>
#include <ptx/mma.cuh>

#include "epilogue/store_fragments.cuh"
#include "ladder.cuh"
#include "tiles/fragments.cuh"
#include "tiles/swizzled_tile.cuh"
#include "tiles/window.cuh"

LADDER_RUNG(types = fp16 | bf16 | fp32, precision = tf32, arch = sm_80, align = 16, after = 12);

// The defaults fill the shared memory of a Hopper card, an A100 or a gaming card.
constexpr int SHARED_KIB = MAX_SHARED_BYTES / 1024;
constexpr int BM = tunable("BM", 128, {64, 128, 256});  // a block computes BM x BN outputs
constexpr int BN = tunable("BN", SHARED_KIB >= 144 ? 256 : 128, {128, 256});
constexpr int WM = tunable("WM", 64, {32, 64});  // a warp computes WM x WN of them
constexpr int WN = tunable("WN", 64, {32, 64});
constexpr int STAGES = tunable("STAGES", SHARED_KIB >= 192 ? 4 : 3, {2, 3, 4});
constexpr bool PREFETCH = tunable("PREFETCH", true);  // read the next step's fragments in this one

constexpr int BK = 8 * CHUNK;  // steps of K in a stage
constexpr int THREADS = (BM / WM) * (BN / WN) * WARP_SIZE;
constexpr int A_STEP = THREADS / 8;  // rows of a tile that the block loads at once
constexpr int B_STEP = THREADS / (BN / CHUNK);
constexpr int SHARED_BYTES = STAGES * (BM + BN) * 128;

static_assert(WM % 16 == 0 && WN % 32 == 0, "a warp's tile is a multiple of 16 x 32");
static_assert(BN % 64 == 0, "the swizzle shuffles 8 chunks at a time");
static_assert(BM % WM == 0 && BN % WN == 0, "the warps' tiles must fill the block's tile");
static_assert(THREADS >= 64 && THREADS <= 512, "a block has from 64 to 512 threads");
static_assert(BM % A_STEP == 0, "threads must share A evenly");
static_assert(THREADS % (BN / 4) == 0 && 8 * BN % THREADS == 0, "threads must share B evenly");
static_assert(STAGES >= 2, "one stage is read while another is filled");
static_assert(SHARED_BYTES <= MAX_SHARED_BYTES, "the stages must fit shared memory");

struct Stage {
  SwizzledTile<BM, BK> a_tile;
  SwizzledTile<BK, BN> b_tile;
};

struct Values {
  uint32_t a[WM / 16][4], b[WN / 16][4];
};

__global__ void __launch_bounds__(THREADS, 1) mma_pipelined(Problem p) {
  extern __shared__ Stage stages[];
  const int block_row = blockIdx.y * BM, block_col = blockIdx.x * BN;

  // What this thread loads.
  const int a_row = threadIdx.x / (BK / CHUNK), a_col = threadIdx.x % (BK / CHUNK) * CHUNK;
  const int b_row = threadIdx.x / (BN / CHUNK), b_col = threadIdx.x % (BN / CHUNK) * CHUNK;
  Window a = window_on_a(p).from(block_row + a_row, a_col);
  Window b = window_on_b(p).from(b_row, block_col + b_col);
  auto load_a = [&](Stage& stage) {
#pragma unroll
    for (int r = 0; r < BM; r += A_STEP) {
      cp_async<16>(stage.a_tile.at(a_row + r, a_col), a.at(r, 0), a.holds(r, 0));
    }
    a = a.from(0, BK);
  };
  auto load_b = [&](Stage& stage) {
#pragma unroll
    for (int r = 0; r < BK; r += B_STEP) {
      cp_async<16>(stage.b_tile.at(b_row + r, b_col), b.at(r, 0), b.holds(r, 0));
    }
    b = b.from(BK, 0);
    cp_async_commit();
  };

  // What this warp computes.
  const int warp = threadIdx.x / WARP_SIZE;
  const int row = warp / (BN / WN) * WM;
  const int col = warp % (BN / WN) * WN;
  float acc[WM / 16][WN / 8][4] = {};
  Values values[2];
  auto read = [&](Values& to, Stage& stage, int k) {
    for (int i = 0; i < WM / 16; ++i) read_a(to.a[i], stage.a_tile, row + 16 * i, k);
    for (int j = 0; j < WN / 16; ++j) read_b(to.b[j], stage.b_tile, k, col, j);
  };

  for (int s = 0; s < STAGES - 1; ++s) {
    load_a(stages[s]);
    load_b(stages[s]);
  }
  if (PREFETCH) {
    cp_async_wait<STAGES - 2>();
    __syncthreads();
    read(values[0], stages[0], 0);
  }

  // After each barrier, `current` has landed, and every thread has finished reading `spare`.
  int current = PREFETCH ? 0 : STAGES - 1, spare = STAGES - 1;
  for (int k0 = 0; k0 < p.k; k0 += BK) {
#pragma unroll
    for (int k = 0; k < BK; k += MMA_K) {
      const int ahead = k + PREFETCH * MMA_K;  // the step whose values are read now
      if (ahead % BK == 0) {                   // they are in the next stage
        cp_async_wait<STAGES - 2>();
        __syncthreads();
        spare = current;
        current = current + 1 == STAGES ? 0 : current + 1;
      }
      read(values[ahead / MMA_K % 2], stages[current], ahead % BK);
      const Values& now = values[k / MMA_K % 2];
      // The copies go in two bursts, behind the reads that the math is waiting for. Past the end of
      // K they copy zeros, which are never multiplied.
      if (k == 0) load_a(stages[spare]);
      if (k == MMA_K) load_b(stages[spare]);
      for (int i = 0; i < WM / 16; ++i) {
        for (int j = 0; j < WN / 16; ++j) {
          mma(acc[i][2 * j], now.a[i], now.b[j][0], now.b[j][1]);
          mma(acc[i][2 * j + 1], now.a[i], now.b[j][2], now.b[j][3]);
        }
      }
    }
  }

#pragma unroll
  for (int i = 0; i < WM / 16; ++i) {
    store_fragments(p, block_row + row + 16 * i, block_col + col, acc[i]);
  }
}

void gemm(const Problem& p) {
  const dim3 grid(ceil_div(p.n, BN), ceil_div(p.m, BM));
  allow_shared_bytes(mma_pipelined, SHARED_BYTES);
  mma_pipelined<<<grid, THREADS, SHARED_BYTES, p.stream>>>(p);
}
