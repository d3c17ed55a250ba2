#include "runtime/launch.h"

#include <algorithm>

#include "machine/scheduler.h"
#include "trace/trace.h"

namespace sim {
namespace {

constexpr Index MAX_BLOCK{1024, 1024, 64}, MAX_GRID{0x7fffffff, 65535, 65535};
// Blocks wait for each other as on a whole H100, even where the kernel is told of fewer SMs.
constexpr int RESIDENT_SMS = 132;
constexpr int64_t STEPS_FOR_A_LAUNCH = 1 << 14;

std::map<const void*, HostKernel>& host_kernels() {
  static std::map<const void*, HostKernel> all;
  return all;
}

template <class... Parts>
[[noreturn]] void refuse(const Parts&... why) {
  fault("launch refused", why...);
}

void check_size(const Kernel& kernel, const char* what, Index size, Index most) {
  if (size.x - 1 < most.x && size.y - 1 < most.y && size.z - 1 < most.z) return;
  refuse("The ", what, " of ", kernel.name, " is ", size,
         ". Each side must be at least 1, and at most ", most, ".");
}

// A warp's registers come in units of 256, from its scheduler's quarter of the SM's.
int warps_that_fit_registers(const Kernel& kernel) {
  return SM_REGISTERS / 4 / round_up(std::max(kernel.routine.registers, 1) * LANES, 256) * 4;
}

void check_block(const Kernel& kernel, Index block) {
  const Routine& routine = kernel.routine;
  const uint64_t threads = block.volume(), fitting = warps_that_fit_registers(kernel) * LANES;
  check_size(kernel, "block", block, MAX_BLOCK);
  if (threads > MAX_THREADS) {
    refuse("The block of ", kernel.name, " is ", block, ", which makes ", threads,
           " threads. A block has at most ", MAX_THREADS, ".");
  }
  if (routine.most_threads && threads > routine.most_threads->volume()) {
    refuse("The block has ", threads,
           " threads, but the kernel's __launch_bounds__ promises at most ",
           routine.most_threads->volume(), ".");
  }
  if (routine.exact_threads && threads != routine.exact_threads->volume()) {
    refuse("The block is ", block, ", but the kernel requires ", *routine.exact_threads, ".");
  }
  if (threads > fitting) {
    refuse("The block asks for too many registers: ", kernel.name, " uses ", routine.registers,
           " for each of its ", threads, " threads, and an SM's ", SM_REGISTERS, " are enough for ",
           fitting, " such threads. Use a smaller block, or give the kernel __launch_bounds__(",
           threads, ").");
  }
}

void check_shared_memory(const HostKernel& host, size_t dynamic_bytes) {
  const Kernel& kernel = *host.kernel;
  const int64_t allowed = host.dynamic_allowance >= 0
                              ? host.dynamic_allowance
                              : DEFAULT_SHARED_BYTES - int64_t(kernel.static_bytes);
  if (dynamic_bytes <= uint64_t(std::max<int64_t>(allowed, 0))) return;
  refuse(kernel.name, " is launched with ", dynamic_bytes,
         " bytes of dynamic shared memory, but may have ", allowed,
         ". Call allow_shared_bytes(kernel, bytes) first, for up to ",
         card.max_shared_bytes - kernel.static_bytes, ".");
}

Index checked_cluster(const HostKernel& host, const Launch& launch) {
  const Kernel& kernel = *host.kernel;
  const Index size = launch.cluster.value_or(kernel.routine.cluster.value_or(Index{}));
  const unsigned most = host.allows_large_clusters ? 16 : 8;
  check_size(kernel, "cluster", size, {most, most, most});
  if (size.volume() > most)
    refuse("The cluster is ", size, ", and may have at most ", most, " blocks.");
  for (int axis = 0; axis < 3; ++axis) {
    if (kernel.routine.cluster && (*kernel.routine.cluster)[axis] != size[axis]) {
      refuse("The cluster is ", size, ", but the kernel's __cluster_dims__ are ",
             *kernel.routine.cluster, ".");
    }
    if (launch.blocks[axis] % size[axis] != 0) {
      refuse("The grid of ", kernel.name, " is ", launch.blocks,
             ", which is not a whole number of clusters of ", size, ".");
    }
  }
  return size;
}

}  // namespace

void report_unreadable(const Unreadable& unreadable) {
  stop(Stop::unsupported, text("the simulator cannot read the PTX: ", unreadable.what));
}

void register_kernel(const void* stub, const char* symbol) { host_kernels()[stub].symbol = symbol; }

HostKernel& host_kernel(const void* stub) {
  const auto found = host_kernels().find(stub);
  if (found == host_kernels().end()) refuse("The pointer is not that of a __global__ function.");
  HostKernel& host = found->second;
  if (!host.kernel) {
    const auto routine = module.routines.find(host.symbol);
    if (routine == module.routines.end() || routine->second.statements.empty()) {
      report_unreadable({text("there is no kernel ", host.symbol)});
    }
    try {
      host.kernel = std::make_unique<Kernel>(module, routine->second);
    } catch (const Unreadable& unreadable) {
      report_unreadable(unreadable);
    }
  }
  return host;
}

void allow_dynamic_bytes(HostKernel& host, int bytes) {
  const int64_t total = int64_t(bytes) + host.kernel->static_bytes;
  if (bytes < 0 || total > card.max_shared_bytes) {
    refuse("It asks for ", total,
           " bytes of shared memory for each block, and the most that this GPU gives is ",
           card.max_shared_bytes, ". Use smaller tiles.");
  }
  host.dynamic_allowance = bytes;
}

int blocks_per_sm(const Kernel& kernel, int threads, size_t dynamic_bytes) {
  const int warps = std::max((threads + LANES - 1) / LANES, 1);
  const size_t shared = round_up(kernel.static_bytes + dynamic_bytes + RESERVED_SHARED_BYTES, 128);
  return std::min({SM_BLOCKS, SM_THREADS / LANES / warps, warps_that_fit_registers(kernel) / warps,
                   int(SM_SHARED_BYTES / shared)});
}

void launch(HostKernel& host, const Launch& launch, void** arguments) {
  static uint64_t launches = 0;
  if (++launches > std::max<uint64_t>(step_limit / STEPS_FOR_A_LAUNCH, 1)) {
    fault("endless loop", "The host code has launched ", launches - 1, " kernels in one call.");
  }
  Kernel& kernel = *host.kernel;
  check_size(kernel, "grid", launch.blocks, MAX_GRID);
  check_block(kernel, launch.threads);
  check_shared_memory(host, launch.dynamic_bytes);
  const Index cluster = checked_cluster(host, launch);
  const uint64_t per_sm =
      std::max(blocks_per_sm(kernel, launch.threads.volume(), launch.dynamic_bytes), 1);
  if (launch.is_cooperative && launch.blocks.volume() > per_sm * RESIDENT_SMS) {
    refuse("A cooperative launch needs all ", launch.blocks.volume(),
           " blocks on the card at once, and it holds ", per_sm * RESIDENT_SMS, ".");
  }

  const uint32_t first_block = grid.first_block + (grid.kernel ? grid.blocks.volume() : 0);
  grid = {&kernel,
          launch.blocks,
          launch.threads,
          cluster,
          uint32_t(launch.dynamic_bytes),
          Region("the kernel's arguments", Space::param, PARAM_WINDOW, kernel.parameter_bytes),
          launch.overlaps_previous,
          0,
          first_block,
          ++now};
  for (const Variable* parameter : kernel.routine.parameters) {
    std::memcpy(&grid.parameters.data[kernel.addresses[parameter]], *arguments++, parameter->bytes);
  }
  if (launch.is_cooperative) {
    Region& barrier = allocate("the grid's barrier", 8);
    barrier.keep_history({});
    grid.barrier_address = barrier.start;
  }
  lay_out_agents(launch.threads.volume());
  if (tracing) trace_launch();
  run_grid(per_sm * RESIDENT_SMS / cluster.volume());
}

}  // namespace sim
