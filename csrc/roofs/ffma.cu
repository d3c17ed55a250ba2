// The roof of rungs 1 to 10: fused multiply-adds with no memory traffic to wait for.
//
// Like each roof, it multiplies no matrices. Every SM adds K products to each of ACC_PER_SM
// accumulators.
#include "ladder.cuh"

LADDER_RUNG(types = fp32, arch = sm_75);

constexpr int BLOCKS_PER_SM = 4;
constexpr int THREADS = 256;
constexpr int CHAINS = 16;  // independent, so that no FMA waits for the one before it
constexpr int BK = 32;      // unrolled, so that the loop's own instructions are few
constexpr int ACC_PER_SM = BLOCKS_PER_SM * THREADS * CHAINS;

__global__ void __launch_bounds__(THREADS) ffma_roof(Problem p) {
  const float factor = p.a[threadIdx.x];
  float acc[CHAINS];
  for (int i = 0; i < CHAINS; ++i) acc[i] = i;

  for (int k0 = 0; k0 < int(p.k); k0 += BK) {
#pragma unroll
    for (int k = 0; k < BK; ++k) {
      for (int i = 0; i < CHAINS; ++i) acc[i] = acc[i] * factor + 1.0f;
    }
  }

  float total = 0;
  for (int i = 0; i < CHAINS; ++i) total += acc[i];
  store(p, 0, 0, total);  // or the compiler would drop the work
}

void gemm(const Problem& p) { ffma_roof<<<p.sm_count * BLOCKS_PER_SM, THREADS, 0, p.stream>>>(p); }
