"""Run one call of a kernel in the simulator's program, csrc/sim/runtime/main.cpp.

It is a process of its own, so nothing that a kernel or its host code does can harm Python.
"""

import contextlib
import ctypes
import json
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ladder._build import nvcc
from ladder._build.card import SIMULATED_CARD
from ladder._build.ninja import with_needs
from ladder._build.variant import Variant
from ladder._errors import KernelFault, Unsupported
from ladder._shapes import Shape
from ladder._sim.build import for_simulator, simulator_of
from ladder._sim.limits import step_limit
from ladder._sim.lines import Line, Sites
from ladder._sim.sample import SampledLaunch, launches_of

_STOPS = (KernelFault, Unsupported, MemoryError)  # by Stop, in csrc/sim/base/fault.h
_MOST_PRINTED = 2**21  # characters
_MISSING_SYMBOL = re.compile(r"undefined symbol: (\w+)")

Call = dict[str, bytes]  # the files that describe one call to the simulator


class Move(NamedTuple):
    """A line loads a value from an array, or stores it there."""

    line: Line
    array: str
    writes: bool


@dataclass(frozen=True)
class Conditions:
    """How the simulated card and its operands differ from the usual, and what was noticed there."""

    sm_count: int = SIMULATED_CARD.sm_count
    row_stride: int | None = None  # as the kernel is told it. The gaps take no memory
    side_stream: int = 0  # any other number stands for a stream on which all work must be launched
    calls: list[Call] | None = (
        None  # a list collects each call, for the next one's process to repeat
    )
    in_place: str = ""  # those of A, B and C that lie where the call before had them
    warnings: list[str] = field(default_factory=list)
    followed: bytes = b""  # a value, each of whose moves is added to `route`
    route: list[Move] = field(default_factory=list)


_conditions: ContextVar[Conditions] = ContextVar("conditions")


def current_conditions() -> Conditions:
    return _conditions.get(None) or Conditions()


@contextlib.contextmanager
def under(conditions: Conditions) -> Iterator[None]:
    token = _conditions.set(conditions)
    try:
        yield
    finally:
        _conditions.reset(token)


class Extent(NamedTuple):
    """What a kernel may touch of one operand: `cols` elements in each of `rows` rows."""

    first: int  # its address
    rows: int
    cols: int
    stride: int
    itemsize: int
    simulated_stride: int | None = None

    def in_memory(self) -> np.ndarray:
        """Its bytes, where they lie."""
        width, pitch = self.cols * self.itemsize, self.stride * self.itemsize
        memory = (ctypes.c_uint8 * ((self.rows - 1) * pitch + width)).from_address(self.first)
        return np.ndarray((self.rows, width), np.uint8, memoryview(memory), strides=(pitch, 1))


class Job(NamedTuple):
    batch: ctypes.Structure  # the entry point's argument
    shape: Shape
    extents: dict[str, Extent]  # by the batch's fields: a, b and c, then any others


class Traced(NamedTuple):
    counts: dict[str, Any]
    sites: Sites
    owners: np.ndarray  # M×N×2: the block and the thread that wrote each output


def _as_lines(lines: Sequence[Sequence[object]]) -> bytes:
    return "".join(" ".join(map(str, line)) + "\n" for line in lines).encode()


def _call_of(job: Job, in_place: str) -> Call:
    files, operands = {"problem": bytes(job.batch)}, []
    for name, extent in job.extents.items():
        shown = name.upper() if name in "abc" else name
        if extent.first:
            files[shown] = extent.in_memory().tobytes()
        sizes = (extent.rows, extent.cols, extent.simulated_stride or extent.stride)
        offset = getattr(type(job.batch), name).offset
        # torch aligns a CPU tensor to 64 bytes and a CUDA one to more, so 64 counts as whole.
        place = (extent.first % 64, int(shown in in_place))
        operands.append((shown, offset, *sizes, extent.itemsize, *place))
    return {**files, "operands": _as_lines(operands)}


