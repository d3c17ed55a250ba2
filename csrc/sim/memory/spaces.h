// The GPU's address space. No address in it is valid on the host, as on a real machine.
#pragma once

#include "memory/region.h"
#include "ptx/decoder.h"

namespace sim {

// Generic addresses. Each of these spaces has 32 bits of its own.
constexpr uint64_t SHARED_WINDOW = 0x1000ull << 32, LOCAL_WINDOW = 0x1001ull << 32;
constexpr uint64_t PARAM_WINDOW = 0x1002ull << 32;

// A shared address has a cluster rank plus one in its top bits, or 0 there for the block's own.
constexpr int RANK_SHIFT = 27;
constexpr uint32_t NOT_SHARED = 0x7f << 20;  // what cvta.to.shared makes of any other pointer

constexpr uint64_t window_of(Space space) {
  return space == Space::shared  ? SHARED_WINDOW
         : space == Space::local ? LOCAL_WINDOW
         : space == Space::param ? PARAM_WINDOW
                                 : 0;
}

constexpr Space space_of(uint64_t address) {
  for (const Space space : {Space::shared, Space::local, Space::param}) {
    if (address >> 32 == window_of(space) >> 32) return space;
  }
  return Space::global;
}

Region& allocate(std::string name, uint64_t row_bytes, uint64_t rows = 1, uint64_t pitch = 0,
                 int misalignment = 0);
Region& reallocate(Region& freed, uint64_t row_bytes, uint64_t rows, uint64_t pitch);
Region& allocate_workspace(int64_t bytes);
Region& global_variable(const Module& module, const Variable& variable);
Region* global_region_near(uint64_t address);

// Each active lane's generic address.
Values addresses_of(Warp& warp, const Address& address);

struct Place {
  Region* region;
  size_t at;

  uint8_t* bytes() const { return &region->data[at]; }
};

// Where an access by the running lane, or by host code, falls. It is a fault if that is out of
// bounds, if the address is not a multiple of `align`, or if it writes what may only be read.
Place locate(uint64_t address, uint64_t bytes, uint64_t align, bool writes);

// The block whose shared memory holds this address, once it is sure to be running.
Block& owner_of(Warp& warp, uint64_t address, Agent agent = Agent::thread);

// Where an access falls in this block's shared memory, whichever block the address names.
Place locate_in(Block& block, uint64_t address, uint64_t bytes, bool writes);

// The same in the running lane's local memory. Returns the offset in its stack.
size_t locate_local(uint64_t address, uint64_t bytes, bool writes);

}  // namespace sim
