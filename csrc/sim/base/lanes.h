// Sets of a warp's lanes, and the sizes of grids and blocks.
#pragma once

#include <cstdint>
#include <cstring>

namespace sim {

constexpr int LANES = 32;
constexpr int WARPGROUP_WARPS = 4;

using Lanes = uint32_t;  // one bit for each
constexpr Lanes ALL_LANES = ~0u;

constexpr Lanes only(int lane) { return 1u << lane; }
constexpr bool has(Lanes lanes, int lane) { return lanes >> lane & 1; }
constexpr int first_lane(Lanes lanes) { return __builtin_ctz(lanes); }
constexpr int count(Lanes lanes) { return __builtin_popcount(lanes); }

// for (int lane : each(lanes))
struct each {
  Lanes rest;

  explicit each(Lanes lanes) : rest(lanes) {}
  each begin() const { return *this; }
  each end() const { return each(0); }
  bool operator!=(each other) const { return rest != other.rest; }
  void operator++() { rest &= rest - 1; }
  int operator*() const { return first_lane(rest); }
};

struct Index {
  unsigned x = 1, y = 1, z = 1;

  uint64_t volume() const { return uint64_t(x) * y * z; }
  unsigned operator[](int axis) const { return axis == 0 ? x : axis == 1 ? y : z; }

  // The place with this number in a box of this size, where x changes fastest.
  Index place(uint64_t number) const {
    return {unsigned(number % x), unsigned(number / x % y), unsigned(number / x / y)};
  }
  uint64_t number(Index place) const { return (uint64_t(place.z) * y + place.y) * x + place.x; }
};

template <class To, class From>
To bit_cast(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  std::memcpy(&to, &from, sizeof to);
  return to;
}

constexpr uint64_t low_bits(int bits) { return bits >= 64 ? ~0ull : (1ull << bits) - 1; }
constexpr uint64_t round_up(uint64_t x, uint64_t unit) { return (x + unit - 1) / unit * unit; }

}  // namespace sim
