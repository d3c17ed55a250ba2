// What mma.sync, WMMA and wgmma share.
#pragma once

#include "memory/spaces.h"
#include "tensor/product.h"

namespace sim {

struct Fragment {
  Type type;
  Layout layout;
};

using Fragments = std::array<Fragment, 4>;  // D, A, B and C, as the operands come

Arithmetic take_arithmetic(Decoder& d);
Step product_step(Decoder& d, const char* name, Index shape, const Fragments& fragments,
                  Arithmetic arithmetic);

// Between `count` neighbouring elements in memory, and those of a tile from `first`, `step` apart.
void load_elements(const Accessor& reader, Place place, Tile& tile, int first, int step, int count);
void store_elements(const Accessor& writer, Place place, const Tile& tile, int first, int step,
                    int count);

}  // namespace sim
