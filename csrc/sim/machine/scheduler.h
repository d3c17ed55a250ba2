// Runs a grid, and tells a deadlock from a wait.
#pragma once

#include "machine/block.h"

namespace sim {

// Runs `grid`. One cluster runs at a time, unless it waits for another: then more are started, up
// to as many as the card would hold at once.
void run_grid(uint64_t resident_clusters);

// Something has happened that a waiting or spinning thread could notice.
void note_progress();

// Called after a volatile or atomic read, with a digest of the addresses and values. If the warp
// has read the same here before and has done nothing since, it is spinning, and sleeps until
// something happens.
void note_poll(Warp& warp, uint64_t digest, const Region& region);

}  // namespace sim
