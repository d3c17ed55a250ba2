"""A kernel from a blank file. Any design passes if it is right and fast enough."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from ladder._check.cases import Case
from ladder._check.report import CheckFailed
from ladder._check.subject import HEADLINE
from ladder._estimate.result import Estimate
from ladder._record.record import SHIPPED, load_record
from ladder._run import catalogue
from ladder._run.rung import Rung, kernel_of
from ladder._shapes import Shape, flops, shape_text
from ladder.course import _gpu
from ladder.course._exercise import Verdict
from ladder.course._experiment import quick_bench
from ladder.course._kernel_exercise import CudaExercise
from ladder.course._text import fenced

_LEAST_WORK = 0.85  # one level of Strassen's algorithm does seven eighths
_BLANK = """#include "ladder.cuh"

LADDER_RUNG({});

void gemm(const Problem& p) {{}}
"""


@dataclass(frozen=True, kw_only=True, repr=False)
class BlankExercise(CudaExercise):
    """The target is a share of a rung's speed, so that it asks the same on every card."""

    declaration: str  # the starter's, inside LADDER_RUNG( )
    rival: int
    percent: float
    shape: Shape = HEADLINE

    @property
    def _target(self) -> str:
        return (
            f"at least {self.percent:g}% of rung {self.rival}'s speed at {shape_text(self.shape)}"
        )

    def merits(self, rung: Rung) -> Iterator[Verdict]:
        pair, gpu = (rung, catalogue.rung(self.rival)), _gpu.card()
        if gpu and all(gpu.arch.provides(kernel_of(each).arch) for each in pair):
            return self._measured(*pair, gpu.name)
        return self._estimated(*pair)

    def _measured(self, rung: Rung, rival: Rung, card: str) -> Iterator[Verdict]:
        try:
            with _gpu.turn(builds=[(rung, self.dtype), (rival, self.dtype)]):
                ours, theirs = (
                    quick_bench(each, shape=self.shape, dtype=self.dtype) for each in (rung, rival)
                )
        except CheckFailed as failure:
            yield Verdict(f"is right at {shape_text(self.shape)}", False, details=str(failure))
            return
        yield self._compared(ours.seconds, theirs.seconds, f"measured on {card}")

    def _estimated(self, rung: Rung, rival: Rung) -> Iterator[Verdict]:
        """For the shipped record's card, which can run every rung."""
        ours, theirs = (each.estimate(*self.shape, self.dtype, SHIPPED) for each in (rung, rival))
        if (done := self._share_of_work(ours)) < _LEAST_WORK:
            yield Verdict("does the whole product", False, f"at most {done:.0%} of its FLOP")
            return
        verdict = self._compared(ours.seconds, theirs.seconds, f"estimated for {ours.card}")
        yield verdict if verdict.met else verdict._replace(details=repr(ours))

    def _compared(self, ours: float, theirs: float, how: str) -> Verdict:
        """It gives both speeds, for the rung's estimate is not the figure in the rung's chapter."""
        percent, work = 100 * theirs / ours, flops(self.shape) / 1e12
        speeds = f"{work / ours:,.1f} TFLOP/s against {work / theirs:,.1f}"
        found = f"{math.floor(percent)}%: {speeds}, both {how}"  # a near miss must not round up
        return Verdict(self._target, percent >= self.percent, found)

    def _share_of_work(self, estimate: Estimate) -> float:
        """An estimate sees no result, so a kernel that skips work would only seem fast."""
        roofs = load_record().roofs
        tensor = max(roofs.mma_sync_tflops or 0, roofs.wgmma_sustained_tflops or 0)
        tflops = {"fma": roofs.ffma_tflops or 0, "tensor": tensor * max(2 / self.dtype.itemsize, 1)}
        done = sum(estimate.limits.get(pipe, 0) * rate * 1e12 for pipe, rate in tflops.items())
        return done / flops(self.shape)

    def _extra_cases(self) -> list[Case]:
        """The whole shape is too much for the simulator, but each of its sides is not."""
        m, n, k = self.shape
        return [Case("integer", shape) for shape in ((m, 8, 8), (8, n, 8), (8, 8, k))]

    def _starter(self) -> str:
        return _BLANK.format(self.declaration)

    def _shown_solution(self) -> str:
        return fenced(self.solution.text(), "cuda")

    def _repr_markdown_(self) -> str:
        return (
            f"{super()._repr_markdown_()}\n\nIt must pass `ladder.check`, and reach "
            f"{self._target}. That is measured if your GPU can run both, and estimated if not."
        )
