// Instructions in which each lane makes one result from its own operands.
#pragma once

#include "machine/warp.h"
#include "ptx/decoder.h"

namespace sim {

using u64 = uint64_t;

// For the common ones. `op` also runs for idle lanes, so that the loop can be vectorised.
template <class Op, class... Sources>
Step vectorised(Reg to, Op op, Sources... from) {
  return [=](Warp& warp) {
    [&](const auto&... in) {
      warp.write_each(to, [op, &in...](int lane) -> u64 { return op(in[lane]...); });
    }(warp.read(from)...);
  };
}

template <class Op>
Step unary(Decoder& d, Type type, Op op) {
  d.expect(d.operand_count() == 2);
  return vectorised(d.result(), op, d.source(1, type));
}

template <class Op>
Step binary(Decoder& d, Type type, Op op) {
  d.expect(d.operand_count() == 3);
  return vectorised(d.result(), op, d.source(1, type), d.source(2, type));
}

template <class Op>
Step ternary(Decoder& d, Type type, Op op) {
  d.expect(d.operand_count() == 4);
  return vectorised(d.result(), op, d.source(1, type), d.source(2, type), d.source(3, type));
}

// For the rest. `op` gets up to four operands, and runs for each active lane in turn.
using Operands = std::array<u64, 4>;
using LaneOp = std::function<u64(const Operands&)>;

// An instruction that packs values may be given a half that is never used, such as an output past
// the edge of C. Its result counts as undefined only if `all` of its first two operands are.
enum class UndefinedIf { any, all };

Step per_lane(Decoder& d, Type type, size_t sources, LaneOp op, UndefinedIf = UndefinedIf::any);

// Applies `op` to each half of a packed type, or to the whole of any other.
LaneOp for_each_half(Type type, LaneOp op);

std::optional<Rounding> take_rounding(Decoder& d);

// The arithmetic opcodes, when their type is a real.
Step decode_real(Decoder& d, Type type);

}  // namespace sim
