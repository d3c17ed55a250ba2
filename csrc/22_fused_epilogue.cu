// Rung 22: a bias and an activation on the way out, partly behind the next tile's math.
//
// The declaration makes them part of Problem::epilogue, so C is written once, already finished.
// That makes the epilogue long. So half of a tile's accumulators wait in spare registers, and go
// through it while the tensor cores work on the next tile.
#include <ptx/cluster.cuh>
#include <ptx/cp_async_bulk.cuh>
#include <ptx/elect.cuh>
#include <ptx/setmaxnreg.cuh>

#include "epilogue/deferred_store.cuh"
#include "ladder.cuh"
#include "scheduler/tile_scheduler.cuh"
#include "tiles/pipeline_state.cuh"
#include "tiles/wgmma_stage.cuh"

LADDER_RUNG(types = bf16 | fp16, arch = sm_90a, align = 16, after = 17, operands = bias);

constexpr int BM = 128;  // a block computes BM x BN outputs, a consumer 64 x BN
constexpr int BN = tunable("BN", 256);
constexpr int STAGES = tunable("STAGES", 4);
constexpr int GROUP = tunable("GROUP", 8);      // tiles down a band of the rasterisation
constexpr int CLUSTER = tunable("CLUSTER", 2);  // blocks in a cluster
constexpr int HELD = tunable("HELD", 2);        // boxes of 64 columns that wait for the next tile

constexpr int CONSUMER_WARPS = BM / 16;
constexpr int THREADS = CONSUMER_WARPS * WARP_SIZE + WARPGROUP_SIZE;

static_assert(BN == 128 || BN == 256, "a tile is 128 or 256 columns wide");
static_assert(STAGES >= 2, "one stage is read while another is filled");
// A stage is BM + BN rows of 128 bytes, and a warp's staging buffer is 4096 bytes.
static_assert(STAGES * (BM + BN) * 128 + CONSUMER_WARPS * 4096 < MAX_SHARED_BYTES,
              "the stages and the staging buffers must fit shared memory");
static_assert(GROUP >= 1 && GROUP <= 1024, "a band is from 1 to 1024 tiles high");
static_assert(CLUSTER == 1 || CLUSTER == 2, "a cluster has one block or two");
static_assert(HELD <= 2, "there are spare registers for two boxes");

using Stage = WgmmaStage<BM, BN>;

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
      for (int box = rank; box < BN / BOX_COLS; box += CLUSTER) {
        tma_multicast(stage.b_tile[box], b_map, {k0, col + box * BOX_COLS}, full, CLUSTER);
      }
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
  float acc[BN / 8][4] = {};
  DeferredStore<BN / 8, HELD> deferred(p, c_map, shared.staging[warp].boxes);
  for (int tile = blockIdx.x / CLUSTER; tile < scheduler.count; tile += gridDim.x / CLUSTER) {
    const auto [row, col] = scheduler.corner(tile);
    deferred.load_columns(col);
    for (int k0 = 0; k0 < int(p.k); k0 += BK, state.advance()) {
      mbarrier_wait(shared.full[state.stage], state.phase);
      shared.stages[state.stage].multiply(acc, a_row, /*accumulate=*/k0 > 0);
      deferred.send_one();  // of the tile before
      wgmma_wait<0>(acc);   // meanwhile the other consumer keeps the tensor cores busy
      if (lane < CLUSTER) mbarrier_arrive_in(lane, shared.empty[state.stage]);
    }
    const int warp_row = row + rank * BM + 16 * warp;
    deferred.send_all();  // what a short K has left
    if (p.beta == 0) {
      deferred.take({{warp_row, col}, p.c, int(p.m) - warp_row, tma_can_store(p)}, acc);
    } else {
      store_fragments(p, warp_row, col, acc);
    }
  }
  deferred.finish();
}

__global__ void __launch_bounds__(THREADS, 1) __cluster_dims__(CLUSTER)
    fused_epilogue(Problem p, TileScheduler scheduler, const __grid_constant__ CUtensorMap a_map,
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
  const CUtensorMap b_map = make_tensor_map(p.b, p.k, p.n, p.ldb, BK);
  const CUtensorMap c_map = make_output_map(p);
  const TileScheduler scheduler(p, CLUSTER * BM, BN, GROUP);  // of the clusters' tiles
  const int blocks = CLUSTER * scheduler.workers(p.sm_count / CLUSTER);
  allow_shared_bytes(fused_epilogue, sizeof(Shared));
  fused_epilogue<<<blocks, THREADS, sizeof(Shared), p.stream>>>(p, scheduler, a_map, b_map, c_map);
}
