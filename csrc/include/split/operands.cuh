// Rung 18's preparation: write each float as two fp16 values, high + low / 2048.
//
// fp16 has little range, so each row of A and each column of B is first scaled by the power of
// two that brings its largest value just under 2^15. That is exact, and the product is scaled back.
#pragma once

#include <cuda_fp16.h>

#include <algorithm>

#include "ladder.cuh"

constexpr float LOW_SCALE = 2048;  // lifts the low part to the size of the high part

__device__ __forceinline__ float power_of_two(int exponent) {
  return __int_as_float((127 + exponent) << 23);
}

struct alignas(8) Scaling {
  unsigned largest;  // the bits of its largest magnitude, which compare as the floats do
  unsigned tiny;     // how many of its values are too small, once scaled, to keep all their bits

  __device__ __forceinline__ int shift() const { return min(14 + 127 - int(largest >> 23), 126); }
  __device__ __forceinline__ float scale() const { return power_of_two(shift()); }
};

struct SplitMatrix {
  __half *high, *low;
  int64_t stride;
  Scaling* scalings;

  // Scale and split the four values that start at (row, col). They lie along one row, or `across`
  // four columns.
  __device__ __forceinline__ void put(int row, int col, float4 four, float4 scale,
                                      bool across) const {
    const float values[] = {four.x, four.y, four.z, four.w};
    const float scales[] = {scale.x, scale.y, scale.z, scale.w};
    alignas(8) __half highs[4], lows[4];
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const float scaled = values[i] * scales[i];
      highs[i] = __float2half_rn(scaled);
      lows[i] = __float2half_rn((scaled - __half2float(highs[i])) * LOW_SCALE);
      const bool tiny = values[i] != 0 && fabsf(scaled) < 0x1p-14f;
      if (tiny) atomicAdd(&scalings[across ? col + i : row].tiny, 1);
    }
    *reinterpret_cast<uint2*>(&high[row * stride + col]) = *reinterpret_cast<uint2*>(highs);
    *reinterpret_cast<uint2*>(&low[row * stride + col]) = *reinterpret_cast<uint2*>(lows);
  }
};

__device__ __forceinline__ unsigned magnitude(float x) { return __float_as_uint(x) & 0x7fffffff; }

// A block takes a row of A and reads it twice: the second time, it is still in the cache.
__global__ void split_rows(Problem p, SplitMatrix split) {
  __shared__ Scaling scaling;
  const int row = blockIdx.x;
  const float4* fours = reinterpret_cast<const float4*>(&p.a[row * p.lda]);
  const int count = ceil_div(p.k, 4);
  if (threadIdx.x == 0) scaling = {};

  unsigned largest = 0;
#pragma unroll 4
  for (int i = threadIdx.x; i < count; i += blockDim.x) {
    const float4 four = __ldg(&fours[i]);
    largest = max(largest, max(magnitude(four.x), magnitude(four.y)));
    largest = max(largest, max(magnitude(four.z), magnitude(four.w)));
  }
  largest = __reduce_max_sync(~0u, largest);
  __syncthreads();
  if (threadIdx.x % WARP_SIZE == 0) atomicMax(&scaling.largest, largest);
  __syncthreads();

  if (threadIdx.x == 0) split.scalings[row].largest = scaling.largest;
  const float scale = scaling.scale();
#pragma unroll 4
  for (int i = threadIdx.x; i < count; i += blockDim.x) {
    split.put(row, 4 * i, __ldg(&fours[i]), {scale, scale, scale, scale}, /*across=*/false);
  }
}

// A column of B is too scattered for one block, so B takes two kernels. In both, a block covers 128
// columns, and its warps take rows in turn with those of the other blocks above and below it.
constexpr int COLUMN_WARPS = 8;

