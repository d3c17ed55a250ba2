#include "memory/spaces.h"

#include <algorithm>

#include "machine/block.h"
#include "trace/sample.h"

namespace sim {
namespace {

// Each allocation starts a quarter of the way into a slot of its own.
constexpr int SLOT_BITS = 38;
constexpr uint64_t FIRST_SLOT = 0x2000ull << 32, SLOT_MARGIN = 1ull << 36;
constexpr uint64_t NEAR_BYTES = 1ull << 30;
constexpr uint64_t MAX_ALLOCATION_BYTES = 1ull << 32;

std::deque<Region> allocations;
std::vector<Region*> region_of_slot;

const char* verb_for(bool writes) { return writes ? "writes " : "reads "; }

std::string bounds_title(bool writes, const char* space) {
  return text("out-of-bounds ", writes ? "write to " : "read of ", space, " memory");
}

[[noreturn]] COLD void report_outside_global(const Region* near, uint64_t address, uint64_t bytes,
                                             bool writes) {
  const std::string title = bounds_title(writes, "global");
  const int64_t offset = near ? address - near->start : 0;
  if (!near || offset < -int64_t(NEAR_BYTES)) {
    fault(title, "It ", verb_for(writes),
          "an address that is nowhere near A, B, C or a workspace. ",
          "Look for an index that overflowed or was never set, or a pointer to the host's memory.");
  }
  if (near->is_freed) fault(title, "It ", verb_for(writes), "memory that has been freed.");
  const std::string& name = near->name;
  const std::string where =
      offset < 0 ? text(-offset, " bytes before the start of ", name)
      : !near->element_bytes
          ? text(bytes, " bytes at byte ", offset, " of ", name == "workspace" ? "a " : "", name,
                 " of ", near->span, " bytes")
          : text(bytes, " bytes at row ", offset / near->pitch, ", column ",
                 offset % near->pitch / near->element_bytes, " of ", name, ", which has ",
                 near->data.size() / near->row_bytes, " rows and ",
                 near->row_bytes / near->element_bytes, " columns");
  fault(title, "It ", verb_for(writes), where,
        ". Check the index, and guard the edges: the last tile in each direction may be partial.");
}

[[noreturn]] COLD void report_outside_shared(const Block& block, uint64_t address, uint64_t bytes,
                                             bool writes) {
  const auto distance = [&](const Region& array) {
    return address < array.start
               ? array.start - address
               : address - array.start - std::min(address - array.start, array.span);
  };
  const Region& near = *std::min_element(
      block.arrays.begin() + 1, block.arrays.end(),
      [&](const Region& a, const Region& b) { return distance(a) < distance(b); });
  fault(bounds_title(writes, "shared"), "It ", verb_for(writes), bytes, " bytes at byte ",
        int64_t(address - near.start), " of ", near.name, ", which has ", near.span,
        " bytes. Check the index against ",
        &near == &block.arrays.back() ? "the third argument of <<< >>>." : "the array's sizes.");
}

[[noreturn]] COLD void report_misaligned(const Region& region, uint64_t address, uint64_t bytes,
                                         uint64_t align, bool writes) {
  fault("misaligned access", "It ", verb_for(writes), bytes, " bytes at once, at byte ",
        address - region.start, " of ", region.name, ". That address must be a multiple of ", align,
        ", but is ", address % align, " past one. Check the index and the length of a row",
        region.block
            ? ", padding included, and the array's alignas."
            : ". LADDER_RUNG(align = 16) aligns the rows of A and B; nothing aligns those of C.");
}

Place locate_global(uint64_t address, uint64_t bytes, bool writes) {
  Region* region = global_region_near(address);
  const size_t at = region ? region->find(address, bytes) : Region::OUTSIDE;
  if (at == Region::OUTSIDE) report_outside_global(region, address, bytes, writes);
  if (running && grid.overlaps_previous && region->space == Space::global &&
      !running->clocks[running->lane]->follows_previous_grid) {
    race("race with the kernel before", "It ", verb_for(writes), region->place_text(at),
         ", but the launch lets this kernel start while the one ahead of it still runs. Execute ",
         "griddepcontrol.wait before touching global memory.");
  }
  return {region, at};
}

}  // namespace

Region::Region(std::string name, Space space, uint64_t start, uint64_t row_bytes, uint64_t rows,
               uint64_t pitch)
    : name(std::move(name)),
      space(space),
      start(start),
      span((rows - 1) * pitch + row_bytes),
      row_bytes(row_bytes),
      pitch(rows > 1 ? pitch : row_bytes),
      data(rows * row_bytes) {}

std::string Region::place_text(size_t at) const {
  if (!element_bytes) return text("byte ", at, " of ", name == "workspace" ? "a " : "", name);
  return text("row ", at / row_bytes, ", column ", at % row_bytes / element_bytes, " of ", name);
}

Region& allocate(std::string name, uint64_t row_bytes, uint64_t rows, uint64_t pitch,
                 int misalignment) {
  if (row_bytes > (sampling ? SLOT_MARGIN : MAX_ALLOCATION_BYTES) / rows) throw std::bad_alloc();
  const uint64_t slot = FIRST_SLOT + (uint64_t(region_of_slot.size()) << SLOT_BITS);
  Region& region = allocations.emplace_back(
      std::move(name), Space::global, slot + SLOT_MARGIN + misalignment, row_bytes, rows, pitch);
  region_of_slot.insert(region_of_slot.end(), 1 + ((region.span + 2 * SLOT_MARGIN) >> SLOT_BITS),
                        &region);
  return region;
}

Region& reallocate(Region& freed, uint64_t row_bytes, uint64_t rows, uint64_t pitch) {
  return freed = Region(freed.name, Space::global, freed.start, row_bytes, rows, pitch);
}

Region& allocate_workspace(int64_t bytes) {
  if (bytes < 0) fault("negative size", "It asks for a workspace of ", bytes, " bytes.");
  Region& region = allocate("workspace", bytes);
  if (!sampling) std::fill(region.data.begin(), region.data.end(), 0xff);  // NaN in every type
  region.keep_history(Origin::global);
  return region;
}

Region& global_variable(const Module& module, const Variable& variable) {
  static std::map<const Variable*, Region*> known;
  Region*& region = known[&variable];
  if (region) return *region;
  region = &allocate(demangled(variable.name), variable.bytes);
  region->space = variable.space == Space::constant ? Space::constant : Space::global;
  if (region->space == Space::global) region->keep_history({});

  uint8_t* next = region->data.data();
  for (const Operand& initial : variable.initial) {
    uint64_t value = initial.value;
    if (const auto other = module.variables.find(initial.text); other != module.variables.end()) {
      value += global_variable(module, *other->second).start;
    } else if (const auto code = module.routines.find(initial.text);
               code != module.routines.end()) {
      value = address_of(module, code->second);
    }
    next = std::copy_n(reinterpret_cast<uint8_t*>(&value), variable.element_bytes, next);
  }
  return *region;
}

Region* global_region_near(uint64_t address) {
  const uint64_t slot = (address - FIRST_SLOT) >> SLOT_BITS;
  return slot < region_of_slot.size() ? region_of_slot[slot] : nullptr;
}

Values addresses_of(Warp& warp, const Address& address) {
  const Values& base = warp.read_defined(address.base, "an address");
  const uint64_t window = window_of(address.space), kept = low_bits(window ? 32 : 64);
  Values generic;
  for (int lane = 0; lane < LANES; ++lane) {
    generic[lane] = window + ((base[lane] + address.offset) & kept);
  }
  return generic;
}

Block& owner_of(Warp& warp, uint64_t address, Agent agent) {
  const size_t tag = uint32_t(address) >> RANK_SHIFT;
  auto& blocks = warp.block->cluster->blocks;
  if (tag == 0 || tag > blocks.size() || &blocks[tag - 1] == warp.block) {
    if (tag > blocks.size()) report_outside_shared(*warp.block, address, 1, false);
    return *warp.block;
  }
  Block& owner = blocks[tag - 1];
  const char* verb = agent == Agent::signal ? "signals" : "uses the shared memory of";
  if (!warp.clocks[warp.lane]->seen.has_heard_from(owner.id)) {
    race("neighbour may not have started", "It ", verb, " block ", owner.index, " with nothing to ",
         "show that this block has started and set up its barriers. Begin with a cluster barrier.");
  }
  if (owner.live_threads == 0) {
    race("neighbour has left", "It ", verb, " block ", owner.index, ", which has ended. End the ",
         "kernel with a cluster barrier, so that no block leaves while another may still need it.");
  }
  if (agent != Agent::landing) {  // the owner's mbarrier answers for a copy
    owner.note_visit(Accessor(warp, warp.lane, agent).touch);
  }
  return owner;
}

Place locate_in(Block& block, uint64_t address, uint64_t bytes, bool writes) {
  address = SHARED_WINDOW + (address & low_bits(RANK_SHIFT));
  if (uint32_t(address) - NOT_SHARED < 1 << 20) {
    fault("wrong memory space", "This instruction ", verb_for(writes), "only shared memory, and ",
          "its address was made from a pointer to something else.");
  }
  // CUDA's reserved bytes are open only if the arrays are too far away to run into them.
  const bool is_packed = block.arrays.back().start - SHARED_WINDOW < 1 << 20;
  for (size_t i = block.arrays.size(); i-- > is_packed;) {
    Region& array = block.arrays[i];
    if (const size_t at = array.find(address, bytes); at != Region::OUTSIDE) return {&array, at};
  }
  report_outside_shared(block, address, bytes, writes);
}

Place locate(uint64_t address, uint64_t bytes, uint64_t align, bool writes) {
  Place place{&grid.parameters, 0};
  const Space space = running ? space_of(address) : Space::global;
  if (space == Space::shared) {
    place = locate_in(owner_of(*running, address), address, bytes, writes);
  } else if (space != Space::param) {
    place = locate_global(address, bytes, writes);
  } else if ((place.at = grid.parameters.find(address, bytes)) == Region::OUTSIDE) {
    fault(bounds_title(writes, "parameter"), "Check the index into the kernel's argument.");
  }
  const Region& region = *place.region;
  if (address & (align - 1)) {
    report_misaligned(region, region.block ? region.start + place.at : address, bytes, align,
                      writes);
  }
  if (writes && !region.history && (running || region.space != Space::constant)) {
    fault("write to an input", "It writes to ", region.name, ", which a rung may only read.");
  }
  return place;
}

size_t locate_local(uint64_t address, uint64_t bytes, bool writes) {
  const size_t at = uint32_t(address), size = running->state(running->lane).stack.size();
  if (at + bytes > size) {
    fault(bounds_title(writes, "local"), "It ", verb_for(writes), bytes, " bytes at byte ",
          int32_t(at), " of the thread's local arrays, which have ", size,
          " bytes. Check the index against the array's sizes.");
  }
  return at;
}

}  // namespace sim
