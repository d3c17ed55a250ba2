// How a consumer warp's accumulators leave a Hopper kernel: to the workspace if the tile is shared,
// and otherwise to C.
#pragma once

#include <type_traits>

#include "epilogue/store_fragments.cuh"
#include "tma_operand.cuh"

// Straight from the registers: for fp32, and for a narrow tile.
template <int FRAGMENTS>
struct DirectWriter {
  using Staging = char;
  static constexpr bool READS_C = true;
  struct Map {
    explicit Map(const Batch&) {}
  };

  const Batch& batch;

  __device__ DirectWriter(const Batch& batch, const Problem&, const Map&, Staging&)
      : batch(batch) {}

  __device__ void start(const WorkTile&) {}

  __device__ __forceinline__ void take(const WorkTile& work, int y,
                                       const float (&acc)[FRAGMENTS][4]) const {
    Problem p = batch.problem(work.outer, work.inner);
    p.m = work.row_end;
    if (work.row + y < work.row_end) store_fragments(p, work.row + y, work.col, acc);
  }

  __device__ void finish() {}
};

#ifndef LADDER_FP32_OUTPUT
  #include "epilogue/deferred_store.cuh"

// Through shared memory and TMA.
template <int FRAGMENTS, int SLOTS>
struct StagedWriter {
  static constexpr bool READS_C = false;

  struct alignas(1024) Staging {
    Box slots[SLOTS];
  };

  struct Map {
    bool usable;
    CUtensorMap c;

    explicit Map(const Batch& batch)
        : usable(batch.c.has_aligned_rows() && batch.c.cols % 8 == 0),
          c(usable ? batch_map(batch.c, batch, 16) : CUtensorMap{}) {}
  };

  const Batch& batch;
  const Map& map;
  DeferredStore<FRAGMENTS, /*HELD=*/0, SLOTS> boxes;

  __device__ StagedWriter(const Batch& batch, const Problem& p, const Map& map, Staging& staging)
      : batch(batch), map(map), boxes(p, map.c, staging.slots) {
    if (threadIdx.x == 0 && map.usable) tma_prefetch(map.c);
  }

  // Before the tile's main loop.
  __device__ __forceinline__ void start(const WorkTile& work) { boxes.load_columns(work.col); }

  // TMA stops at the end of C by itself, but not at the end of a group.
  __device__ __forceinline__ void take(const WorkTile& work, int y,
                                       const float (&acc)[FRAGMENTS][4]) {
    const int row = work.row + y, rows = work.row_end - row;
    const bool by_tma = map.usable && (rows >= 16 || work.row_end == batch.c.rows);
    Output* matrix = batch.c.matrix(work.outer, work.inner);
    const int inner = batch.c.inner_stride ? work.inner : 0;  // groups of rows have one C
    boxes.take({{row, work.col, inner, work.outer}, matrix, rows, by_tma}, acc);
  }

  __device__ __forceinline__ void finish() { boxes.finish(); }
};

// Three consumers leave room for only one box each.
template <int FRAGMENTS, int CONSUMERS>
using WriterFor =
    std::conditional_t<FRAGMENTS >= 8, StagedWriter<FRAGMENTS, CONSUMERS == 3 ? 1 : 2>,
                       DirectWriter<FRAGMENTS>>;
#else
template <int FRAGMENTS, int CONSUMERS>
using WriterFor = DirectWriter<FRAGMENTS>;
#endif

// The warp's rows start at row `y` of the tile.
template <class Job, class Writer, int FRAGMENTS>
__device__ __forceinline__ void write(const Job& job, Writer& writer, const WorkTile& work, int y,
                                      const float (&acc)[FRAGMENTS][4]) {
  if constexpr (std::is_same_v<decltype(job.scheduler), StreamK>) {
    // A small product spends much of its time fetching instructions, so the usual way comes first.
    if (__builtin_expect(work.slot >= 0, false))
      return job.scheduler.put_fragments(work, y, 0, acc);
  }
  writer.take(work, y, acc);
}
