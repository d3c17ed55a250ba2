// Hopper's arithmetic. In one step, the products are exact. They and the old sum are lined up under
// the largest exponent among them, and lose what lies more than `kept_bits` below it. The total is
// then cut off to a float, and not rounded. Only a 16-bit result is rounded.
#include "tensor/product.h"

#include <algorithm>
#include <cmath>

namespace sim {
namespace {

constexpr int MAX_COLS = 256;
constexpr int NO_EXPONENT = -10000;  // a zero's, which never counts as the largest

// Values as significand * 2^exponent, where the exponent is what the format's field stands for.
struct Factors {
  std::vector<float> significands;
  std::vector<int> exponents;
  bool are_finite = true;

  explicit Factors(const Tile& tile) : significands(tile.bits.size()), exponents(tile.bits.size()) {
    const Type type = tile.type;
    const int unused = type.bits - 1 - type.exponent_bits - type.fraction_bits;
    const uint32_t size_bits = low_bits(type.exponent_bits + type.fraction_bits);
    const uint32_t least_special =
        type == E4M3 ? 0x7f : low_bits(type.exponent_bits) << type.fraction_bits;
    const float unit = std::ldexp(1.f, -type.fraction_bits);
    const int fraction_bits = type.fraction_bits, sign_bit = type.bits - 1, bias = type.bias();
    uint32_t largest = 0;
    for (size_t i = 0, size = tile.bits.size(); i < size; ++i) {
      const uint32_t bits = tile.bits[i], code = bits >> unused & size_bits;
      const int field = std::max<int>(code >> fraction_bits, 1);
      const float significand = int(code - ((field - 1) << fraction_bits)) * unit;
      significands[i] = bits >> sign_bit & 1 ? -significand : significand;
      exponents[i] = code == 0 ? NO_EXPONENT : field - bias;
      largest = std::max(largest, code);
    }
    are_finite = largest < least_special;
  }
};

float power_of_two(int exponent) { return bit_cast<float>((std::max(exponent, -100) + 127) << 23); }

// One step for one row of the result: `depth` terms from column `first` of that row of A.
void add_step(const Factors& a, const Factors& b, int first_of_a, int first_of_b, int depth,
              int cols, int kept_bits, const float* c_significands, const int* c_exponents,
              double* sums) {
  int largest[MAX_COLS], units[MAX_COLS];
  std::copy_n(c_exponents, cols, largest);
  for (int k = 0; k < depth; ++k) {
    const int exponent = a.exponents[first_of_a + k], *theirs = &b.exponents[first_of_b + k * cols];
    for (int j = 0; j < cols; ++j) largest[j] = std::max(largest[j], exponent + theirs[j]);
  }
  for (int j = 0; j < cols; ++j) {
    sums[j] = int(c_significands[j] * power_of_two(c_exponents[j] - largest[j] + kept_bits));
  }
  for (int start = 0; start < depth; start += 8) {  // more terms could overflow an int
    std::fill_n(units, cols, 0);
    for (int k = start; k < std::min(start + 8, depth); ++k) {
      const float factor = a.significands[first_of_a + k],
                  *others = &b.significands[first_of_b + k * cols];
      const int exponent = a.exponents[first_of_a + k] + kept_bits,
                *theirs = &b.exponents[first_of_b + k * cols];
      for (int j = 0; j < cols; ++j) {
        units[j] += int(factor * others[j] * power_of_two(exponent + theirs[j] - largest[j]));
      }
    }
    for (int j = 0; j < cols; ++j) sums[j] += units[j];
  }
  for (int j = 0; j < cols; ++j) {
    sums[j] *= bit_cast<double>(uint64_t(std::max(largest[j], -500) - kept_bits + 1023) << 52);
  }
}

uint64_t narrowed(Type type, double sum, int kept_bits) {
  if (type != F32) return encode(type, sum);
  if (sum != 0 && std::abs(sum) < 0x1p-126) return encode(F32, sum, Rounding::zero);
  return float_bits(
      bit_cast<double>(bit_cast<uint64_t>(sum) & ~low_bits(52 - std::min(kept_bits, 23))));
}

void multiply_reals(const Tile& a, const Tile& b, Tile c, Tile& d, Arithmetic arithmetic) {
  const Factors left(a), right(b);
  const int depth = std::min(arithmetic.depth ? arithmetic.depth : 256 / a.type.bits, a.cols);
  for (int first = 0; first < a.cols; first += depth) {
    const Factors old(c);
    const bool are_finite = left.are_finite && right.are_finite && old.are_finite;
    for (int row = 0; row < d.rows; ++row) {
      double sums[MAX_COLS];
      const int at = row * d.cols;
      add_step(left, right, row * a.cols + first, first * b.cols, depth, d.cols,
               arithmetic.kept_bits, &old.significands[at], &old.exponents[at], sums);
      for (int col = 0; col < d.cols; ++col)
        d.bits[at + col] = narrowed(d.type, sums[col], arithmetic.kept_bits);
      for (int col = 0; !are_finite && col < d.cols; ++col) {
        double plain = decode(c.type, c.bits[at + col]);
        for (int k = first; k < first + depth; ++k) {
          plain +=
              decode(a.type, a.bits[row * a.cols + k]) * decode(b.type, b.bits[k * b.cols + col]);
        }
        if (!std::isfinite(plain)) d.bits[at + col] = encode(d.type, plain);
      }
    }
    if (first + depth < a.cols) c.type = d.type, c.bits = d.bits;
  }
}

// Only wgmma has 8-bit reals in hardware. For mma.sync, ptxas widens the low halves of the
// registers and then the high halves, multiplies each in fp16, and adds the old sum last.
void multiply_widened(const Tile& a, const Tile& b, const Tile& c, Tile& d) {
  Tile left(F16, a.rows, a.cols), right(F16, b.rows, b.cols);
  for (int k = 0; k < a.cols; ++k) {
    const int moved = k / 2 % 2 * a.cols / 2 + k / 4 * 2 + k % 2;
    for (int i = 0; i < a.rows; ++i)
      left.bits[i * a.cols + moved] = encode(F16, decode(a.type, a.bits[i * a.cols + k]));
    for (int j = 0; j < b.cols; ++j)
      right.bits[moved * b.cols + j] = encode(F16, decode(b.type, b.bits[k * b.cols + j]));
  }
  multiply_reals(left, right, Tile(d.type, d.rows, d.cols), d, {});
  for (size_t at = 0; at < d.bits.size(); ++at) {
    d.bits[at] = encode(d.type, decode(d.type, d.bits[at]) + decode(c.type, c.bits[at]));
  }
}

// Doubles are added by one FMA after another, and integers exactly.
uint64_t dot_product(const Tile& a, const Tile& b, int row, int col, uint64_t old,
                     Arithmetic arithmetic) {
  double real = bit_cast<double>(old);
  int64_t whole = int32_t(old);
  for (int k = 0; k < a.cols; ++k) {
    const uint64_t x = a.type.extend(a.bits[row * a.cols + k]),
                   y = b.type.extend(b.bits[k * b.cols + col]);
    real = std::fma(bit_cast<double>(x), bit_cast<double>(y), real);
    whole += arithmetic.is_xor ? x ^ y : a.type == F64 ? 0 : x * y;
  }
  if (a.type == F64) return bit_cast<uint64_t>(real);
  return arithmetic.saturates ? std::clamp<int64_t>(whole, INT32_MIN, INT32_MAX) : whole;
}

void pass_on_origins(const Tile& a, const Tile& b, const Tile& c, Tile& d) {
  if (a.origins.empty() && b.origins.empty() && c.origins.empty()) return;
  std::vector<Origin> of_row(d.rows), of_col(d.cols);
  for (size_t at = 0; at < a.origins.size(); ++at) {
    if (a.origins[at]) of_row[at / a.cols] = a.origins[at];
  }
  for (size_t at = 0; at < b.origins.size(); ++at) {
    if (b.origins[at]) of_col[at % b.cols] = b.origins[at];
  }
  for (int row = 0, at = 0; row < d.rows; ++row) {
    for (int col = 0; col < d.cols; ++col, ++at) {
      d.set_origin(at, c.origin(at) ? c.origin(at) : of_row[row] ? of_row[row] : of_col[col]);
    }
  }
}

}  // namespace

void multiply(const Tile& a, const Tile& b, const Tile* c, Tile& d, Arithmetic arithmetic) {
  if (!c) {
    const Tile zeros(d.type, d.rows, d.cols);
    return multiply(a, b, &zeros, d, arithmetic);
  }
  pass_on_origins(a, b, *c, d);
  if (arithmetic.widens) return multiply_widened(a, b, *c, d);
  if (a.type.is_real() && a.type != F64) return multiply_reals(a, b, *c, d, arithmetic);
  for (size_t at = 0; at < d.bits.size(); ++at) {
    d.bits[at] = dot_product(a, b, at / d.cols, at % d.cols, c->bits[at], arithmetic);
  }
}

}  // namespace sim
