// Reading and writing registers, the special ones included.
#include "instructions/access.h"
#include "machine/block.h"
#include "ptx/decoder.h"

namespace sim {

void Warp::note_unusable(const Status& status) {
  if (status.wgmma_at > wgmmas.done) {
    fault("accumulators read before their wait", "It reads a register that the wgmma at ",
          wgmma_site, " may still be writing. Commit that wgmma with wgmma.commit_group, and wait ",
          "for its group with wgmma.wait_group first.");
  }
  tainted |= status.undefined & active;
  taint = status.origin.read_at(site());
}

const Values& Warp::read_defined(Reg reg, const char* use) {
  const Status& status = frame->status_of(reg);
  if (status.undefined & active) {
    lane = first_lane(status.undefined & active);
    const Origin origin = status.origin.read_at(site());
    suspect_undefined(origin, describe("undefined value", text("The value is used for ", use, ". ",
                                                               origin.explanation())));
    report_suspicion();
  }
  return read(reg);
}

void Warp::write_some(Reg reg, const Values& values) {
  Values& to = (*frame)[reg];
  for (int lane : each(active)) to[lane] = values[lane];
}

std::optional<Preset> special_register(const std::string& name) {
  using Value = decltype(Preset::value);
#define SPECIAL(name, value)                                                          \
  {                                                                                   \
    name, [](const Warp& warp, int lane, uint64_t axis) -> uint64_t { return value; } \
  }
  static const std::map<std::string, Value> SPECIALS = {
      SPECIAL("%tid", grid.threads.place(warp.thread(lane))[axis]),
      SPECIAL("%ntid", grid.threads[axis]),
      SPECIAL("%ctaid", warp.block->index[axis]),
      SPECIAL("%nctaid", grid.blocks[axis]),
      SPECIAL("%clusterid", warp.block->index[axis] / grid.cluster[axis]),
      SPECIAL("%nclusterid", grid.blocks[axis] / grid.cluster[axis]),
      SPECIAL("%cluster_ctaid", warp.block->index[axis] % grid.cluster[axis]),
      SPECIAL("%cluster_nctaid", grid.cluster[axis]),
      SPECIAL("%cluster_ctarank", warp.block->rank),
      SPECIAL("%cluster_nctarank", grid.cluster.volume()),
      SPECIAL("%is_explicit_cluster", grid.cluster.volume() > 1),
      SPECIAL("%laneid", lane),
      SPECIAL("%warpid", warp.number),
      SPECIAL("%nwarpid", 64),
      SPECIAL("%smid", (warp.block->id - grid.first_block) % card.sm_count),
      SPECIAL("%nsmid", card.sm_count),
      SPECIAL("%gridid", grid.first_block),
      SPECIAL("%lanemask_eq", only(lane)),
      SPECIAL("%lanemask_lt", low_bits(lane)),
      SPECIAL("%lanemask_le", low_bits(lane + 1)),
      SPECIAL("%lanemask_gt", ~low_bits(lane + 1)),
      SPECIAL("%lanemask_ge", ~low_bits(lane)),
      SPECIAL("%dynamic_smem_size", grid.dynamic_bytes),
      SPECIAL("%total_smem_size", grid.kernel->static_bytes + grid.dynamic_bytes),
      // Cooperative groups keep their scratch space and the grid's barrier at these.
      SPECIAL("%reserved_smem_offset_1", 64),
      SPECIAL("%envreg1", grid.barrier_address >> 32),
      SPECIAL("%envreg2", uint32_t(grid.barrier_address)),
  };
#undef SPECIAL
  const size_t dot = name.find('.');
  const auto found = SPECIALS.find(name.substr(0, dot));
  if (found == SPECIALS.end()) return {};
  return Preset{Reg::none, dot == name.npos ? 0 : uint64_t(name.back() - 'x'), found->second};
}

}  // namespace sim
