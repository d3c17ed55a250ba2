// What the simulator keeps in the 128 opaque bytes of a CUtensorMap.
#pragma once

#include "base/numbers.h"

namespace sim {

struct TensorMap {
  static constexpr uint32_t MAGIC = 0x70616d74;
  static constexpr int MAX_RANK = 5;

  uint32_t magic;
  Type type;
  uint8_t rank;
  uint8_t swizzle_bytes;  // 0, 32, 64 or 128
  bool fills_nan;
  uint64_t address;
  uint64_t sizes[MAX_RANK], strides[MAX_RANK];  // the first stride is an element's bytes
  uint16_t box[MAX_RANK];
  uint8_t steps[MAX_RANK];
};
static_assert(sizeof(TensorMap) <= 128);

// Where a swizzle of this span keeps the 16-byte chunk at a shared address. It is a matter of the
// address alone: bits 7 and up are xor-ed into bits 4 and up.
constexpr uint32_t swizzled(uint32_t address, int span_bytes, int first_row = 0) {
  return span_bytes == 0 ? address
                         : address ^ (((address >> 7) - first_row) << 4 & (span_bytes - 1));
}

}  // namespace sim
