"""Chapter 24: which scales belong to a lane's accumulators."""

import torch

from ladder.course.exercises import Goal, KernelExercise
from ladder.course.exercises.fp8 import ON_TENSOR_CORES, PROMOTED

_UNSCALED = PROMOTED.replace("b = column_major", "b = column_major, operands = scales")

_FACTORS = """const int block = k0 / BK, upper = row + 16 * warp + threadIdx.x % WARP_SIZE / 4;
    const float of_b = p.scale_b.at(block, col / 128);
    float factors[2];
    for (int i = 0; i < 2; ++i) {
      factors[i] = upper + 8 * i < p.m ? p.scale_a.at(upper + 8 * i, block) * of_b : 0;
    }
    wgmma_wait<0>(partial);"""

block_scales = KernelExercise(
    name="block_scales",
    task="This kernel promotes its sums, but ignores the scales. Apply them. "
    "`p.scale_a.at(row, k / 128)` belongs to A[row, k], and `p.scale_b.at(k / 128, col / 128)` to "
    "B[k, col]. Neither may be read past its edge.",
    starter=_UNSCALED,
    solution=_UNSCALED.replace("wgmma_wait<0>(partial);", _FACTORS).replace(
        "+= partial", "+= factors[i / 2] * partial"
    ),
    shape=(64, 256, 384),
    dtype=torch.float8_e4m3fn,
    goals=(
        ON_TENSOR_CORES,
        Goal("KiB written to global memory", lambda t: t.global_stores.bytes / 1024, at_most=32),
    ),
    previous=None,
    hints=(
        "The scales change along K, so the epilogue is too late. Which line handles a sum whose "
        "terms all share their scales?",
        "A lane holds `partial[j][0]` and `[1]` of its warp's row `lane / 4`, and `[2]` and `[3]` "
        "of the row 8 below. So it needs two of A's scales. How many of B's does a tile need?",
        "TMA fills the rows past M with zeros, but nothing does that for their scales. Test the "
        "row before you load.",
    ),
    explanation="Three loads and two multiplications serve all of a lane's accumulators. They "
    "stand between the commit and the wait, where they overlap the tensor cores' work. Rung 24 "
    "fetches them earlier still, a stage ahead.",
)
