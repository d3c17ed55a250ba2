"""Chapter 9: turn a loop that waits for its copies into a pipeline."""

from pathlib import Path

from ladder.course.exercises import Code, Goal, KernelExercise, barriers_per_block

_WAITING = Code(Path(__file__).with_suffix(".cu"))
_PIPELINE = """load(stages[0], 0);
  for (int k0 = 0, current = 0; k0 < p.k; k0 += TILE, current ^= 1) {
    cp_async_wait<0>();
    __syncthreads();
    if (k0 + TILE < p.k) load(stages[current ^ 1], k0 + TILE);
    multiply(stages[current]);
  }
  store("""

overlapped = KernelExercise(
    name="overlapped",
    task="This is rung 3 with `cp.async`, but it waits for each copy as soon as it has started it. "
    "Rewrite its loop so that the next tiles are on their way while these are multiplied, with one "
    "barrier for each tile of K, and no more than its two stages.",
    starter=_WAITING,
    solution=_WAITING.replace("for (int k0 = 0; ... store(", _PIPELINE),
    shape=(32, 32, 128),
    goals=(
        Goal(
            "tiles in flight while one is multiplied, on average",
            lambda t: 8 * t.copy_overlap,
            at_least=0.8,
        ),
        Goal("shared loads per FMA", lambda t: t.shared_loads_per_fma, at_most=2),
        Goal("bytes of shared memory", lambda t: t.launches[0].shared_bytes, at_most=4096),
        Goal("barriers in a block", barriers_per_block, at_most=9),
    ),
    previous=8,
    hints=(
        "Load the first tiles before the loop. In the loop, multiply one stage and load the other, "
        "and exchange their roles in every iteration.",
        "An iteration is four calls: wait, barrier, load, multiply. Why is it a race to load "
        "before the barrier? Try it, and the simulator will name the two lines.",
    ),
    explanation="The barrier says two things at once: everybody's copies into the current stage "
    "have landed, and everybody has finished reading the other one.",
)
