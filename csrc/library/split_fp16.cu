// One large product in emulated fp32: rung 18's three fp16 products, with A and B in either layout.
//
// Where rung 18 would compute a doubtful output again by a slow loop, this kernel only counts it.
// The tf32 kernel follows in the stream, and makes all of C anew if there were any.
#include "split/unscale.cuh"
#include "split_tf32.cuh"

LADDER_RUNG(types = fp32, precision = split, arch = sm_90a);

constexpr int SIDE = 128;                                      // of a block's tile
constexpr bool A_TRANSPOSED = tunable("A_TRANSPOSED", false);  // A is read as K x M
constexpr bool B_TRANSPOSED = tunable("B_TRANSPOSED", false);  // B is read as N x K

using A = TmaOperand<__half, SIDE, A_TRANSPOSED>;
using B = TmaOperand<__half, SIDE, !B_TRANSPOSED>;
using Job = Pipeline<Pair<A>, Pair<B>, SIDE / 64, 1>;

__global__ void __launch_bounds__(Job::THREADS, 1)
    three_products(const __grid_constant__ Job job, SplitOperands split) {
  job.run([&](Job::Reader reader, int warp) {
    const Problem p = job.batch.problem();
    reader.for_each([&](const WorkTile& work, int steps) {
      float acc[SIDE / 8][4] = {}, highs[SIDE / 8][4] = {}, crosses[SIDE / 8][4] = {};
#pragma unroll 1
      for (int step = 0; step < steps; ++step) {
        const int stage = reader.acquire();
        const auto& [a, b] = Job::shared().stages[stage];
        auto multiply = [&](auto& sums, const A::Tile& x, const B::Tile& y, int k,
                            bool accumulate) {
          wgmma<!B_TRANSPOSED, !A_TRANSPOSED>(sums, x.describe(warp / 4 * 64, k), y.describe(0, k),
                                              accumulate);
        };
        wgmma_fence();
#pragma unroll
        for (int k = 0; k < Job::DEPTH; k += 16) {
          multiply(highs, a.first, b.first, k, k > 0);
          multiply(crosses, a.first, b.second, k, true);
          multiply(crosses, a.second, b.first, k, true);
        }
        wgmma_commit();
        wgmma_wait<0>(highs);
        reader.release(stage);
        promote(acc, highs);
      }
      wgmma_wait<0>(crosses);
      promote(acc, crosses, 1 / LOW_SCALE, 1 / LOW_SCALE);

      const int row = work.row + 16 * warp;
      if (!unscale(p, split, row, work.col, acc) && elected()) atomicAdd(split.doubts, 1);
      if (work.slot >= 0) return job.scheduler.put_fragments(work, 16 * warp, 0, acc);
      store_fragments(p, row, work.col, acc);
    });
  });
}

template <class Each>
Pair<Each> both_parts(const SplitMatrix& split, const Operand& x, const Batch& batch, int sharers) {
  auto part = [&](const __half* first) {
    return Each(entry::Matrices<const __half>{first, x.rows, x.cols, 0, 0, split.stride, 1}, batch,
                sharers);
  };
  return {part(split.high), part(split.low)};
}

void gemm(const Batch& given) {
  const Problem p = given.problem();
  if (given.count() > 1 || p.beta != 0 || p.m < SIDE || p.n < SIDE) {
    return split_tf32::multiply(given, p.workspace<float>(split_tf32::room(given)));
  }
  const Operand a = with_whole_chunks(A_TRANSPOSED ? given.a.transposed() : given.a, given);
  const Operand b = with_whole_chunks(B_TRANSPOSED ? given.b.transposed() : given.b, given);
  Batch batch = given;
  batch.a = A_TRANSPOSED ? a.transposed() : a, batch.b = B_TRANSPOSED ? b.transposed() : b;

  // The second attempt takes over the memory of the first.
  const Floats x{a.first, a.rows, a.cols, a.row_stride}, y{b.first, b.rows, b.cols, b.row_stride};
  const int64_t halves = SplitOperands::halves(x) + SplitOperands::halves(y);
  float* memory = p.workspace<float>(std::max(halves / 2, split_tf32::room(batch)));
  const SplitOperands split(p, x, y, !A_TRANSPOSED, B_TRANSPOSED,
                            reinterpret_cast<__half*>(memory));

  const StreamK scheduler(batch, SIDE, SIDE, Job::DEPTH);
  const Job job{scheduler, nullptr, batch, both_parts<A>(split.a, a, batch, scheduler.across),
                both_parts<B>(split.b, b, batch, scheduler.down)};
  job.launch(three_products, split);
  launch_fix_up(batch, scheduler);

  batch.schedule.shared = 0;
  split_tf32::multiply(batch, memory, /*only_if=*/split.doubts);
}
