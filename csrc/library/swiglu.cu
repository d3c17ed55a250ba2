// C = silu(A @ gate) * (A @ up) in 16 bits on Hopper. B is the gate's columns and then the up
// projection's, so it is twice as wide as C. A tile takes half of its columns from each, which
// puts both factors of an output in one thread.
#include "epilogue/activations.cuh"
#include "wgmma_consumer.cuh"

LADDER_RUNG(types = bf16 | fp16, arch = sm_90a);

constexpr int COLS = BN / 2;  // of C
static_assert(COLS % (B_TRANSPOSED ? 16 : 64) == 0, "each half of B's tile is whole boxes");

using A = TmaOperand<Element, BM, A_TRANSPOSED>;
using Half = TmaOperand<Element, COLS, !B_TRANSPOSED>;
using Job = Pipeline<A, Pair<Half>, CONSUMERS, BLOCKS_PER_SM, Writer<COLS>::Staging>;

// The bias comes before the gate, so it is added here and not by the epilogue.
__device__ __forceinline__ void gate(float (&gated)[COLS / 8][4], const float (&acc)[BN / 8][4],
                                     const Problem& p, int col) {
  const int lane = threadIdx.x % WARP_SIZE, n = p.n;
  float biases[2][ceil_div(COLS, WARP_SIZE)] = {};  // each lane loads a few, and passes them on
#pragma unroll
  for (int i = 0; p.bias && i < ceil_div(COLS, WARP_SIZE); ++i) {
    const int x = min(col + i * WARP_SIZE + lane, n - 1);
    biases[0][i] = p.bias[x], biases[1][i] = p.bias[n + x];
  }
#pragma unroll
  for (int j = 0; j < COLS / 8; ++j) {
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      auto bias = [&](int half) {
        return __shfl_sync(~0u, biases[half][j / 4], j % 4 * 8 + lane % 4 * 2 + i);
      };
      const float of_gate = bias(0), of_up = bias(1);
      for (int at : {i, i + 2})
        gated[j][at] = entry::silu(acc[j][at] + of_gate) * (acc[COLS / 8 + j][at] + of_up);
    }
  }
}

__global__ void __launch_bounds__(Job::THREADS, BLOCKS_PER_SM)
    swiglu(const __grid_constant__ Job job, const __grid_constant__ Writer<COLS>::Map c) {
  job.run([&](Job::Reader reader, int warp) {
    const Problem p = job.batch.problem();
    Writer<COLS> writer(job.batch, p, c, Job::shared().staging[warp]);
    float acc[BN / 8][4] = {}, gated[COLS / 8][4];
    reader.for_each([&](const WorkTile& work, int steps) {
      writer.start(work);
      multiply<Job>(acc, work, steps, warp, reader);
      gate(gated, acc, p, work.col);
      writer.take(work, 16 * warp, gated);
    });
    writer.finish();
  });
}

// The gate needs whole sums, so the caller shares no tile.
void gemm(const Batch& batch) {
  const StreamK scheduler(batch, BM, COLS, Job::DEPTH);
  auto half = [&](int which) {
    Operand b = batch.b;
    b.cols = batch.c.cols, b.first += which * b.cols * b.col_stride;
    return Half(as_stored(b, B_TRANSPOSED, batch), batch, scheduler.down);
  };
  const A a(as_stored(batch.a, A_TRANSPOSED, batch), batch, scheduler.across);
  Job{scheduler, nullptr, batch, a, {half(0), half(1)}}.launch(swiglu, Writer<COLS>::Map(batch));
}
