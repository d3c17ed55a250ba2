// The library's tile scheduler. Most tiles are taken whole. The last few would leave SMs idle, so
// their steps of K are laid end to end and cut into equal shares, one for each worker. A share's
// accumulators go to a workspace, and a second kernel adds them up: the fix-up.
//
// With a whole number of shares to a tile, this is split-K.
#pragma once

#include <algorithm>
#include <ptx/griddepcontrol.cuh>

#include "batch.cuh"
#include "epilogue/add_in_order.cuh"
#include "epilogue/store4.cuh"
#include "launch.cuh"
#include "scheduler/tile_scheduler.cuh"

using entry::Batch;

// One block's tile of C, in one product of a batch, over a range of K.
struct WorkTile {
  int row, col, outer, inner;
  int k_begin, k_end;
  int row_end;    // that of C, or of the tile's group
  int slot = -1;  // in the workspace, if the tile is shared
};

// A vector store needs its registers in a row. With a copy there, the compiler stays free to keep
// the accumulators where no FFMA has a register bank conflict.
__device__ __forceinline__ float copied(float x) { return x + 0; }

// It is made on the host. A worker is a cluster of blocks, or a lone block.
struct StreamK {
  int rows, cols, depth;  // of a block's tile, and of one step of K
  int down, across;       // blocks in a cluster: 1 or 2
  TileScheduler order;    // of the clusters' tiles in one product
  Divisor tiles, inner;
  int m, k, steps;
  Divisor shared, shares;
  int whole, items;           // an item is a whole tile, or after those a share
  float* partials = nullptr;  // a slot for each block of each worker, for each tile that it meets
  Divisor slot_fours, row_fours;

  // Unless the kernel `reads_c`, a product with beta leaves every tile to the fix-up.
  StreamK(const Batch& batch, int rows, int cols, int depth, bool reads_c = true)
      : rows(rows),
        cols(cols),
        depth(depth),
        down(batch.schedule.down),
        across(batch.schedule.across),
        order(batch.problem(), down * rows, across * cols, 16 / down),
        tiles(order.count),
        inner(batch.inner),
        m(batch.c.rows),
        k(batch.a.cols),
        steps(ceil_div(k, depth)),
        shared(1),
        shares(1),
        whole(batch.count() * order.count),
        items(whole),
        slot_fours(std::min(rows, m) * cols / 4),
        row_fours(cols / 4) {
    const int64_t cut = reads_c || batch.beta == 0 ? std::min(batch.schedule.shared, whole) : whole;
    if (cut == 0) return;
    shared = Divisor(cut);
    shares = Divisor(std::clamp<int64_t>(batch.schedule.shares, cut, cut * steps));
    whole -= cut, items = whole + shares.value;
    const int64_t slots = (shares.value + cut - 1) * cluster();
    partials = batch.problem().workspace<float>(slots * slot_fours.value * 4);
  }

  __host__ __device__ int cluster() const { return down * across; }

  // For a persistent kernel. The shares were cut for all that are available. With none, it takes
  // the fewest that finish as early.
  int workers(int available) const {
    return partials ? std::min(items, available) : ceil_div(items, ceil_div(items, available));
  }

  // Call `take` for each of this block's work tiles.
  template <class Take>
  __device__ __forceinline__ void for_each(Take take) const {
    const int shift = cluster() / 2, rank = blockIdx.x & shift;
    for (int turn = blockIdx.x >> shift; turn < items; turn += gridDim.x >> shift) {
      int item = turn;
      Place from = {item, 0}, to = {item + 1, 0};
      if (__builtin_expect(item >= whole, false)) {
        item = whole + share_for(turn - whole), from = start(item), to = start(item + 1);
      }
#pragma unroll 1
      for (int tile = from.tile; tile < to.tile + (to.step > 0); ++tile) {
        WorkTile work = whole_tile(tile, rank);
        if (tile == from.tile) work.k_begin = from.step * depth;
        if (tile == to.tile) work.k_end = to.step * depth;
        if (item >= whole) work.slot = slot(item, tile, rank);
        take(work);
      }
    }
  }

  // Where the accumulator at (y, x) of a shared tile goes, if its row is inside C.
  __device__ __forceinline__ float* partial(int slot, int y, int x) const {
    return partials + int64_t(slot) * slot_fours.value * 4 + (y * cols + x);
  }

