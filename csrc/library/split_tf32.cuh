// fp32 from three tf32 products. It has half the speed of rung 18's fp16 products, but tf32 has
// fp32's range, so nothing is scaled and no value slows it down. X is split in registers. Only Y,
// the smaller operand, needs a pass beforehand.
#pragma once

#include "through_registers.cuh"
#include "tiles/promotion.cuh"

namespace split_tf32 {

constexpr float LOW_SCALE = 1024;  // keeps the low part of a small value from underflowing

struct Parts {
  uint32_t high, low;
};

// As round_to_tf32, with one instruction fewer and one register more.
__device__ __forceinline__ uint32_t nudged(uint32_t bits) {
  const float sign_and_exponent = __uint_as_float(bits & 0xff800000);
  return __float_as_uint(fmaf(sign_and_exponent, 0x1p-11f, __uint_as_float(bits)));
}

// The low part of an infinity or a NaN is NaN.
__device__ __forceinline__ Parts split(uint32_t bits) {
  const uint32_t rounded = nudged(bits);
  const uint32_t high = (isinf(__uint_as_float(rounded)) ? bits : rounded) & ~0x1fffu;
  const float rest = (__uint_as_float(bits) - __uint_as_float(high)) * LOW_SCALE;
  return {high, nudged(__float_as_uint(rest))};
}

// For repack::copy. The low parts follow the high parts, `apart` elements later.
struct PutParts {
  int64_t apart;
  const int* only_if;

  __device__ bool wanted() const { return !only_if || *only_if != 0; }

  __device__ void operator()(float* target, uint4 four) const {
    const Parts x = split(four.x), y = split(four.y), z = split(four.z), w = split(four.w);
    reinterpret_cast<uint4&>(target[0]) = {x.high, y.high, z.high, w.high};
    reinterpret_cast<uint4&>(target[apart]) = {x.low, y.low, z.low, w.low};
  }
};

using X = TmaOperand<float, BX, X_MN_MAJOR>;
using Y = TmaOperand<float, BY, false>;
using Job = JobOf<X, Pair<Y>>;

__global__ void __launch_bounds__(Job::THREADS, BLOCKS_PER_SM)
    three_products(const __grid_constant__ Job job) {
  job.run([&](Job::Reader reader, int warp) {
    reader.for_each([&](const WorkTile& work, int steps) {
      float acc[BY / 8][4] = {}, highs[BY / 8][4] = {}, crosses[BY / 8][4] = {};
#pragma unroll 1
      for (int step = 0; step < steps; ++step) {
        const int stage = reader.acquire();
        auto& [a, b] = Job::shared().stages[stage];
        const auto& [y_high, y_low] = pick<false>(a, b);
        uint32_t high[4][4], low[4][4];
        read_x(high, pick<true>(a, b), warp);
#pragma unroll
        for (int i = 0; i < 16; ++i) {
          const Parts parts = split(high[i / 4][i % 4]);
          high[i / 4][i % 4] = parts.high, low[i / 4][i % 4] = parts.low;
        }
        wgmma_fence();
#pragma unroll
        for (int f = 0; f < 4; ++f) {
          wgmma(highs, high[f], y_high.describe(0, 8 * f), /*accumulate=*/f > 0);
          wgmma(crosses, high[f], y_low.describe(0, 8 * f));
          wgmma(crosses, low[f], y_high.describe(0, 8 * f));
        }
        wgmma_commit();
        wgmma_wait<0>(highs);
        __syncwarp();  // every lane has read its part of X
        reader.release(stage);
        promote(acc, highs);  // as in rung 18
      }
      // Where an operand is not finite, the high parts alone give the right infinity or NaN.
      wgmma_wait<0>(crosses);
#pragma unroll
      for (int i = 0; i < BY / 2; ++i) {
        const float cross = crosses[i / 4][i % 4];
        if (isfinite(cross)) acc[i / 4][i % 4] += cross / LOW_SCALE;
      }
      write_tile(job, work, warp, acc);
    });
  });
}

// The floats of workspace that Y's parts take.
inline int64_t room(const Batch& batch) { return 2 * repack::Layout(y_of(batch), batch).size; }

inline void multiply(const Batch& batch, float* memory, const int* only_if = nullptr) {
  const StreamK scheduler = schedule(batch);
  const X x(as_stored(x_of(batch), X_MN_MAJOR, batch), batch,
            pick<true>(scheduler.across, scheduler.down));
  const int64_t apart = room(batch) / 2;
  const Operand high = repack::into(memory, y_of(batch), batch, PutParts{apart, only_if});
  Operand low = high;
  low.first += apart;
  const int sharers = pick<false>(scheduler.across, scheduler.down);
  const Pair<Y> y{{high, batch, sharers}, {low, batch, sharers}};
  Job{scheduler, only_if, batch, pick<true>(x, y), pick<false>(x, y)}.launch(three_products);
  launch_fix_up(batch, scheduler);
}

}  // namespace split_tf32