__global__ void measure_columns(Problem p, SplitMatrix split) {
  __shared__ unsigned of_warp[COLUMN_WARPS][4 * WARP_SIZE];
  const int first_col = blockIdx.x * 4 * WARP_SIZE, col = first_col + 4 * threadIdx.x;
  const int row_step = gridDim.y * COLUMN_WARPS;

  uint4 largest = {};
  if (col < p.n) {
#pragma unroll 4
    for (int row = blockIdx.y * COLUMN_WARPS + threadIdx.y; row < int(p.k); row += row_step) {
      const float4 four = *reinterpret_cast<const float4*>(&p.b[row * p.ldb + col]);
      largest = {max(largest.x, magnitude(four.x)), max(largest.y, magnitude(four.y)),
                 max(largest.z, magnitude(four.z)), max(largest.w, magnitude(four.w))};
    }
  }
  reinterpret_cast<uint4*>(of_warp[threadIdx.y])[threadIdx.x] = largest;
  __syncthreads();

  const int i = threadIdx.y * WARP_SIZE + threadIdx.x;
  if (i >= 4 * WARP_SIZE || first_col + i >= p.n) return;
  unsigned of_block = 0;
  for (const auto& warp : of_warp) of_block = max(of_block, warp[i]);
  atomicMax(&split.scalings[first_col + i].largest, of_block);
}

// It goes from the bottom up, to start on the rows that measure_columns left in L2.
__global__ void split_columns(Problem p, SplitMatrix split) {
  const int col = (blockIdx.x * WARP_SIZE + threadIdx.x) * 4;
  const int row_step = gridDim.y * COLUMN_WARPS;
  if (col >= p.n) return;
  const Scaling* scalings = &split.scalings[col];
  const float4 scale = {scalings[0].scale(), scalings[1].scale(), scalings[2].scale(),
                        scalings[3].scale()};
  auto read = [&](int row) {
    return __ldg(reinterpret_cast<const float4*>(&p.b[row * p.ldb + col]));
  };

  int row = p.k - 1 - (blockIdx.y * COLUMN_WARPS + threadIdx.y);
  for (float4 next = read(max(row, 0)); row >= 0; row -= row_step) {
    const float4 four = next;
    if (row >= row_step) next = read(row - row_step);  // on its way while this row is split
    split.put(row, col, four, scale, /*across=*/true);
  }
}

struct SplitOperands {
  SplitMatrix a, b;
};

// Launch the three kernels. Their results take as much workspace as A and B themselves.
inline SplitOperands split_operands(const Problem& p) {
  const int64_t k = ceil_div(p.k, 8) * 8, n = ceil_div(p.n, 8) * 8;  // TMA wants whole 16 bytes
  const int64_t a_size = p.m * k, b_size = p.k * n, scaling_bytes = (p.m + n) * sizeof(Scaling);
  __half* halves = p.workspace<__half>(2 * (a_size + b_size) + scaling_bytes / sizeof(__half));
  Scaling* scalings = reinterpret_cast<Scaling*>(halves + 2 * (a_size + b_size));
  const SplitMatrix a = {halves, halves + a_size, k, scalings + n};
  const SplitMatrix b = {a.low + a_size, a.low + a_size + b_size, n, scalings};
  cudaMemsetAsync(scalings, 0, scaling_bytes, p.stream);

  const int across = ceil_div(p.n, 4 * WARP_SIZE);
  const int down = std::clamp(6 * p.sm_count / across, 1, ceil_div(p.k, COLUMN_WARPS));
  const dim3 grid(across, down), block(WARP_SIZE, COLUMN_WARPS);
  measure_columns<<<grid, block, 0, p.stream>>>(p, b);
  split_columns<<<grid, block, 0, p.stream>>>(p, b);
  const int row_warps = std::min(ceil_div(p.k, 16 * WARP_SIZE), 32);  // 16 values a thread
  split_rows<<<p.m, row_warps * WARP_SIZE, 0, p.stream>>>(p, a);
  return {a, b};
}
