// Rung 17's pipeline, for every Hopper kernel of the library. Producers fill stages by TMA, and
// CONSUMERS warpgroups empty them. What a consumer does with a stage is in each kernel's own file.
#pragma once

#include <ptx/cluster.cuh>
#include <ptx/elect.cuh>
#include <ptx/setmaxnreg.cuh>

#include "tiles/pipeline_state.cuh"
#include "tma_operand.cuh"

// The kernel's argument. `Staging` is what each consumer warp needs for its epilogue.
template <class A, class B, int CONSUMERS, int BLOCKS_PER_SM, class Staging = char,
          class Scheduler = StreamK>
struct Pipeline {
  static constexpr int DEPTH = A::DEPTH, CONSUMER_WARPS = 4 * CONSUMERS;
  static constexpr int THREADS = (CONSUMERS + 1) * WARPGROUP_SIZE;
  static_assert(CONSUMERS <= 3 && (CONSUMERS == 1 || BLOCKS_PER_SM == 1), "too few registers");

  struct Stage {
    typename A::Tile a;
    typename B::Tile b;
  };

  // An SM keeps 1 KiB for each of its blocks, and the barriers and work tiles get another.
  static constexpr int ROOM = ((MAX_SHARED_BYTES + 1024) / BLOCKS_PER_SM / 1024 - 2) * 1024;
  static constexpr int STAGES = (ROOM - CONSUMER_WARPS * sizeof(Staging)) / sizeof(Stage);
  static_assert(STAGES >= 2, "two stages must fit shared memory");

  struct Shared {
    Stage stages[STAGES];
    Staging staging[CONSUMER_WARPS];
    Mbarrier full[STAGES];   // all of the stage has landed
    Mbarrier empty[STAGES];  // every consumer warp of the cluster has finished reading it
    WorkTile work[2];        // this tile and the next, with barriers of the same two kinds
    Mbarrier work_full[2], work_empty[2];
    Mbarrier issued[CONSUMERS][2];  // this consumer has started the last wgmma of a work tile
  };

  Scheduler scheduler;
  const int* only_if;  // if it points to 0, the kernel has nothing to do
  Batch batch;
  A a;
  B b;

  __device__ static Shared& shared() {
    extern __shared__ __align__(1024) uint8_t memory[];
    return reinterpret_cast<Shared&>(memory);
  }

  // A consumer warp's place in the pipeline.
  struct Reader {
    const int cluster;
    PipelineState<STAGES> state = {};
    PipelineState<2> turn = {};

    // Call take(work, steps) for each work tile. Finding one takes hundreds of dependent
    // instructions, during which the tensor cores would idle, so a producer does it ahead of time.
    template <class Take>
    __device__ __forceinline__ void for_each(Take take) {
      for (;; turn.advance()) {
        const WorkTile& work = peek(0);
        const int depth = __shfl_sync(~0u, work.k_end - work.k_begin, 0);  // so known to be uniform
        if (depth < 0) return;
        take(work, (depth + DEPTH - 1) / DEPTH);
        mbarrier_arrive(shared().work_empty[turn.stage]);
      }
    }

    // This work tile (0) or the next (1). After the last comes one of negative depth.
    __device__ __forceinline__ const WorkTile& peek(int next) const {
      PipelineState<2> its = turn;
      if (next) its.advance();
      mbarrier_wait(shared().work_full[its.stage], its.phase);
      return shared().work[its.stage];
    }

    // Wait for the next stage, and return its number.
    __device__ __forceinline__ int acquire() {
      const int stage = state.stage;
      mbarrier_wait(shared().full[stage], state.phase);
      state.advance();
      return stage;
    }

    __device__ __forceinline__ void release(int stage) const {
      const int lane = threadIdx.x % WARP_SIZE;
      if (lane < cluster) mbarrier_arrive_in(lane, shared().empty[stage]);
    }

    __device__ __forceinline__ Mbarrier& issued(int consumer) const {
      return shared().issued[consumer][turn.stage];
    }
  };

