// How a warp's lanes pass on what they have seen, and learn what others have.
#include "machine/block.h"

namespace sim {

void Groups::wait(size_t pending) {
  if (committed.size() <= pending) return;
  const auto kept = committed.end() - pending;
  done = kept[-1].end;
  committed.erase(committed.begin(), kept);
}

bool Warp::has_seen(int lane, const Touch& touch) const {
  if (touch.time < grid.started_at) return true;
  if (touch.block == block->id) {
    const LaneState* state = touch.index == thread(lane) ? state_if_any(lane) : nullptr;
    Time own = 0;  // how far the lane has itself followed that agent
    switch (touch.agent) {
      case Agent::thread:
        own = touch.index == thread(lane) ? now + 1 : block->synced_at;
        break;
      case Agent::warp:
      case Agent::signal:
        own = touch.index == number ? now + 1 : block->synced_at;
        break;
      case Agent::wgmma:
        own = touch.index == number / WARPGROUP_WARPS ? wgmmas.done : 0;
        break;
      case Agent::cp_async:
        own = state ? state->copies.done : 0;
        break;
      case Agent::bulk_read:
        own = state ? state->bulk_reads.done : 0;
        break;
      case Agent::bulk_write:
        own = state ? state->bulk_writes.done : 0;
        break;
      case Agent::landing:
        break;
    }
    if (touch.time < own) return true;
  }
  return clocks[lane]->seen.covers(touch);
}

const Touch* Warp::first_unseen(const std::vector<Touch>& touches) const {
  for (const Touch& touch : touches) {
    if (!has_seen(lane, touch)) return &touch;
  }
  return nullptr;
}

void Warp::publish(Lanes lanes, Clock& into) {
  for_each_clock(lanes, [&](Lanes, const SharedClock& clock) { into.join(*clock); });
  published_at = ++now;
  const auto advance = [&](Agent agent, int index, Time time) {
    into.seen.advance(block->id, agent, index, time);
  };
  advance(Agent::warp, number, now);
  advance(Agent::signal, number, now);
  advance(Agent::wgmma, number / WARPGROUP_WARPS, wgmmas.done);
  for (int lane : each(lanes)) {
    advance(Agent::thread, thread(lane), now);
    if (const LaneState* state = state_if_any(lane)) {
      advance(Agent::cp_async, thread(lane), state->copies.done);
      advance(Agent::bulk_read, thread(lane), state->bulk_reads.done);
      advance(Agent::bulk_write, thread(lane), state->bulk_writes.done);
    }
  }
}

// A relaxed arrival says that the warp has come this far, and passes on only what a fence has.
void Warp::publish_relaxed(Lanes lanes, Clock& into) {
  into.seen.advance(block->id, Agent::signal, number, ++now);
  for_each_clock(lanes, [&](Lanes, const SharedClock& clock) { into.join_fenced(*clock, 0); });
}

void Warp::acquire(Lanes lanes, const SharedClock& theirs) {
  for_each_clock(lanes, [&](Lanes alike, const SharedClock& ours) {
    if (ours == theirs) return;
    const auto joined = std::make_shared<Clock>(*ours);
    joined->join(*theirs);
    for (int lane : each(alike)) clocks[lane] = joined;
  });
}

void Warp::synchronise(Lanes lanes) {
  const auto joined = std::make_shared<Clock>();
  publish(lanes, *joined);
  for (int lane : each(lanes)) clocks[lane] = joined;
}

// A fence finishes the acquire that an earlier relaxed read began, and begins a release that a
// later relaxed write will finish. A barrier may lie between the two, with another thread doing the
// rest.
void Warp::fence(Reach reach) {
  const int levels = reach == Reach::gpu ? 2 : 1;
  for (int lane : each(active)) {
    const auto clock = std::make_shared<Clock>();
    publish(only(lane), *clock);
    for (int level = 0; level < levels; ++level) clock->seen.join(clock->observed[level]);
    for (int level = 0; level < levels; ++level) clock->fenced[level] = clock->seen;
    clocks[lane] = clock;
  }
}

// Lanes that fence together are taken to fence each other's writes too. That hides nothing: a write
// must also have been seen, which is a matter of `seen` alone.
void Warp::fence_async_proxy(Space space) {
  Clock before;
  publish(active, before);
  const auto fenced = std::make_shared<Clock>();
  if (space != Space::shared) fenced->proxied[0] = before.seen;
  if (space != Space::global) fenced->proxied[1] = before.seen;
  acquire(active, fenced);
}

}  // namespace sim