class Program:
    """A variant of a kernel, built for the simulator."""

    def __init__(self, variant: Variant) -> None:
        self._variant, self.build = variant, nvcc.made(for_simulator(variant))

    def run(self, job: Job) -> None:
        """A fault leaves the operands unchanged."""
        with self._simulation(job, traced=False) as (folder, _, sites):
            c = job.extents["c"].in_memory()
            c[:] = np.fromfile(folder / "C", np.uint8).reshape(c.shape)
            if (conditions := current_conditions()).followed:
                for move in json.loads((folder / "route").read_bytes()):
                    if line := sites.line(move["site"]):
                        conditions.route.append(Move(line, move["array"], bool(move["writes"])))

    def trace(self, job: Job) -> Traced:
        with self._simulation(job, traced=True) as (folder, report, sites):
            owners, shape = np.fromfile(folder / "owners", np.int32), (*job.shape[:2], 2)
        return Traced(
            report["trace"], sites, owners.reshape(shape) if owners.size else np.full(shape, -1)
        )

    def sample(self, job: Job, clusters: int) -> list[SampledLaunch]:
        """Run only some clusters of each launch, on zeros: the job's operands have no memory."""
        with self._simulation(job, True, str(clusters)) as (_, report, sites):
            return launches_of(report["trace"], sites)

    def _write(self, job: Job, folder: Path, traced: bool) -> None:
        conditions = current_conditions()
        calls = [] if conditions.calls is None else conditions.calls
        calls.append(_call_of(job, conditions.in_place))
        for number, call in enumerate(calls, start=1):
            for name, contents in call.items():
                (folder / f"{number}.{name}").write_bytes(contents)
        card = (job.batch.sm_count, self._variant.arch.shared_bytes)
        run = (step_limit(job.shape), int(traced), job.batch.stream or 0, len(calls))
        kernels = (
            (symbol, used.registers, int(not self.build.ignores_setmaxnreg))
            for symbol, used in self.build.resources.items()
        )
        first = (*card, *run, type(job.batch).allocate.offset)
        (folder / "job").write_bytes(_as_lines([first, *kernels]))
        (folder / "followed").write_bytes(conditions.followed)

    @contextlib.contextmanager
    def _simulation(
        self, job: Job, traced: bool, *arguments: str
    ) -> Iterator[tuple[Path, dict[str, Any], Sites]]:
        if not all(step.is_whole() for step in with_needs(self.build.steps)):
            self.build = nvcc.made(for_simulator(self._variant))
        with tempfile.TemporaryDirectory(prefix="ladder-") as name:
            self._write(job, folder := Path(name), traced)
            report = self._report(folder, arguments)
            sites = Sites(report["sites"], self.build.library, self._variant.source.path)
            if stop := report["stop"]:
                raise _STOPS[stop["kind"]](sites.named_in(stop["message"]))
            current_conditions().warnings.extend(map(sites.named_in, report["warnings"]))
            yield folder, report, sites

    def _report(self, folder: Path, arguments: Sequence[str]) -> dict[str, Any]:
        command: list[Path | str] = [simulator_of(self.build), self.build.library, self.build.ptx]
        command += arguments
        with (folder / "errors").open("w+", errors="replace") as errors:
            status = _run_printing(command, folder, errors)
            errors.seek(0)
            complaints = errors.read(_MOST_PRINTED)
        if status != 0 or not (folder / "report.json").exists():
            raise self._failure(status, complaints)
        sys.stderr.write(complaints)
        report: dict[str, Any] = json.loads((folder / "report.json").read_text("utf-8", "replace"))
        return report

    def _failure(self, status: int, complaints: str) -> Exception:
        path = self._variant.source.path
        if not (missing := _MISSING_SYMBOL.search(complaints)):
            how = f"signal {-status}" if status < 0 else f"status {status}"
            return KernelFault(f"crash of the simulation of {path.name}, with {how}. {complaints}")
        if missing[1].lstrip("_").startswith("cu"):
            return Unsupported(
                f"the simulator lacks {missing[1]}, which {path.name} calls. "
                "Move the tensors to a GPU."
            )
        return nvcc.compiler_error(path, f"undefined symbol: {nvcc.demangled(missing[1])}")


def _run_printing(command: Sequence[Path | str], folder: Path, errors: Any) -> int:
    """What the kernel prints goes through sys.stdout as it comes, so that a notebook shows it."""
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": errors}
    with subprocess.Popen(command, cwd=folder, text=True, errors="replace", **pipes) as child:
        try:
            assert child.stdout is not None
            room = _MOST_PRINTED
            while line := child.stdout.readline(_MOST_PRINTED):
                if (room := room - len(line)) >= 0:
                    print(line, end="", flush=True)
            return child.wait()
        finally:
            child.kill()
