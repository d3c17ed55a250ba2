// A warp: its registers, the paths that its lanes are on, and what each lane is sure to have seen.
#pragma once

#include <array>
#include <deque>

#include "base/fault.h"
#include "memory/clock.h"
#include "memory/origin.h"
#include "ptx/code.h"

namespace sim {

struct Block;
struct Collective;

// A register in every lane. Narrower values, predicates included, are in the low bits.
struct alignas(64) Values {
  uint64_t lanes[LANES];

  uint64_t& operator[](int lane) { return lanes[lane]; }
  uint64_t operator[](int lane) const { return lanes[lane]; }

  Lanes where_true() const {
    Lanes found = 0;
    for (int lane = 0; lane < LANES; ++lane) found |= Lanes(lanes[lane] & 1) << lane;
    return found;
  }
};

struct Status {
  Lanes undefined;
  Origin origin;
  Time wgmma_at;  // when the wgmma that writes it was started, or 0
};

// One call of a function, by the lanes that made it together.
struct Frame {
  Function* function;
  std::unique_ptr<Values[]> values;
  std::vector<Status> status;
  Frame* caller;
  int return_to, depth;
  Lanes lanes;  // that have yet to return
  uint32_t local_start;
  std::vector<uint32_t> result_offsets;  // in the caller's frame

  Values& operator[](Reg reg) { return values[size_t(reg)]; }
  Status& status_of(Reg reg) { return status[size_t(reg)]; }
};

// Why some lanes can never go on. The gravest reason gives a deadlock its title.
struct Stuck {
  enum Gravity { barrier, warp, signal, bytes, registers } gravity;
  std::string title, waits_for, advice;
};

struct Wait {
  std::function<Lanes(Lanes)> wake;  // finishes the instruction for the lanes that may go on
  std::function<Stuck(Lanes)> explain;
};

// Lanes that are at the same instruction.
struct Path {
  Lanes lanes;
  Frame* frame;
  int pc, rank;
  std::shared_ptr<Wait> wait;
  const Instruction* waits_at = nullptr;
};

// Operations that run in the background, and are committed and waited for in groups.
struct Groups {
  struct Group {
    Time end;
    int operations;
  };
  std::vector<Group> committed;  // oldest first
  int uncommitted = 0;
  Time done = 0;  // all that started before this is complete

  void commit() { committed.push_back({++now, std::exchange(uncommitted, 0)}); }
  void wait(size_t pending);
};

// What few kernels use, for each lane.
struct LaneState {
  Groups copies, bulk_reads, bulk_writes;
  Site bulk_store_site;
  std::vector<uint8_t> stack;  // local memory
  std::vector<Origin> stack_origins;
  const Collective* collective = nullptr;  // the warp instruction that it waits at
  Frame* collective_frame;
  Lanes collective_mask;
  uint32_t cluster_arrivals = 0, cluster_waits = 0;
  Site last_store = Site::none;  // to global memory, since its last barrier
  bool carry = false;
};

struct Warp {
  Block* block;
  int number;
  Lanes live;

  // The instruction that is running.
  Frame* frame;
  const Instruction* instruction;
  Lanes active;   // the lanes that execute it
  int lane = 0;   // the one that a fault would name
  Lanes tainted;  // those for which it has read an undefined value,
  Origin taint;   // and where one came from

  std::array<SharedClock, LANES> clocks;
  Time published_at = 0;
  Time instruction_at = 0;  // when its lanes began their last operation on mbarriers, as one
  Groups wgmmas;
  Site wgmma_site = Site::none;
  bool has_wgmma_fence = false;
  int registers;      // for each thread, which setmaxnreg changes
  uint64_t work = 0;  // accesses other than polls: see machine/scheduler.h
  std::map<const Instruction*, std::pair<uint64_t, uint64_t>> polls;

  Warp(Block& block, int number, Lanes lanes, const SharedClock& start);

