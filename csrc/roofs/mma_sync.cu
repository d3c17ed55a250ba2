// The roof of rungs 11 to 13: mma.sync on operands that are already in registers.
//
// Like each roof, it multiplies no matrices. Every SM adds K products to each of ACC_PER_SM
// accumulators.
#include <ptx/mma.cuh>

#include "ladder.cuh"

LADDER_RUNG(types = fp16 | fp32, precision = tf32, arch = sm_75);

constexpr int BLOCKS_PER_SM = 4;
constexpr int THREADS = 256;
constexpr int TILES = 8;  // independent, so that no mma waits for the one before it
constexpr int MMA_K = 32 / sizeof(Element);
constexpr int BK = 8 * MMA_K;  // unrolled, so that the loop's own instructions are few
constexpr int ACC_PER_SM = BLOCKS_PER_SM * THREADS * TILES * 4;

__global__ void __launch_bounds__(THREADS) mma_sync_roof(Problem p) {
  const uint32_t* words = reinterpret_cast<const uint32_t*>(p.a);
  const uint32_t a[4] = {words[0], words[1], words[2], words[3]};
  const uint32_t b0 = words[4], b1 = words[5];
  float acc[TILES][4];
  for (int i = 0; i < TILES * 4; ++i) acc[i / 4][i % 4] = i;  // equal tiles could be merged

  for (int k0 = 0; k0 < int(p.k); k0 += BK) {
#pragma unroll
    for (int k = 0; k < BK; k += MMA_K) {
      for (int i = 0; i < TILES; ++i) mma(acc[i], a, b0, b1);
    }
  }

  float total = 0;
  for (int i = 0; i < TILES * 4; ++i) total += acc[i / 4][i % 4];
  store(p, 0, 0, total);  // or the compiler would drop the work
}

void gemm(const Problem& p) {
  mma_sync_roof<<<p.sm_count * BLOCKS_PER_SM, THREADS, 0, p.stream>>>(p);
}
