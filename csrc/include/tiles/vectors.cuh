// 128-bit accesses to floats.
#pragma once

// The four floats that start at `first`, whose address must be a multiple of 16.
__device__ __forceinline__ float4& as_float4(float& first) {
  return reinterpret_cast<float4&>(first);
}

__device__ __forceinline__ const float4& as_float4(const float& first) {
  return reinterpret_cast<const float4&>(first);
}