  int thread(int lane) const { return number * LANES + lane; }
  Site site() const { return instruction->site; }
  LaneState& state(int lane) {
    if (states_.empty()) states_.resize(LANES);
    return states_[lane];
  }
  const LaneState* state_if_any(int lane) const {
    return states_.empty() ? nullptr : &states_[lane];
  }

  // Registers. What an instruction writes is undefined in the lanes where what it read was.
  const Values& read(Reg reg) {
    const Status& status = frame->status_of(reg);
    if ((status.undefined & active) || status.wgmma_at > wgmmas.done) note_unusable(status);
    return (*frame)[reg];
  }
  const Values& read_defined(Reg reg, const char* use);  // for an address or a decision
  void set_status(Reg reg, Lanes lanes, Lanes undefined, Origin origin) {
    Status& status = frame->status_of(reg);
    status.undefined = (status.undefined & ~lanes) | (undefined & lanes);
    status.wgmma_at = 0;
    if (undefined & lanes) status.origin = origin;
  }
  void write(Reg reg, const Values& values) {
    write_each(reg, [&](int lane) { return values[lane]; });
  }
  // `value(lane)` is also called for idle lanes. It may read `reg`, in its own lane.
  template <class ValueOfLane>
  void write_each(Reg reg, ValueOfLane value) {
    Values some;
    uint64_t* const to = active == ALL_LANES ? (*frame)[reg].lanes : some.lanes;
#pragma GCC ivdep
    for (int lane = 0; lane < LANES; ++lane) to[lane] = value(lane);
    if (active != ALL_LANES) write_some(reg, some);
    set_status(reg, active, tainted, taint);
  }

  // Control, in machine/paths.cpp. Each acts on some of the active lanes.
  // Runs for a while, and returns whether any lane could. If nothing else can run either, the waits
  // that have a time limit are told to give up, once.
  bool run(bool times_out);
  bool is_timing_out = false;
  void jump(Lanes lanes, int target);
  Frame& call(Lanes lanes, Function& callee);
  void leave_function();
  void exit();
  void wait(Lanes lanes, Wait wait);
  void yield();
  // For an instruction that the whole warp must execute as one. Until it returns true, the
  // instruction must do nothing: it will run again when the other lanes come.
  bool converge(const char* name, bool needs_every_lane = true);
  const std::vector<Path>& paths() const { return parked_; }

  // Order, in machine/ordering.cpp.
  bool has_seen(int lane, const Touch& touch) const;
  const Touch* first_unseen(const std::vector<Touch>& touches) const;  // by the running lane
  void publish(Lanes lanes, Clock& into);  // all that they have done and seen
  void publish_relaxed(Lanes lanes, Clock& into);
  void acquire(Lanes lanes, const SharedClock& clock);
  void synchronise(Lanes lanes);
  void fence(Reach reach);
  void fence_async_proxy(Space space);

  // Calls `visit(lanes, clock)` for each set of them that holds one clock.
  template <class Visit>
  void for_each_clock(Lanes lanes, Visit visit) {
    while (lanes) {
      const SharedClock clock = clocks[first_lane(lanes)];
      Lanes alike = 0;
      for (int lane : each(lanes)) alike |= Lanes(clocks[lane] == clock) << lane;
      visit(alike, clock);
      lanes &= ~alike;
    }
  }

 private:
  void note_unusable(const Status& status);
  void write_some(Reg reg, const Values& values);
  Frame& enter(Function& function, Lanes lanes, Frame* caller);
  void drop_from(Frame& frame, Lanes lanes);
  void split_off(Lanes lanes, Path path);
  void wake_paths();
  bool choose_path();
  int run_path(int budget);

  Path path_{};  // the one that is running
  std::vector<Path> parked_;
  bool is_interrupted_, has_yielded_;
  std::vector<LaneState> states_;
};

inline Warp* running = nullptr;  // null in host code

}  // namespace sim