  // The whole kernel. Each consumer warp calls consume(reader, warp).
  template <class Consume>
  __device__ __forceinline__ void run(Consume consume) const {
    if (only_if) {
      wait_for_previous_kernel();
      if (*only_if == 0) return;
    }
    const int warp = uniform_warp_index(), producer = warp - CONSUMER_WARPS;
    if (warp == 0 && elected()) set_up();
    if (scheduler.cluster() > 1) cluster_arrive();
    if (producer >= 0) {
      if constexpr (CONSUMERS > 1) shrink_registers_to<CONSUMERS == 2 ? 40 : 32>();
      if (producer == 0) return fill(a, &WorkTile::row, &Stage::a);
      if (producer == 1) return fill(b, &WorkTile::col, &Stage::b);
      if (producer == 2) return announce();
      if (elected()) a.prefetch(), b.prefetch();
      start();
    } else {
      if constexpr (CONSUMERS > 1) grow_registers_to<CONSUMERS == 2 ? 232 : 160>();
      start();
      consume(Reader{scheduler.cluster()}, warp);
    }
  }

  template <class... Others>
  void launch(void (*kernel)(Pipeline, Others...), const Others&... others) const {
    const unsigned cluster = scheduler.cluster();
    const unsigned workers = scheduler.workers(batch.sm_count * BLOCKS_PER_SM / cluster);
    allow_shared_bytes(kernel, sizeof(Shared));
    launch_dependent(kernel, {cluster * workers, THREADS, sizeof(Shared), cluster}, batch.stream,
                     *this, others...);
  }

 private:
  __device__ __forceinline__ void set_up() const {
    Shared& all = shared();
    for (Mbarrier& full : all.full) mbarrier_init(full, A::ARRIVALS + B::ARRIVALS);
    for (Mbarrier& empty : all.empty) mbarrier_init(empty, scheduler.cluster() * CONSUMER_WARPS);
    for (int i = 0; i < 2; ++i) {
      mbarrier_init(all.work_full[i], 1);
      mbarrier_init(all.work_empty[i], CONSUMER_WARPS * WARP_SIZE);
      for (auto& issued : all.issued) mbarrier_init(issued[i], WARPGROUP_SIZE);
    }
    fence_proxy_async();
  }

  // Every warp comes here once, before it uses a barrier or an operand.
  __device__ __forceinline__ void start() const {
    scheduler.cluster() > 1 ? cluster_wait() : block_sync();
    wait_for_previous_kernel();
    allow_next_kernel();
  }

  // A small product feels the wait for its first load. So a producer finds its first work tile
  // while the barriers are being set up, unless that takes global memory.
  template <class Take>
  __device__ __forceinline__ void produce(Take take) const {
    bool started = !std::is_same_v<Scheduler, StreamK>;
    if (started) start();
    scheduler.for_each([&](const WorkTile& work) {
      if (!started) start(), started = true;  // StreamK has work for every block
      take(work);
    });
  }

  __device__ __forceinline__ void announce() const {
    PipelineState<2> turn;
    auto put = [&](const WorkTile& work) {
      if (elected()) {
        mbarrier_wait(shared().work_empty[turn.stage], turn.phase ^ 1);
        shared().work[turn.stage] = work;
        mbarrier_arrive(shared().work_full[turn.stage]);
      }
      turn.advance();
    };
    produce(put);
    put({0, 0, 0, 0, /*k_begin=*/0, /*k_end=*/-1});
  }

  template <class Operand, class Tile>
  __device__ __forceinline__ void fill(const Operand& operand, int WorkTile::* first,
                                       Tile Stage::* tile) const {
    PipelineState<STAGES> state;
    auto wait_for_room = [&] { mbarrier_wait(shared().empty[state.stage], state.phase ^ 1); };
    produce([&](const WorkTile& work) {
      if (!elected()) return;  // always the same lane
      const auto load = operand.loader(work, work.*first);
#pragma unroll 1
      for (int k0 = work.k_begin; k0 < work.k_end; k0 += DEPTH, state.advance()) {
        wait_for_room();
        load(shared().stages[state.stage].*tile, k0, shared().full[state.stage]);
      }
    });
    // The block must not leave while its neighbour may still signal it.
    if (scheduler.cluster() == 1 || !elected()) return;
#pragma unroll 1
    for (int s = 0; s < STAGES; ++s, state.advance()) wait_for_room();
  }
};
