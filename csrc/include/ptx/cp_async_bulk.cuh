// cp.async.bulk.tensor (sm_90): one thread asks TMA, the Tensor Memory Accelerator, to move a whole
// box of a matrix. A tensor map gives the matrix and the size of the box. Past the matrix's edge,
// loads deliver zeros and stores write nothing.
#pragma once

#include <cuda.h>

#include <ptx/mbarrier.cuh>

// Where a box starts. A lone matrix is the first of a batch, whose two axes come last.
struct Corner {
  int row, col, inner = 0, outer = 0;
};

// The async proxy fence. TMA does not see a thread's own writes to shared memory until after it.
__device__ __forceinline__ void fence_proxy_async() {
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

// Fetch the tensor map itself ahead of its first use.
__device__ __forceinline__ void tma_prefetch(const CUtensorMap& map) {
  asm volatile("prefetch.tensormap [%0];" ::"l"(&map) : "memory");
}

// Start loading a box. `barrier` counts its bytes as they land, zeros included.
__device__ __forceinline__ void tma_load(void* shared, const CUtensorMap& map, Corner at,
                                         Mbarrier& barrier) {
  asm volatile(
      "cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes"
      " [%0], [%1, {%2, %3, %4, %5}], [%6];" ::"r"(shared_address(shared)),
      "l"(&map), "r"(at.col), "r"(at.row), "r"(at.inner), "r"(at.outer),
      "r"(shared_address(&barrier))
      : "memory");
}

// The same, but one read lands in each of the cluster's `blocks`, and counts on each one's barrier.
__device__ __forceinline__ void tma_multicast(void* shared, const CUtensorMap& map, Corner at,
                                              Mbarrier& barrier, int blocks) {
  if (blocks == 1) return tma_load(shared, map, at, barrier);
  const uint16_t everyone = (1 << blocks) - 1;
  asm volatile(
      "cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes"
      ".multicast::cluster [%0], [%1, {%2, %3, %4, %5}], [%6], %7;" ::"r"(shared_address(shared)),
      "l"(&map), "r"(at.col), "r"(at.row), "r"(at.inner), "r"(at.outer),
      "r"(shared_address(&barrier)), "h"(everyone)
      : "memory");
}

// Start storing a box.
__device__ __forceinline__ void tma_store(const CUtensorMap& map, Corner at, const void* shared) {
  asm volatile(
      "cp.async.bulk.tensor.4d.global.shared::cta.bulk_group [%0, {%1, %2, %3, %4}], [%5];" ::"l"(
          &map),
      "r"(at.col), "r"(at.row), "r"(at.inner), "r"(at.outer), "r"(shared_address(shared))
      : "memory");
}

// Close a group: all the stores that this thread has started since its last commit.
__device__ __forceinline__ void tma_store_commit() { asm volatile("cp.async.bulk.commit_group;"); }

// Wait until at most the newest PENDING of this thread's groups still need their shared memory.
template <int PENDING>
__device__ __forceinline__ void tma_store_wait() {
  asm volatile("cp.async.bulk.wait_group.read %0;" ::"n"(PENDING) : "memory");
}
