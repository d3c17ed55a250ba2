// Hand a warp's sums to the copy engine, which writes C while the warp starts its next tile.
#pragma once

#include <ptx/stmatrix.cuh>
#include <ptx/tma.cuh>

#include "store_pieces.cuh"
#include "swizzled_tile.cuh"
#include "tensor_map.cuh"

// A warp's two boxes of shared memory: it fills one while the other leaves.
struct alignas(1024) Outbox {
  SwizzledTile<16, BOX_COLS> boxes[2];
};

// The copy engine writes whole 16-byte chunks, and cannot add beta * C.
__host__ __device__ inline bool tma_can_store(const Problem& p) {
  const bool aligned = reinterpret_cast<uintptr_t>(p.c) % 16 == 0 && p.ldc % CHUNK == 0;
  return aligned && p.n % CHUNK == 0 && p.beta == 0;
}

inline CUtensorMap make_output_map(const Problem& p) {
  return tma_can_store(p) ? make_tensor_map(p.c, p.m, p.n, p.ldc, 16) : CUtensorMap{};
}

// A warp's finished sums on their way out. Rounded to 16 bits they take half the registers, so they
// can wait beside the next tile's sums, and leave one box at a time. Rung 16 sends them at once,
// and rung 17 during its next tile.
template <int PIECES>
class Outgoing {
  static constexpr int BOXES = PIECES * 8 / BOX_COLS;
  static_assert(BOXES % 2 == 0, "every tile must start with the outbox's first box");

 public:
  __device__ Outgoing(const CUtensorMap& c_map, Outbox& outbox) : c_map_(c_map), outbox_(outbox) {}

  // Take the sums for (row, col), once the last ones have left. Those that TMA cannot store are
  // written here and now.
  __device__ __forceinline__ void take(const Problem& p, int row, int col,
                                       const float (&sums)[PIECES][4]) {
    send_all();
    if (tma_can_store(p)) {
      row_ = row;
      col_ = col;
      sent_ = 0;
    } else {
      store_pieces(p, row, col, sums);
    }
#pragma unroll
    for (int j = 0; j < PIECES; ++j) {
      pairs_[j / 2][j % 2 * 2] = pack(p.alpha * sums[j][0], p.alpha * sums[j][1]);
      pairs_[j / 2][j % 2 * 2 + 1] = pack(p.alpha * sums[j][2], p.alpha * sums[j][3]);
    }
  }

  // Send the next box, if one is left.
  __device__ __forceinline__ void send_one() {
    if (sent_ == BOXES) return;
#pragma unroll
    for (int box = 0; box < BOXES; ++box) {  // registers can be indexed only by constants
      if (box == sent_) send(box);
    }
    ++sent_;
  }

  __device__ __forceinline__ void send_all() {
#pragma unroll
    for (int box = 0; box < BOXES; ++box) {
      if (box >= sent_) send(box);
    }
    sent_ = BOXES;
  }

 private:
  __device__ __forceinline__ void send(int index) {
    const int lane = threadIdx.x % WARP_SIZE;
    auto& box = outbox_.boxes[index % 2];
    tma_store_wait<1>();  // the store before last has left this box
    __syncwarp();
#pragma unroll
    for (int x = 0; x < BOX_COLS; x += 16) {
      stmatrix(box.at(lane % 16, x + lane / 16 * 8), pairs_[(index * BOX_COLS + x) / 16]);
    }
    fence_for_tma();
    __syncwarp();
    if (lane == 0) tma_store(c_map_, row_, col_ + index * BOX_COLS, &box);
    tma_store_commit();
  }

  const CUtensorMap& c_map_;
  Outbox& outbox_;
  uint32_t pairs_[PIECES / 2][4];  // 16 x 16 values each, as stmatrix takes them
  int row_ = 0, col_ = 0, sent_ = BOXES;
};

// As store_pieces. Before the block ends, the warp must call tma_store_wait<0>().
template <int PIECES>
__device__ __forceinline__ void store_by_tma(const Problem& p, const CUtensorMap& c_map, int row,
                                             int col, const float (&sums)[PIECES][4],
                                             Outbox& outbox) {
  Outgoing<PIECES> outgoing(c_map, outbox);
  outgoing.take(p, row, col, sums);
  outgoing.send_all();
}
