// One TMA copy, with any tensor map. A load's box goes to C with the shared memory around it. A
// store's tensor is C itself.
#include <ptx/cp_async_bulk.cuh>

#include "ladder.cuh"
#include "tiles/tensor_map.cuh"

LADDER_RUNG(types = fp32, arch = sm_90a);

constexpr int TILE_WORDS = 2048;

enum Direction { LOAD, STORE, ADD };

struct Copy {  // as boxes.py writes it
  int direction, type, swizzle, fill, rank, start, shared_offset, box_bytes;
  int sizes[5], strides[5], box[5], steps[5], corner[5];
};

#define COPY(rank, corner)                                                                         \
  if (copy.direction == LOAD) {                                                                    \
    asm volatile("cp.async.bulk.tensor." #rank "d.shared::cluster.global.tile"                     \
                 ".mbarrier::complete_tx::bytes [%0], [%1, " corner "], [%2];" OPERANDS);          \
  } else if (copy.direction == STORE) {                                                            \
    asm volatile("cp.async.bulk.tensor." #rank "d.global.shared::cta.bulk_group [%1, " corner      \
                 "], [%0];" OPERANDS);                                                             \
  } else {                                                                                         \
    asm volatile("cp.reduce.async.bulk.tensor." #rank "d.global.shared::cta.add.bulk_group [%1, "  \
                 corner "], [%0];" OPERANDS);                                                      \
  }
#define OPERANDS                                                                                   \
  ::"r"(shared_address(tile) + copy.shared_offset), "l"(&map), "r"(shared_address(&full)),         \
      "r"(copy.corner[0]), "r"(copy.corner[1]), "r"(copy.corner[2]), "r"(copy.corner[3]),          \
      "r"(copy.corner[4]) : "memory"

__global__ void copy_box(Problem p, Copy copy, const __grid_constant__ CUtensorMap map) {
  __shared__ alignas(1024) float tile[TILE_WORDS];
  __shared__ Mbarrier full;
  for (int i = threadIdx.x; i < TILE_WORDS; i += WARP_SIZE) tile[i] = p.b[p.n - 1 - i];
  if (threadIdx.x == 0) mbarrier_init(full, 1);
  fence_proxy_async();
  __syncthreads();

  for (int round = 0; threadIdx.x == 0 && round < (copy.direction == ADD ? 2 : 1); ++round) {
    if (copy.direction == LOAD) mbarrier_arrive_expecting(full, copy.box_bytes);
    if (copy.rank == 1) COPY(1, "{%3}");
    if (copy.rank == 2) COPY(2, "{%3, %4}");
    if (copy.rank == 3) COPY(3, "{%3, %4, %5}");
    if (copy.rank == 4) COPY(4, "{%3, %4, %5, %6}");
    if (copy.rank == 5) COPY(5, "{%3, %4, %5, %6, %7}");
    tma_store_commit();
    tma_store_wait<0>();
  }
  if (copy.direction != LOAD) return;
  mbarrier_wait(full, 0);
  for (int i = threadIdx.x; i < TILE_WORDS; i += WARP_SIZE) p.c[i] = tile[i];
}

void gemm(const Problem& p) {
  Copy copy;
  cudaMemcpy(&copy, p.a, sizeof copy, cudaMemcpyDeviceToHost);
  uint64_t sizes[5], strides[5];
  uint32_t box[5], steps[5];
  for (int i = 0; i < 5; ++i) {
    sizes[i] = copy.sizes[i], strides[i] = copy.strides[i];
    box[i] = copy.box[i], steps[i] = copy.steps[i];
  }
  char* tensor = (char*)(copy.direction == LOAD ? p.b : p.c) + copy.start;
  CUtensorMap map;
  if (tensor_map_encoder()(&map, CUtensorMapDataType(copy.type), copy.rank, tensor, sizes, strides,
                           box, steps, CU_TENSOR_MAP_INTERLEAVE_NONE,
                           CUtensorMapSwizzle(copy.swizzle), CU_TENSOR_MAP_L2_PROMOTION_NONE,
                           CUtensorMapFloatOOBfill(copy.fill))) {
    throw std::runtime_error("tensor map refused");
  }
  copy_box<<<1, WARP_SIZE, 0, p.stream>>>(p, copy, map);
}
