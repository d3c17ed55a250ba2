// The order in which persistent blocks take the tiles of C.
#pragma once

#include "ladder.cuh"

// Tiles are numbered down the columns of a band GROUP tiles high, then along it, band after band.
// The tiles in work at one time then form a patch, not a line, and need fewer rows of A and columns
// of B between them. GROUP = 1 is the order of an ordinary grid.
template <int TILE_ROWS, int TILE_COLS, int GROUP>
struct TileOrder {
  int down, across;

  __host__ __device__ explicit TileOrder(const Problem& p)
      : down(ceil_div(p.m, TILE_ROWS)), across(ceil_div(p.n, TILE_COLS)) {}

  __host__ __device__ int count() const { return down * across; }

  // The fewest workers, out of those available, that finish in the same number of rounds.
  int workers(int available) const { return ceil_div(count(), ceil_div(count(), available)); }

  struct Corner {
    int row, col;
  };

  __device__ __forceinline__ Corner corner(int tile) const {
    const int band_top = tile / (GROUP * across) * GROUP;
    const int height = min(GROUP, down - band_top);  // the last band may be lower
    const int place = tile % (GROUP * across);
    return {(band_top + place % height) * TILE_ROWS, place / height * TILE_COLS};
  }
};
