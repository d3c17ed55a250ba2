// Moves, and conversions of numbers and of addresses.
#include <algorithm>
#include <cmath>

#include "instructions/lanewise.h"
#include "machine/block.h"
#include "memory/spaces.h"

namespace sim {
namespace {

// A copy of an accumulator that wgmma is still writing is no read: ptxas gives both one register.
Step copy(Reg to, Reg from) {
  return [=](Warp& warp) {
    const Status status = warp.frame->status_of(from);
    warp.tainted = status.undefined, warp.taint = status.origin;
    warp.write(to, (*warp.frame)[from]);
    warp.frame->status_of(to).wgmma_at = status.wgmma_at;
  };
}

Step pack(Reg to, Regs parts, int bits) {
  return [=](Warp& warp) {
    Values whole{};
    Lanes all_undefined = ALL_LANES;  // see UndefinedIf
    for (size_t i = 0; i < parts.size(); ++i) {
      const Values& part = warp.read(parts[i]);
      for (int lane = 0; lane < LANES; ++lane)
        whole[lane] |= (part[lane] & low_bits(bits)) << i * bits;
      all_undefined &= warp.frame->status_of(parts[i]).undefined;
    }
    warp.tainted &= all_undefined;
    warp.write(to, whole);
  };
}

Step unpack(Regs parts, Reg from, int bits) {
  return [=](Warp& warp) {
    const Values whole = warp.read(from);
    for (size_t i = 0; i < parts.size(); ++i) {
      warp.write_each(parts[i], [&](int lane) { return whole[lane] >> i * bits; });
    }
  };
}

const Define MOVE({"mov"}, [](Decoder& d) -> Step {
  const Type type = d.type();
  const std::string& named = d.operand(1).text;
  if (named.rfind("%clock", 0) == 0 || named.rfind("%globaltimer", 0) == 0) {
    return [to = d.result()](Warp& warp) {  // it keeps no real time, but it does move on
      warp.write_each(to, [&](int) { return warp.block->steps / LANES; });
      warp.yield();
    };
  }
  const Regs to = d.results(), from = d.sources(1, type);
  d.expect(to.size() == 1 || from.size() == 1);
  if (to.size() > 1) return unpack(to, from[0], type.bits / to.size());
  return from.size() > 1 ? pack(to[0], from, type.bits / from.size()) : copy(to[0], from[0]);
});

long double clamped_to(Type type, long double value) {
  const long double most = low_bits(type.bits - type.is_signed());
  return std::clamp(value, type.is_signed() ? -most - 1 : 0, most);
}

const Define CONVERT({"cvt"}, [](Decoder& d) -> Step {
  const Type to = d.type(), from = d.type();
  const int to_integer = d.pick({"rni", "rzi", "rmi", "rpi"});
  const Rounding rounding = take_rounding(d).value_or(Rounding::nearest);
  const bool flushes = d.take("ftz"), saturates = d.take("sat"), relu = d.take("relu");
  const bool stays_finite = d.take("satfinite");
  if (!to.is_real() && !from.is_real() && !saturates) {
    return unary(d, from, [=](u64 a) { return to.extend(from.extend(a)); });
  }

  if (from == BF16 && to == F32 && !flushes) return unary(d, from, [](u64 a) { return a << 16; });

  const Type one = to.single(), source = from.single();
  const auto convert = [=](u64 bits) -> u64 {
    const u64 whole = source.extend(bits);
    long double exact = source.is_signed() ? (long double)(int64_t(whole)) : (long double)(whole);
    if (source.is_real()) {
      double x = decode(source, bits);
      if (flushes && source == F32) x = flush_subnormal(F32, x);
      exact = to_integer < 0 ? x : round_to_integer(x, Rounding(to_integer));
    }
    if (!one.is_real()) {
      if (std::isnan(exact))
        return one.bits == 64 || source.bits == 64 ? 1ull << (one.bits - 1) : 0;
      exact = clamped_to(one, exact);
      return exact < 0 ? u64(int64_t(exact)) : u64(exact);
    }
    double x = exact;
    if (saturates) x = x > 0 ? std::min(x, 1.0) : 0;
    if (relu && x <= 0) x = 0;
    // Rounding to tf32 adds to the bits, and cannot tell that a NaN's payload is all below them.
    if (one == TF32 && rounding == Rounding::away && std::isnan(x)) return bits & ~low_bits(13);
    return encode(one, flushes && one == F32 ? flush_subnormal(F32, x) : x, rounding, stays_finite);
  };
  if (to.count == 1)
    return per_lane(d, from, 1, [=](const Operands& in) { return convert(in[0]); });
  if (from.count == 2) {
    return per_lane(d, from, 1, [=](const Operands& in) {
      return convert(in[0]) | convert(in[0] >> from.bits) << to.bits;
    });
  }
  const auto both = [=](const Operands& in) { return convert(in[0]) << to.bits | convert(in[1]); };
  return per_lane(d, from, 2, both, UndefinedIf::all);
});

const Define CONVERT_ADDRESS({"cvta"}, [](Decoder& d) -> Step {
  const bool from_generic = d.take("to");
  Space space = d.space();
  if (space == Space::param && !d.function.routine->is_kernel) space = Space::local;
  const u64 window = window_of(space);
  const Type type = d.type();
  if (window == 0) return copy(d.result(), d.source(1));
  if (!from_generic) return unary(d, type, [=](u64 a) { return window + uint32_t(a); });
  // The compiler may convert a base that only the offset brings back inside the window.
  return unary(d, type,
               [=](u64 a) { return (a - window + (1u << 31)) >> 33 ? NOT_SHARED : a - window; });
});

const Define IS_IN_SPACE({"isspacep"}, [](Decoder& d) {
  const bool any_block = d.take("shared::cluster");
  const Space space = any_block ? Space::shared : d.space();
  return per_lane(d, B64, 1, [=](const Operands& in) {
    const int tag = uint32_t(in[0]) >> RANK_SHIFT;
    const bool is_own = space != Space::shared || tag == 0 || tag == running->block->rank + 1;
    return space_of(in[0]) == space && (any_block || is_own);
  });
});

const Define MAP_TO_BLOCK({"mapa"}, [](Decoder& d) {
  d.space();
  return per_lane(d, d.type(), 2, [](const Operands& in) {
    const u64 rank = std::min(uint32_t(in[1]), 30u);  // only an access through it can be wrong
    return (in[0] & ~(u64(31) << RANK_SHIFT)) | (rank + 1) << RANK_SHIFT;
  });
});

const Define BLOCK_OF_ADDRESS({"getctarank"}, [](Decoder& d) {
  d.space();
  return per_lane(d, d.type(), 1, [](const Operands& in) {
    const int tag = uint32_t(in[0]) >> RANK_SHIFT;
    return tag == 0 ? running->block->rank : tag - 1;
  });
});

// There are no caches here, so these have nothing to do.
const Define HINTS({"prefetch", "prefetchu", "applypriority", "cp.async.bulk.prefetch", "pmevent",
                    "createpolicy"},
                   [](Decoder& d) -> Step {
                     d.ignore({""});
                     if (d.opcode() == "createpolicy") return copy(d.result(), d.constant(0));
                     return [](Warp&) {};
                   });

}  // namespace
}  // namespace sim
