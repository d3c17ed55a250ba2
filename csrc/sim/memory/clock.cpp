#include "memory/clock.h"

#include <algorithm>

namespace sim {
namespace {

template <class Rows>
auto row_position(Rows& rows, uint32_t block) {
  return std::partition_point(rows.begin(), rows.end(), [&](auto& it) { return it.first < block; });
}

}  // namespace

void lay_out_agents(int threads) {
  const int warps = (threads + LANES - 1) / LANES;
  const int counts[] = {threads, warps, warps, warps, threads, threads, threads};
  for (int agent = 0; agent < 7; ++agent) {
    Times::first_slots_[agent + 1] = Times::first_slots_[agent] + counts[agent];
  }
}

const Times::Row* Times::find(uint32_t block) const {
  const auto at = row_position(rows_, block);
  return at != rows_.end() && at->first == block ? at->second.get() : nullptr;
}

Times::Row& Times::own_row(uint32_t block, size_t size) {
  auto at = row_position(rows_, block);
  if (at == rows_.end() || at->first != block) {
    at = rows_.emplace(at, block, std::make_shared<Row>(first_slots_[int(Agent::cp_async)]));
  }
  if (at->second.use_count() > 1) at->second = std::make_shared<Row>(*at->second);
  if (at->second->size() < size) at->second->resize(size);
  return *at->second;
}

void Times::advance(uint32_t block, Agent agent, int index, Time time) {
  if (time == 0) return;
  Time& known = own_row(block, slot(agent, index) + 1)[slot(agent, index)];
  known = std::max(known, time);
}

void Times::join(const Times& other) {
  for (const auto& [block, theirs] : other.rows_) {
    const auto at = row_position(rows_, block);
    if (at == rows_.end() || at->first != block) {
      rows_.emplace(at, block, theirs);
    } else if (at->second != theirs) {
      const size_t size = theirs->size();
      const Time* from = theirs->data();
      Time* to = own_row(block, size).data();
      for (size_t i = 0; i < size; ++i) to[i] = std::max(to[i], from[i]);
    }
  }
}

}  // namespace sim
