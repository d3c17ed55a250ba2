// Clusters (sm_90): blocks that run at the same time, and can reach each other's shared memory.
#pragma once

#include <ptx/mbarrier.cuh>

// Like __syncthreads(), for all the blocks of the cluster. It is the cheap form: of what each block
// has written, the others are sure to see only its new mbarriers.
__device__ __forceinline__ void cluster_sync() {
  asm volatile(
      "fence.mbarrier_init.release.cluster;\n"
      "barrier.cluster.arrive.relaxed;\n"
      "barrier.cluster.wait;" ::
          : "memory");
}

// Its two halves, for a warp that has other work to do between them.
__device__ __forceinline__ void cluster_arrive() {
  asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
  asm volatile("barrier.cluster.arrive.relaxed;" ::: "memory");
}

__device__ __forceinline__ void cluster_wait() {
  asm volatile("barrier.cluster.wait;" ::: "memory");
}

// For a lone block. Unlike __syncthreads(), its warps may reach it at different places in the code.
__device__ __forceinline__ void block_sync() { asm volatile("barrier.sync 0;" ::: "memory"); }

// Arrive on the barrier at the same place in the shared memory of block `rank` of the cluster.
__device__ __forceinline__ void mbarrier_arrive_in(int rank, Mbarrier& barrier) {
  asm volatile(
      "{\n"
      "  .reg .b32 theirs;\n"
      "  mapa.shared::cluster.u32 theirs, %0, %1;\n"
      "  mbarrier.arrive.shared::cluster.b64 _, [theirs];\n"
      "}" ::"r"(shared_address(&barrier)),
      "r"(rank)
      : "memory");
}
