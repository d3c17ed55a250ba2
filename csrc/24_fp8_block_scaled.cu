// Rung 24: a scale for each 1 x 128 block of A and each 128 x 128 block of B, as in DeepSeek-V3.
//
// A stage is one block deep and a part one block wide, so all the terms of a partial sum share
// their two scales. The promotion multiplies by them, and an add becomes an FMA, which costs the
// same.
#include <ptx/cluster.cuh>
#include <ptx/cp_async_bulk.cuh>
#include <ptx/elect.cuh>
#include <ptx/setmaxnreg.cuh>
#include <ptx/wgmma.cuh>

#include "epilogue/store_by_tma.cuh"
#include "ladder.cuh"
#include "scheduler/tile_scheduler.cuh"
#include "tiles/block_scales.cuh"
#include "tiles/pipeline_state.cuh"
#include "tiles/promotion.cuh"

LADDER_RUNG(types = e4m3, arch = sm_90a, align = 16, b = column_major, after = 23,
            operands = scales);

constexpr int BM = 128;  // a block computes BM x BN outputs, a consumer 64 x BN
constexpr int BN = tunable("BN", 256);
constexpr int STAGES = tunable("STAGES", 4);
constexpr int GROUP = tunable("GROUP", 8);      // tiles down a band of the rasterisation
constexpr int CLUSTER = tunable("CLUSTER", 2);  // blocks in a cluster

constexpr int BK = 128;    // steps of K in a stage: still 128 bytes
constexpr int PART = 128;  // columns of one wgmma. Two whole sets of accumulators would not fit
constexpr int CONSUMER_WARPS = BM / 16;
constexpr int THREADS = CONSUMER_WARPS * WARP_SIZE + WARPGROUP_SIZE;

static_assert(BN == 128 || BN == 256, "a tile is 128 or 256 columns wide");
static_assert(STAGES >= 2, "one stage is read while another is filled");
// A stage is BM + BN rows of 128 bytes, and a warp's staging buffer is 4096 bytes.
static_assert(STAGES * (BM + BN) * 128 + CONSUMER_WARPS * 4096 < MAX_SHARED_BYTES,
              "the stages and the staging buffers must fit shared memory");
static_assert(GROUP >= 1 && GROUP <= 1024, "a band is from 1 to 1024 tiles high");
static_assert(CLUSTER == 1 || CLUSTER == 2, "a cluster has one block or two");

// wgmma cannot transpose 8-bit values, so both tiles are K-major.
struct alignas(1024) Stage {
  Element a_tile[BM][BK];
  Element b_tile[BN][BK];
};

struct Shared {
  Stage stages[STAGES];
  StagingBuffer staging[CONSUMER_WARPS];
  Mbarrier full[STAGES];   // the stage has landed
  Mbarrier empty[STAGES];  // every consumer warp of the cluster has finished reading it
};

__device__ __forceinline__ void produce(const Problem& p, const TileScheduler& scheduler,
                                        const CUtensorMap& a_map, const CUtensorMap& b_map,
                                        Shared& shared) {
  const int rank = blockIdx.x % CLUSTER;
  PipelineState<STAGES> state;
  for (int tile = blockIdx.x / CLUSTER; tile < scheduler.count; tile += gridDim.x / CLUSTER) {
    const auto [row, col] = scheduler.corner(tile);
    for (int k0 = 0; k0 < int(p.k); k0 += BK, state.advance()) {
      Stage& stage = shared.stages[state.stage];
      Mbarrier& full = shared.full[state.stage];
      mbarrier_wait(shared.empty[state.stage], state.phase ^ 1);  // emptied in the phase before
      mbarrier_arrive_expecting(full, sizeof(Stage));             // whichever block sends them
      tma_load(stage.a_tile, a_map, {row + rank * BM, k0}, full);
      const int part = rank * BN / CLUSTER;
      tma_multicast(stage.b_tile[part], b_map, {col + part, k0}, full, CLUSTER);
    }
  }
  for (int s = 0; s < STAGES; ++s, state.advance()) {
    mbarrier_wait(shared.empty[state.stage], state.phase ^ 1);  // stay for the neighbour's signals
  }
}

