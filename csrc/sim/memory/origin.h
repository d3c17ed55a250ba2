// Where an undefined value came from. Every register and word of memory carries this along, and it
// is a fault only if the value reaches C, an address or a branch.
#pragma once

#include "base/text.h"

namespace sim {

class Origin {
 public:
  enum Kind { defined, unset_register, absent_lane, shared, global, local };

  Origin(Kind kind = defined, Site site = Site::none) : bits_(uint32_t(site) << 3 | kind) {}

  explicit operator bool() const { return bits_ != 0; }
  Kind kind() const { return Kind(bits_ & 7); }
  Site site() const { return Site(bits_ >> 3); }

  // What was never written has no site until something reads it.
  Origin read_at(Site site) const { return bits_ != 0 && bits_ < 8 ? Origin(kind(), site) : *this; }

  std::string explanation() const {
    switch (kind()) {
      case absent_lane:
        return text("It comes from the shuffle at ", site(), ", which reads a lane that takes no ",
                    "part: one outside its mask, or one that has returned.");
      case shared:
        return text("It comes from uninitialised shared memory, read at ", site(),
                    ". Fill the whole tile, and let wgmma's descriptors stay inside it.");
      case global:
        return text("It comes from the read at ", site(), " of a workspace that nothing has ",
                    "written. A workspace does not start as zeros: clear it with cudaMemsetAsync.");
      case local:
        return text("It comes from the read at ", site(), " of a local array's element that was ",
                    "never set. Give the array a value, as in `float acc[8] = {};`.");
      default:
        return text("It comes from a variable that has no value yet when it is used at ", site(),
                    ". Give it one, as in `float acc = 0;`.");
    }
  }

 private:
  uint32_t bits_;
};

}  // namespace sim
