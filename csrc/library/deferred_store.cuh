// Spread store_by_tma over the next tile's main loop: a finished tile waits in registers, and
// leaves one box at a time. Unless BY_TMA, threads copy each box out, to a C with any alignment.
#pragma once

#include "batch_map.cuh"
#include "epilogue/store_by_tma.cuh"

template <int FRAGMENTS, bool BY_TMA>
class DeferredStore {
  static constexpr int BOXES = RoundedRows<FRAGMENTS>::BOXES;

 public:
  __device__ DeferredStore(const Batch& batch, const BatchMap& c, StagingBuffer& buffer)
      : batch_(batch), c_(c), buffer_(buffer) {}

  // Take the accumulators for 16 rows of a work tile, once the last ones have left.
  __device__ __forceinline__ void take(const WorkTile& work, int row,
                                       const float (&acc)[FRAGMENTS][4]) {
    send_all();
    next_ = {row, work.col, work.inner, work.outer};
    if (row < batch_.c.rows) sent_ = 0;
    rows_.take(batch_.problem(work.outer, work.inner), acc);
  }

  // Send the next box, if one is left.
  __device__ __forceinline__ void send_one() {
    if (sent_ == BOXES) return;
    Box& box = buffer_.boxes[turn_];
    rows_.stage(sent_, box);
    if constexpr (!BY_TMA) {
      copy_out(box);
    } else if (elected()) {
      tma_store(c_.map, next_, &box);
    }
    tma_store_commit();
    next_.col += BOX_COLS, ++sent_, turn_ ^= 1;
  }

  // Shared memory must outlive the last store.
  __device__ __forceinline__ void finish() {
    send_all();
    tma_store_wait<0>();
  }

 private:
  __device__ __forceinline__ void send_all() {
#pragma unroll 1
    while (sent_ < BOXES) send_one();
  }

  // A store from the fragments' own layout would touch 8 rows. Here its lanes write 32 neighbours.
  __device__ __forceinline__ void copy_out(Box& box) const {
    const auto& c = batch_.c;
    const int lane = threadIdx.x % WARP_SIZE;
    const int rows = min(16, int(c.rows) - next_.row), cols_left = c.cols - next_.col - lane;
    Output* target = c.matrix(next_.outer, next_.inner) + next_.row * c.row_stride + next_.col;
#pragma unroll 4
    for (int r = 0; r < rows; ++r, target += c.row_stride) {
      const Output left = *box.at(r, lane), right = *box.at(r, WARP_SIZE + lane);
      if (cols_left > 0) target[lane] = left;
      if (cols_left > WARP_SIZE) target[WARP_SIZE + lane] = right;
    }
  }

  const Batch& batch_;
  const BatchMap& c_;
  StagingBuffer& buffer_;
  RoundedRows<FRAGMENTS> rows_;
  Corner next_ = {};
  int sent_ = BOXES, turn_ = 0;
};
