// Batches of 16-bit products on Hopper: rung 17's pipeline, with A and B in either layout, tiles
// down to 64 x 64, and K split where C has too few of them.
#include <ptx/cluster.cuh>
#include <ptx/elect.cuh>
#include <ptx/setmaxnreg.cuh>

#include "deferred_store.cuh"
#include "epilogue/partials.cuh"
#include "epilogue/store_fragments.cuh"
#include "tiles/pipeline_state.cuh"
#include "tma_operand.cuh"

LADDER_RUNG(types = bf16 | fp16, arch = sm_90a);

constexpr int BM = tunable("BM", 128);  // a block computes BM x BN outputs, a consumer 64 x BN
constexpr int BN = tunable("BN", 256);
constexpr int DOWN = tunable("DOWN", 2);      // a cluster is two blocks high, which share B,
constexpr int ACROSS = tunable("ACROSS", 1);  // or two wide, which share A, or a lone block
constexpr bool A_TRANSPOSED = tunable("A_TRANSPOSED", false);  // A is read as K x M
constexpr bool B_TRANSPOSED = tunable("B_TRANSPOSED", false);  // B is read as N x K

constexpr int CLUSTER = DOWN * ACROSS;
constexpr int CONSUMER_WARPS = BM / 16;
constexpr int THREADS = CONSUMER_WARPS * WARP_SIZE + WARPGROUP_SIZE;
constexpr int STAGES = (MAX_SHARED_BYTES - CONSUMER_WARPS * 4096 - 1024) / ((BM + BN) * 128);

static_assert(BM == 64 || BM == 128, "a block has one consumer or two");
static_assert(BN % 64 == 0 && BN >= 64 && BN <= 256, "a tile is from one to four boxes wide");
static_assert(CLUSTER == 1 || CLUSTER == 2, "a cluster has one block or two");

using A = TmaOperand<BM, ACROSS, A_TRANSPOSED>;
using B = TmaOperand<BN, DOWN, !B_TRANSPOSED>;
using Scheduler =
    TileScheduler<DOWN * BM, ACROSS * BN, TILE_DEPTH, 16 / DOWN>;  // the clusters' tiles

// How the accumulators leave. Each way has a kernel of its own: when a product is small, much of
// its time goes on fetching instructions, and every jump over unused ones is another wait.
enum class Store {
  by_tma,       // during the next tile, through shared memory
  by_threads,   // the same, for a C whose rows TMA cannot write
  at_once,      // straight from the registers: the quickest way for a block's only, small tile
  as_partials,  // to the workspace, if K is split
};

struct alignas(1024) Stage {
  A::Tile a_tile;
  B::Tile b_tile;
};

struct Shared {
  Stage stages[STAGES];
  StagingBuffer staging[CONSUMER_WARPS];
  Mbarrier full[STAGES];   // both tiles of the stage have landed
  Mbarrier empty[STAGES];  // every consumer warp of the cluster has finished reading them
};

struct Job {
  Scheduler scheduler;
  Batch batch;
  Partials partials;
  A a;
  B b;
  BatchMap c;
};

// This block's tile of the cluster's.
__device__ __forceinline__ WorkTile own_tile(const Job& job, int index) {
  WorkTile work = job.scheduler[index];
  work.row += blockIdx.x % DOWN * BM;
  work.col += blockIdx.x % ACROSS * BN;
  return work;
}

// One thread loads A's tiles, and another B's.
template <bool LOADS_A>
__device__ __forceinline__ void produce(const Job& job, Shared& shared) {
  const int rank = blockIdx.x % CLUSTER;
  wait_for_previous_kernel();
  allow_next_kernel();
  PipelineState<STAGES> state;
  for (int index = blockIdx.x / CLUSTER; index < job.scheduler.count;
       index += gridDim.x / CLUSTER) {
    const WorkTile work = own_tile(job, index);
#pragma unroll 1
    for (int k0 = work.k_begin; k0 < work.k_end; k0 += TILE_DEPTH, state.advance()) {
      Stage& stage = shared.stages[state.stage];
      Mbarrier& full = shared.full[state.stage];
      mbarrier_wait(shared.empty[state.stage], state.phase ^ 1);  // emptied in the phase before
      if constexpr (LOADS_A) {
        job.a.load(stage.a_tile, work, work.row, k0, rank % ACROSS, full);
      } else {
        job.b.load(stage.b_tile, work, work.col, k0, rank % DOWN, full);
      }
    }
  }
  // The block must not leave while its neighbours may still signal it.
#pragma unroll 1
  for (int s = 0; CLUSTER > 1 && s < STAGES; ++s, state.advance()) {
    mbarrier_wait(shared.empty[state.stage], state.phase ^ 1);
  }
}

