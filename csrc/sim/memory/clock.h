// Who is sure to have seen what. Two accesses are ordered only if the program's own barriers,
// fences and atomics put one before the other, never because one happened to run first here.
//
// Each access is stamped with its agent and the time. Each thread has a vector clock: for every
// agent, the time before which that agent's accesses are behind it.
#pragma once

#include <memory>

#include "base/text.h"

namespace sim {

using Time = uint32_t;
inline Time now = 1;  // moves on whenever a thread publishes what it has done

// What makes an access. One that runs in the background is an agent apart from the thread that
// started it, and comes before that thread's later accesses only once it has been waited for.
enum class Agent : uint8_t {
  thread,
  warp,        // its lanes as one, in ldmatrix and the like
  signal,      // a warp's operations on mbarriers, which even a relaxed barrier orders
  wgmma,       // of a warpgroup
  cp_async,    // of a thread
  bulk_read,   // a thread's TMA stores, as they read shared memory,
  bulk_write,  // and as they write global memory
  landing,     // the copies that one mbarrier counts
};

// Whom an atomic or volatile access is meant for. Any other access is weak.
enum class Reach : uint8_t { weak, block, gpu };

struct Touch {
  Time time;
  uint32_t block;  // counted across launches, from 1
  Site site;
  uint16_t index;  // of the thread, warp, warpgroup or mbarrier, in that block
  Agent agent;
  Reach scope;
};

void lay_out_agents(int threads_in_block);

class Times {
 public:
  bool covers(const Touch& touch) const {
    const Row* row = find(touch.block);
    const size_t at = slot(touch.agent, touch.index);
    return row && at < row->size() && touch.time < (*row)[at];
  }
  bool is_empty() const { return rows_.empty(); }
  bool has_heard_from(uint32_t block) const { return find(block) != nullptr; }

  void advance(uint32_t block, Agent agent, int index, Time time);
  void join(const Times& other);

 private:
  friend void lay_out_agents(int);
  using Row = std::vector<Time>;  // for the agents of one block. Copied only when it changes

  static size_t slot(Agent agent, int index) { return first_slots_[int(agent)] + index; }
  const Row* find(uint32_t block) const;
  Row& own_row(uint32_t block, size_t size);

  static inline size_t first_slots_[8];
  std::vector<std::pair<uint32_t, std::shared_ptr<Row>>> rows_;  // by block
};

struct Clock {
  Times seen;
  // What was seen before an async proxy fence, and so is visible to TMA and wgmma: in global
  // memory, and in shared.
  Times proxied[2];
  // These are for the block, and for the GPU.
  Times fenced[2];    // what was seen before a fence, which a relaxed write then releases
  Times observed[2];  // what a relaxed read has found released, which a fence then acquires
  bool follows_previous_grid = false;

  bool observes(const Touch& touch) const {
    return observed[0].covers(touch) || observed[1].covers(touch);
  }

  void join(const Clock& other) {
    seen.join(other.seen);
    for (int i = 0; i < 2; ++i) {
      proxied[i].join(other.proxied[i]), fenced[i].join(other.fenced[i]),
          observed[i].join(other.observed[i]);
    }
    follows_previous_grid |= other.follows_previous_grid;
  }

  // What a relaxed operation passes on.
  void join_fenced(const Clock& other, int level) {
    seen.join(other.fenced[level]);
    for (int i = 0; i < 2; ++i) proxied[i].join(other.proxied[i]);
  }
};

using SharedClock = std::shared_ptr<const Clock>;  // lanes that know the same hold the same one

}  // namespace sim
