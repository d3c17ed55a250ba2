// A or B on its way to wgmma, in either layout: how its tiles are loaded, and how they are read.
#pragma once

#include <ptx/wgmma.cuh>

#include "batch_map.cuh"
#include "repack.cuh"

constexpr int TILE_DEPTH = BOX_COLS;  // steps of K in a tile

// A tile has WIDTH rows of A or columns of B, and the SHARERS blocks that need it each load a part.
// In a K-major operand, which is contiguous along K, a part is one box. In an MN-major one the
// boxes are squares, since none may be wider than 128 bytes.
template <int WIDTH, int SHARERS, bool MN_MAJOR>
class TmaOperand {
  static constexpr int BOX_WIDTH = MN_MAJOR ? BOX_COLS : WIDTH / SHARERS;
  static constexpr int BOXES = WIDTH / BOX_WIDTH;

 public:
  using Tile = Element[WIDTH * TILE_DEPTH];

  // A box shrinks to fit an operand with few rows. The rest of the tile is then garbage, which only
  // reaches accumulators past C's edge.
  TmaOperand(const Operand& operand, const Batch& batch)
      : map_(with_aligned_rows(operand, batch), batch,
             MN_MAJOR ? TILE_DEPTH : std::min<int64_t>(BOX_WIDTH, operand.rows)) {}

  __device__ __forceinline__ void prefetch() const { tma_prefetch(map_.map); }

  // Load this block's `part` of the tile that starts at row or column `first`.
  __device__ __forceinline__ void load(Tile& tile, const WorkTile& work, int first, int k0,
                                       int part, Mbarrier& full) const {
    mbarrier_arrive_expecting(full, BOXES * map_.box_bytes);  // whichever block sends them
#pragma unroll
    for (int round = 0; round < BOXES; round += SHARERS) {
      const int offset = (round + part) * BOX_WIDTH;
      if (BOXES % SHARERS != 0 && offset >= WIDTH) break;
      const Corner corner =
          MN_MAJOR ? map_.corner(work, k0, first + offset) : map_.corner(work, first + offset, k0);
      tma_multicast(&tile[offset * TILE_DEPTH], map_.map, corner, full, SHARERS);
    }
  }

  // The 16 steps of K from `k`, from row or column `first` of a tile onwards.
  __device__ static uint64_t describe(const Tile& tile, int first, int k) {
    const Element* box = &tile[first * TILE_DEPTH];
    return MN_MAJOR ? matrix_descriptor(box + k * BOX_COLS, TILE_DEPTH * 128, 1024)
                    : matrix_descriptor(box + k, 0, 1024);
  }

 private:
  BatchMap map_;
};
