// mbarrier (sm_90): a barrier in shared memory that counts threads arriving and bytes arriving.
//
// It runs through phases 0, 1, 2... A phase ends when the set number of threads have arrived and
// all the bytes that they announced have landed. Then the counts start again.
#pragma once

#include <ptx/shared_address.cuh>

using Mbarrier = uint64_t;

__device__ __forceinline__ void mbarrier_init(Mbarrier& barrier, int arrivals) {
  asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(shared_address(&barrier)),
               "r"(arrivals)
               : "memory");
}

__device__ __forceinline__ void mbarrier_arrive(Mbarrier& barrier) {
  asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(shared_address(&barrier))
               : "memory");
}

// Arrive, and announce that this phase must also wait for `bytes` from TMA.
__device__ __forceinline__ void mbarrier_arrive_expecting(Mbarrier& barrier, int bytes) {
  asm volatile(
      "mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(shared_address(&barrier)),
      "r"(bytes)
      : "memory");
}

// Wait for the end of the phase whose number is even (parity 0) or odd (parity 1). A new barrier
// acts as if phase -1 had just ended, so waiting for parity 1 returns at once.
__device__ __forceinline__ void mbarrier_wait(Mbarrier& barrier, int parity) {
  asm volatile(
      "{\n"
      "  .reg .pred ended;\n"
      "again:\n"
      "  mbarrier.try_wait.parity.shared::cta.b64 ended, [%0], %1;\n"
      "  @!ended bra again;\n"
      "}" ::"r"(shared_address(&barrier)),
      "r"(parity)
      : "memory");
}
