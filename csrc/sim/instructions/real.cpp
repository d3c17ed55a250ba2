// Floating-point arithmetic. The .approx functions are rounded properly here, so they may differ
// from a GPU's in their last bits.
#include <algorithm>
#include <cfenv>
#include <cmath>

#include "instructions/lanewise.h"

namespace sim {
namespace {

using Reals = std::array<double, 3>;

struct RealOp {
  size_t sources;
  double (*apply)(const Reals&);
};

// Of two zeros, the negative one is the smaller.
double smaller(double a, double b) { return a == b ? (std::signbit(a) ? a : b) : std::fmin(a, b); }

const std::map<std::string, RealOp> REAL_OPS = {
    {"add", {2, [](const Reals& x) { return x[0] + x[1]; }}},
    {"sub", {2, [](const Reals& x) { return x[0] - x[1]; }}},
    {"mul", {2, [](const Reals& x) { return x[0] * x[1]; }}},
    {"div", {2, [](const Reals& x) { return x[0] / x[1]; }}},
    {"fma", {3, [](const Reals& x) { return std::fma(x[0], x[1], x[2]); }}},
    {"mad", {3, [](const Reals& x) { return std::fma(x[0], x[1], x[2]); }}},
    {"min", {2, [](const Reals& x) { return smaller(x[0], x[1]); }}},
    {"max", {2, [](const Reals& x) { return -smaller(-x[0], -x[1]); }}},
    {"abs", {1, [](const Reals& x) { return std::abs(x[0]); }}},
    {"neg", {1, [](const Reals& x) { return -x[0]; }}},
    {"copysign", {2, [](const Reals& x) { return std::copysign(x[1], x[0]); }}},
    {"rcp", {1, [](const Reals& x) { return 1 / x[0]; }}},
    {"sqrt", {1, [](const Reals& x) { return std::sqrt(x[0]); }}},
    {"rsqrt", {1, [](const Reals& x) { return 1 / std::sqrt(x[0]); }}},
    {"sin", {1, [](const Reals& x) { return std::sin(x[0]); }}},
    {"cos", {1, [](const Reals& x) { return std::cos(x[0]); }}},
    {"lg2", {1, [](const Reals& x) { return std::log2(x[0]); }}},
    {"ex2", {1, [](const Reals& x) { return std::exp2(x[0]); }}},
    {"tanh", {1, [](const Reals& x) { return std::tanh(x[0]); }}},
};

// A result that will be rounded again must not be rounded to nearest here. Cutting it off and
// setting its last bit if anything was lost ("round to odd") leaves the second rounding right.
double apply_rounded(const RealOp& op, const Reals& in, Type type, Rounding rounding) {
  constexpr int MODES[] = {FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD, FE_TONEAREST};
  const auto in_mode = [&](int mode) {
    std::fesetround(mode);
    const volatile double result = op.apply(in);
    std::fesetround(FE_TONEAREST);
    return result;
  };
  if (rounding != Rounding::nearest) return in_mode(MODES[int(rounding)]);
  if (type == F64 || op.sources < 3) return op.apply(in);
  const double below = in_mode(FE_DOWNWARD), above = in_mode(FE_UPWARD);
  return below != above && bit_cast<u64>(below) & 1 ? below : above;
}

// The usual fp32 forms, a whole warp at a time.
Step decode_plain_f32(Decoder& d) {
  const std::string& op = d.opcode();
  constexpr auto f = as_float;
  if (op == "add") return binary(d, F32, [](u64 a, u64 b) { return float_bits(f(a) + f(b)); });
  if (op == "sub") return binary(d, F32, [](u64 a, u64 b) { return float_bits(f(a) - f(b)); });
  if (op == "mul") return binary(d, F32, [](u64 a, u64 b) { return float_bits(f(a) * f(b)); });
  if (op != "fma" && op != "mad") return nullptr;
  return ternary(d, F32,
                 [](u64 a, u64 b, u64 c) { return float_bits(std::fma(f(a), f(b), f(c))); });
}

const Define FUNCTIONS({"fma", "copysign", "rcp", "sqrt", "rsqrt", "sin", "cos", "lg2", "ex2",
                        "tanh"},
                       [](Decoder& d) { return decode_real(d, d.type()); });

const Define CLASSIFY({"testp"}, [](Decoder& d) {
  const int test = d.require({"finite", "infinite", "number", "notanumber", "normal", "subnormal"});
  const Type type = d.type();
  d.expect(type.is_real());
  return per_lane(d, type, 1, [=](const Operands& in) {
    const double x = decode(type, in[0]);
    const bool is_subnormal = std::isfinite(x) && flush_subnormal(type, x) != x;
    const bool answers[] = {std::isfinite(x),
                            std::isinf(x),
                            !std::isnan(x),
                            std::isnan(x),
                            std::isfinite(x) && !is_subnormal,
                            is_subnormal};
    return answers[test];
  });
});

}  // namespace

Step decode_real(Decoder& d, Type type) {
  const auto found = REAL_OPS.find(d.opcode());
  d.expect(type.is_real() && found != REAL_OPS.end());
  const RealOp& op = found->second;
  const Rounding rounding = take_rounding(d).value_or(Rounding::nearest);
  const bool flushes = d.take("ftz"), saturates = d.take("sat"), relu = d.take("relu");
  const bool keeps_nan = d.take("NaN");
  d.pick({"approx", "full"});
  if (type == F32 && rounding == Rounding::nearest && !flushes && !saturates) {
    if (Step plain = decode_plain_f32(d)) return plain;
  }

  const Type one = type.single();
  const auto apply = [=](const Operands& in) {
    Reals x{};
    for (size_t i = 0; i < op.sources; ++i) {
      x[i] = flushes ? flush_subnormal(one, decode(one, in[i])) : decode(one, in[i]);
    }
    double result = apply_rounded(op, x, one, rounding);
    if (keeps_nan && std::isunordered(x[0], x[1])) result = NAN;
    if (saturates) result = result > 0 ? std::min(result, 1.0) : 0;
    if (relu && result < 0) result = 0;
    return encode(one, flushes ? flush_subnormal(one, result) : result, rounding);
  };
  return per_lane(d, type, op.sources, for_each_half(type, apply));
}

}  // namespace sim
