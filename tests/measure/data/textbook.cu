// A kernel in the style of a tutorial: whole tiles, packed rows, no alpha or beta, and a main().
#include <cublas_v2.h>

#include <algorithm>
#include <cstdio>

#define T 16
#define WARP_SIZE 32
#include "ladder.cuh"

// DECLARATION
constexpr bool BARRIER = tunable("BARRIER", true);
constexpr bool B_TRANSPOSED = tunable("B_TRANSPOSED", false);
constexpr bool BLENDS = tunable("BLENDS", false);
constexpr bool AXES_SWAPPED = tunable("AXES_SWAPPED", false);
constexpr bool ROUNDS_DOWN = tunable("ROUNDS_DOWN", false);
constexpr int DEPTH = T / 2;
using Accumulator = float;

__global__ void textbook(const Element* a, const Element* b, Output* c, int n, int k, float alpha,
                         float beta) {
  __shared__ Element a_tile[T][DEPTH], b_tile[DEPTH][T];
  const int y = threadIdx.y, x = threadIdx.x, row = blockIdx.y * T + y, col = blockIdx.x * T + x;
  Accumulator acc = 0;
  for (int k0 = 0; k0 < k; k0 += DEPTH) {
    if (x < DEPTH) a_tile[y][x] = a[row * k + k0 + x];
    if (y < DEPTH) b_tile[y][x] = B_TRANSPOSED ? b[col * k + k0 + y] : b[(k0 + y) * n + col];
    __syncthreads();
    for (int i = 0; i < std::max(DEPTH, 1); ++i) {
      acc += Accumulator(a_tile[y][i]) * Accumulator(b_tile[i][x]);
    }
    if (BARRIER) __syncthreads();
  }
  Output& out = c[row * n + col];
  out = BLENDS ? alpha * float(acc) + beta * float(out) : float(acc);
}

void gemm(const Problem& p) {
  const int spare = ROUNDS_DOWN ? 0 : T - 1, across = (p.n + spare) / T, down = (p.m + spare) / T;
  const dim3 grid = AXES_SWAPPED ? dim3(down, across) : dim3(across, down);
  textbook<<<grid, dim3(T, T), 0, p.stream>>>(p.a, p.b, p.c, p.n, p.k, p.alpha, p.beta);
}

void from_another_library();

int main() { from_another_library(); }
