// A block's start and end.
#include "machine/block.h"

#include "machine/scheduler.h"
#include "memory/spaces.h"

namespace sim {

Block::Block(Cluster& cluster, int rank, Index index)
    : id(grid.first_block + grid.blocks.number(index)),
      index(index),
      rank(rank),
      cluster(&cluster),
      live_threads(grid.threads.volume()) {
  for (const SharedArray& array : grid.kernel->arrays) {
    const bool is_dynamic = arrays.size() == grid.kernel->dynamic_array;
    Region& region = arrays.emplace_back(array.name, Space::shared, SHARED_WINDOW + array.address,
                                         is_dynamic ? grid.dynamic_bytes : array.bytes);
    region.block = this;
    region.keep_history(arrays.size() == 1 ? Origin() : Origin::shared);
  }
  const auto start = std::make_shared<Clock>();
  start->follows_previous_grid = !grid.overlaps_previous;
  for (int first = 0; first < live_threads; first += LANES) {
    warps.emplace_back(*this, first / LANES, low_bits(live_threads - first), start);
  }
  cluster.live_threads += live_threads;
}

void Block::note_exit(Warp& warp, Lanes lanes) {
  warp.publish(lanes, exited);
  for (int lane : each(lanes)) {
    const LaneState* state = warp.state_if_any(lane);
    if (!state) break;
    if (state->last_store != Site::none) {
      last_store_of_exited = state->last_store, exited_thread = warp.thread(lane);
    }
    cluster->arrived_and_exited += state->cluster_arrivals > cluster->meetings;

    int stores = state->bulk_reads.uncommitted;
    for (const Groups::Group& group : state->bulk_reads.committed) stores += group.operations;
    if (stores > 0) {
      warp.lane = lane;
      fault("block leaves with a store in flight", "The TMA store that this thread started at ",
            state->bulk_store_site, " may still be reading shared memory, which the next block ",
            "will reuse. Commit it with cp.async.bulk.commit_group, and wait for it with ",
            "cp.async.bulk.wait_group before the thread ends.");
    }
  }
  live_threads -= count(lanes), cluster->live_threads -= count(lanes);
  note_progress();
  release_barriers(*this);
  if (live_threads == 0) check_nothing_is_in_flight();
}

void Block::check_nothing_is_in_flight() {
  for (const auto& [address, barrier] : mbarriers) {
    if (barrier.last_copy.time == 0 || exited.seen.covers(barrier.last_copy)) continue;
    fault("block leaves with a load in flight", "The copy started at ", barrier.last_copy.site,
          " may land after the block has ended, in the next block's shared memory. Some thread ",
          "must wait for it on ", barrier.name, ". Load no more stages than are used.");
  }
  for (const auto& [visitor, touch] : visits) {
    if (exited.seen.covers(touch)) continue;
    if (touch.agent == Agent::landing) {
      race("block leaves with a store in flight", "The copy to a neighbour at ", touch.site,
           " may still be ",
           "reading this block's shared memory. End the kernel with a cluster barrier, after the "
           "neighbour's wait.");
    }
    race("block leaves before its neighbour is done with it", "Block ", grid.index_of(touch.block),
         touch.agent == Agent::signal ? " signals" : " uses", " this block's shared memory at ",
         touch.site, ", and nothing makes this block stay until then: it may have left. End the ",
         "kernel with a cluster barrier, or wait for the neighbour's last arrival.");
  }
}

std::string whereabouts() {
  if (!running) return text(" at ", host_site());
  return text(" at ", running->site(), ", in kernel ", grid.kernel->name, ", block ",
              running->block->index, ", thread ",
              grid.threads.place(running->thread(running->lane)));
}

}  // namespace sim
