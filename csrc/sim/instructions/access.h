// What loads, stores, atomics and copies have in common.
#pragma once

#include "memory/spaces.h"

namespace sim {

// The modifiers that say how an access synchronises.
struct Semantics {
  Reach scope = Reach::weak;
  bool acquires = false, releases = false;
};

Semantics take_semantics(Decoder& d);
std::optional<Reach> take_scope(Decoder& d);

// Finds the lanes of one request, which nearly always fall in one region.
class Locator {
 public:
  Locator(Warp& warp, Space space, uint64_t bytes, bool writes)
      : warp_(warp), space_(space), bytes_(bytes), writes_(writes) {}

  Place operator()(int lane, uint64_t address) {
    warp_.lane = lane;
    const size_t at =
        last_ && !(address & (bytes_ - 1)) ? last_->find(address, bytes_) : Region::OUTSIDE;
    return at != Region::OUTSIDE ? Place{last_, at} : look_up(address);
  }

 private:
  Place look_up(uint64_t address);

  Warp& warp_;
  Space space_;
  uint64_t bytes_;
  bool writes_;
  Region* last_ = nullptr;
};

// Checks a read against the history.
Origin check_read(const Accessor& reader, Place place, size_t bytes);

// An undefined value is used. If it is from shared memory, the read is the fault to report.
void suspect_undefined(Origin origin, const std::string& message);

// Checks a write, and makes it.
void write_bytes(const Accessor& writer, Place place, const void* from, size_t bytes,
                 Origin origin);

// The two halves of passing data on through an atomic word. A plain atomic store starts afresh, and
// a read-modify-write adds to what others have released there.
void release_through(Warp& warp, Place place, Semantics semantics, bool starts_afresh);
void acquire_through(Warp& warp, Place place, Semantics semantics);

inline uint64_t digest_of(uint64_t digest, uint64_t address, uint64_t value) {
  return ((digest ^ address) * 0x9e3779b97f4a7c15 ^ value) * 0xff51afd7ed558ccd + 1;
}

}  // namespace sim
