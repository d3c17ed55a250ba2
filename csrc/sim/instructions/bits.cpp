// Logic, shifts and bit fields.
#include <algorithm>

#include "instructions/lanewise.h"

namespace sim {
namespace {

// `false && x` and `true || x` are defined whatever x is, and the compiler counts on that.
Step decode_connective(Decoder& d, bool is_or) {
  d.expect(d.operand_count() == 3);
  const Lanes not_a = d.operand(1).negated ? ALL_LANES : 0,
              not_b = d.operand(2).negated ? ALL_LANES : 0;
  return [=, to = d.result(), a = d.source(1, PRED), b = d.source(2, PRED)](Warp& warp) {
    const Lanes x = warp.read(a).where_true() ^ not_a, y = warp.read(b).where_true() ^ not_b;
    warp.tainted &= ~((is_or ? x : ~x) & ~warp.frame->status_of(a).undefined);
    warp.tainted &= ~((is_or ? y : ~y) & ~warp.frame->status_of(b).undefined);
    warp.write_each(to, [both = is_or ? x | y : x & y](int lane) { return both >> lane & 1; });
  };
}

const Define LOGIC({"and", "or", "xor", "not", "cnot"}, [](Decoder& d) -> Step {
  const Type type = d.type();
  const std::string& op = d.opcode();
  if (type == PRED && (op == "and" || op == "or")) return decode_connective(d, op == "or");
  if (op == "and") return binary(d, type, [](u64 a, u64 b) { return a & b; });
  if (op == "or") return binary(d, type, [](u64 a, u64 b) { return a | b; });
  if (op == "xor") return binary(d, type, [](u64 a, u64 b) { return a ^ b; });
  if (op == "not") return unary(d, type, [](u64 a) { return ~a; });
  return per_lane(d, type, 1, [=](const Operands& in) { return type.extend(in[0]) == 0; });
});

const Define LOP3({"lop3"}, [](Decoder& d) {
  return per_lane(d, d.type(), 4, [](const Operands& in) {
    u64 result = 0;
    for (int row = 0; row < 8; ++row) {
      const auto term = [&](int i) { return row >> (2 - i) & 1 ? in[i] : ~in[i]; };
      if (in[3] >> row & 1) result |= term(0) & term(1) & term(2);
    }
    return result;
  });
});

const Define SHIFTS({"shl", "shr"}, [](Decoder& d) -> Step {
  const Type type = d.type();
  if (d.opcode() == "shl") {
    return binary(d, type, [](u64 a, u64 by) { return uint32_t(by) < 64 ? a << by % 64 : 0; });
  }
  return binary(d, type, [=](u64 a, u64 by) {
    const u64 fill = type.is_signed() && int64_t(type.extend(a)) < 0 ? ~0ull : 0;
    return (uint32_t(by) < 64 ? (type.extend(a) ^ fill) >> by % 64 : 0) ^ fill;
  });
});

const Define FUNNEL_SHIFT({"shf"}, [](Decoder& d) {
  const bool left = d.require({"r", "l"}), clamps = d.require({"wrap", "clamp"});
  return per_lane(d, d.type(), 3, [=](const Operands& in) {
    const u64 both = in[1] << 32 | uint32_t(in[0]);
    const int by = clamps ? std::min(uint32_t(in[2]), 32u) : in[2] % 32;
    return left ? both << by >> 32 : both >> by;
  });
});

const Define PERMUTE({"prmt"}, [](Decoder& d) {
  const auto permute = [](const Operands& in) {
    const u64 bytes = in[1] << 32 | uint32_t(in[0]);
    u64 result = 0;
    for (int i = 0; i < 4; ++i) {
      const int selector = in[2] >> 4 * i & 15, byte = bytes >> selector % 8 * 8 & 0xff;
      result |= u64(selector < 8 ? byte : byte < 128 ? 0 : 0xff) << 8 * i;
    }
    return result;
  };
  return per_lane(d, d.type(), 3, permute, UndefinedIf::all);
});

const Define EXTRACT_FIELD({"bfe"}, [](Decoder& d) {
  const Type type = d.type();
  return per_lane(d, type, 3, [=](const Operands& in) -> u64 {
    const int start = uint8_t(in[1]), length = std::min<int>(uint8_t(in[2]), 64);
    const u64 whole = type.extend(in[0]);
    const u64 shifted = type.is_signed() ? int64_t(whole) >> std::min(start, 63)
                        : start < 64     ? whole >> start
                                         : 0;
    return length == 0 ? 0 : Type{type.kind, uint8_t(length)}.extend(shifted);
  });
});

const Define INSERT_FIELD({"bfi"}, [](Decoder& d) {
  const auto insert = [](const Operands& in) {
    const int start = uint8_t(in[2]);
    if (start >= 64) return in[1];
    const u64 field = low_bits(uint8_t(in[3])) << start;
    return (in[1] & ~field) | (in[0] << start & field);
  };
  return per_lane(d, d.type(), 4, insert, UndefinedIf::all);
});

const Define MASK({"bmsk"}, [](Decoder& d) {
  const bool clamps = d.require({"wrap", "clamp"});
  return per_lane(d, d.type(), 2, [=](const Operands& in) {
    const auto limited = [&](uint32_t x) { return clamps ? std::min(x, 32u) : x % 32; };
    return low_bits(limited(in[1])) << limited(in[0]);
  });
});

const Define COUNTS({"popc", "clz", "brev", "bfind"}, [](Decoder& d) {
  const Type type = d.type();
  return per_lane(
      d, type, 1,
      [type, op = d.opcode(), as_shift = d.take("shiftamt")](const Operands& in) -> u64 {
        u64 bits = type.extend(in[0]), reversed = 0;
        if (op == "popc") return __builtin_popcountll(bits);
        if (op == "brev") {
          for (int i = 0; i < type.bits; ++i) reversed = reversed << 1 | (bits >> i & 1);
          return reversed;
        }
        if (type.is_signed() && int64_t(bits) < 0) bits = ~bits;
        const int highest = bits ? 63 - __builtin_clzll(bits) : -1;
        return op == "clz" || (as_shift && bits) ? type.bits - 1 - highest : highest;
      });
});

const Define FIND_NTH_SET({"fns"}, [](Decoder& d) {
  return per_lane(d, d.type(), 3, [](const Operands& in) -> u64 {
    const int nth = in[2];
    if (nth == 0) return has(in[0], in[1] % 32) ? in[1] : ~0u;
    int64_t left = std::abs(int64_t(nth));
    for (uint32_t at = in[1]; at < 32; at += nth > 0 ? 1 : -1) {
      if (has(in[0], at) && --left == 0) return at;
    }
    return ~0u;
  });
});

}  // namespace
}  // namespace sim
