// Rung 11: tensor cores, through fragments.
//
// The plan is rung 8's, but a warp now multiplies 16 x 16 tiles with one call. Each is a fragment:
// a small matrix spread over the warp's registers, in an order that WMMA keeps to itself.
#include <mma.h>

#include <ptx/cp_async.cuh>

#include "ladder.cuh"
#include "tiles/window.cuh"

LADDER_RUNG(types = fp16 | bf16, arch = sm_75, align = 16, after = 8);

constexpr int BM = tunable("BM", 128);  // a block computes BM x BN outputs,
constexpr int BN = tunable("BN", 128);
constexpr int BK = tunable("BK", 64);  // BK steps of K at a time
constexpr int WM = tunable("WM", 64);  // a warp computes WM x WN of them
constexpr int WN = tunable("WN", 32);
constexpr int PAD = tunable("PAD", 8);  // starts each row of a tile in another bank
constexpr int BLOCKS_PER_SM = tunable("BLOCKS_PER_SM", 2);

constexpr int CHUNK = 8;  // elements in 16 bytes
constexpr int THREADS = (BM / WM) * (BN / WN) * WARP_SIZE;
constexpr int A_STEP = THREADS / (BK / CHUNK);  // rows of a tile that the block loads at once
constexpr int B_STEP = THREADS / (BN / CHUNK);
constexpr int SHARED_BYTES = (BM * (BK + PAD) + BK * (BN + PAD)) * 2 + THREADS / WARP_SIZE * 1024;

static_assert(WM % 16 == 0 && WN % 16 == 0 && BK % 16 == 0, "sizes must be whole fragments");
static_assert(PAD % CHUNK == 0, "the rows of a fragment must start on multiples of 16 bytes");
static_assert(BM % WM == 0 && BN % WN == 0, "the warps' tiles must fill the block's tile");
static_assert(THREADS >= 32 && THREADS <= 1024, "a block has from 32 to 1024 threads");
static_assert(THREADS % (BK / CHUNK) == 0 && BM % A_STEP == 0, "threads must share A evenly");
static_assert(THREADS % (BN / CHUNK) == 0 && BK % B_STEP == 0, "threads must share B evenly");
static_assert(SHARED_BYTES <= 48 * 1024, "the tiles must fit 48 KiB of shared memory");

using namespace nvcuda::wmma;
using FragmentA = fragment<matrix_a, 16, 16, 16, Element, row_major>;
using FragmentB = fragment<matrix_b, 16, 16, 16, Element, row_major>;
using FragmentC = fragment<accumulator, 16, 16, 16, float>;

__global__ void __launch_bounds__(THREADS, BLOCKS_PER_SM) wmma(Problem p) {
  __shared__ __align__(32) Element a_tile[BM][BK + PAD];
  __shared__ __align__(32) Element b_tile[BK][BN + PAD];
  __shared__ __align__(32) float c_tiles[THREADS / WARP_SIZE][16][16];
  const int block_row = blockIdx.y * BM, block_col = blockIdx.x * BN;

  // What this thread loads. Nothing overlaps yet: cp.async only keeps the tiles out of registers.
  const int a_row = threadIdx.x / (BK / CHUNK), a_col = threadIdx.x % (BK / CHUNK) * CHUNK;
  const int b_row = threadIdx.x / (BN / CHUNK), b_col = threadIdx.x % (BN / CHUNK) * CHUNK;
  Window a = window_on_a(p).from(block_row + a_row, a_col);
  Window b = window_on_b(p).from(b_row, block_col + b_col);

  // What this warp computes.
  const int warp = threadIdx.x / WARP_SIZE, lane = threadIdx.x % WARP_SIZE;
  const int row = warp / (BN / WN) * WM;
  const int col = warp % (BN / WN) * WN;
  FragmentC acc[WM / 16][WN / 16];
  for (int i = 0; i < WM / 16; ++i) {
    for (int j = 0; j < WN / 16; ++j) fill_fragment(acc[i][j], 0.0f);
  }

  for (int k0 = 0; k0 < p.k; k0 += BK) {
#pragma unroll
    for (int r = 0; r < BM; r += A_STEP) {
      cp_async<16>(&a_tile[a_row + r][a_col], a.at(r, 0), a.holds(r, 0));
    }
#pragma unroll
    for (int r = 0; r < BK; r += B_STEP) {
      cp_async<16>(&b_tile[b_row + r][b_col], b.at(r, 0), b.holds(r, 0));
    }
    cp_async_commit();
    a = a.from(0, BK);
    b = b.from(BK, 0);
    cp_async_wait<0>();
    __syncthreads();

#pragma unroll
    for (int k = 0; k < BK; k += 16) {
      FragmentA a_values[WM / 16];
      FragmentB b_values[WN / 16];
      for (int i = 0; i < WM / 16; ++i) {
        load_matrix_sync(a_values[i], &a_tile[row + 16 * i][k], BK + PAD);
      }
      for (int j = 0; j < WN / 16; ++j) {
        load_matrix_sync(b_values[j], &b_tile[k][col + 16 * j], BN + PAD);
      }
      for (int i = 0; i < WM / 16; ++i) {
        for (int j = 0; j < WN / 16; ++j) {
          mma_sync(acc[i][j], a_values[i], b_values[j], acc[i][j]);
        }
      }
    }
    __syncthreads();
  }

  // The epilogue. No lane knows which accumulators it holds, so each fragment goes to C by way of
  // shared memory.
#pragma unroll
  for (int i = 0; i < WM / 16; ++i) {
#pragma unroll
    for (int j = 0; j < WN / 16; ++j) {
      store_matrix_sync(&c_tiles[warp][0][0], acc[i][j], 16, mem_row_major);
      __syncwarp();
      for (int y = lane / 16, x = lane % 16; y < 16; y += 2) {
        store(p, block_row + row + 16 * i + y, block_col + col + 16 * j + x, c_tiles[warp][y][x]);
      }
      __syncwarp();
    }
  }
}

void gemm(const Problem& p) {
  const dim3 grid(ceil_div(p.n, BN), ceil_div(p.m, BM));
  wmma<<<grid, THREADS, 0, p.stream>>>(p);
}
