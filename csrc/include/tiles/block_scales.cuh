// The block scales of a warp's 16 rows and of its tile's columns, fetched one step of K ahead.
//
// One load serves the warp: each of the first 16 lanes fetches a row's scale, and the others those
// of the tile's one or two blocks of B. The scales may have any strides, which TMA cannot follow.
#pragma once

#include "ladder.cuh"

class BlockScales {
 public:
  static constexpr int SIDE = 128;  // of a block

  // From (row, col) of C, over a range of K. Past C's edge it takes the last row's or column's.
  __device__ __forceinline__ void start(const Problem& p, int row, int col, int k_begin,
                                        int k_end) {
    const int lane = threadIdx.x % WARP_SIZE, block = k_begin / SIDE;
    const int y = min(row + lane, int(p.m) - 1), x = min(col + lane % 2 * SIDE, int(p.n) - 1);
    source_ = lane < 16 ? &p.scale_a.at(y, block) : &p.scale_b.at(block, x / SIDE);
    stride_ = lane < 16 ? p.scale_a.col_stride : p.scale_b.row_stride;
    fetched_ = __ldg(source_), k_left_ = k_end - k_begin;
  }

  // Hand round a step's scales, and start to fetch the next one's.
  __device__ __forceinline__ void advance() {
    if (k_left_ <= 0) return;  // a branch, which also keeps the shuffles from among the wgmmas
    const int lane = threadIdx.x % WARP_SIZE;
    auto of_lane = [&](int holder) { return __shfl_sync(~0u, fetched_, holder); };
    upper_ = of_lane(lane / 4), lower_ = of_lane(lane / 4 + 8);
    of_b_[0] = of_lane(16), of_b_[1] = of_lane(17);
    if ((k_left_ -= SIDE) > 0) fetched_ = __ldg(source_ += stride_);
  }

  // The factors of this lane's upper and lower row, in the tile's first or second block of B.
  __device__ __forceinline__ float upper(int part) const { return upper_ * of_b_[part]; }
  __device__ __forceinline__ float lower(int part) const { return lower_ * of_b_[part]; }

 private:
  const float* source_;
  int64_t stride_;
  int k_left_;
  float fetched_, upper_, lower_, of_b_[2];
};