__device__ __forceinline__ void consume(const Problem& p, const TileScheduler& scheduler,
                                        const CUtensorMap& c_map, Shared& shared, int warp) {
  const int lane = threadIdx.x % WARP_SIZE;
  const int a_row = warp / 4 * 64;  // four warps share 64 rows, and hold 16 each
  const int rank = blockIdx.x % CLUSTER;
  PipelineState<STAGES> state;
  for (int tile = blockIdx.x / CLUSTER; tile < scheduler.count; tile += gridDim.x / CLUSTER) {
    const auto [row, col] = scheduler.corner(tile);
    const int warp_row = row + rank * BM + 16 * warp;
    BlockScales scales;
    scales.start(p, warp_row, col, 0, p.k);
    float acc[BN / 8][4] = {}, partial[PART / 8][4] = {};
    for (int k0 = 0; k0 < int(p.k); k0 += BK, state.advance()) {
      const Stage& stage = shared.stages[state.stage];
      mbarrier_wait(shared.full[state.stage], state.phase);
#pragma unroll
      for (int x = 0; x < BN; x += PART) {
        const uint64_t a = matrix_descriptor(stage.a_tile[a_row], 0, 1024);
        const uint64_t b = matrix_descriptor(stage.b_tile[x], 0, 1024);
        wgmma_fence();
#pragma unroll
        for (int k = 0; k < BK; k += 32)
          wgmma<false>(partial, a + k / 16, b + k / 16, /*accumulate=*/k > 0);
        wgmma_commit();
        if (x == 0) scales.advance();
        wgmma_wait<0>(partial);  // meanwhile the other consumer keeps the tensor cores busy
        if (x + PART == BN && lane < CLUSTER) mbarrier_arrive_in(lane, shared.empty[state.stage]);
        promote(&acc[x / 8], partial, scales.upper(x / PART), scales.lower(x / PART));
      }
    }
    store_by_tma(p, c_map, warp_row, col, acc, shared.staging[warp]);
  }
  tma_store_wait<0>();  // shared memory must outlive the last store
}

__global__ void __launch_bounds__(THREADS, 1) __cluster_dims__(CLUSTER)
    fp8_block_scaled(Problem p, TileScheduler scheduler, const __grid_constant__ CUtensorMap a_map,
                     const __grid_constant__ CUtensorMap b_map,
                     const __grid_constant__ CUtensorMap c_map) {
  extern __shared__ Shared shared[];
  const int warp = uniform_warp_index();
  if (warp == 0 && elected()) {
    tma_prefetch(a_map), tma_prefetch(b_map);  // so that the first copy need not wait for its map
    tma_prefetch(c_map);
    for (int s = 0; s < STAGES; ++s) {
      mbarrier_init(shared->full[s], 1);
      mbarrier_init(shared->empty[s], CLUSTER * CONSUMER_WARPS);
    }
    fence_proxy_async();
  }
  cluster_sync();  // no block signals a barrier that its neighbour has yet to set up

  // The block starts with 168 registers a thread. The producer needs few, and passes the rest on.
  if (warp >= CONSUMER_WARPS) {
    shrink_registers_to<40>();
    if (warp == CONSUMER_WARPS && elected()) produce(p, scheduler, a_map, b_map, *shared);
  } else {
    grow_registers_to<232>();
    consume(p, scheduler, c_map, *shared, warp);
  }
}

void gemm(const Problem& p) {
  const CUtensorMap a_map = make_tensor_map(p.a, p.m, p.k, p.lda, BM);
  const CUtensorMap b_map = make_tensor_map(p.b, p.n, p.k, p.ldb, BN / CLUSTER);
  const CUtensorMap c_map = make_output_map(p);
  const TileScheduler scheduler(p, CLUSTER * BM, BN, GROUP);  // of the clusters' tiles
  const int blocks = CLUSTER * scheduler.workers(p.sm_count / CLUSTER);
  allow_shared_bytes(fp8_block_scaled, sizeof(Shared));
  fp8_block_scaled<<<blocks, THREADS, sizeof(Shared), p.stream>>>(p, scheduler, a_map, b_map,
                                                                  c_map);
}
