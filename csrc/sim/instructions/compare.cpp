// Comparisons, and choices between two values.
#include <cmath>

#include "instructions/lanewise.h"

namespace sim {
namespace {

// A comparison is the set of outcomes for which it holds.
enum Outcome { LESS = 1, EQUAL = 2, GREATER = 4, UNORDERED = 8 };

int take_comparison(Decoder& d) {
  if (const int which = d.pick({"lo", "ls", "hi", "hs"}); which >= 0) {
    return (which < 2 ? LESS : GREATER) | (which % 2 ? EQUAL : 0);
  }
  return 1 + d.require({"lt", "eq", "le", "gt", "ne", "ge", "num", "nan", "ltu", "equ", "leu",
                        "gtu", "neu", "geu"});
}

template <class Number>
int outcome_of(Number a, Number b) {
  return a < b ? LESS : a == b ? EQUAL : a > b ? GREATER : UNORDERED;
}

int compare_integers(Type type, u64 a, u64 b) {
  const u64 shift = u64(type.is_signed()) << 63;
  return outcome_of(type.extend(a) ^ shift, type.extend(b) ^ shift);
}

// setp and set. They may combine the comparison with a predicate, and compare pairs.
const Define COMPARE({"setp", "set"}, [](Decoder& d) -> Step {
  const int holds = take_comparison(d), combiner = d.pick({"and", "or", "xor"});
  const bool flushes = d.take("ftz");
  const Type result = d.opcode() == "set" ? d.type() : PRED, type = d.type(), one = type.single();
  const Reg second = d.second_result();
  if (result == PRED && combiner < 0 && second == Reg::none && !flushes) {
    if (!type.is_real()) {
      return binary(d, type,
                    [=](u64 a, u64 b) { return !!(compare_integers(type, a, b) & holds); });
    }
    if (type == F32) {
      return binary(d, type,
                    [=](u64 a, u64 b) { return !!(outcome_of(as_float(a), as_float(b)) & holds); });
    }
  }

  const bool negates = combiner >= 0 && d.operand(3).negated;
  const auto test = [=](const Operands& in, int half, bool opposite) {
    const auto value = [&](u64 bits) {
      const double x = decode(one, bits >> half * one.bits);
      return flushes ? flush_subnormal(one, x) : x;
    };
    const int outcome = one.is_real() ? outcome_of(value(in[0]), value(in[1]))
                                      : compare_integers(one, in[0], in[1]);
    const bool p = bool(outcome & holds) != opposite, q = bool(in[2] & 1) != negates;
    return combiner < 0 ? p : combiner == 0 ? p && q : combiner == 1 ? p || q : p != q;
  };
  const bool fills_halves = type.count == 2 && result != PRED;
  const u64 truth =
      result.is_real() ? encode(result.single(), 1) : low_bits(fills_halves ? 16 : 64);
  // Both of setp's results are made at once, as bits 0 and 1, in case one replaces an operand.
  const Step both = per_lane(d, type, combiner < 0 ? 2 : 3, [=](const Operands& in) -> u64 {
    const u64 first = test(in, 0, false), other = test(in, type.count - 1, type.count == 1);
    if (result == PRED) return first | other << 1;
    return first * truth | (fills_halves ? other * truth << 16 : 0);
  });
  return [both, second, first = d.result()](Warp& warp) {
    both(warp);
    const Values& made = (*warp.frame)[first];
    if (second != Reg::none) warp.write_each(second, [&](int lane) { return made[lane] >> 1; });
  };
});

// Only the value that is chosen needs to be defined.
const Define SELECT({"selp"}, [](Decoder& d) -> Step {
  const Type type = d.type();
  return [to = d.result(), a = d.source(1, type), b = d.source(2, type), choice = d.source(3, PRED),
          negated = d.operand(3).negated](Warp& warp) {
    const Lanes all = warp.active;
    const Lanes first = warp.read(choice).where_true() ^ (negated ? ALL_LANES : 0);
    const Values& x = (warp.active = all & first, warp.read(a));
    const Values& y = (warp.active = all & ~first, warp.read(b));
    warp.active = all;
    warp.write_each(to, [&](int lane) { return has(first, lane) ? x[lane] : y[lane]; });
  };
});

const Define SELECT_BY_SIGN({"slct"}, [](Decoder& d) {
  const Type type = d.type(), sign = d.type();
  return per_lane(d, type, 3, [=](const Operands& in) {
    return in[(sign.is_real() ? as_float(in[2]) >= 0 : int32_t(in[2]) >= 0) ? 0 : 1];
  });
});

}  // namespace
}  // namespace sim
