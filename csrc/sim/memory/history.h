// What has been done to each word of an array, against which each new access is checked.
#pragma once

#include <unordered_map>

#include "machine/warp.h"

namespace sim {

struct Region;

// One access, as it is being made.
struct Accessor {
  Warp* warp;
  int lane;  // the one whose knowledge counts
  Touch touch;
  bool bypasses_l1 = false;

  // A plain access by one lane of the running instruction.
  Accessor(Warp& warp, int lane, Agent agent = Agent::thread, Reach scope = Reach::weak);

  bool is_async_proxy() const {
    return touch.agent == Agent::wgmma || touch.agent > Agent::cp_async;
  }
};

class History {
 public:
  History(size_t bytes, Origin initial);

  // Each takes bytes of the region's storage. A read returns the origin of the first.
  Origin read(const Region& region, const Accessor& reader, size_t at, size_t bytes);
  void write(const Region& region, const Accessor& writer, size_t at, size_t bytes, Origin origin,
             bool changes_nothing = false);

  // The quick way, for a request that reads the block's own shared memory. It works only if a
  // __syncthreads() has followed every write, and all that is read is defined. The reads are set
  // aside, and entered only if something is written before the next __syncthreads().
  using Offsets = std::array<uint32_t, LANES>;
  bool read_together(const Region& region, Warp& warp, const Offsets& offsets, size_t bytes);

  // For host code, which is ordered with every kernel.
  void set_origin(size_t at, size_t bytes, Origin origin);
  Origin origin(size_t at) const { return cells_[at >> cell_bits_].origin; }
  const Touch& last_write(size_t at) const { return cells_[at >> cell_bits_].write; }

  // Makes cells no larger than the alignment of these offsets and sizes, or-ed together.
  void refine(size_t offsets) {
    if (cell_bits_ != UNWATCHED && offsets & low_bits(cell_bits_))
      split_cells(__builtin_ctzll(offsets));
  }
  size_t cell_bytes() const { return size_t(1) << cell_bits_; }

 private:
  struct Cell {
    Touch write;  // the last weak one
    Origin origin;
    Time last_use;  // the time of the latest, or NEVER if a __syncthreads() may not order them all
    uint64_t ways;  // which of `uses_` hold one
  };

  // A read or an atomic write since the cell's last weak write, by some lanes of one warp.
  struct Use {
    Touch touch;
    Lanes lanes;
    bool writes;

    Touch by(int lane) const {
      Touch one = touch;
      return one.index += lane, one;
    }
  };

  struct Request {
    Accessor reader;
    Time published_at;  // its warp's, then
    Lanes lanes;
    uint32_t bytes;
    Offsets offsets;
  };

  static constexpr Time NEVER = ~0u;
  static constexpr int UNWATCHED = 62;  // the `cell_bits_` of a sample: one cell, never written

  void split_cells(int bits);
  void check_last_write(const Region&, const Accessor&, size_t cell, bool writes) const;
  void check_uses(const Region&, const Accessor&, size_t cell, bool writes) const;
  int way_for(const Region&, const Accessor&, size_t cell, bool writes) const;
  bool follows_own_atomic(const Accessor&, size_t cell, Time since) const;
  void record_use(const Region&, const Accessor&, size_t cell, bool writes, Time published_at);
  bool may_come_first(const Accessor& reader, size_t at) const;
  void enter_requests(const Region&);

  int cell_bits_;
  std::vector<Cell> cells_;
  std::unique_ptr<Use[]> uses_[64];  // each way has one for each cell
  bool has_atomic_writes_ = false;
  std::unordered_map<size_t, Touch> first_writes_;  // the atomic ones, to a workspace's words
  Time written_at_ = 0;  // the latest, or NEVER if a __syncthreads() may not order them all
  std::vector<Request> requests_;
};

// Two accesses to the same bytes that nothing orders.
struct Conflict {
  const Region& region;
  size_t at;
  const Accessor& later;
  bool later_writes;
  Touch earlier;
  bool earlier_writes;
};

// In memory/races.cpp. It returns only where a warning will do.
void report_race(const Conflict& conflict);
[[noreturn]] void report_missing_proxy_fence(const Conflict& conflict);

}  // namespace sim
