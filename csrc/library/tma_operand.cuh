// A or B on its way to wgmma, in either layout: how its tiles are loaded, and how they are read.
#pragma once

#include <ptx/cp_async_bulk.cuh>
#include <ptx/wgmma.cuh>

#include "repack.cuh"
#include "stream_k.cuh"
#include "tiles/tensor_map.cuh"

// A tensor map for one operand of a batch, whose rows must be aligned.
template <class T>
CUtensorMap batch_map(const entry::Matrices<T>& x, const Batch& batch, uint32_t box_rows,
                      uint32_t box_cols = 128 / sizeof(T)) {
  auto axis = [](uint64_t size, uint64_t stride) {
    return size > 1 && stride != 0 ? BatchAxis{size, stride} : BatchAxis{};
  };
  return make_tensor_map(x.first, x.rows, x.cols, axis(x.rows, x.row_stride).stride, box_rows,
                         axis(batch.inner, x.inner_stride), axis(batch.outer, x.outer_stride),
                         box_cols);
}

// A tile has WIDTH lines, which are rows of A or columns of B, and 128 bytes of K. In a K-major
// operand it is one box. In an MN-major one it is several square boxes, since none may be wider
// than 128 bytes.
//
// TMA takes longer over the zeros past a tensor's edge than over real rows. So the last tile
// loads only the lines that exist, and has a smaller box to end on. The rest of it is garbage,
// which only reaches accumulators past C's edge.
template <class T, int WIDTH, bool MN_MAJOR>
struct TmaOperand {
  static constexpr int DEPTH = 128 / sizeof(T), ARRIVALS = 1;
  static constexpr int BOXES = MN_MAJOR ? ceil_div(WIDTH, DEPTH) : 1;
  static constexpr int BOX_ROWS = MN_MAJOR ? DEPTH : WIDTH;

  struct alignas(1024) Tile {
    SwizzledTile<BOX_ROWS, DEPTH, T> boxes[BOXES];

    // One wgmma's steps of K from `k`, from row or column `first` onwards.
    __device__ __forceinline__ uint64_t describe(int first, int k) const {
      const T* box = &boxes[0].elements[0][0] + first * DEPTH;
      return MN_MAJOR ? matrix_descriptor(box, sizeof(boxes[0]), 1024) + k * 128 / 16
                      : matrix_descriptor(box, 0, 1024) + k * sizeof(T) / 16;
    }
  };

  // For a whole box, the last tile's last box and, if it is narrower, any other tile's last box.
  static constexpr int MAPS = BOXES * BOX_ROWS > WIDTH ? 3 : 2;
  CUtensorMap maps[MAPS];
  int last_first, last_lines;  // of the last tile
  int sharers;                 // each of the blocks that need a tile loads some rows of every box
  int outer_step, inner_step;  // 0 along an axis where the operand is broadcast, otherwise 1

  // `x` has the operand's own layout in memory, with aligned rows.
  template <class U>
  TmaOperand(const entry::Matrices<const U>& x, const Batch& batch, int sharers)
      : sharers(sharers), outer_step(x.outer_stride != 0), inner_step(x.inner_stride != 0) {
    // A box is a multiple of 16 bytes wide, and a second sharer's rows start at a multiple of 8.
    const int lines = MN_MAJOR ? x.cols : x.rows;
    const int unit = MN_MAJOR ? 16 / sizeof(T) : sharers == 1 ? 1 : 16;
    last_first = (lines - 1) / WIDTH * WIDTH;
    last_lines = ceil_div(lines - last_first, unit) * unit;
    const auto& matrices = reinterpret_cast<const entry::Matrices<const T>&>(x);
    for (int i = 0; i < MAPS; ++i) {
      maps[i] = batch_map(matrices, batch, (MN_MAJOR ? DEPTH : box_lines(i)) / sharers,
                          MN_MAJOR ? box_lines(i) : DEPTH);
    }
  }

  int box_lines(int map) const {
    return map == 0 ? BOX_ROWS : ((map == 1 ? last_lines : WIDTH) - 1) % BOX_ROWS + 1;
  }

  __device__ __forceinline__ void prefetch() const {
    for (const CUtensorMap& map : maps) tma_prefetch(map);
  }

  // Returns load(tile, k0, full), for this block's part of the tiles that start at line `first`.
  __device__ __forceinline__ auto loader(const WorkTile& work, int first) const {
    const int inner = work.inner * inner_step, outer = work.outer * outer_step;
    return [=, load = boxes_from(first)](Tile& tile, int k0, Mbarrier& full) {
      load(tile, k0, inner, outer, full);
    };
  }

  __device__ __forceinline__ auto boxes_from(int first) const {
    const bool is_last = first >= last_first;
    const int lines = is_last ? last_lines : WIDTH;
    const int top = (blockIdx.x & (sharers - 1)) * (MN_MAJOR ? DEPTH : lines) / 2;
    if (first >= last_first + WIDTH) first = last_first;  // a cluster's block may have no tile
    return [=](Tile& tile, int k0, int inner, int outer, Mbarrier& full) {
      mbarrier_arrive_expecting(full, lines * 128);  // whoever sends them
      Corner at = {(MN_MAJOR ? k0 : first) + top, MN_MAJOR ? first : k0, inner, outer};
#pragma unroll
      for (int box = 0; box < BOXES; ++box, at.col += DEPTH) {
        const int left = lines - box * BOX_ROWS;
        if (box > 0 && left <= 0) break;
        const CUtensorMap& from = maps[left >= BOX_ROWS ? 0 : is_last ? 1 : MAPS - 1];
        tma_multicast(tile.boxes[box].elements[top], from, at, full, sharers);
      }
    };
  }
};

// Two operands whose tiles travel together, one right after the other.
template <class Each>
struct Pair {
  static constexpr int DEPTH = Each::DEPTH, ARRIVALS = 2;

  struct Tile {
    typename Each::Tile first, second;

    __device__ __forceinline__ uint64_t describe(int from, int k) const {  // both, as one
      return first.describe(from, k);
    }
  };

  Each first, second;

  __device__ __forceinline__ void prefetch() const { first.prefetch(), second.prefetch(); }

  __device__ __forceinline__ auto loader(const WorkTile& work, int from) const {
    return [one = first.loader(work, from), other = second.loader(work, from)](Tile& tile, int k0,
                                                                               Mbarrier& full) {
      one(tile.first, k0, full), other(tile.second, k0, full);
    };
  }
};

// An operand as TMA will see it: row-major and aligned, so transposed if it lies that way.
inline Operand as_stored(const Operand& operand, bool transposed, const Batch& batch) {
  return with_aligned_rows(transposed ? operand.transposed() : operand, batch);
}
