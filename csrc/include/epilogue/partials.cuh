// The epilogue of split-K. Each slice of K leaves its accumulators in a workspace, and a second
// kernel adds them up and writes C.
#pragma once

#include <ptx/griddepcontrol.cuh>

#include "epilogue/add_in_order.cuh"
#include "epilogue/store4.cuh"
#include "ladder.cuh"
#include "launch.cuh"

constexpr int ADD_THREADS = 128;

struct Partials {
  float* first;  // slices x m x stride
  int slices, stride;

  Partials(const Problem& p, int slices) : slices(slices), stride(ceil_div(p.n, 4) * 4) {
    first = p.workspace<float>(slices * p.m * stride);
  }
};

// A thread makes four outputs.
__global__ void __launch_bounds__(ADD_THREADS, 8)
    add_partials(const __grid_constant__ Problem p, Partials partials) {
  const unsigned index = blockIdx.x * ADD_THREADS + threadIdx.x, fours = partials.stride / 4;
  const int row = index / fours, col = index % fours * 4;
  if (row >= p.m) return;
  wait_for_previous_kernel();
  float acc[4] = {};
  add_in_order(acc, reinterpret_cast<float4*>(partials.first) + index, partials.slices,
               p.m * fours);
  store4(p, row, col, acc);
}

inline void launch_add_partials(const Problem& p, const Partials& partials) {
  const unsigned blocks = ceil_div(p.m * partials.stride, 4 * ADD_THREADS);
  launch_dependent(add_partials, {blocks, ADD_THREADS}, p.stream, p, partials);
}
