"""A kernel to finish or repair, graded in the simulator."""

import math
import os
import textwrap
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import torch

from ladder._build.declaration import Limits
from ladder._check.running import full_check
from ladder._check.subject import Subject
from ladder._errors import BuildError, KernelFault, Unsupported
from ladder._run.catalogue import load
from ladder._run.rung import Rung
from ladder._shapes import Shape, shape_text
from ladder._trace.trace import Trace
from ladder.course._code import Code
from ladder.course._exercise import Exercise, Verdict
from ladder.course._source import changes
from ladder.course._text import cell_text

BUILDS = "builds for the simulator"
_RIGHT = "passes `ladder.check`"


@dataclass(frozen=True)
class Goal:
    """A bound on something that the trace counts."""

    what: str
    measure: Callable[[Trace], float]
    at_most: float = math.inf
    at_least: float = -math.inf

    def __str__(self) -> str:
        if self.at_least == self.at_most:
            return f"{self.what}: {cell_text(self.at_most)}"
        bounds = (("at least", self.at_least), ("at most", self.at_most))
        limits = (f"{word} {cell_text(bound)}" for word, bound in bounds if math.isfinite(bound))
        return f"{self.what}: {' and '.join(limits)}"

    def verdict(self, trace: Trace) -> Verdict:
        try:
            value = self.measure(trace)
        except (ValueError, ZeroDivisionError) as error:  # it lacks the accesses to be counted
            return Verdict(str(self), False, f"cannot be counted: {error}")
        return Verdict(str(self), self.at_least <= value <= self.at_most, cell_text(value))


@dataclass(frozen=True, kw_only=True, repr=False)
class KernelExercise(Exercise):
    suffix = ".cu"

    starter: Code
    solution: Code
    goals: tuple[Goal, ...]
    shape: Shape  # at which the goals are counted
    previous: int | None  # the rung that the goals are meant to rule out

    def _with_task(self, code: Code) -> str:
        lines = textwrap.wrap(self.task.replace("`", ""), 97)
        return "".join(f"// {line}\n" for line in lines) + code.text()

    def starter_text(self) -> str:
        return self._with_task(self.starter)

    def solution_text(self) -> str:
        return self._with_task(self.solution)

    def cell(self) -> str:
        return f"%%kernel {self.name}\n{self.starter.text().rstrip()}"

    def _shown_solution(self) -> str:
        return changes(self.starter.text(), self.solution.text(), context=1)

    def _repr_markdown_(self) -> str:
        goals = "".join(f"\n- {goal}" for goal in self.goals)
        counted = f"It must pass `ladder.check` and, traced at {shape_text(self.shape)}, show:"
        return f"{super()._repr_markdown_()}\n\n{counted}\n{goals}"

    def _verdicts(self, answer: object) -> Iterator[Verdict]:
        rung = load(answer) if isinstance(answer, str | os.PathLike) else answer
        if not isinstance(rung, Rung):
            raise TypeError(f"grade a kernel or its file's path, not {type(answer).__name__}")
        try:
            if (subject := Subject.of(rung, None)).limits != Limits():
                yield Verdict("declares no limits", False, str(subject.limits))
            report = full_check(subject, torch.device("cpu"))
            yield Verdict(_RIGHT, report.passed, details="" if report.passed else repr(report))
            if report.passed:  # what a wrong kernel saves is not worth counting
                trace = rung.trace(*self.shape)
                yield from (goal.verdict(trace) for goal in self.goals)
        except KernelFault as fault:
            yield Verdict(f"runs at {shape_text(self.shape)}", False, details=str(fault))
        except (BuildError, Unsupported) as error:
            yield Verdict(BUILDS, False, details=str(error))
