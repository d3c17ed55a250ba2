#include "instructions/lanewise.h"

namespace sim {

Step per_lane(Decoder& d, Type type, size_t sources, LaneOp op, UndefinedIf rule) {
  d.expect(d.operand_count() == sources + 1);
  Regs from;
  for (size_t i = 1; i <= sources; ++i) from.push_back(d.source(i, type));
  return [to = d.result(), from, op, rule](Warp& warp) {
    for (const Reg reg : from) warp.read(reg);
    Frame& frame = *warp.frame;
    if (rule == UndefinedIf::all) {
      warp.tainted &= frame.status_of(from[0]).undefined & frame.status_of(from[1]).undefined;
    }
    for (int lane : each(warp.active)) {
      Operands in{};
      for (size_t i = 0; i < from.size(); ++i) in[i] = frame[from[i]][lane];
      warp.lane = lane;
      frame[to][lane] = op(in);
    }
    warp.set_status(to, warp.active, warp.tainted, warp.taint);
  };
}

LaneOp for_each_half(Type type, LaneOp op) {
  if (type.count == 1) return op;
  return [op, bits = type.bits](const Operands& in) {
    const Operands high = {in[0] >> bits, in[1] >> bits, in[2] >> bits};
    return (op(in) & low_bits(bits)) | op(high) << bits;
  };
}

std::optional<Rounding> take_rounding(Decoder& d) {
  const int which = d.pick({"rn", "rz", "rm", "rp", "rna"});
  return which < 0 ? std::nullopt : std::optional(Rounding(which));
}

}  // namespace sim
