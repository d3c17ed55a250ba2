// Rung 12: ldmatrix and mma.sync, on tiles with no bank conflicts.
//
// These are the two instructions behind WMMA. Used directly, they show which lane holds what, so
// the accumulators go straight to C. And each lane chooses the address that it reads, so a tile can
// be swizzled instead of padded. That step is the setting SWIZZLE, and a wider warp tile is WN.
#include <ptx/cp_async.cuh>
#include <ptx/ldmatrix.cuh>
#include <ptx/mma.cuh>

#include "epilogue/store_fragments.cuh"
#include "ladder.cuh"
#include "tiles/window.cuh"

LADDER_RUNG(types = fp16 | bf16, arch = sm_75, align = 16, after = 11);

constexpr int BM = tunable("BM", 128);  // a block computes BM x BN outputs,
constexpr int BN = tunable("BN", 128);
constexpr int BK = tunable("BK", 64);  // BK steps of K at a time
constexpr int WM = tunable("WM", 64);  // a warp computes WM x WN of them
constexpr int WN = tunable("WN", 64);
constexpr bool SWIZZLE = tunable("SWIZZLE", true);  // without it, the tiles are plain row-major
constexpr int BLOCKS_PER_SM = tunable("BLOCKS_PER_SM", 2);

constexpr int CHUNK = 8;  // elements in 16 bytes
constexpr int THREADS = (BM / WM) * (BN / WN) * WARP_SIZE;
constexpr int A_STEP = THREADS / (BK / CHUNK);  // rows of a tile that the block loads at once
constexpr int B_STEP = THREADS / (BN / CHUNK);
constexpr int SHARED_BYTES = (BM + BN) * BK * 2;

static_assert(WM % 16 == 0 && WN % 16 == 0, "sizes must be whole fragments");
static_assert(BK % 64 == 0 && BN % 64 == 0, "the swizzle shuffles 8 chunks at a time");
static_assert(BM % WM == 0 && BN % WN == 0, "the warps' tiles must fill the block's tile");
static_assert(THREADS >= 32 && THREADS <= 1024, "a block has from 32 to 1024 threads");
static_assert(THREADS % (BK / CHUNK) == 0 && BM % A_STEP == 0, "threads must share A evenly");
static_assert(THREADS % (BN / CHUNK) == 0 && BK % B_STEP == 0, "threads must share B evenly");
static_assert(SHARED_BYTES <= 48 * 1024, "the tiles must fit 48 KiB of shared memory");

// ldmatrix reads one 16-byte chunk from each of 8 rows. The 32 banks are 8 chunks wide and so is a
// row, or a multiple of that, so all 8 would be in the same banks. Keeping chunk c of row r at
// place c ^ (r % 8) puts each in banks of its own.
template <int ROWS, int COLS>
__device__ __forceinline__ Element* chunk(Element (&tile)[ROWS][COLS], unsigned row, unsigned col) {
  return &tile[row][SWIZZLE ? col ^ (row % 8 * CHUNK) : col];
}

__global__ void __launch_bounds__(THREADS, BLOCKS_PER_SM) mma_swizzled(Problem p) {
  __shared__ __align__(16) Element a_tile[BM][BK];
  __shared__ __align__(16) Element b_tile[BK][BN];
  const int block_row = blockIdx.y * BM, block_col = blockIdx.x * BN;

  // What this thread loads.
  const int a_row = threadIdx.x / (BK / CHUNK), a_col = threadIdx.x % (BK / CHUNK) * CHUNK;
  const int b_row = threadIdx.x / (BN / CHUNK), b_col = threadIdx.x % (BN / CHUNK) * CHUNK;
  Window a = window_on_a(p).from(block_row + a_row, a_col);
  Window b = window_on_b(p).from(b_row, block_col + b_col);

  // What this warp computes.
  const int warp = threadIdx.x / WARP_SIZE, lane = threadIdx.x % WARP_SIZE;
  const int row = warp / (BN / WN) * WM;
  const int col = warp % (BN / WN) * WN;
  // To read 16 x 16 values, each lane points at one of their 32 chunks.
  const int lane_row = lane % 16, lane_col = lane / 16 * CHUNK;
  float acc[WM / 16][WN / 8][4] = {};

  for (int k0 = 0; k0 < p.k; k0 += BK) {
#pragma unroll
    for (int r = 0; r < BM; r += A_STEP) {
      cp_async<16>(chunk(a_tile, a_row + r, a_col), a.at(r, 0), a.holds(r, 0));
    }
#pragma unroll
    for (int r = 0; r < BK; r += B_STEP) {
      cp_async<16>(chunk(b_tile, b_row + r, b_col), b.at(r, 0), b.holds(r, 0));
    }
    cp_async_commit();
    a = a.from(0, BK);
    b = b.from(BK, 0);
    cp_async_wait<0>();
    __syncthreads();

#pragma unroll
    for (int k = 0; k < BK; k += 16) {
      uint32_t a_values[WM / 16][4], b_values[WN / 16][4];
      for (int i = 0; i < WM / 16; ++i) {
        ldmatrix(a_values[i], chunk(a_tile, row + 16 * i + lane_row, k + lane_col));
      }
      for (int j = 0; j < WN / 16; ++j) {
        ldmatrix_transposed(b_values[j], chunk(b_tile, k + lane_row, col + 16 * j + lane_col));
      }
      for (int i = 0; i < WM / 16; ++i) {
        for (int j = 0; j < WN / 16; ++j) {  // mma.sync takes 8 columns at a time
          mma(acc[i][2 * j], a_values[i], b_values[j][0], b_values[j][1]);
          mma(acc[i][2 * j + 1], a_values[i], b_values[j][2], b_values[j][3]);
        }
      }
    }
    __syncthreads();
  }

#pragma unroll
  for (int i = 0; i < WM / 16; ++i) {
    store_fragments(p, block_row + row + 16 * i, block_col + col, acc[i]);
  }
}

void gemm(const Problem& p) {
  const dim3 grid(ceil_div(p.n, BN), ceil_div(p.m, BM));
  mma_swizzled<<<grid, THREADS, 0, p.stream>>>(p);
}
