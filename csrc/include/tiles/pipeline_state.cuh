// A producer's or a consumer's place among the stages of a pipeline, which it visits in a circle.
#pragma once

template <int STAGES>
struct PipelineState {
  int stage = 0;
  int phase = 0;  // of the stage's barriers, modulo 2: it flips each time round

  __device__ __forceinline__ void advance() {
    if (++stage == STAGES) {
      stage = 0;
      phase ^= 1;
    }
  }
};
