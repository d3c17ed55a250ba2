// The epilogue of split-K. Each slice of K leaves its accumulators in a workspace, in fp32 whatever
// the operands' type, and a second kernel adds them up and writes C.
#pragma once

#include <ptx/griddepcontrol.cuh>

#include "batch.cuh"
#include "epilogue/store4.cuh"
#include "ladder.cuh"
#include "launch.cuh"

using entry::Batch;

struct Partials {
  float* first = nullptr;  // slices x products x rows x stride. Null if C is written directly
  int slices, rows, stride;
  int64_t slice_size;

  // A row is a whole number of tiles, so that no store need test its column.
  Partials(const Batch& batch, int slices, int tile_cols, bool needed)
      : slices(slices),
        rows(batch.c.rows),
        stride(ceil_div(batch.c.cols, tile_cols) * tile_cols),
        slice_size(int64_t(batch.count()) * rows * stride) {
    if (needed) first = batch.problem().workspace<float>(slices * slice_size);
  }

  __host__ __device__ bool needed() const { return first != nullptr; }

  __device__ __forceinline__ float* at(int slice, int product, int row, int col) const {
    return first + slice * slice_size + int64_t(product * rows + row) * stride + col;
  }

  // Keep four neighbouring accumulators. Compare store4.
  __device__ __forceinline__ void put4(int slice, int product, int row, int col,
                                       const float* acc) const {
    if (row >= rows) return;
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
      if (y >= rows) return;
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
  const unsigned index = blockIdx.x * ADD_THREADS + threadIdx.x, across = partials.stride / 4;
  const int row = index / across, col = index % across * 4;
  const int product = blockIdx.z * batch.inner + blockIdx.y;
  wait_for_previous_kernel();
  if (row >= partials.rows) return;

  float acc[4] = {};
  for (int first = 0; first < partials.slices; first += IN_FLIGHT) {
    float4 parts[IN_FLIGHT] = {};
#pragma unroll
    for (int s = 0; s < IN_FLIGHT; ++s) {
      const float* part = partials.at(first + s, product, row, col);
      if (first + s < partials.slices) parts[s] = *reinterpret_cast<const float4*>(part);
    }
#pragma unroll
    for (const float4& part : parts) {
      acc[0] += part.x, acc[1] += part.y, acc[2] += part.z, acc[3] += part.w;
    }
  }
  store4(batch.problem(blockIdx.z, blockIdx.y), row, col, acc);
}

// Follows the kernel that made the partial sums, if it made any.
inline void launch_add_partials(const Batch& batch, const Partials& partials,
                                bool dependent = false) {
  if (!partials.needed()) return;
  const int blocks = ceil_div(int64_t(partials.rows) * partials.stride, 4 * ADD_THREADS);
  const LaunchConfig config{dim3(blocks, batch.inner, batch.outer), ADD_THREADS, 0, 1, dependent};
  launch_kernel(add_partials, config, batch.stream, batch, partials);
}
