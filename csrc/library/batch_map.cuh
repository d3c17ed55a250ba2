// A tensor map for one operand of a batch, which may be broadcast along either axis.
#pragma once

#include <ptx/cp_async_bulk.cuh>

#include "scheduler/tile_scheduler.cuh"
#include "tiles/tensor_map.cuh"

struct BatchMap {
  CUtensorMap map;
  int box_bytes;
  int outer_step, inner_step;  // 0 along an axis where the operand is broadcast, otherwise 1

  BatchMap() = default;

  // The operand's rows must be aligned. A box is box_rows x BOX_COLS.
  template <class T>
  BatchMap(const entry::Matrices<T>& x, const Batch& batch, uint32_t box_rows)
      : box_bytes(box_rows * BOX_COLS * sizeof(T)),
        outer_step(x.outer_stride != 0),
        inner_step(x.inner_stride != 0) {
    auto axis = [](uint64_t size, uint64_t stride) {
      return size > 1 && stride != 0 ? BatchAxis{size, stride} : BatchAxis{};
    };
    map = make_tensor_map(x.first, x.rows, x.cols, axis(x.rows, x.row_stride).stride, box_rows,
                          axis(batch.inner, x.inner_stride), axis(batch.outer, x.outer_stride));
  }

  __device__ __forceinline__ Corner corner(const WorkTile& work, int row, int col) const {
    return {row, col, work.inner * inner_step, work.outer * outer_step};
  }
};
