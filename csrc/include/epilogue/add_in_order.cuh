// The sum of a split K's partial accumulators.
#pragma once

#include <cstdint>

// Add up `count` vectors that lie `stride` apart, always in the same order. With atomicAdd the
// order would be that in which blocks happen to finish, and the last bits would differ from run to
// run. Its time is mostly the delay of its loads, so it takes the registers to have many in flight.
// The kernel must ask for few blocks to an SM in its launch bounds, or the compiler saves them.
template <int IN_FLIGHT = 8>
__device__ __forceinline__ void add_in_order(float (&acc)[4], const float4* first, int count,
                                             int64_t stride) {
#pragma unroll 1
  for (int done = 0; done < count; done += IN_FLIGHT) {
    float4 parts[IN_FLIGHT] = {};
#pragma unroll
    for (int i = 0; i < IN_FLIGHT; ++i) {
      if (done + i < count) parts[i] = first[(done + i) * stride];
    }
#pragma unroll
    for (const float4& part : parts) {
      acc[0] += part.x, acc[1] += part.y, acc[2] += part.z, acc[3] += part.w;
    }
  }
}
