"""The run record: everything that one run measured, and on what. docs/record.md describes it."""

import dataclasses
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ladder._files import PACKAGE
from ladder._formats import Format, convert
from ladder._record.library import library_digest
from ladder._record.measurements import (
    Accuracy,
    Counters,
    Experiment,
    Family,
    Roofs,
    SuiteResult,
    Timing,
    Tuning,
    baseline_family,
)
from ladder._run.catalogue import rungs
from ladder._run.rung import kernel_of
from ladder._shapes import Shape

SHIPPED = PACKAGE / "records" / "hopper.json"
STALE = "†"  # marks a result whose source has changed
STALE_NOTE = f"{STALE} Its source has changed since it was measured."

_FORMAT = Format("run record", version=2)


@dataclass(frozen=True, kw_only=True)
class Clocks:
    """Read while cuBLAS keeps the card busy: an idle card reports a fraction of its speed."""

    load: Family
    sm_mhz: float | None
    memory_mhz: float | None
    watts: float | None
    watts_limit: float | None


@dataclass(frozen=True, kw_only=True)
class Machine:
    card: str
    arch: str
    sm_count: int
    l2_bytes: int
    memory_bytes: int
    driver: str | None
    toolkit: str | None  # nvcc's version
    torch: str
    triton: str | None
    clocks: tuple[Clocks, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Method:
    plan: str  # full or quick
    timer: str  # in words, for the headline and the extra shapes
    brief_timer: str  # for the sweep and the suite
    reduced_precision_reduction: dict[str, bool]  # torch's setting for its fp16 and bf16 cuBLAS


@dataclass(frozen=True, kw_only=True)
class Result:
    """One rung in one type. It has a `headline`, or is `skipped`, or has `failed`."""

    number: int | None
    name: str
    family: Family
    digest: str  # of its source and headers
    config: dict[str, int | str] = field(default_factory=dict)
    skipped: str | None = None  # why this machine cannot run it
    failed: str | None = None  # the compiler's message, or the check's report
    headline: Timing | None = None
    accuracy: tuple[Accuracy, ...] = ()  # the first is for normal inputs at the headline shape
    sweep: tuple[Timing, ...] = ()  # cubes, smallest first
    extra: tuple[Timing, ...] = ()  # the other shapes that its chapter is about
    counters: Counters | None = None

    @property
    def error(self) -> float | None:
        return self.accuracy[0].error if self.accuracy else None

    @property
    def baseline(self) -> str | None:
        """What it was timed beside, where that is not cuBLAS's plain product."""
        return self.headline.baseline if self.headline else None

    @property
    def is_stale(self) -> bool:
        """Whether the rung's source has changed, or gone, since it was measured."""
        return not any(
            self.digest == kernel_of(r).digest for r in rungs(fp8=True) if r.name == self.name
        )

    def timing(self, shape: Shape) -> Timing | None:
        timings = (self.headline, *self.extra, *self.sweep)
        return next((timing for timing in timings if timing and timing.shape == shape), None)


def followed(result: Result, among: Sequence[Result]) -> Result | None:
    """The rung that `result`'s follows. If that has no speed `among` these, the one before."""
    after = {each.number: each.after for each in rungs(fp8=True)}
    timed = {each.number: each for each in among if each.headline}
    number = after.get(result.number)
    while number is not None and number not in timed:
        number = after.get(number)
    return timed[number] if number else None


def gain(result: Result, among: Sequence[Result]) -> float | None:
    """How many times faster it is than the rung that it follows."""
    before = followed(result, among)
    if before and before.headline and result.headline:
        if before.headline.baseline != result.headline.baseline:  # they do different jobs
            return None
        return result.headline.percent / before.headline.percent
    return None


@dataclass(frozen=True, kw_only=True)
class Baseline:
    """cuBLAS in one family, at the headline shape."""

    family: Family
    timing: Timing  # against itself, which shows how far to trust the timer
    kernels: tuple[str, ...] = ()
    counters: Counters | None = None


@dataclass(frozen=True, kw_only=True)
class Record:
    created: str  # ISO 8601, UTC
    machine: Machine
    method: Method
    shape: Shape  # the headline
    results: tuple[Result, ...]  # in the ladder's order, and each rung's types in their own
    baselines: tuple[Baseline, ...] = ()
    roofs: Roofs = Roofs()
    tunings: tuple[Tuning, ...] = ()
    suite: tuple[SuiteResult, ...] = ()
    library: str | None = None  # a digest of the source that the suite measured
    experiments: dict[str, Experiment] = field(default_factory=dict)  # the chapters', by name
    notes: dict[str, str] = field(default_factory=dict)  # why a part is missing, by part
    durations: dict[str, float] = field(default_factory=dict)  # seconds spent, by part

    @property
    def passed(self) -> bool:
        return not any(result.failed for result in self.results)

    @property
    def suite_caveat(self) -> str:
        """What must be said wherever the suite is shown, if anything."""
        is_stale = self.suite and self.library != library_digest()
        return "The operators' source has changed since they were measured." if is_stale else ""

    def result(self, rung: int | str, *, family: Family | None = None) -> Result | None:
        """The rung with this number or name: in its first type, unless `family` says which."""
        named = (each for each in self.results if rung in (each.number, each.name))
        return next((each for each in named if family in (None, each.family)), None)

    def timed(self, family: Family) -> list[Result]:
        """The results of one family that have a speed, in order."""
        return [each for each in self.results if each.family == family and each.headline]

    def gain(self, result: Result) -> float | None:
        return gain(result, self.timed(result.family))

    def baseline(self, family: Family) -> Baseline | None:
        wanted = baseline_family(family)
        return next((each for each in self.baselines if each.family == wanted), None)

    def tuning(self, name: str) -> Tuning | None:
        return next((each for each in self.tunings if each.name == name), None)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write atomically. A file already there is replaced only if it is a record we can read."""
        _FORMAT.write(Path(path).expanduser(), dataclasses.asdict(self))


def load_record(path: str | os.PathLike[str] = SHIPPED) -> Record:
    """Read a record. A ValueError names the file and the cause if it cannot be trusted."""
    content = _FORMAT.read(Path(path).expanduser())
    try:
        return convert(content, Record)
    except ValueError as error:
        raise ValueError(f"{path}: the run record is damaged ({error})") from None