template <Store STORE>
__device__ __forceinline__ void consume(const Job& job, Shared& shared, int warp) {
  auto release = [&, lane = threadIdx.x % WARP_SIZE](int stage) {
    if (CLUSTER == 1 && lane == 0) mbarrier_arrive(shared.empty[stage]);
    if (CLUSTER > 1 && lane < CLUSTER) mbarrier_arrive_in(lane, shared.empty[stage]);
  };
  DeferredStore<BN / 8, STORE == Store::by_tma> deferred(job.batch, job.c, shared.staging[warp]);
  float acc[BN / 8][4] = {};
  PipelineState<STAGES> state;
  for (int index = blockIdx.x / CLUSTER; index < job.scheduler.count;
       index += gridDim.x / CLUSTER) {
    const WorkTile work = own_tile(job, index);
    int previous = 0;
#pragma unroll 1
    for (int k0 = work.k_begin; k0 < work.k_end; k0 += TILE_DEPTH, state.advance()) {
      const auto& [a_tile, b_tile] = shared.stages[state.stage];
      mbarrier_wait(shared.full[state.stage], state.phase);
      wgmma_fence();
#pragma unroll
      for (int k = 0; k < TILE_DEPTH; k += 16) {
        const uint64_t a = A::describe(a_tile, warp / 4 * 64, k), b = B::describe(b_tile, 0, k);
        wgmma<!B_TRANSPOSED, !A_TRANSPOSED>(acc, a, b, k > 0 || k0 > work.k_begin);
      }
      wgmma_commit();
      wgmma_wait<1>(acc);  // this stage's product runs on, so even a lone consumer leaves no gap
      if (k0 > work.k_begin) release(previous);
      previous = state.stage;
      deferred.send_one();
    }
    wgmma_wait<0>(acc);
    release(previous);

    const int row = work.row + 16 * warp;
    if constexpr (STORE == Store::as_partials) {
      job.partials.put_fragments(work.slice, work.product, row, work.col, acc);
    } else if constexpr (STORE == Store::at_once) {
      store_fragments(job.batch.problem(work.outer, work.inner), row, work.col, acc);
    } else {
      deferred.take(work, row, acc);
    }
  }
  deferred.finish();
}

template <Store STORE>
__global__ void __launch_bounds__(THREADS, 1) batched_wgmma(const __grid_constant__ Job job) {
  extern __shared__ Shared shared[];
  const int warp = uniform_warp_index();
  if (warp == 1 && elected()) {
    job.a.prefetch(), job.b.prefetch();
    if (STORE == Store::by_tma) tma_prefetch(job.c.map);
  }
  if (warp == 0 && elected()) {
    for (Mbarrier& full : shared->full) mbarrier_init(full, 2);
    for (Mbarrier& empty : shared->empty) mbarrier_init(empty, CLUSTER * CONSUMER_WARPS);
    fence_proxy_async();
  }
  CLUSTER > 1 ? cluster_sync() : __syncthreads();

  // Two consumers start with 168 registers a thread. The producers need few, and pass the rest on.
  if (warp >= CONSUMER_WARPS) {
    if constexpr (BM == 128) shrink_registers_to<40>();
    if (warp == CONSUMER_WARPS && elected()) produce<true>(job, *shared);
    if (warp == CONSUMER_WARPS + 1 && elected()) produce<false>(job, *shared);
  } else {
    if constexpr (BM == 128) grow_registers_to<232>();
    consume<STORE>(job, *shared, warp);
  }
}

void gemm(const Batch& batch) {
  const Scheduler scheduler(batch);
  const Partials partials(batch, scheduler.slices.value, ACROSS * BN,
                          /*needed=*/scheduler.slices.value > 1 || batch.beta != 0);
  const bool by_tma = batch.c.has_aligned_rows() && batch.c.cols % CHUNK == 0;
  const Job job{scheduler,
                batch,
                partials,
                A(A_TRANSPOSED ? batch.a.transposed() : batch.a, batch),
                B(B_TRANSPOSED ? batch.b.transposed() : batch.b, batch),
                by_tma ? BatchMap(batch.c, batch, 16) : BatchMap{}};

  const unsigned clusters = scheduler.workers(batch.sm_count / CLUSTER);
  auto kernel = by_tma ? batched_wgmma<Store::by_tma> : batched_wgmma<Store::by_threads>;
  if (by_tma && BM == 64 && clusters == scheduler.count) kernel = batched_wgmma<Store::at_once>;
  if (partials.needed()) kernel = batched_wgmma<Store::as_partials>;
  allow_shared_bytes(kernel, sizeof(Shared));
  const LaunchSizes sizes{CLUSTER * clusters, THREADS, sizeof(Shared), CLUSTER};
  launch_dependent(kernel, sizes, batch.stream, job);
  launch_add_partials(batch, partials);
}
