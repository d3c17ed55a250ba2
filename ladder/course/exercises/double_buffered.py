"""Chapter 9: turn a loop that waits for its copies into a pipeline."""

from pathlib import Path

from ladder.course.exercises import Code, Goal, KernelExercise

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
    "barrier for each tile of K.",
    starter=_WAITING,
    solution=_WAITING.replace("for (int k0 = 0; ... store(", _PIPELINE),
    shape=(32, 32, 128),
    goals=(
        Goal("copies in flight while a thread reads", lambda t: t.copies_in_flight, at_least=2),
        Goal("barriers in a block", lambda t: t.barriers / t.blocks, at_most=9),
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
