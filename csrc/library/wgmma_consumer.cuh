// The 16-bit main loop on Hopper, and the settings of the files that run it.
#pragma once

#include "pipeline.cuh"
#include "writer.cuh"

constexpr int BM = tunable("BM", 128);  // a block multiplies BM x BN, a consumer 64 x BN
constexpr int BN = tunable("BN", 256);
constexpr int BLOCKS_PER_SM = tunable("BLOCKS_PER_SM", 1);
constexpr bool A_TRANSPOSED = tunable("A_TRANSPOSED", false);  // A is read as K x M
constexpr bool B_TRANSPOSED = tunable("B_TRANSPOSED", false);  // B is read as N x K

static_assert(BM == 64 || BM == 128 || BM == 192, "a block has from one to three consumers");
static_assert(BN % 16 == 0 && BN >= 16 && BN <= 256, "a tile's width is a multiple of 16");

constexpr int CONSUMERS = BM / 64;

// Each consumer holds back its last LAG steps until the one before it has started all of its own.
// Their epilogues then come one after another, and each is hidden behind another's wgmmas.
constexpr int LAG = CONSUMERS == 1 || BN < 128 ? 0 : BN == 128 ? 2 : 3;

template <int COLS>
using Writer = WriterFor<COLS / 8, CONSUMERS>;

// acc = one work tile's product, for this warp's 16 rows.
template <class Job>
__device__ __forceinline__ void multiply(float (&acc)[BN / 8][4], const WorkTile& work, int steps,
                                         int warp, typename Job::Reader& reader) {
  static_assert(LAG < Job::STAGES, "the consumer that waits holds on to its stages");
  // A consumer with no rows inside C leaves the tensor cores to the others.
  const int idle = __shfl_sync(~0u, work.row + warp / 4 * 64 >= work.row_end, 0);
  auto follow = [&] {
    if (LAG > 0 && warp >= 4) mbarrier_wait(reader.issued(warp / 4 - 1), reader.turn.phase);
  };
  int previous = 0, step = 0;
#pragma unroll 1
  for (; idle && step < steps; ++step) reader.release(reader.acquire());
  if (step == steps) follow();  // no phase of a barrier may be skipped
#pragma unroll 1
  for (; step < steps; ++step) {
    if (step == max(steps - LAG, 0)) follow();
    const int stage = reader.acquire();
    const auto& [a, b] = Job::shared().stages[stage];
    wgmma_fence();
#pragma unroll
    for (int k = 0; k < Job::DEPTH; k += 16) {
      wgmma<!B_TRANSPOSED, !A_TRANSPOSED>(acc, a.describe(warp / 4 * 64, k), b.describe(0, k),
                                          /*accumulate=*/k > 0 || step > 0);
    }
    wgmma_commit();
    wgmma_wait<1>(acc);  // this stage's product runs on, so even a lone consumer leaves no gap
    if (step > 0) reader.release(previous);
    previous = stage;
  }
  if (LAG > 0 && warp / 4 < CONSUMERS - 1) mbarrier_arrive(reader.issued(warp / 4));
  wgmma_wait<0>(acc);
  if (!idle && step > 0) reader.release(previous);
}

template <class Job>
__global__ void __launch_bounds__(Job::THREADS, BLOCKS_PER_SM)
    tiled_wgmma(const __grid_constant__ Job job, const __grid_constant__ Writer<BN>::Map c) {
  job.run([&](typename Job::Reader reader, int warp) {
    const Problem p = job.batch.problem();
    Writer<BN> writer(job.batch, p, c, Job::shared().staging[warp]);
    float acc[BN / 8][4] = {};
    reader.for_each([&](const WorkTile& work, int steps) {
      if constexpr (!std::is_same_v<decltype(job.scheduler), StreamK>) {  // a group may be empty
        for (auto& fragment : acc) fragment[0] = fragment[1] = fragment[2] = fragment[3] = 0;
      }
      writer.start(work);
      multiply<Job>(acc, work, steps, warp, reader);
      write(job, writer, work, 16 * warp, acc);
    });
    writer.finish();
  });
}
