// PTX's types, and the floating-point formats that the host has no arithmetic for.
#pragma once

#include <optional>
#include <string_view>

#include "base/lanes.h"

namespace sim {

struct Type {
  enum Kind : uint8_t { untyped, unsigned_int, signed_int, real } kind;
  uint8_t bits;               // of one value
  uint8_t count = 1;          // 2 for a packed pair, such as f16x2
  uint8_t exponent_bits = 0;  // these two are for the reals
  uint8_t fraction_bits = 0;

  static std::optional<Type> named(std::string_view name);

  bool operator==(Type other) const { return std::memcmp(this, &other, sizeof other) == 0; }
  bool operator!=(Type other) const { return !(*this == other); }
  bool is_real() const { return kind == real; }
  bool is_signed() const { return kind == signed_int; }
  int bytes() const { return bits * count / 8; }
  int bias() const { return (1 << (exponent_bits - 1)) - 1; }
  Type single() const { return {kind, bits, 1, exponent_bits, fraction_bits}; }

  // A register may hold anything above a value's own bits. This is the value, in all 64.
  uint64_t extend(uint64_t value) const {
    const uint64_t sign = uint64_t(is_signed()) << (bits - 1);
    return ((value & low_bits(bits)) ^ sign) - sign;
  }
};

constexpr Type PRED{Type::untyped, 1}, B16{Type::untyped, 16}, B32{Type::untyped, 32};
constexpr Type B64{Type::untyped, 64}, U32{Type::unsigned_int, 32}, S32{Type::signed_int, 32};
constexpr Type F16{Type::real, 16, 1, 5, 10}, BF16{Type::real, 16, 1, 8, 7};
constexpr Type F32{Type::real, 32, 1, 8, 23}, TF32{Type::real, 32, 1, 8, 10};
constexpr Type F64{Type::real, 64, 1, 11, 52};
constexpr Type E4M3{Type::real, 8, 1, 4, 3}, E5M2{Type::real, 8, 1, 5, 2};

enum class Rounding { nearest, zero, down, up, away };  // .rn, .rz, .rm, .rp and .rna

// The value of the low bits of `bits`. Every format fits a double exactly.
double decode(Type type, uint64_t bits);

// `saturate` turns what is too large into the largest finite value, as .satfinite does.
uint64_t encode(Type type, double value, Rounding = Rounding::nearest, bool saturate = false);

double round_to_integer(double value, Rounding rounding);
double flush_subnormal(Type type, double value);

inline float as_float(uint64_t bits) { return bit_cast<float>(uint32_t(bits)); }

// A GPU's arithmetic makes only one NaN.
inline uint32_t float_bits(float value) {
  return value == value ? bit_cast<uint32_t>(value) : 0x7fffffff;
}

}  // namespace sim
