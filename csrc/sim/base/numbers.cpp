#include "base/numbers.h"

#include <algorithm>
#include <cmath>

namespace sim {

std::optional<Type> Type::named(std::string_view name) {
  if (name.size() > 3 && name.substr(name.size() - 2) == "x2") {
    std::optional<Type> pair = named(name.substr(0, name.size() - 2));
    if (!pair || pair->bits > 16) return {};
    pair->count = 2;
    return pair;
  }
  static constexpr std::pair<std::string_view, Type> NAMED[] = {
      {"pred", PRED}, {"f16", F16}, {"bf16", BF16}, {"f32", F32},
      {"tf32", TF32}, {"f64", F64}, {"e4m3", E4M3}, {"e5m2", E5M2},
  };
  for (const auto& [its_name, type] : NAMED) {
    if (name == its_name) return type;
  }
  static constexpr std::pair<std::string_view, uint8_t> WIDTHS[] = {
      {"1", 1}, {"4", 4}, {"8", 8}, {"16", 16}, {"32", 32}, {"64", 64}};
  const size_t kind = name.empty() ? name.npos : std::string_view("bus").find(name[0]);
  for (const auto& [digits, bits] : WIDTHS) {
    if (kind != name.npos && name.substr(1) == digits) return Type{Kind(kind), bits};
  }
  return {};
}

double decode(Type type, uint64_t bits) {
  if (type.bits == 64) return bit_cast<double>(bits);
  if (type.single() == TF32) bits &= ~low_bits(13);
  if (type.exponent_bits == 8) return as_float(bits << (32 - type.bits));

  const int fraction = bits & low_bits(type.fraction_bits);
  const int field = bits >> type.fraction_bits & low_bits(type.exponent_bits);
  double size = std::ldexp(fraction + ((field != 0) << type.fraction_bits),
                           std::max(field, 1) - type.bias() - type.fraction_bits);
  if (type.single() == E4M3) {  // it spends no code on infinity, and one on NaN
    if ((bits & 0x7f) == 0x7f) size = NAN;
  } else if (field == int(low_bits(type.exponent_bits))) {
    size = fraction ? NAN : INFINITY;
  }
  return bits >> (type.bits - 1) & 1 ? -size : size;
}

double round_to_integer(double value, Rounding rounding) {
  switch (rounding) {
    case Rounding::zero:
      return std::trunc(value);
    case Rounding::down:
      return std::floor(value);
    case Rounding::up:
      return std::ceil(value);
    case Rounding::away:
      return std::round(value);
    default:
      return std::nearbyint(value);
  }
}

uint64_t encode(Type type, double value, Rounding rounding, bool saturate) {
  if (type.bits == 64) return bit_cast<uint64_t>(value);
  const int unused = type.bits - 1 - type.exponent_bits - type.fraction_bits;  // tf32 has 13
  if (std::isnan(value)) return low_bits(type.bits - 1) >> unused << unused;

  const bool negative = std::signbit(value);
  const uint64_t infinity =
      type.single() == E4M3 ? 0x7f : low_bits(type.exponent_bits) << type.fraction_bits;
  uint64_t code = infinity;
  if (std::isfinite(value)) {
    // Codes count up with the size, so a fraction that rounds up carries into the exponent.
    const int exponent = std::max(value == 0 ? -2000 : std::ilogb(value), 1 - type.bias());
    const double units =
        round_to_integer(std::ldexp(value, type.fraction_bits - exponent), rounding);
    code = (uint64_t(exponent + type.bias() - 1) << type.fraction_bits) + uint64_t(std::abs(units));
    saturate |=
        rounding == Rounding::zero || rounding == (negative ? Rounding::up : Rounding::down);
  }
  return std::min(code, infinity - saturate) << unused | uint64_t(negative) << (type.bits - 1);
}

double flush_subnormal(Type type, double value) {
  return std::abs(value) < std::ldexp(1, 1 - type.bias()) ? std::copysign(0, value) : value;
}

}  // namespace sim
