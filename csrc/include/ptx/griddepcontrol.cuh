// griddepcontrol (sm_90), for programmatic dependent launch: a kernel starts before the one ahead
// of it in the stream has ended, which hides the time that a launch takes.
#pragma once

__device__ __forceinline__ void allow_next_kernel() {
  asm volatile("griddepcontrol.launch_dependents;");
}

// Returns when the kernel ahead has ended, and all that it wrote can be read.
__device__ __forceinline__ void wait_for_previous_kernel() {
#if __CUDA_ARCH__ >= 900  // on an older card, it had ended before this one started
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}
