// Instructions for the lanes that a mask names: shuffles, votes, reductions and __syncwarp().
// Those lanes may be on different paths, and even at different copies of the instruction.
#include "instructions/atomics.h"
#include "machine/block.h"

namespace sim {

struct Collective {
  // One lane's part in it.
  struct Seat {
    const Collective* collective;
    Frame* frame;
    int lane;

    uint64_t operand(int i) const { return (*frame)[collective->operands[i]][lane]; }
    Origin origin() const {
      const Status& status = frame->status_of(collective->operands[0]);
      return has(status.undefined, lane) ? status.origin.read_at(collective->site) : Origin();
    }
  };
  struct Result {
    uint64_t value;
    bool flag = false;  // the predicate after the |
    Origin origin = {};
  };
  using Compute = std::function<Result(const Seat* seats, Lanes group, int lane)>;

  std::string name;
  Site site;
  Reg mask, result = Reg::none, flag = Reg::none;
  Regs operands;
  Compute compute;  // null for __syncwarp()
};

namespace {

using Seat = Collective::Seat;

void execute(Warp& warp, Lanes group) {
  Seat seats[LANES];
  for (int lane : each(group)) {
    LaneState& state = warp.state(lane);
    seats[lane] = {std::exchange(state.collective, nullptr), state.collective_frame, lane};
  }
  if (!seats[first_lane(group)].collective->compute) return warp.synchronise(group);

  Collective::Result results[LANES];
  for (int lane : each(group)) results[lane] = seats[lane].collective->compute(seats, group, lane);
  Frame* const own = warp.frame;
  for (int lane : each(group)) {
    const auto& [value, flag, origin] = results[lane];
    const Collective& collective = *seats[lane].collective;
    warp.frame = seats[lane].frame;
    (*warp.frame)[collective.result][lane] = value, (*warp.frame)[collective.flag][lane] = flag;
    warp.set_status(collective.result, only(lane), origin ? ALL_LANES : 0, origin);
    warp.set_status(collective.flag, only(lane), 0, {});
  }
  warp.frame = own;
}

// Those that a waiting lane still needs. Lanes that have returned are not waited for.
Lanes absent_partners(Warp& warp, int lane) {
  const LaneState& mine = warp.state(lane);
  Lanes absent = 0;
  for (int other : each(mine.collective_mask & warp.live)) {
    const LaneState& theirs = warp.state(other);
    const bool is_alike = theirs.collective == mine.collective ||
                          (theirs.collective && theirs.collective->name == mine.collective->name);
    if (!is_alike || ((theirs.collective_mask ^ mine.collective_mask) & warp.live))
      absent |= only(other);
  }
  return absent;
}

// Executes for each group that is complete. Returns which of `lanes` have been served.
Lanes serve(Warp& warp, Lanes lanes) {
  Lanes waiting = 0;
  for (int lane : each(lanes)) {
    if (has(waiting, lane) || !warp.state(lane).collective) continue;
    const Lanes group = warp.state(lane).collective_mask & warp.live;
    absent_partners(warp, lane) ? void(waiting |= only(lane)) : execute(warp, group);
  }
  return lanes & ~waiting;
}

Step collective_step(Decoder& d, const char* name, size_t operands, Collective::Compute compute) {
  const auto collective = std::make_shared<Collective>();
  *collective = {name, d.statement->site, d.source(compute ? operands + 1 : 0)};
  if (compute) collective->result = d.result(), collective->flag = d.second_result();
  for (size_t i = 1; i <= operands; ++i) collective->operands.push_back(d.source(i));
  collective->compute = std::move(compute);

  return [collective, name](Warp& warp) {
    for (const Reg reg : collective->operands) warp.read(reg);
    const Values& masks = warp.read_defined(collective->mask, "a mask");
    for (int lane : each(warp.active)) {
      LaneState& state = warp.state(warp.lane = lane);
      state.collective = collective.get(), state.collective_frame = warp.frame;
      state.collective_mask = masks[lane];
      if (!has(masks[lane], lane))
        fault("wrong mask", "Lane ", lane, " executes a ", name, " whose mask leaves it out.");
    }
    const Lanes waiting = warp.active & ~serve(warp, warp.active);
    if (!waiting) return;
    const auto explain = [&warp, name](Lanes lanes) {
      const Lanes absent = absent_partners(warp, first_lane(lanes));
      return Stuck{Stuck::warp, "divergent warp",
                   text("its ", name, " waits for ", lanes_text(absent)),
                   "Every lane that the mask names must execute it, with the same mask."};
    };
    warp.wait(waiting, {[&warp](Lanes lanes) { return serve(warp, lanes); }, explain});
  };
}

Origin any_origin(const Seat* seats, Lanes group) {
  for (int lane : each(group)) {
    if (const Origin origin = seats[lane].origin()) return origin;
  }
  return {};
}

const Define SYNC_WARP({"bar.warp.sync"},
                       [](Decoder& d) { return collective_step(d, "__syncwarp()", 0, nullptr); });

const Define SHUFFLE({"shfl.sync"}, [](Decoder& d) {
  enum { up, down, butterfly, index };
  const int mode = d.require({"up", "down", "bfly", "idx"});
  d.type();
  return collective_step(d, "shuffle", 3, [=](const Seat* seats, Lanes group, int lane) {
    const Seat& mine = seats[lane];
    const int by = mine.operand(1) % 32, segment = mine.operand(2) >> 8 & 31;
    const int bound = (lane & segment) | (mine.operand(2) & 31 & ~segment);
    int source = mode == up          ? lane - by
                 : mode == down      ? lane + by
                 : mode == butterfly ? lane ^ by
                                     : (lane & segment) | (by & ~segment);
    const bool is_inside = mode == up ? source >= bound : source <= bound;
    if (!is_inside) source = lane;
    if (!has(group, source))
      return Collective::Result{~0ull, true, {Origin::absent_lane, mine.collective->site}};
    return Collective::Result{seats[source].operand(0), is_inside, seats[source].origin()};
  });
});

const Define VOTE({"vote.sync"}, [](Decoder& d) {
  const int mode = d.require({"all", "any", "uni", "ballot"});
  const bool negated = d.operand(1).negated;
  d.type();
  return collective_step(d, "vote", 1, [=](const Seat* seats, Lanes group, int) {
    Lanes ayes = 0;
    for (int lane : each(group)) ayes |= Lanes((seats[lane].operand(0) & 1) != negated) << lane;
    const uint64_t answers[] = {ayes == group, ayes != 0, ayes == group || ayes == 0, ayes};
    return Collective::Result{answers[mode], false, any_origin(seats, group)};
  });
});

const Define MATCH({"match"}, [](Decoder& d) {
  const bool needs_all = d.require({"any", "all"});
  d.require({"sync"});
  return collective_step(
      d, "match", 1, [=, type = d.type()](const Seat* seats, Lanes group, int lane) {
        Lanes alike = 0;
        for (int other : each(group)) {
          alike |= Lanes(type.extend(seats[other].operand(0) ^ seats[lane].operand(0)) == 0)
                   << other;
        }
        return Collective::Result{needs_all && alike != group ? 0 : alike, alike == group,
                                  any_origin(seats, group)};
      });
});

const Define REDUCE({"redux.sync"}, [](Decoder& d) {
  const Reduction reduction = take_reduction(d);
  return collective_step(d, "reduction", 1,
                         [=, type = d.type()](const Seat* seats, Lanes group, int) {
                           uint64_t total = seats[first_lane(group)].operand(0);
                           for (int lane : each(group & (group - 1)))
                             total = reduce(reduction, type, total, seats[lane].operand(0));
                           return Collective::Result{total, false, any_origin(seats, group)};
                         });
});

const Define ELECT({"elect.sync"}, [](Decoder& d) {
  return collective_step(d, "elect.sync", 0, [](const Seat*, Lanes group, int lane) {
    return Collective::Result{uint64_t(first_lane(group)), lane == first_lane(group)};
  });
});

const Define ACTIVE_MASK({"activemask"}, [](Decoder& d) -> Step {
  d.type();
  return [to = d.result()](Warp& warp) { warp.write_each(to, [&](int) { return warp.active; }); };
});

}  // namespace
}  // namespace sim
