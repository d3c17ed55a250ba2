// Integer arithmetic. It is done in 64 bits for every width: see Type::extend.
#include <algorithm>

#include "instructions/lanewise.h"

namespace sim {
namespace {

using i128 = __int128;

i128 widened(Type type, u64 value) {
  return type.is_signed() ? i128(int64_t(type.extend(value))) : i128(type.extend(value));
}

u64 high_half(Type type, u64 a, u64 b) {
  return (unsigned __int128)(widened(type, a)) * widened(type, b) >> type.bits;
}

u64 saturated(i128 value) { return std::clamp<i128>(value, INT32_MIN, INT32_MAX); }

// add.cc, addc, sub.cc, subc, mad.cc and madc.
Step decode_with_carry(Decoder& d, Type type, bool sets_carry) {
  const bool takes_carry = d.opcode().back() == 'c', is_mad = d.opcode()[0] == 'm';
  const bool is_sub = d.opcode()[0] == 's', is_high = is_mad && d.require({"lo", "hi"}) == 1;
  return per_lane(d, type, is_mad ? 3 : 2, [=](const Operands& in) {
    bool& carry = running->state(running->lane).carry;
    const u64 first = is_high ? high_half(type, in[0], in[1]) : is_mad ? in[0] * in[1] : in[0];
    const i128 a = first & low_bits(type.bits);
    const i128 b = i128(in[is_mad ? 2 : 1] & low_bits(type.bits)) + (takes_carry && carry);
    const i128 sum = is_sub ? a - b : a + b;
    if (sets_carry) carry = sum >> type.bits & 1;
    return u64(sum);
  });
}

Step decode_sum(Decoder& d, Type type) {
  const u64 sign = d.opcode() == "add" ? 1 : -1;
  if (d.take("sat")) {
    return per_lane(d, type, 2, [=](const Operands& in) {
      return saturated(widened(type, in[0]) + int64_t(sign) * widened(type, in[1]));
    });
  }
  if (sign == 1) return binary(d, type, [](u64 a, u64 b) { return a + b; });
  return binary(d, type, [](u64 a, u64 b) { return a - b; });
}

Step decode_product(Decoder& d, Type type) {
  enum { low, wide, high };
  const int part = d.require({"lo", "wide", "hi"});
  const bool adds = d.opcode().rfind("mad", 0) == 0, is_24 = d.opcode().back() == '4';
  if (part == high || is_24) {
    const Type narrow{type.kind, 24};
    return per_lane(d, type, 2 + adds, [=](const Operands& in) {
      if (!is_24) return high_half(type, in[0], in[1]) + in[2];
      return (narrow.extend(in[0]) * narrow.extend(in[1]) >> (part == high ? 16 : 0)) + in[2];
    });
  }
  d.expect(d.operand_count() == 3u + adds);
  return vectorised(
      d.result(), [=](u64 a, u64 b, u64 c) { return type.extend(a) * type.extend(b) + c; },
      d.source(1), d.source(2), adds ? d.source(3) : d.constant(0));
}

Step decode_division(Decoder& d, Type type) {
  return per_lane(d, type, 2, [type, is_div = d.opcode() == "div"](const Operands& in) -> u64 {
    const u64 a = type.extend(in[0]), b = type.extend(in[1]);
    if (b == 0 && has(running->tainted, running->lane)) return 0;
    if (b == 0)
      fault("integer division by zero", "A GPU would carry on with a meaningless result.");
    if (!type.is_signed()) return is_div ? a / b : a % b;
    if (int64_t(b) == -1) return is_div ? -a : 0;
    return is_div ? int64_t(a) / int64_t(b) : int64_t(a) % int64_t(b);
  });
}

Step decode_extreme(Decoder& d, Type type) {
  const bool is_min = d.opcode() == "min", relu = d.take("relu");
  return per_lane(d, type, 2, for_each_half(type, [=](const Operands& in) {
                    const i128 a = widened(type, in[0]), b = widened(type, in[1]);
                    const i128 chosen = is_min ? std::min(a, b) : std::max(a, b);
                    return u64(relu ? std::max<i128>(chosen, 0) : chosen);
                  }));
}

const Define ARITHMETIC({"add", "sub", "mul", "mad", "mul24", "mad24", "div", "rem", "min", "max",
                         "abs", "neg", "addc", "subc", "madc"},
                        [](Decoder& d) -> Step {
                          const Type type = d.type();
                          if (type.is_real()) return decode_real(d, type);
                          const std::string& op = d.opcode();
                          if (op == "min" || op == "max") return decode_extreme(d, type);
                          d.expect(type.count == 1);
                          if (const bool cc = d.take("cc"); cc || op.back() == 'c')
                            return decode_with_carry(d, type, cc);
                          if (op == "add" || op == "sub") return decode_sum(d, type);
                          if (op == "div" || op == "rem") return decode_division(d, type);
                          if (op[0] == 'm') return decode_product(d, type);
                          return unary(d, type, [type, always = op == "neg"](u64 a) {
                            return always || int64_t(type.extend(a)) < 0 ? -a : a;
                          });
                        });

const Define SAD({"sad"}, [](Decoder& d) {
  const Type type = d.type();
  return per_lane(d, type, 3, [=](const Operands& in) {
    const i128 difference = widened(type, in[0]) - widened(type, in[1]);
    return in[2] + u64(difference < 0 ? -difference : difference);
  });
});

const Define DOT_PRODUCTS({"dp4a", "dp2a"}, [](Decoder& d) {
  const int terms = d.opcode() == "dp4a" ? 4 : 2;
  const int first = terms == 2 ? 2 * d.require({"lo", "hi"}) : 0;
  const Type a{d.type().kind, uint8_t(32 / terms)}, b{d.type().kind, 8};
  return per_lane(d, B32, 3, [=](const Operands& in) {
    u64 sum = in[2];
    for (int i = 0; i < terms; ++i) {
      sum += a.extend(in[0] >> i * a.bits) * b.extend(in[1] >> (first + i) * 8);
    }
    return sum;
  });
});

}  // namespace
}  // namespace sim
