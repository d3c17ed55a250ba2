// A place in a ring of stages that a producer fills and consumers empty.
#pragma once

template <int STAGES>
struct Ring {
  int stage = 0;
  int parity = 0;  // of the lap, and so of the phase that the stage's barriers are in

  __device__ __forceinline__ void advance() {
    if (++stage == STAGES) {
      stage = 0;
      parity ^= 1;
    }
  }
};
