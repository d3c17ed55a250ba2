"""Chapter 15: the parities to wait for. The judge runs them on a model of the barriers."""

from collections.abc import Iterator
from itertools import product

from ladder.course.exercises import Function, PythonExercise, Verdict

_TILES = 3


def _starter(tile: int, step: int, steps: int, stages: int) -> tuple[int, int, int]:
    stage = step % stages
    empty_parity = full_parity = step % 2
    return stage, empty_parity, full_parity


def _solution(tile: int, step: int, steps: int, stages: int) -> tuple[int, int, int]:
    phase, stage = divmod(tile * steps + step, stages)
    return stage, 1 - phase % 2, phase % 2


class _Pipeline:
    """A producer and a consumer that follow a plan. Each move is made only if its wait passes."""

    def __init__(self, plan: list[tuple[int, int, int]], stages: int) -> None:
        self.plan = plan
        self.full = [0] * stages  # the phase that each barrier is in
        self.empty = [0] * stages
        self.loaded = self.multiplied = self.lead = 0
        self.fault = ""

    def produce(self) -> bool:
        if self.loaded == len(self.plan):
            return False
        stage, parity, _ = self.plan[self.loaded]
        if self.empty[stage] % 2 == parity:
            return False
        if self.full[stage] > self.empty[stage]:
            self.fault = f"copy {self.loaded} overwrites stage {stage} before it is read"
        self.full[stage] += 1
        self.loaded += 1
        self.lead = max(self.lead, self.loaded - self.multiplied)
        return True

    def consume(self) -> bool:
        stage, _, parity = self.plan[self.multiplied]
        if self.full[stage] % 2 == parity:
            return False
        if self.multiplied >= self.loaded:
            self.fault = f"stage {stage} is read before copy {self.multiplied} has landed"
        self.empty[stage] += 1
        self.multiplied += 1
        return True

    def run(self, *, producer_first: bool) -> None:
        first, second = (self.produce, self.consume)[:: 1 if producer_first else -1]
        while not self.fault and self.multiplied < len(self.plan):
            if not (first() or second()):
                self.fault = f"both wait for ever, after {self.loaded} copies"


def _problems(answer: Function, tiles: int, *, producer_first: bool) -> Iterator[str]:
    for stages, steps in product((4, 3, 2), (8, 12, 5, 1)):
        plan = [answer(*at, steps, stages) for at in product(range(tiles), range(steps))]
        pipeline, case = _Pipeline(plan, stages), f"{stages} stages, {steps} steps"
        if any(s not in range(stages) or {*parities} - {0, 1} for s, *parities in plan):
            yield f"{case}: a stage is outside the pipeline, or a parity is not 0 or 1"
            continue
        pipeline.run(producer_first=producer_first)
        if pipeline.fault:
            yield f"{case}: {pipeline.fault}"
        elif producer_first and pipeline.lead < min(stages, len(plan)):
            yield f"{case}: the producer never gets more than {pipeline.lead} ahead"


def _judge(answer: Function) -> Iterator[Verdict]:
    for tiles, producer_first in product((1, _TILES), (True, False)):
        problem = next(_problems(answer, tiles, producer_first=producer_first), "")
        work = "one tile" if tiles == 1 else f"{tiles} tiles"
        side = "producer" if producer_first else "consumer"
        yield Verdict(f"{work}, with a fast {side}", not problem, problem)


ring_waits = PythonExercise(
    name="ring_waits",
    task="A block computes several tiles of C, one after another, each in `steps` steps along K. "
    "Its barriers are set up once. For step `step` of tile `tile`, both from 0, return the stage "
    "to use, the parity that the producer waits for on `empty`, and the parity that the consumers "
    "wait for on `full`. The starter uses rung 14's rule.",
    starter=_starter,
    solution=_solution,
    judge=_judge,
    hints=(
        "Get one tile right first. A stage's barriers end a phase each time that stage is used, "
        "not at every step.",
        "The producer must not wait to fill a stage for the first time. Which parity does a new "
        "barrier let through?",
        "The barriers know nothing of tiles. Count the steps since the block began.",
    ),
    explanation="All three follow from one running count. Starting it again at each tile works "
    "when a tile uses every stage the same even number of times, as at 4096³ with four stages. So "
    "that mistake passes the usual benchmark, and hangs or corrupts C on other shapes.",
)
