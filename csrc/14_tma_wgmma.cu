// Rung 14: TMA and warpgroup MMA.
//
// Hopper has hardware for both halves of the loop. One thread asks TMA for whole tiles, swizzled
// and filled with zeros past the edge. wgmma multiplies them where they lie, so no operand passes
// through a register. There is one stage again: the two take turns.
#include <ptx/cp_async_bulk.cuh>
#include <ptx/wgmma.cuh>

#include "epilogue/store_fragments.cuh"
#include "ladder.cuh"
#include "tiles/tensor_map.cuh"

LADDER_RUNG(types = bf16 | fp16, arch = sm_90a, align = 16, after = 13);

constexpr int BM = tunable("BM", 64);  // a block computes BM x BN outputs, a warpgroup 64 x BN
constexpr int BN = tunable("BN", 256);
constexpr int BLOCKS_PER_SM = tunable("BLOCKS_PER_SM", 3);

constexpr int BK = BOX_COLS;  // steps of K in a stage: a row of A's tile is one row of a box
constexpr int THREADS = BM / 64 * WARPGROUP_SIZE;

static_assert(BM % 64 == 0 && BM >= 64 && BM <= 256, "a block has 1 to 4 warpgroups of 64 rows");
static_assert(BN == 64 || BN == 128 || BN == 256, "wgmma is wrapped for 64, 128 and 256 columns");
// An SM has 65,536 registers. A thread needs one for each accumulator, and about 32 more.
static_assert(BLOCKS_PER_SM * 2 * BM * (BN / 2 + 32) <= 65536,
              "BLOCKS_PER_SM blocks must fit the registers of an SM");

// A's tile is one box. B's is wider than a box may be, so it is several, one after another. The
// swizzle is taken from the address, and repeats every 8 rows of 128 bytes.
struct alignas(1024) Stage {
  Element a_tile[BM][BK];
  Element b_tile[BN / BOX_COLS][BK][BOX_COLS];
};

struct Shared {
  Stage stage;
  Mbarrier full;  // the stage has landed
};

__global__ void __launch_bounds__(THREADS, BLOCKS_PER_SM)
    tma_wgmma(Problem p, const __grid_constant__ CUtensorMap a_map,
              const __grid_constant__ CUtensorMap b_map) {
  extern __shared__ Shared shared[];
  auto& [stage, full] = *shared;
  const int block_row = blockIdx.y * BM, block_col = blockIdx.x * BN;
  const int warpgroup = threadIdx.x / WARPGROUP_SIZE, warp = threadIdx.x / WARP_SIZE;

  if (threadIdx.x == 0) {
    mbarrier_init(full, 1);
    fence_proxy_async();
  }
  __syncthreads();

  float acc[BN / 8][4] = {};
  for (int k0 = 0; k0 < p.k; k0 += BK) {
    if (threadIdx.x == 0) {
      mbarrier_arrive_expecting(full, sizeof(Stage));
      tma_load(stage.a_tile, a_map, {block_row, k0}, full);
      for (int box = 0; box < BN / BOX_COLS; ++box) {
        tma_load(stage.b_tile[box], b_map, {k0, block_col + box * BOX_COLS}, full);
      }
    }
    mbarrier_wait(full, k0 / BK % 2);

    wgmma_fence();
#pragma unroll
    for (int k = 0; k < BK; k += 16) {
      // Groups of 8 rows are 1024 bytes apart. Only B is more than one box wide.
      const uint64_t a = matrix_descriptor(&stage.a_tile[64 * warpgroup][k], 0, 1024);
      const uint64_t b = matrix_descriptor(&stage.b_tile[0][k], sizeof(stage.b_tile[0]), 1024);
      wgmma(acc, a, b);
    }
    wgmma_commit();
    wgmma_wait<0>(acc);
    __syncthreads();  // nobody overwrites the tiles until all have read them
  }

  store_fragments(p, block_row + 16 * warp, block_col, acc);
}

void gemm(const Problem& p) {
  const CUtensorMap a_map = make_tensor_map(p.a, p.m, p.k, p.lda, BM);
  const CUtensorMap b_map = make_tensor_map(p.b, p.k, p.n, p.ldb, BK);
  const dim3 grid(ceil_div(p.n, BN), ceil_div(p.m, BM));
  allow_shared_bytes(tma_wgmma, sizeof(Shared));
  tma_wgmma<<<grid, THREADS, sizeof(Shared), p.stream>>>(p, a_map, b_map);
}
