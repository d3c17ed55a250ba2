// What the copies need of an mbarrier.
#pragma once

#include "machine/block.h"

namespace sim {

// The barrier at a generic address, once the running lane is sure that it has been set up.
Mbarrier& mbarrier_at(Warp& warp, uint64_t address, Agent agent = Agent::signal);

// The agent of a copy that this barrier will count.
Accessor landing_on(Mbarrier& barrier, Warp& warp);

// The running lane's copy has delivered these bytes.
void deliver(Mbarrier& barrier, Warp& warp, int64_t bytes);

}  // namespace sim
