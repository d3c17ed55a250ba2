// TMA (sm_90) on a batch of matrices: the instructions of tma.cuh, with two more coordinates.
#pragma once

#include <ptx/tma.cuh>

struct BoxCorner {
  int outer, inner, row, col;
};

// How long L2 should keep what a load brings in. What is not read again should be the first to go.
__device__ __forceinline__ uint64_t l2_policy(bool last_use) {
  uint64_t evict_first, evict_normal;
  asm("createpolicy.fractional.L2::evict_first.b64 %0, 1.0;" : "=l"(evict_first));
  asm("createpolicy.fractional.L2::evict_normal.b64 %0, 1.0;" : "=l"(evict_normal));
  return last_use ? evict_first : evict_normal;
}

__device__ __forceinline__ void tma_load(void* shared, const CUtensorMap& map, BoxCorner at,
                                         Mbarrier& barrier, uint64_t policy) {
  asm volatile(
      "cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes.L2::cache_hint"
      " [%0], [%1, {%2, %3, %4, %5}], [%6], %7;" ::"r"(shared_address(shared)),
      "l"(&map), "r"(at.col), "r"(at.row), "r"(at.inner), "r"(at.outer),
      "r"(shared_address(&barrier)), "l"(policy)
      : "memory");
}

__device__ __forceinline__ void tma_multicast(void* shared, const CUtensorMap& map, BoxCorner at,
                                              Mbarrier& barrier, uint64_t policy, int blocks) {
  const uint16_t everyone = (1 << blocks) - 1;
  asm volatile(
      "cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes"
      ".multicast::cluster.L2::cache_hint"
      " [%0], [%1, {%2, %3, %4, %5}], [%6], %7, %8;" ::"r"(shared_address(shared)),
      "l"(&map), "r"(at.col), "r"(at.row), "r"(at.inner), "r"(at.outer),
      "r"(shared_address(&barrier)), "h"(everyone), "l"(policy)
      : "memory");
}

__device__ __forceinline__ void tma_store(const CUtensorMap& map, BoxCorner at,
                                          const void* shared) {
  asm volatile(
      "cp.async.bulk.tensor.4d.global.shared::cta.bulk_group"
      " [%0, {%1, %2, %3, %4}], [%5];" ::"l"(&map),
      "r"(at.col), "r"(at.row), "r"(at.inner), "r"(at.outer), "r"(shared_address(shared))
      : "memory");
}
