// The operations of atom and red, which TMA's reducing stores share.
#pragma once

#include "ptx/decoder.h"

namespace sim {

enum class Reduction {
  add,
  min,
  max,
  inc,
  dec,
  bit_and,
  bit_or,
  bit_xor,
  exchange,
  compare_and_swap
};

Reduction take_reduction(Decoder& d);
uint64_t reduce(Reduction reduction, Type type, uint64_t old, uint64_t operand, uint64_t swap = 0);

}  // namespace sim
