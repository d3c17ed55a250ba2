// Rung 2's kernel, cut along K into slices whose partial sums a second kernel adds up.
#include "ladder.cuh"

LADDER_RUNG(types = fp32, arch = sm_75);

constexpr int TILE = 16;
constexpr int DEPTH = 64;  // steps of K in a slice

// `partials` holds an m x n matrix for each slice, one after another.
__global__ void multiply_slice(Problem p, float* partials) {
  const int row = blockIdx.y * TILE + threadIdx.y, col = blockIdx.x * TILE + threadIdx.x;
  if (row >= p.m || col >= p.n) return;
  const int slice = blockIdx.z;
  const int first = slice * DEPTH, end = min(first + DEPTH, int(p.k));
  float acc = 0;
  for (int k = first; k < end; ++k) acc += p.a[row * p.lda + k] * p.b[k * p.ldb + col];
  partials[(slice * p.m + row) * p.n + col] = acc;
}

__global__ void add_up(Problem p, const float* partials, int slices) {
  const int row = blockIdx.y * TILE + threadIdx.y, col = blockIdx.x * TILE + threadIdx.x;
  if (row >= p.m || col >= p.n) return;
  float acc = 0;
  for (int s = 0; s < slices; ++s) acc += partials[(s * p.m + row) * p.n + col];
  store(p, row, col, acc);
}

void gemm(const Problem& p) {
  const int across = ceil_div(p.n, TILE), down = ceil_div(p.m, TILE);
  const int slices = ceil_div(p.k, DEPTH);
  float* partials = p.workspace<float>(slices * p.m * p.n);
  const dim3 block(TILE, TILE);
  multiply_slice<<<dim3(across, down, slices), block, 0, p.stream>>>(p, partials);
  add_up<<<dim3(across, down), block, 0, p.stream>>>(p, partials, slices);
}
