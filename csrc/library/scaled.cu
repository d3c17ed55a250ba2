// FP8 on Hopper: the main loop of rungs 23 and 24. Scales for a tensor, or for rows and columns,
// are the epilogue's affair. Scales for BLOCKS are applied at each promotion.
#include "pipeline.cuh"
#include "tiles/block_scales.cuh"
#include "tiles/promotion.cuh"
#include "writer.cuh"

LADDER_RUNG(types = e4m3, arch = sm_90a);

constexpr int BM = tunable("BM", 128);  // a block computes BM x BN outputs, a consumer 64 x BN
constexpr int BN = tunable("BN", 256);
constexpr int BLOCKS_PER_SM = tunable("BLOCKS_PER_SM", 1);
constexpr bool BLOCKS = tunable("BLOCKS", false);

// Two sets of accumulators for a wide tile would not fit the registers, so it is made in parts.
constexpr int PARTS = BN > (BLOCKS ? 128 : 192) ? 2 : 1, PART = BN / PARTS;
static_assert(!BLOCKS || 128 % PART == 0, "a part must lie inside one block of B");

using A = TmaOperand<Element, BM, false>;
using B = TmaOperand<Element, BN, false>;
using Writer = WriterFor<BN / 8, BM / 64>;
using Job = Pipeline<A, B, BM / 64, BLOCKS_PER_SM, Writer::Staging>;
constexpr unsigned STAGE_UNITS = sizeof(Job::Stage) / 16;  // see matrix_descriptor

// A full stage, and the descriptors of this consumer's tiles in it.
struct Landed {
  int stage;
  uint64_t a, b;
};

__global__ void __launch_bounds__(Job::THREADS, BLOCKS_PER_SM)
    scaled(const __grid_constant__ Job job, const __grid_constant__ Writer::Map c) {
  job.run([&](Job::Reader reader, int warp) {
    const Problem p = job.batch.problem();
    Writer writer(job.batch, p, c, Job::shared().staging[warp]);
    const auto& [a, b] = Job::shared().stages[0];
    const uint64_t first_a = a.describe(warp / 4 * 64, 0), first_b = b.describe(0, 0);
    auto acquire = [&] {
      const int stage = reader.acquire();
      return Landed{stage, first_a + stage * STAGE_UNITS, first_b + stage * STAGE_UNITS};
    };
    BlockScales scales;
    auto start_scales = [&](const WorkTile& work) {
      if (BLOCKS) scales.start(p, work.row + 16 * warp, work.col, work.k_begin, work.k_end);
    };
    start_scales(reader.peek(0));
    reader.for_each([&](const WorkTile& work, int steps) {
      writer.start(work);
      float acc[BN / 8][4] = {}, partial[PART / 8][4] = {};
      Landed next = acquire();
#pragma unroll 1
      for (int step = 0; step < steps; ++step) {
        const auto [stage, a_tile, b_tile] = next;
#pragma unroll
        for (int part = 0; part < PARTS; ++part) {
          wgmma_fence();
#pragma unroll
          for (int k = 0; k < Job::DEPTH; k += 32) {
            wgmma<false>(partial, a_tile + k / 16, b_tile + (part * PART * 128 + k) / 16, k > 0);
          }
          wgmma_commit();
          // Do all else now: the promotion alone takes most of the other consumer's turn.
          if (BLOCKS && part == 0) scales.advance();
          if (part == PARTS - 1 && step + 1 < steps) next = acquire();
          wgmma_wait<0>(partial);
          if (part == PARTS - 1) reader.release(stage);
          promote(&acc[part * PART / 8], partial, BLOCKS ? scales.upper(part) : 1,
                  BLOCKS ? scales.lower(part) : 1);
        }
      }
      start_scales(reader.peek(1));  // they arrive during the epilogue
      write(job, writer, work, 16 * warp, acc);
    });
    writer.finish();
  });
}

void gemm(const Batch& batch) {
  const StreamK scheduler(batch, BM, BN, Job::DEPTH, Writer::READS_C);
  const A a(as_stored(batch.a, false, batch), batch, scheduler.across);
  const B b(as_stored(batch.b, true, batch), batch, scheduler.down);
  Job{scheduler, nullptr, batch, a, b}.launch(scaled, Writer::Map(batch));
  launch_fix_up(batch, scheduler);
}
