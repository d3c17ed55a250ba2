// The epilogue of split-K. Each slice of K leaves its accumulators in a workspace, in fp32 whatever
// the operands' type, and a second kernel adds them up and writes C.
#pragma once

#include <ptx/griddepcontrol.cuh>

#include "batch.cuh"
#include "epilogue/store4.cuh"
#include "ladder.cuh"
#include "launch.cuh"
#include "scheduler/divisor.cuh"

using entry::Batch;

struct Partials {
  float* first = nullptr;  // slices x products x rows x stride. Null if C is written directly
  int slices, stride;
  Divisor rows, fours, inner;  // in a product, in a row, and on the batch's second axis
  int64_t slice_size;

  // A row is a whole number of tiles, so that no store need test its column.
  Partials(const Batch& batch, int slices, int tile_cols, bool needed)
      : slices(slices),
        stride(ceil_div(batch.c.cols, tile_cols) * tile_cols),
        rows(batch.c.rows),
        fours(stride / 4),
        inner(batch.inner),
        slice_size(int64_t(batch.count()) * rows.value * stride) {
    if (needed) first = batch.problem().workspace<float>(slices * slice_size);
  }

  __host__ __device__ bool needed() const { return first != nullptr; }

  __device__ __forceinline__ float* at(int slice, int product, int row, int col) const {
    return first + slice * slice_size + int64_t(product * rows.value + row) * stride + col;
  }

  // Keep four neighbouring accumulators. Compare store4.
  __device__ __forceinline__ void put4(int slice, int product, int row, int col,
                                       const float* acc) const {
    if (row >= rows.value) return;
    *reinterpret_cast<float4*>(at(slice, product, row, col)) = {acc[0], acc[1], acc[2], acc[3]};
  }

  // Keep a warp's fragments. Compare store_fragments.
  template <int FRAGMENTS>
  __device__ __forceinline__ void put_fragments(int slice, int product, int row, int col,
                                                const float (&acc)[FRAGMENTS][4]) const {
    const int lane = threadIdx.x % WARP_SIZE;
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const int y = row + lane / 4 + 8 * half;
      if (y >= rows.value) return;
      float2* pairs = reinterpret_cast<float2*>(at(slice, product, y, col)) + lane % 4;
#pragma unroll
      for (int j = 0; j < FRAGMENTS; ++j) pairs[4 * j] = {acc[j][2 * half], acc[j][2 * half + 1]};
    }
  }
};

constexpr int ADD_THREADS = 128;

// A thread adds up the slices of four outputs, always in the same order. With atomicAdd the order
// would be that in which blocks happen to finish, and the last bits would differ from run to run.
// Its time is mostly the delay of its loads, so it takes the registers to have many in flight.
__global__ void __launch_bounds__(ADD_THREADS, 6) add_partials(Batch batch, Partials partials) {
  constexpr int IN_FLIGHT = 12;
  const int index = blockIdx.x * ADD_THREADS + threadIdx.x;
  if (index >= partials.slice_size / 4) return;
  const float4* mine = reinterpret_cast<const float4*>(partials.first) + index;
  wait_for_previous_kernel();

  float acc[4] = {};
  for (int first = 0; first < partials.slices; first += IN_FLIGHT) {
    float4 parts[IN_FLIGHT] = {};
#pragma unroll
    for (int s = 0; s < IN_FLIGHT; ++s) {
      if (first + s < partials.slices) parts[s] = mine[(first + s) * (partials.slice_size / 4)];
    }
#pragma unroll
    for (const float4& part : parts) {
      acc[0] += part.x, acc[1] += part.y, acc[2] += part.z, acc[3] += part.w;
    }
  }
  const int rows_before = index / partials.fours, product = rows_before / partials.rows;
  const int outer = product / partials.inner, inner = product % partials.inner;
  store4(batch.problem(outer, inner), rows_before % partials.rows, index % partials.fours * 4, acc);
}

// Follows the kernel that made the partial sums, if it made any.
inline void launch_add_partials(const Batch& batch, const Partials& partials) {
  if (!partials.needed()) return;
  const unsigned blocks = ceil_div(partials.slice_size, 4 * ADD_THREADS);
  launch_dependent(add_partials, {blocks, ADD_THREADS}, batch.stream, batch, partials);
}
