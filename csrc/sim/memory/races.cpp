// What to tell the learner about two accesses that nothing orders.
#include "machine/block.h"

namespace sim {
namespace {

std::string agent_text(const Touch& touch) {
  const std::string block =
      touch.block == running->block->id ? "" : text(" of block ", grid.index_of(touch.block));
  switch (touch.agent) {
    case Agent::warp:
      return text("warp ", touch.index, block);
    case Agent::wgmma:
      return text("warpgroup ", touch.index, block);
    case Agent::landing:
      return "TMA";
    default:
      return text("thread ", grid.threads.place(touch.index), block);
  }
}

// "It writes byte 0 of a_tile"
std::string deed(const Conflict& conflict) {
  running = conflict.later.warp;
  running->lane = conflict.later.lane;
  const Agent agent = conflict.later.touch.agent;
  const char* who = agent == Agent::wgmma     ? "Its wgmma"
                    : agent > Agent::cp_async ? "Its TMA copy"
                                              : "It";
  return text(who, conflict.later_writes ? " writes " : " reads ",
              conflict.region.place_text(conflict.at));
}

// Whether the thread that started a cp.async has yet to wait for it.
bool is_still_copying(const Conflict& conflict) {
  const Touch& copy = conflict.earlier;
  Block* block = conflict.region.block;
  if (copy.agent != Agent::cp_async || !conflict.earlier_writes || !block) return false;
  return copy.time >= block->warps[copy.index / LANES].state(copy.index % LANES).copies.done;
}

// Stops at a conflict that involves an agent in the background, and returns at any other.
void report_background(const Conflict& conflict) {
  const Touch& other = conflict.earlier;
  const std::string it = deed(conflict), them = agent_text(other);
  const bool is_fill = conflict.later.touch.agent == Agent::landing && conflict.later_writes;
  constexpr char WAIT_FOR_FULL[] =
      "Wait on the stage's mbarrier first, with the parity of this phase. The barrier must expect "
      "all of the stage's bytes.";
  constexpr char WAIT_FOR_EMPTY[] =
      "The producer must first wait until every consumer has released the stage.";

  if (is_still_copying(conflict)) {
    race("cp.async destination used before its wait", it, ", where the cp.async that ", them,
         " started at ", other.site, " is still in flight. That thread must commit the copy and ",
         "wait for its group with cp_async_wait; other threads then need a __syncthreads().");
  }
  if (other.agent == Agent::landing && conflict.earlier_writes && conflict.region.block) {
    if (conflict.later_writes) {
      race("stage refilled while it may still be read", it, ", which the copy started at ",
           other.site,
           " has filled. Nothing shows that the consumers' loads or wgmmas have finished with ",
           "that, or even that it has landed. ", WAIT_FOR_EMPTY);
    }
    race("stage read before it has landed", it, ", where the copy started at ", other.site,
         " may still be in flight. ", WAIT_FOR_FULL);
  }
  if (is_fill && !conflict.earlier_writes &&
      conflict.region.history->last_write(conflict.at).time == 0) {
    race("stage read before it has landed", it, ", which ", them, " reads at ", other.site,
         " without waiting for this copy. ", WAIT_FOR_FULL);
  }
  if (other.agent == Agent::wgmma) {
    race("stage refilled while wgmma may still read it", it, ", which the wgmma of ", them, " at ",
         other.site, " may still be reading. ", WAIT_FOR_EMPTY, " A consumer may do that only ",
         "after its wgmma.wait_group.");
  }
  if (other.agent == Agent::bulk_read || other.agent == Agent::bulk_write) {
    race("memory reused while a TMA store may still need it", it, ", which the store that ", them,
         " started at ", other.site, " may still be using. That thread must commit the store and ",
         "wait for it with cp.async.bulk.wait_group; other threads then need a barrier.");
  }
  if (is_fill && !conflict.earlier_writes) {
    race("stage refilled while it may still be read", it, ", which ", them, " reads at ",
         other.site, " with nothing to order the two. ", WAIT_FOR_EMPTY);
  }
}

}  // namespace

void report_race(const Conflict& conflict) {
  // CUDA's own code, in its reserved shared memory, counts on more than the manual promises.
  if (conflict.region.block && &conflict.region == &conflict.region.block->arrays[0]) return;
  const Touch& other = conflict.earlier;
  const Accessor& later = conflict.later;
  const Clock& clock = *later.warp->clocks[later.lane];
  const bool was_announced = clock.observes(other);
  // The CUDA programming guide's own example of __threadfence() counts on this.
  if (was_announced && (later.bypasses_l1 || conflict.later_writes)) {
    static bool has_warned = false;
    if (std::exchange(has_warned, true)) return;
    return warn("acquire",
                text("The access at ", later.touch.site, " follows a flag with no ",
                     "fence after the flag's read. It bypasses L1, so today's GPUs get ",
                     "it right, but the PTX memory model asks for __threadfence() there."));
  }

  report_background(conflict);
  const bool is_shared = conflict.region.block != nullptr;
  const bool is_same_block = other.block == later.touch.block;
  const char* verb = !conflict.earlier_writes         ? "reads"
                     : other.agent == Agent::cp_async ? "copies to"
                                                      : "writes";
  const char* advice =
      is_shared && is_same_block
          ? "Every thread must pass a __syncthreads() after a tile is filled, and another before "
            "it is filled again. Give each element one writer."
      : is_shared     ? "Put a cluster barrier between the two."
      : is_same_block ? "Give each element one writer, or put a __syncthreads() between the two."
      : later.touch.scope != Reach::weak && other.scope != Reach::weak
          ? "An atomic of block scope, such as atomicAdd_block, is atomic only within its block."
      : was_announced ? "The writer has raised its flag properly. The reader needs a "
                        "__threadfence() too, after it has seen the flag."
                      : "Blocks run in any order. Give each element one writer, or use two "
                        "launches. To hand data over by a flag, call __threadfence() before "
                        "raising it and after seeing it.";
  race(is_shared ? "race in shared memory" : "race in global memory", deed(conflict), ", which ",
       agent_text(other), " ", verb, " at ", other.site, " with no ",
       is_same_block ? "barrier" : "synchronisation", " in between, so either may come first. ",
       advice);
}

void report_missing_proxy_fence(const Conflict& conflict) {
  race("missing proxy fence", deed(conflict), ", which ", agent_text(conflict.earlier),
       " wrote at ", conflict.earlier.site, ". TMA and wgmma work in the async proxy, and may not ",
       "see an ordinary write until its thread has executed fence.proxy.async for that memory. Put "
       "it after ",
       "the write, and before the barrier.");
}

}  // namespace sim
