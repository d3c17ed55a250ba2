// One warp computes 32 x 32 outputs from tiles whose rows are 64 bytes long.
#include <ptx/ldmatrix.cuh>
#include <ptx/mma.cuh>

#include "epilogue/store_fragments.cuh"
#include "ladder.cuh"
#include "tiles/window.cuh"

LADDER_RUNG(types = fp16, align = 16);

constexpr int TILE = 32;  // a block is one warp, and computes TILE x TILE outputs
constexpr int CHUNK = 8;  // elements in 16 bytes

// Where in its row of four is chunk `c` of row `r` kept?
__device__ int place(int r, int c) { return c ^ (r / 2 % 4); }

__global__ void narrow_swizzle(Problem p) {
  __shared__ uint4 a_tile[TILE][4], b_tile[TILE][4];  // a uint4 is one chunk
  const int row = blockIdx.y * TILE, col = blockIdx.x * TILE, lane = threadIdx.x;
  float acc[2][4][4] = {};

  for (int k0 = 0; k0 < p.k; k0 += TILE) {
    for (int r = lane / 4, c = lane % 4; r < TILE; r += 8) {
      a_tile[r][place(r, c)] = window_on_a(p).read<uint4>(row + r, k0 + c * CHUNK);
      b_tile[r][place(r, c)] = window_on_b(p).read<uint4>(k0 + r, col + c * CHUNK);
    }
    __syncthreads();
    for (int k = 0; k < 2; ++k) {  // i, j and k count fragments: 16 rows, or 2 chunks
      uint32_t a[2][4], b[2][4];
      for (int i = 0; i < 2; ++i) {
        const int a_row = 16 * i + lane % 16, b_row = 16 * k + lane % 16;
        ldmatrix(a[i], &a_tile[a_row][place(a_row, 2 * k + lane / 16)]);
        ldmatrix_transposed(b[i], &b_tile[b_row][place(b_row, 2 * i + lane / 16)]);
      }
      for (int i = 0; i < 2; ++i) {
        for (int j = 0; j < 2; ++j) {
          mma(acc[i][2 * j], a[i], b[j][0], b[j][1]);
          mma(acc[i][2 * j + 1], a[i], b[j][2], b[j][3]);
        }
      }
    }
    __syncthreads();
  }
  for (int i = 0; i < 2; ++i) store_fragments(p, row + 16 * i, col, acc[i]);
}

void gemm(const Problem& p) {
  const dim3 grid(ceil_div(p.n, TILE), ceil_div(p.m, TILE));
  narrow_swizzle<<<grid, WARP_SIZE, 0, p.stream>>>(p);
}