  // Keep a warp's fragments, which start at (y, x) of the tile. Compare store_fragments.
  template <int FRAGMENTS>
  __device__ __forceinline__ void put_fragments(const WorkTile& work, int y, int x,
                                                const float (&acc)[FRAGMENTS][4]) const {
    const int lane = threadIdx.x % WARP_SIZE;
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const int own = y + lane / 4 + 8 * half;
      if (work.row + own >= m) return;
      float2* pairs = reinterpret_cast<float2*>(partial(work.slot, own, x)) + lane % 4;
#pragma unroll
      for (int j = 0; j < FRAGMENTS; ++j) {
        pairs[4 * j] = {copied(acc[j][2 * half]), copied(acc[j][2 * half + 1])};
      }
    }
  }

  struct Place {
    int tile, step;
  };

  // If each tile has the same shares, neighbouring workers take the same range of K in neighbouring
  // tiles. They then ask L2 for the same lines at the same time, which is far cheaper.
  __device__ __forceinline__ int share_for(int turn) const {
    if (shares.value % shared != 0) return turn;
    return turn % shared * (shares.value / shared) + turn / shared;
  }

  // Share number i starts i * shared / shares tiles after the last whole one.
  __device__ __forceinline__ Place start(int item) const {
    if (shares.value == shared.value) return {item, 0};
    const int before = (item - whole) * shared.value, fraction = before % shares;
    const int step = fraction * (steps / shares) + fraction * (steps % shares) / shares;
    return {whole + before / shares, step};
  }

  __device__ __forceinline__ WorkTile whole_tile(int tile, int rank) const {
    const auto [row, col] = order.corner(tile % tiles);
    const int product = tile / tiles, y = rank & (down - 1), x = rank & (across - 1);
    return {row + y * rows, col + x * cols, product / inner, product % inner, 0, k, m};
  }

  // Each step along the shares reaches a new item or a new tile, so no two have the same sum.
  __device__ __forceinline__ int slot(int item, int tile, int rank) const {
    return (item + tile - 2 * whole) * cluster() + rank;
  }
};

constexpr int FIX_UP_THREADS = 128;

// A thread makes four outputs of a shared tile.
template <int IN_FLIGHT>
__global__ void __launch_bounds__(FIX_UP_THREADS, 4) fix_up(Batch batch, StreamK s) {
  const int index = blockIdx.x * FIX_UP_THREADS + threadIdx.x, shift = s.cluster() / 2;
  const int nth = index / s.slot_fours >> shift, rank = index / s.slot_fours & shift;
  const int y = index % s.slot_fours / s.row_fours, x = index % s.row_fours * 4;
  const int tile = s.whole + nth;
  const WorkTile work = s.whole_tile(tile, rank);
  if (nth >= s.shared.value || work.row + y >= s.m || work.col + x >= batch.c.cols) return;

  int first = tile, last = tile;  // the items that met this tile
  if (s.shares.value > s.shared.value) {
    first = s.whole + nth * s.shares.value / s.shared;
    last = s.whole + ((nth + 1) * s.shares.value - 1) / s.shared;
    const StreamK::Place next = s.start(first + 1);
    first += next.tile == tile && next.step == 0;
  }
  const float* mine = s.partial(s.slot(first, tile, rank), y, x);
  wait_for_previous_kernel();

  float acc[4] = {};
  add_in_order<IN_FLIGHT>(acc, reinterpret_cast<const float4*>(mine), last - first + 1,
                          s.slot_fours.value << shift);
  store4(batch.problem(work.outer, work.inner), work.row + y, work.col + x, acc);
}

// Follows the kernel that made the partial sums, if it made any.
inline void launch_fix_up(const Batch& batch, const StreamK& s) {
  if (!s.partials) return;
  const int64_t threads = int64_t(s.shared.value) * s.cluster() * s.slot_fours.value;
  const unsigned blocks = ceil_div(threads, FIX_UP_THREADS);
  const auto kernel = s.shares.value > 4 * s.shared.value ? fix_up<16> : fix_up<4>;
  launch_dependent(kernel, {blocks, FIX_UP_THREADS}, batch.stream, batch, s);
}
