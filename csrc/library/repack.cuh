// Copy an operand that a kernel cannot read into one with aligned rows, filled out with zeros.
#pragma once

#include "batch.cuh"
#include "ladder.cuh"
#include "tiles/swizzled_tile.cuh"

using entry::Batch, entry::Operand;

namespace repack {

// A block copies a tile of 32 rows by 32 chunks, and a thread TURNS of those chunks.
constexpr int ROWS = WARP_SIZE, COLS = WARP_SIZE * CHUNK;
constexpr int TURNS = 4, THREADS = ROWS * WARP_SIZE / TURNS;

struct alignas(16) Chunk {
  Element elements[CHUNK];
};

// The source may be misaligned, so it is read an element at a time. To keep those reads coalesced,
// a warp's lanes lie along its contiguous side. If that is DOWN a column, only enough of them do to
// fill a sector, which leaves the others to lie along the rows that are written.
template <bool DOWN, class Put>
__global__ void __launch_bounds__(THREADS)
    copy(Operand from, entry::Matrices<Element> to, int inner, Put put) {
  constexpr int HEIGHT = DOWN ? 2 * CHUNK : 1;  // of what a warp takes in one turn
  if (!put.wanted()) return;
  const int across = ceil_div(from.cols, COLS), down = ceil_div(from.rows, ROWS);
  const int matrix = blockIdx.x / across / down;
  const int lane = threadIdx.x % WARP_SIZE, warp = threadIdx.x / WARP_SIZE;
  const int row = blockIdx.x / across % down * ROWS + (DOWN ? lane % HEIGHT : warp * TURNS);
  const int col = blockIdx.x % across * COLS + (DOWN * warp * TURNS + lane / HEIGHT) * CHUNK;
  const int rows_left = from.rows - row, cols_left = from.cols - col;
  const Element* source = from.matrix(matrix / inner, matrix % inner) + from.offset(row, col);
  Element* target = to.matrix(matrix / inner, matrix % inner) + to.offset(row, col);
  auto turn = [](int t) { return int2{t * HEIGHT % ROWS, t * HEIGHT / ROWS * COLS / HEIGHT}; };

  Chunk chunks[TURNS] = {};  // every load starts before the first store waits for one
#pragma unroll
  for (int t = 0; t < TURNS; ++t) {
    const auto [y, x] = turn(t);
#pragma unroll
    for (int j = 0; j < CHUNK; ++j) {
      if (y < rows_left && x + j < cols_left) chunks[t].elements[j] = source[from.offset(y, x + j)];
    }
  }
#pragma unroll
  for (int t = 0; t < TURNS; ++t) {
    const auto [y, x] = turn(t);
    if (y >= rows_left || x >= cols_left) continue;
    put(&target[y * to.row_stride + x], reinterpret_cast<uint4&>(chunks[t]));
  }
}

struct PutAsItIs {
  __device__ bool wanted() const { return true; }
  __device__ void operator()(Element* target, uint4 chunk) const {
    reinterpret_cast<uint4&>(*target) = chunk;
  }
};

// That of a copy. What was broadcast stays so, and is copied once.
struct Layout {
  int outer, inner;
  int64_t stride, size;

  Layout(const Operand& from, const Batch& batch)
      : outer(from.outer_stride == 0 ? 1 : batch.outer),
        inner(from.inner_stride == 0 ? 1 : batch.inner) {
    const int step = from.cols > 8 * CHUNK ? 8 * CHUNK : CHUNK;  // long rows start on a cache line
    stride = int64_t(ceil_div(from.cols, step)) * step;
    size = outer * inner * from.rows * stride;
  }
};

template <class Put>
Operand into(Element* first, const Operand& from, const Batch& batch, Put put) {
  const auto [outer, inner, stride, size] = Layout(from, batch);
  const int64_t outer_stride = outer > 1 ? size / outer : 0;
  const int64_t inner_stride = inner > 1 ? from.rows * stride : 0;
  const entry::Matrices<Element> to{first,        from.rows, from.cols, outer_stride,
                                    inner_stride, stride,    1};
  const int tiles = ceil_div(from.rows, ROWS) * ceil_div(from.cols, COLS);
  const auto kernel = from.row_stride < from.col_stride ? copy<true, Put> : copy<false, Put>;
  kernel<<<outer * inner * tiles, THREADS, 0, batch.stream>>>(from, to, inner, put);
  return {first, from.rows, from.cols, outer_stride, inner_stride, stride, 1};
}

}  // namespace repack

inline Operand repacked(const Operand& from, const Batch& batch) {
  Element* memory = batch.problem().workspace<Element>(repack::Layout(from, batch).size);
  return repack::into(memory, from, batch, repack::PutAsItIs{});
}

// For TMA, which stops at the end of a row by itself.
inline Operand with_aligned_rows(const Operand& operand, const Batch& batch) {
  return operand.has_aligned_rows() ? operand : repacked(operand, batch);
}

// For threads, which read the last chunk of a row whole and keep its stride in an int.
inline Operand with_whole_chunks(const Operand& operand, const Batch& batch) {
  const bool readable = operand.has_aligned_rows() && operand.cols % CHUNK == 0;
  return readable && operand.row_stride <= INT32_MAX ? operand : repacked(operand, batch);
}
