// What one request costs: sectors of global memory, or wavefronts of shared memory.
#pragma once

#include "base/lanes.h"

namespace sim {

struct Footprint {
  int bytes;      // for each lane
  bool can_pair;  // an ordinary load, which lanes that read the same can share
  Lanes lanes;
  int64_t offsets[LANES];
};

struct Cost {
  int actual, ideal;
};

Cost sectors(const Footprint& request);
Cost wavefronts(const Footprint& request);
int lanes_per_phase(const Footprint& request);

}  // namespace sim
