// TMA (sm_90): one thread asks the copy engine to move a whole box of a matrix. A tensor map gives
// the matrix and the size of the box; (row, col) is the box's corner. Past the matrix's edge, loads
// deliver zeros and stores write nothing.
#pragma once

#include <cuda.h>

#include <ptx/mbarrier.cuh>

// The copy engine does not see a thread's own writes to shared memory until after this fence.
__device__ __forceinline__ void fence_for_tma() {
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

// Fetch the tensor map itself ahead of its first use.
__device__ __forceinline__ void tma_prefetch(const CUtensorMap& map) {
  asm volatile("prefetch.tensormap [%0];" ::"l"(&map) : "memory");
}

// Start loading a box. `barrier` counts its bytes as they land, zeros included.
__device__ __forceinline__ void tma_load(void* shared, const CUtensorMap& map, int row, int col,
                                         Mbarrier& barrier) {
  asm volatile(
      "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
      " [%0], [%1, {%2, %3}], [%4];" ::"r"(shared_address(shared)),
      "l"(&map), "r"(col), "r"(row), "r"(shared_address(&barrier))
      : "memory");
}

// The same, but one read lands in each of the cluster's `blocks`, and counts on each one's barrier.
__device__ __forceinline__ void tma_multicast(void* shared, const CUtensorMap& map, int row,
                                              int col, Mbarrier& barrier, int blocks) {
  if (blocks == 1) return tma_load(shared, map, row, col, barrier);
  const uint16_t everyone = (1 << blocks) - 1;
  asm volatile(
      "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
      ".multicast::cluster [%0], [%1, {%2, %3}], [%4], %5;" ::"r"(shared_address(shared)),
      "l"(&map), "r"(col), "r"(row), "r"(shared_address(&barrier)), "h"(everyone)
      : "memory");
}

// Start storing a box.
__device__ __forceinline__ void tma_store(const CUtensorMap& map, int row, int col,
                                          const void* shared) {
  asm volatile(
      "cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%0, {%1, %2}], [%3];" ::"l"(&map),
      "r"(col), "r"(row), "r"(shared_address(shared))
      : "memory");
}

// Close a group: all the stores that this thread has started since its last commit.
__device__ __forceinline__ void tma_store_commit() { asm volatile("cp.async.bulk.commit_group;"); }

// Wait until at most the newest PENDING of this thread's groups still need their shared memory.
template <int PENDING>
__device__ __forceinline__ void tma_store_wait() {
  asm volatile("cp.async.bulk.wait_group.read %0;" ::"n"(PENDING) : "memory");
}
