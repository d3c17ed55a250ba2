"""Chapter 22: a second pass, folded into the epilogue."""

import torch

from ladder.course.exercises import Code, Goal, KernelExercise

_BIASED = (
    Code(14, name="one_pass")
    .sized(BM=128, BN=64, BLOCKS_PER_SM=1)
    .replace("after = 13", "operands = bias")
)
_STORE = "store_fragments(p, block_row + 16 * warp, block_col, acc);"

_TO_WORKSPACE = """const int lane = threadIdx.x % WARP_SIZE;
  for (int j = 0; j < BN / 8; ++j) {
    for (int i = 0; i < 4; ++i) {
      const int row = block_row + 16 * warp + lane / 4 + i / 2 * 8;
      const int col = block_col + 8 * j + lane % 4 * 2 + i % 2;
      if (row < p.m && col < p.n) sums[row * p.n + col] = acc[j][i];
    }
  }
}

// `store` applies Problem::epilogue, which adds p.bias[col] unless p.bias is null.
__global__ void add_bias(Problem p, const float* sums) {
  const int row = blockIdx.x;
  for (int col = threadIdx.x; col < p.n; col += blockDim.x) {
    store(p, row, col, sums[row * p.n + col]);
  }"""

_FETCH = """for (int x = threadIdx.x; x < BN; x += THREADS) {
    bias[x] = p.bias && block_col + x < p.n ? p.bias[block_col + x] : Output(0);
  }
  __syncthreads();

  float acc"""

_FROM_SHARED = """Problem strip = p;  // the columns of C from this block's first on
  strip.c += block_col, strip.n -= block_col, strip.bias = bias;
  store_fragments(strip, block_row + 16 * warp, 0, acc);"""

one_pass = KernelExercise(
    name="one_pass",
    task="This is rung 14 with a second kernel that adds the bias. Fuse the two. Then take the "
    "bias off the epilogue's path: let each block fetch its part once, before the main loop.",
    starter=_BIASED.replace(_STORE, _TO_WORKSPACE)
    .replace("one_pass(Problem p,", "one_pass(Problem p, float* sums,")
    .replace("const dim3 grid", "float* sums = p.workspace<float>(p.m * p.n);\n  const dim3 grid")
    .replace(
        ">>>(p, a_map, b_map);",
        ">>>(p, sums, a_map, b_map);\n  add_bias<<<p.m, 64, 0, p.stream>>>(p, sums);",
    ),
    solution=_BIASED.replace("Mbarrier full;", "Output bias[BN];\n  Mbarrier full;")
    .replace("[stage, full]", "[stage, bias, full]")
    .replace("__syncthreads(); float acc", _FETCH)
    .replace(_STORE, _FROM_SHARED),
    shape=(256, 128, 128),
    dtype=torch.bfloat16,
    goals=(
        Goal("KiB written to global memory", lambda t: t.global_stores.bytes / 1024, at_most=64),
        Goal(
            "bytes of the bias read",
            lambda t: t.select(array="bias", space="global").bytes,
            at_most=512,
        ),
        Goal("`wgmma` instructions", lambda t: t.wgmma_instructions, at_least=1),
    ),
    previous=22,
    hints=(
        "`store_fragments` applies `Problem::epilogue` too. With it, the workspace and the second "
        "kernel can go. How many lanes of a block then load each value of the bias?",
        "Give `Shared` room for BN values, and fill it before the first `__syncthreads()`. Mind "
        "the edge of N, and a null `p.bias`.",
        "A `Problem` is a plain struct. Copy it, point the copy's `bias` at shared memory, and "
        "move its `c` and `n` so that the block's first column is column 0.",
    ),
    explanation="Fusion leaves one write of C and nothing else. The fetch now travels beside the "
    "first tiles, where before the epilogue began by waiting for global memory. A persistent "
    "kernel would need a buffer and a barrier for each tile in flight, so in rung 22 each warp "
    "loads its own, and shares it among its lanes.",
)
