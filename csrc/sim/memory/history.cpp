#include "memory/history.h"

#include "machine/block.h"
#include "trace/sample.h"

namespace sim {
namespace {

constexpr int GLOBAL_WAYS = 4;
constexpr size_t MAX_REQUESTS = 4096;

// Atomic and volatile accesses do not race with each other, if each reaches the other's thread.
bool are_both_atomic(const Touch& a, const Touch& b) {
  return std::min(a.scope, b.scope) >= (a.block == b.block ? Reach::block : Reach::gpu);
}

}  // namespace

Accessor::Accessor(Warp& warp, int lane, Agent agent, Reach scope) : warp(&warp), lane(lane) {
  const bool is_warps = agent == Agent::warp || agent == Agent::signal;
  const int index = is_warps                ? warp.number
                    : agent == Agent::wgmma ? warp.number / WARPGROUP_WARPS
                                            : warp.thread(lane);
  touch = {now, warp.block->id, warp.site(), uint16_t(index), agent, scope};
}

History::History(size_t bytes, Origin initial)
    : cell_bits_(sampling ? UNWATCHED : 4),
      cells_((bytes >> cell_bits_) + 1, Cell{{}, sampling ? Origin() : initial, 0, 0}) {}

COLD void History::split_cells(int bits) {
  const int halvings = cell_bits_ - bits;
  std::vector<Cell> split(cells_.size() << halvings);
  for (size_t i = 0; i < split.size(); ++i) split[i] = cells_[i >> halvings];
  for (int way = 0; way < 64; ++way) {
    if (!uses_[way]) continue;
    std::unique_ptr<Use[]> uses(new Use[split.size()]);
    for (size_t i = 0; i < split.size(); ++i) {
      if (split[i].ways >> way & 1) uses[i] = uses_[way][i >> halvings];
    }
    uses_[way] = std::move(uses);
  }
  cells_ = std::move(split);
  cell_bits_ = bits;
}

inline void History::check_last_write(const Region& region, const Accessor& who, size_t cell,
                                      bool writes) const {
  const Touch& write = cells_[cell].write;
  const Block& block = *who.warp->block;
  const bool is_behind_barrier =
      write.time < block.synced_at && write.agent == Agent::thread && write.block == block.id;
  if (!is_behind_barrier && !who.warp->has_seen(who.lane, write)) {
    report_race({region, cell << cell_bits_, who, writes, write, true});
  }
  const bool crosses_proxies = who.is_async_proxy() && !writes && write.time >= grid.started_at &&
                               (write.agent <= Agent::warp || write.agent == Agent::cp_async);
  if (crosses_proxies &&
      !who.warp->clocks[who.lane]->proxied[region.block != nullptr].covers(write)) {
    report_missing_proxy_fence({region, cell << cell_bits_, who, writes, write, true});
  }
}

// A word's atomics happen in one order. So the thread that made the last may reset it by a store.
bool History::follows_own_atomic(const Accessor& who, size_t cell, Time since) const {
  for (uint64_t ways = cells_[cell].ways; ways; ways &= ways - 1) {
    const Use& use = uses_[__builtin_ctzll(ways)][cell];
    const bool is_later = use.touch.scope == Reach::gpu && use.touch.time >= since;
    if (is_later && who.warp->has_seen(who.lane, use.by(first_lane(use.lanes)))) return true;
  }
  return false;
}

void History::check_uses(const Region& region, const Accessor& who, size_t cell,
                         bool writes) const {
  if (cells_[cell].last_use < who.warp->block->synced_at && region.block == who.warp->block) return;
  for (uint64_t ways = cells_[cell].ways; ways; ways &= ways - 1) {
    const Use& use = uses_[__builtin_ctzll(ways)][cell];
    if (!(writes || use.writes) || are_both_atomic(use.touch, who.touch)) continue;
    if (writes && use.touch.scope != Reach::weak && follows_own_atomic(who, cell, use.touch.time))
      continue;
    for (int lane : each(use.lanes)) {
      const Touch touch = use.by(lane);
      if (who.warp->has_seen(who.lane, touch)) continue;
      report_race({region, cell << cell_bits_, who, writes, touch, use.writes});
    }
  }
}

// A word of shared memory remembers a read by each warp, and by each warpgroup's wgmma. One of
// global memory has room for a few: the oldest that are not yet ordered, and the newest.
inline int History::way_for(const Region& region, const Accessor& who, size_t cell,
                            bool writes) const {
  const Warp& warp = *who.warp;
  if (region.block == warp.block && !writes) {
    if (who.touch.agent <= Agent::warp) return warp.number;
    return who.touch.agent == Agent::wgmma ? 32 + who.touch.index : 40 + warp.number % 8;
  }
  if (region.block) return 48 + (warp.block->rank * 5 + warp.number) % 16;
  for (int way = 0; way < GLOBAL_WAYS - 1; ++way) {
    if (!(cells_[cell].ways >> way & 1)) return way;
    const Use& use = uses_[way][cell];
    const Touch touch = use.by(first_lane(use.lanes));
    if (touch.time < grid.started_at || (!use.writes && warp.has_seen(who.lane, touch))) return way;
    if (touch.block == who.touch.block && touch.agent == who.touch.agent &&
        touch.scope == who.touch.scope && (writes || !use.writes) &&
        touch.index / LANES == who.touch.index / LANES) {
      return way;
    }
  }
  return GLOBAL_WAYS - 1;
}

inline void History::record_use(const Region& region, const Accessor& who, size_t at, bool writes,
                                Time published_at) {
  const int way = way_for(region, who, at, writes);
  if (!uses_[way]) uses_[way].reset(new Use[cells_.size()]);
  Cell& cell = cells_[at];
  Use& use = uses_[way][at];
  const Touch& touch = who.touch;
  const int first = touch.index & -LANES;
  // Lanes share an entry as long as the warp has published nothing between their accesses.
  if ((cell.ways >> way & 1) && use.touch.time >= published_at && use.touch.block == touch.block &&
      use.touch.index == first && touch.agent == Agent::thread &&
      use.touch.agent == Agent::thread && use.touch.scope == touch.scope) {
    use.lanes |= only(touch.index - first), use.writes |= writes;
  } else {
    use = {touch, only(touch.index - first), writes};
    use.touch.index = first;
    cell.ways |= 1ull << way;
  }
  const bool is_plain = touch.agent <= Agent::warp && region.block == who.warp->block;
  cell.last_use = std::max(cell.last_use, is_plain ? touch.time : NEVER);
}

// A flag that nothing cleared has been raised by now, but on a GPU this read may come before that.
bool History::may_come_first(const Accessor& reader, size_t at) const {
  const auto first = first_writes_.find(at);
  if (first == first_writes_.end() || reader.touch.scope == Reach::weak) return false;
  const Clock& clock = *reader.warp->clocks[reader.lane];
  return !reader.warp->has_seen(reader.lane, first->second) && !clock.observes(first->second);
}

Origin History::read(const Region& region, const Accessor& reader, size_t at, size_t bytes) {
  if (sampling) return {};
  refine(at | bytes);
  for (size_t cell = at >> cell_bits_, end = (at + bytes) >> cell_bits_; cell < end; ++cell) {
    check_last_write(region, reader, cell, false);
    if (has_atomic_writes_) check_uses(region, reader, cell, false);
    record_use(region, reader, cell, false, reader.warp->published_at);
  }
  return has_atomic_writes_ && may_come_first(reader, at) ? Origin::global : origin(at);
}

void History::write(const Region& region, const Accessor& writer, size_t at, size_t bytes,
                    Origin origin, bool changes_nothing) {
  if (sampling) return;
  if (!requests_.empty()) enter_requests(region);
  const bool is_plain = writer.touch.agent == Agent::thread && region.block == writer.warp->block;
  written_at_ = std::max(written_at_, is_plain ? now : NEVER);
  refine(at | bytes);
  for (size_t cell = at >> cell_bits_, end = (at + bytes) >> cell_bits_; cell < end; ++cell) {
    const bool is_repeat =
        changes_nothing && (!region.block || cells_[cell].write.agent == Agent::thread);
    if (!is_repeat) check_last_write(region, writer, cell, true);
    if (cells_[cell].ways) check_uses(region, writer, cell, true);
    if (writer.touch.scope == Reach::weak) {
      cells_[cell] = {writer.touch, origin, 0, 0};
    } else {
      has_atomic_writes_ = true;
      if (cells_[cell].origin.kind() == Origin::global) first_writes_.emplace(at, writer.touch);
      cells_[cell].origin = origin;
      record_use(region, writer, cell, true, writer.warp->published_at);
    }
  }
}

bool History::read_together(const Region& region, Warp& warp, const Offsets& offsets,
                            size_t bytes) {
  if (sampling) return true;
  const Time synced_at = warp.block->synced_at;
  if (region.block != warp.block || written_at_ >= synced_at) return false;
  bool is_undefined = false;
  for (size_t within = 0; within < bytes; within += cell_bytes()) {
    for (const uint32_t at : offsets) is_undefined |= bool(origin(at + within));
  }
  if (is_undefined) return false;
  const bool are_behind = !requests_.empty() && requests_.back().reader.touch.time < synced_at;
  if (are_behind || requests_.size() == MAX_REQUESTS) enter_requests(region);
  requests_.push_back(
      {Accessor(warp, 0), warp.published_at, warp.active, uint32_t(bytes), offsets});
  return true;
}

void History::enter_requests(const Region& region) {
  for (auto& [reader, published_at, lanes, bytes, offsets] : requests_) {
    if (reader.touch.time < region.block->synced_at) continue;
    refine(bytes);
    for (int lane : each(lanes)) {
      reader.touch.index = reader.warp->thread(reader.lane = lane);
      for (size_t at = offsets[lane]; at < offsets[lane] + bytes; at += cell_bytes()) {
        record_use(region, reader, at >> cell_bits_, false, published_at);
      }
    }
  }
  requests_.clear();
}

void History::set_origin(size_t at, size_t bytes, Origin origin) {
  if (sampling) return;
  refine(at | bytes);
  for (size_t i = at; i < at + bytes; i += cell_bytes()) cells_[i >> cell_bits_].origin = origin;
}

}  // namespace sim
