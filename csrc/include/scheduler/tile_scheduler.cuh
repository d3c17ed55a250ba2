// The tile scheduler: which tiles of C a block takes, and in what order.
#pragma once

#include "batch.cuh"
#include "ladder.cuh"
#include "scheduler/divisor.cuh"

using entry::Batch;

// One tile of C, in one product of a batch, over one slice of K.
struct WorkTile {
  int row, col;
  int product, outer, inner;  // the product's number, and its place on the batch's two axes
  int slice, k_begin, k_end;  // never an empty range
};

// It is made on the host. A slice of K is a whole number of steps of DEPTH.
template <int ROWS, int COLS, int DEPTH, int GROUP>
struct TileScheduler {
  int down, across, k, slice_depth;
  Divisor tiles, band, last_height, slices, inner;
  int count;  // of work tiles

  explicit TileScheduler(const Batch& batch)
      : down(ceil_div(batch.c.rows, ROWS)),
        across(ceil_div(batch.c.cols, COLS)),
        k(batch.a.cols),
        slice_depth(ceil_div(ceil_div(k, DEPTH), batch.splits) * DEPTH),
        tiles(down * across),
        band(GROUP * across),
        last_height((down - 1) % GROUP + 1),
        slices(ceil_div(k, slice_depth)),
        inner(batch.inner),
        count(batch.count() * slices.value * tiles.value) {}

  explicit TileScheduler(const Problem& p) : TileScheduler(Batch::of(p)) {}

  // The fewest workers, out of those available, that finish in the same number of waves.
  int workers(int available) const { return ceil_div(count, ceil_div(count, available)); }

  // Rasterisation: tiles are numbered down the columns of a band GROUP tiles high, band after band.
  // Those in work at one time then form a rectangle, which needs few rows of A and columns of B,
  // and finds them in L2. GROUP = 1 is the order of an ordinary grid.
  __device__ __forceinline__ int2 corner(int tile) const {
    const int band_top = tile / band * GROUP, place = tile % band;
    const bool whole = band_top + GROUP <= down;  // the last band may be lower
    const int y = whole ? place % GROUP : place % last_height;
    const int x = whole ? place / GROUP : place / last_height;
    return {(band_top + y) * ROWS, x * COLS};
  }

  // In a batch, or with K split, the tiles come first, then the slices, then the products.
  __device__ __forceinline__ WorkTile operator[](int index) const {
    const auto [row, col] = corner(index % tiles);
    const int product = index / tiles / slices, slice = index / tiles % slices;
    const int k_begin = slice * slice_depth, k_end = min(k_begin + slice_depth, k);
    return {row, col, product, product / inner, product % inner, slice, k_begin, k_end};
  }
};
