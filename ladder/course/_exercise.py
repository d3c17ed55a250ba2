"""What every exercise has: a task, a starter, hints, a solution and a way to grade an answer."""

import functools
import importlib
import os
import pkgutil
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from ladder.course._text import Text, fenced, folded, grid


class Verdict(NamedTuple):
    """One requirement, and how an answer fared. `details` may run to several lines."""

    requirement: str
    met: bool
    found: str = ""
    details: str = ""


class Grade(Text):
    """The verdicts on an answer. It has `passed` if it meets every requirement."""

    def __init__(self, verdicts: Iterable[Verdict]) -> None:
        self.verdicts = tuple(verdicts)
        self.passed = bool(self.verdicts) and all(verdict.met for verdict in self.verdicts)
        rows = ((each.requirement, "✓" if each.met else "✗", each.found) for each in self.verdicts)
        super().__init__(
            "**Passed.**" if self.passed else "**Not yet.** Edit your answer and run it again.",
            grid(("requirement", "met", "yours"), rows),
            *(fenced(each.details, "text") for each in self.verdicts if each.details),
        )


@dataclass(frozen=True, kw_only=True, repr=False)
class Exercise(ABC):
    suffix: ClassVar[str]  # of a file that holds an answer

    name: str  # also the variable that the starter's cell defines
    task: str  # in a sentence or two of Markdown
    hints: tuple[str, ...]  # from a nudge to nearly the answer
    explanation: str  # of the solution

    @abstractmethod
    def starter_text(self) -> str: ...

    @abstractmethod
    def solution_text(self) -> str: ...

    @abstractmethod
    def cell(self) -> str:
        """The starter, as a notebook's cell."""

    @abstractmethod
    def _shown_solution(self) -> str: ...

    @abstractmethod
    def _verdicts(self, answer: Any) -> Iterable[Verdict]: ...

    def grade(self, answer: object) -> Grade:
        """Grade what the starter's cell defines, or the path of a file. No GPU is needed."""
        return Grade(self._verdicts(answer))

    def help(self) -> Text:
        """The hints and the solution, folded."""
        hints = (folded(f"Hint {n}", hint) for n, hint in enumerate(self.hints, start=1))
        solution = folded("Solution", f"{self._shown_solution()}\n\n{self.explanation}")
        return Text(*hints, solution)

    def write(self, *, folder: str | os.PathLike[str] = ".") -> Path:
        """Put the starter in a file, to edit elsewhere. A file that is there already is kept."""
        path = Path(folder).expanduser() / f"{self.name}{self.suffix}"
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(self.starter_text(), encoding="utf-8")
        return path

    def _repr_markdown_(self) -> str:
        return f"**Your task.** {self.task}"

    def __repr__(self) -> str:
        return f"<Exercise {self.name}: {self.task}>"


@functools.cache
def all_exercises() -> dict[str, Exercise]:
    """Those defined by the modules in `exercises/`, one module to a chapter."""
    package = importlib.import_module("ladder.course.exercises")
    found: dict[str, Exercise] = {}
    for module in pkgutil.iter_modules(package.__path__, f"{package.__name__}."):
        for value in vars(importlib.import_module(module.name)).values():
            if isinstance(value, Exercise) and found.setdefault(value.name, value) is not value:
                raise ValueError(f"two exercises are named {value.name}")
    return found


def exercise(name: str) -> Exercise:
    """The exercise with this name. As a cell's value, it shows its task."""
    if name not in (known := all_exercises()):
        raise ValueError(f"there is no exercise {name!r}. They are: {', '.join(known)}")
    return known[name]
