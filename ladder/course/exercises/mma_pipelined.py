"""Chapter 13: turn a loop with one stage into a pipeline."""

from pathlib import Path

import torch

from ladder.course.exercises import Code, Goal, KernelExercise

_KERNEL = Code(Path(__file__).with_name("four_stages.cu"))
_TILES = 8  # of 64 along K

_ONE_STAGE = """for (int tile = 0; tile < ceil_div(p.k, BK); ++tile) {
    load(p, stages[0], tile);
    cp_async_wait<0>();
    __syncthreads();
    multiply(acc, stages[0]);
    __syncthreads();
  }"""

four_stages = KernelExercise(
    name="four_stages",
    task="This kernel has room for four stages, and uses one. Rewrite the loop in `four_stages` so "
    "that three tiles are on their way while one is multiplied, with one barrier for each tile.",
    starter=_KERNEL.replace("for (int tile = 0; tile < STAGES ... [tile % STAGES]); }", _ONE_STAGE),
    solution=_KERNEL,
    shape=(32, 64, 64 * _TILES),
    dtype=torch.float16,
    goals=(
        Goal(
            "tiles in flight while one is multiplied, on average",
            lambda t: _TILES * t.copy_overlap,
            at_least=2,  # the first three tiles wait through 0, 1 and 2, and the rest through 3
        ),
        Goal(f"barriers for {_TILES} tiles", lambda t: t.barriers, at_most=_TILES + 1),
    ),
    previous=12,
    hints=(
        "Before the loop, start tiles 0, 1 and 2. In it, keep tile `t` in `stages[t % STAGES]`. "
        "`load` is safe past the end of K, so the loop needs no special ending.",
        "At the top of the loop, three groups have been started and not waited for. You need only "
        "the oldest. How many may stay pending?",
        "The next copy goes into the stage that was multiplied in the last iteration, so every "
        "warp must have finished that iteration. Put `load` just after the barrier.",
    ),
    explanation="One barrier does two jobs. It tells each warp that everybody's part of this tile "
    "has landed, and that everybody has finished with the last one, whose stage is then refilled.",
)
