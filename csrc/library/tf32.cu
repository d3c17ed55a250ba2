// Batches in tf32 on Hopper. TMA rounds each value as it loads it.
#include "through_registers.cuh"

LADDER_RUNG(types = fp32, precision = tf32, arch = sm_90a);

using X = TmaOperand<Tf32, BX, X_MN_MAJOR>;
using Y = TmaOperand<Tf32, BY, false>;
using Job = JobOf<X, Y>;

__global__ void __launch_bounds__(Job::THREADS, BLOCKS_PER_SM)
    tf32(const __grid_constant__ Job job) {
  job.run([&](Job::Reader reader, int warp) {
    float acc[BY / 8][4] = {};
    reader.for_each([&](const WorkTile& work, int steps) {
#pragma unroll 1
      for (int step = 0; step < steps; ++step) {
        const int stage = reader.acquire();
        auto& [a, b] = Job::shared().stages[stage];
        uint32_t x[4][4];
        read_x(x, pick<true>(a, b), warp);
        wgmma_fence();
#pragma unroll
        for (int f = 0; f < 4; ++f) {
          wgmma(acc, x[f], pick<false>(a, b).describe(0, 8 * f), f > 0 || step > 0);
        }
        wgmma_commit();
        wgmma_wait<0>(acc);
        __syncwarp();  // every lane has read its part of X
        reader.release(stage);
      }
      write_tile(job, work, warp, acc);
    });
  });
}

void gemm(const Batch& batch) {
  const StreamK scheduler = schedule(batch);
  const X x(as_stored(x_of(batch), X_MN_MAJOR, batch), batch,
            pick<true>(scheduler.across, scheduler.down));
  const Y y(as_stored(y_of(batch), false, batch), batch,
            pick<false>(scheduler.across, scheduler.down));
  Job{scheduler, nullptr, batch, pick<true>(x, y), pick<false>(x, y)}.launch(tf32);
  launch_fix_up(batch, scheduler);
}
