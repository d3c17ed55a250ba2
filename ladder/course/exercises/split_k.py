"""Chapter 10: share out K among blocks, and add up their partial sums."""

import math
from pathlib import Path

from ladder.course.exercises import Code, Goal, KernelExercise

_SLICED = Code(Path(__file__).with_suffix(".cu"))
_WHOLE = _SLICED.replace(
    "const int slice = ... int(p.k));",
    "const int slice = 0;  // TODO: this block's slice, and the steps of K that belong to it\n"
    "  const int first = 0, end = p.k;",
)
_WHOLE = _WHOLE.replace(
    "float acc = 0; for (int s = 0; ... col];",
    "float acc = partials[row * p.n + col];  // TODO: all the slices",
)
_WHOLE = _WHOLE.replace("slices = ceil_div(p.k, DEPTH);", "slices = 1;  // TODO")

sliced = KernelExercise(
    name="sliced",
    task="With a C of 16 × 16, this kernel gives all the work to one block, however long K is. "
    "Cut K into slices of `DEPTH` steps, each with blocks of its own. Use no atomics.",
    starter=_WHOLE,
    solution=_SLICED,
    shape=(16, 16, 1000),
    goals=(
        Goal("blocks in the first launch", lambda t: math.prod(t.launches[0].grid), at_least=16),
        Goal("global loads per multiply-add", lambda t: t.global_loads_per_fma, at_most=2.1),
        Goal("atomic operations", lambda t: t.select(op="atomic").lanes, at_most=0),
    ),
    previous=9,
    hints=(
        "The launch already makes the grid `slices` deep, so a block finds its slice in "
        "`blockIdx.z`.",
        "K need not be a multiple of `DEPTH`. Round the number of slices up, and end the last one "
        "at `p.k`.",
    ),
    explanation="`alpha` and `beta` are applied by `store`, once, in the second kernel. Applying "
    "them to every slice is the classic bug of split-K.",
)
