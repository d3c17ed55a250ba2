// atom, red and the fences.
#include "instructions/atomics.h"

#include <cmath>

#include "instructions/access.h"
#include "machine/scheduler.h"
#include "trace/trace.h"

namespace sim {

Reduction take_reduction(Decoder& d) {
  return Reduction(
      d.require({"add", "min", "max", "inc", "dec", "and", "or", "xor", "exch", "cas"}));
}

uint64_t reduce(Reduction reduction, Type type, uint64_t old, uint64_t operand, uint64_t swap) {
  if (type.count == 2) {
    return (reduce(reduction, type.single(), old, operand) & 0xffff) |
           reduce(reduction, type.single(), old >> 16, operand >> 16) << 16;
  }
  if (type.is_real() && reduction <= Reduction::max) {
    const double a = decode(type, old), b = decode(type, operand);
    return encode(type, reduction == Reduction::add   ? a + b
                        : reduction == Reduction::min ? std::fmin(a, b)
                                                      : std::fmax(a, b));
  }
  const uint64_t a = type.extend(old), b = type.extend(operand);
  const bool is_less = type.is_signed() ? int64_t(a) < int64_t(b) : a < b;
  const uint64_t results[] = {a + b,
                              is_less ? a : b,
                              is_less ? b : a,
                              is_less ? a + 1 : 0,
                              a == 0 || a > b ? b : a - 1,
                              a & b,
                              a | b,
                              a ^ b,
                              b,
                              a == b ? swap : a};
  return results[int(reduction)];
}

namespace {

const Define ATOMIC({"atom", "red"}, [](Decoder& d) -> Step {
  Semantics semantics = take_semantics(d);
  if (semantics.scope == Reach::weak) semantics.scope = Reach::gpu;
  d.ignore({"noftz", "L2::"});
  const size_t returns = d.opcode() == "atom", width = 1 << (d.pick({"v2", "v4", "v8"}) + 1);
  const Address address = d.address(returns, d.space());
  const Reduction reduction = take_reduction(d);
  const Type type = d.type();
  const Regs operands = d.sources(returns + 1, type), olds = returns ? d.results() : Regs(width);
  const Reg swap = reduction == Reduction::compare_and_swap ? d.source(3, type) : d.constant(0);
  const int size = type.bytes(), bytes = size * width;
  d.expect(operands.size() == width && olds.size() == width && size >= 2 && bytes <= 16);

  return [=](Warp& warp) {
    const Values addresses = addresses_of(warp, address);
    for (const Reg reg : operands) warp.read(reg);
    Frame& frame = *warp.frame;
    Locator locate(warp, address.space, bytes, true);
    uint64_t digest = 0;
    Place place;
    for (int lane : each(warp.active)) {
      const Place first = locate(lane, addresses[lane]);
      for (size_t i = 0; i < width; ++i) {
        place = {first.region, first.at + i * size};
        const Accessor accessor(warp, lane, Agent::thread, semantics.scope);
        const bool replaces = reduction == Reduction::exchange;
        const Origin was = replaces ? place.region->history->origin(place.at).read_at(warp.site())
                                    : check_read(accessor, place, size);
        if (!replaces && was.kind() == Origin::shared)
          suspect_undefined(was, describe("undefined value", was.explanation()));
        uint64_t old = 0;
        std::memcpy(&old, place.bytes(), size);
        const uint64_t made =
            reduce(reduction, type, old, frame[operands[i]][lane], frame[swap][lane]);
        if (std::memcmp(&made, &old, size) != 0) note_progress();
        const Origin origin = has(warp.tainted, lane) ? warp.taint : replaces ? Origin() : was;
        write_bytes(accessor, place, &made, size, origin);
        frame[olds[i]][lane] = old;
        warp.set_status(olds[i], only(lane), was ? ALL_LANES : 0, was);
        digest = digest_of(digest, addresses[lane], old);
      }
      if (returns) acquire_through(warp, first, semantics);
      release_through(warp, first, semantics, false);
    }
    if (tracing) trace_request(warp, {"atom", Op::atomic, bytes, warp.active, addresses});
    if (returns) note_poll(warp, digest, *place.region);
  };
});

// Calls `visit` for each mbarrier that the running lanes have set up, or have seen set up.
template <class Visit>
void for_each_known_mbarrier(Warp& warp, Visit visit) {
  for (auto& [address, barrier] : warp.block->mbarriers) {
    for (int lane : each(warp.active)) {
      if (warp.has_seen(lane, barrier.init)) visit(barrier);
    }
  }
}

const Define FENCE({"fence", "membar"}, [](Decoder& d) -> Step {
  if (d.take("proxy")) {
    const bool is_async = d.take("async");
    const Space space = d.space();
    d.ignore({""});  // the other proxies are the generic one here
    return [=](Warp& warp) {
      if (!is_async) return;
      warp.fence_async_proxy(space);
      for_each_known_mbarrier(warp, [](Mbarrier& barrier) { barrier.is_visible_to_tma = true; });
    };
  }
  const bool is_for_init = d.take("mbarrier_init");
  d.pick({"sc", "acq_rel", "release", "acquire"});
  const Reach reach = d.take("gl") ? Reach::gpu : take_scope(d).value_or(Reach::gpu);
  return [=](Warp& warp) {
    if (!is_for_init) return warp.fence(reach);
    for_each_known_mbarrier(warp, [](Mbarrier& barrier) {
      barrier.is_visible_to_tma = true;
      if (barrier.init_fenced_at == 0) barrier.init_fenced_at = now;
    });
  };
});

}  // namespace
}  // namespace sim
