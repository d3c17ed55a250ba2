// Divide by a number that the host knows, with one multiplication (Granlund and Montgomery).
//
// A GPU has no instruction that divides integers. The seven divisions that find a block's first
// tile would hold up its first load by half a microsecond, which a small product feels.
#pragma once

#include <cstdint>

struct Divisor {
  int value, shift = 31;
  uint32_t multiplier;  // 2^shift / value, rounded up: exact for every int that is not negative

  explicit Divisor(int value) : value(value) {
    while (int64_t(value) > int64_t(1) << (shift - 31)) ++shift;
    multiplier = ((uint64_t(1) << shift) + value - 1) / value;
  }

  __device__ __forceinline__ friend int operator/(int x, Divisor y) {
    return uint64_t(uint32_t(x)) * y.multiplier >> y.shift;
  }

  __device__ __forceinline__ friend int operator%(int x, Divisor y) { return x - x / y * y.value; }
};
