// The kernels of the loaded file, and their launches.
#pragma once

#include "machine/block.h"

namespace sim {

inline Module module;

constexpr int DEFAULT_SHARED_BYTES = 48 << 10, SM_SHARED_BYTES = 228 << 10;
constexpr int SM_REGISTERS = 65536, SM_THREADS = 2048, SM_BLOCKS = 32;
constexpr int MAX_THREADS = 1024;

// A kernel as host code knows it: by the address of its stub.
struct HostKernel {
  std::string symbol;
  std::unique_ptr<Kernel> kernel;
  int dynamic_allowance = -1;  // until it asks for one
  bool allows_large_clusters = false;
};

[[noreturn]] void report_unreadable(const Unreadable& unreadable);

void register_kernel(const void* stub, const char* symbol);
HostKernel& host_kernel(const void* stub);

struct Launch {
  Index blocks, threads;
  size_t dynamic_bytes;
  std::optional<Index> cluster;
  bool is_cooperative = false, overlaps_previous = false;
};

// It is a fault if a GPU would refuse the launch.
void launch(HostKernel& host, const Launch& launch, void** arguments);
void allow_dynamic_bytes(HostKernel& host, int bytes);
int blocks_per_sm(const Kernel& kernel, int threads, size_t dynamic_bytes);

}  // namespace sim
