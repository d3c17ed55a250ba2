// cp.async (sm_80): copy from global to shared memory in the background, through no register.
#pragma once

#include <ptx/shared_address.cuh>
#include <type_traits>

#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 800

// Start copying 4, 8 or 16 aligned bytes. Unless `inside`, write zeros and leave `global` unread.
template <int BYTES>
__device__ __forceinline__ void cp_async(void* shared, const void* global, bool inside = true) {
  const int bytes_read = inside ? BYTES : 0;
  if constexpr (BYTES == 16) {  // .cg goes around L1, and exists for this size alone
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(shared_address(shared)),
                 "l"(global), "r"(bytes_read));
  } else {
    asm volatile("cp.async.ca.shared.global [%0], [%1], %2, %3;" ::"r"(shared_address(shared)),
                 "l"(global), "n"(BYTES), "r"(bytes_read));
  }
}

// Close a group: all the copies that this thread has started since its last commit.
__device__ __forceinline__ void cp_async_commit() { asm volatile("cp.async.commit_group;"); }

// Wait until at most the newest PENDING of this thread's groups are still in flight. To see the
// copies of other threads, follow it with a barrier.
template <int PENDING>
__device__ __forceinline__ void cp_async_wait() {
  asm volatile("cp.async.wait_group %0;" ::"n"(PENDING) : "memory");
}

#else  // Turing lacks it. An ordinary copy has the same result, and leaves nothing to wait for.

template <int BYTES>
__device__ __forceinline__ void cp_async(void* shared, const void* global, bool inside = true) {
  using Word = std::conditional_t<BYTES == 16, uint4, std::conditional_t<BYTES == 8, uint2, int> >;
  *static_cast<Word*>(shared) = inside ? *static_cast<const Word*>(global) : Word{};
}

__device__ __forceinline__ void cp_async_commit() {}

template <int PENDING>
__device__ __forceinline__ void cp_async_wait() {}

#endif
