// Spread store_by_tma over the next tile's main loop. The accumulators of a warp's last HELD boxes
// move to spare registers, and go through the epilogue while the tensor cores are busy again.
#pragma once

#include "epilogue/store_by_tma.cuh"

// Where a warp's 16 rows go.
struct Destination {
  Corner at;
  Output* first;  // of their matrix
  int rows;       // how many of them are to be written
  bool by_tma;    // otherwise threads copy each box out, to a C with any alignment
};

// The warp has SLOTS boxes of shared memory. beta is 0.
template <int FRAGMENTS, int HELD, int SLOTS = 2>
class DeferredStore {
  static constexpr int BOXES = ceil_div(FRAGMENTS, 8), AT_ONCE = BOXES - HELD;
  static_assert(FRAGMENTS >= 8 && AT_ONCE >= 0, "a tile is at least one box wide");

  // If the tile is no whole number of boxes, the last one overlaps the one before it.
  __device__ static int first_fragment(int box) { return min(8 * box, FRAGMENTS - 8); }

 public:
  __device__ DeferredStore(const Problem& p, const CUtensorMap& map, Box (&slots)[SLOTS])
      : p_(p), map_(map), slots_(slots) {}

  // Before a tile's main loop, so that its bias has arrived when the epilogue begins.
  __device__ __forceinline__ void load_columns(int col) {
#pragma unroll
    for (int box = 0; box < AT_ONCE; ++box) {
      columns_[box] = BoxColumns::from(p_, col + 8 * first_fragment(box));
    }
  }

  // The last tile's boxes must have left: see send_all.
  __device__ __forceinline__ void take(const Destination& to, const float (&acc)[FRAGMENTS][4]) {
    to_ = to;
    if (to.rows > 0) {
#pragma unroll
      for (int box = 0; box < AT_ONCE; ++box) {
        RoundedBox rounded;
        rounded.take(p_, to.at.row, col_of(box), &acc[first_fragment(box)], columns_[box]);
        send(rounded, col_of(box));
      }
      next_ = AT_ONCE;
    }
#pragma unroll
    for (int i = 0; i < 32 * HELD; ++i) {
      held_[i / 4][i % 4] = acc[first_fragment(AT_ONCE + i / 32) + i / 4 % 8][i % 4];
    }
  }

  // Send the next box, if one is left.
  __device__ __forceinline__ void send_one() {
    if (HELD == 0 || next_ == BOXES) return;
    RoundedBox rounded;
    rounded.take(p_, to_.at.row, col_of(next_), held_);
    send(rounded, col_of(next_++));
#pragma unroll
    for (int i = 32; i < 32 * HELD; ++i) {  // registers have no index, so the queue moves up
      held_[i / 4 - 8][i % 4] = held_[i / 4][i % 4];
    }
  }

  __device__ __forceinline__ void send_all() {
#pragma unroll 1
    while (HELD > 0 && next_ < BOXES) send_one();
  }

  // Shared memory must outlive the last store.
  __device__ __forceinline__ void finish() {
    send_all();
    tma_store_wait<0>();
  }

 private:
  __device__ __forceinline__ int col_of(int box) const {
    return to_.at.col + 8 * first_fragment(box);
  }

  __device__ __forceinline__ void send(const RoundedBox& rounded, int col) {
    Box& box = slots_[turn_++ % SLOTS];
    rounded.stage<SLOTS - 1>(box);
    if (__builtin_expect(!to_.by_tma, false)) {
      copy_out(box, col);
    } else if (elected()) {
      tma_store(map_, {to_.at.row, col, to_.at.inner, to_.at.outer}, &box);
    }
    tma_store_commit();
  }

  // A store from the fragments' own layout would touch 8 rows. Here its lanes write 32 neighbours.
  __device__ __forceinline__ void copy_out(Box& box, int col) const {
    const int lane = threadIdx.x % WARP_SIZE, cols_left = int(p_.n) - col - lane;
    Output* target = to_.first + to_.at.row * p_.ldc + col + lane;
#pragma unroll 2
    for (int r = 0; r < min(to_.rows, 16); ++r, target += p_.ldc) {
      const Output left = *box.at(r, lane), right = *box.at(r, WARP_SIZE + lane);
      if (cols_left > 0) target[0] = left;
      if (cols_left > WARP_SIZE) target[WARP_SIZE] = right;
    }
  }

  const Problem& p_;
  const CUtensorMap& map_;
  Box (&slots_)[SLOTS];
  BoxColumns columns_[AT_ONCE + 1];
  float held_[8 * HELD + 1][4];
  Destination to_ = {};
  int next_ = BOXES;
  unsigned turn_ = 0;
};
