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

__global__ void __launch_bounds__(Job::THREADS, BLOCKS_PER_SM)
    scaled(const __grid_constant__ Job job, const __grid_constant__ Writer::Map c) {
  job.run([&](Job::Reader reader, int warp) {
    const Problem p = job.batch.problem();
    Writer writer(job.batch, p, c, Job::shared().staging[warp]);
    const auto& [a, b] = Job::shared().stages[0];
    const uint64_t first_a = a.describe(warp / 4 * 64, 0), first_b = b.describe(0, 0);
    BlockScales scales;
    auto start_scales = [&](const WorkTile& work) {
      if (BLOCKS) scales.start(p, work.row + 16 * warp, work.col, work.k_begin, work.k_end);
    };
    start_scales(reader.peek(0));
    reader.for_each([&](const WorkTile& work, int steps) {
      writer.start(work);
      float acc[BN / 8][4] = {}, partial[PART / 8][4] = {};
#pragma unroll 1
      for (int step = 0; step < steps; ++step) {
        const int stage = reader.acquire();
#pragma unroll
        for (int part = 0; part < PARTS; ++part) {
          wgmma_fence();
#pragma unroll
          for (int k = 0; k < Job::DEPTH; k += 32) {
            const unsigned along = stage * STAGE_UNITS + k / 16;
            wgmma<false>(partial, first_a + along, first_b + along + part * PART * 128 / 16, k > 0);
          }
          wgmma_commit();
          if (BLOCKS && part == 0) scales.advance();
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
