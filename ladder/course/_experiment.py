"""Experiments: run on the reader's GPU, or else shown as they came out on the recorded one."""

import dataclasses
import json
import os
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

import torch

from ladder._build.arch import Arch
from ladder._check.subject import Function, Subject, as_shape
from ladder._errors import Unsupported
from ladder._estimate.estimate import estimate
from ladder._files import write_atomically
from ladder._measure.bench import time_subject
from ladder._measure.timer import BRIEF
from ladder._record.library import library_digest
from ladder._record.measurements import Experiment, Timing
from ladder._run.launch import building_together
from ladder._run.rung import Rung, kernel_of
from ladder.course import _gpu, _records
from ladder.course._finding import Finding
from ladder.course._fingerprint import calls_an_operator, fingerprint, only_benches
from ladder.course._source import Which, rung_of

OUTBOX = "LADDER_EXPERIMENTS"  # names the folder where the notebook runner collects results

_estimating = ContextVar("estimating", default=False)


def sources_of(
    rungs: Sequence[Rung], function: Callable[[], object] | None = None
) -> dict[str, str]:
    """The digests of these rungs, and the library's if the function calls an operator."""
    library = {"library": library_digest()} if function and calls_an_operator(function) else {}
    return {rung.name: kernel_of(rung).digest for rung in rungs} | library


def post(name: str, result: Experiment) -> None:
    """Hand a result to the notebook runner, if that is what runs this."""
    if outbox := os.environ.get(OUTBOX):
        text = json.dumps(dataclasses.asdict(result), allow_nan=False)
        write_atomically(Path(outbox) / f"{quote(name, safe=' =')}.json", text)


def read_outbox(outbox: Path) -> dict[str, Experiment]:
    files = outbox.glob("*.json")
    return {unquote(path.stem): Experiment(**json.loads(path.read_bytes())) for path in files}


def _as_recorded(name: str, value: object) -> Any:
    """Through JSON and back, so that a chapter gets the same types with a GPU as without."""
    try:
        return json.loads(json.dumps(value, allow_nan=False))
    except (TypeError, ValueError) as error:
        wanted = "finite numbers, strings, lists and dicts"
        raise TypeError(f"the experiment {name} must return {wanted}: {error}") from None


def _live(
    function: Callable[[], object], rungs: Sequence[Rung], needs: Arch | None, reuse: bool
) -> tuple[Experiment, str]:
    """The result on this card, and when it was measured."""
    card = _gpu.required()
    if needs and not card.arch.provides(needs):
        raise Unsupported(f"This experiment needs {needs}, and {card.name} is {card.arch}.")
    name = function.__name__
    sources, code = sources_of(rungs, function), fingerprint(function, rungs)
    result = Experiment(card=card.name, sources=sources, code=code, value=None)
    earlier = _records.recorded().experiments.get(name)
    if reuse and earlier and dataclasses.replace(earlier, value=None) == result:
        return earlier, "Measured earlier, by this same code,"
    with _gpu.turn(builds=[(rung, rung.dtypes[0]) for rung in rungs]):
        value = function()
    return dataclasses.replace(result, value=_as_recorded(name, value)), "Measured"


def experiment(
    *, rungs: Sequence[Which] = (), needs: str | None = None, reuse: bool = False
) -> Callable[[Callable[[], object]], Finding[Any]]:
    """Decorate a function of no arguments: it runs at once, and its name then holds a Finding.

    With no GPU, or one that cannot run it, the Finding is the one recorded under the same name.
    If that had other settings, `quick_bench` gives estimates in its place, and the note says so.
    `rungs` lists the kernels that it uses, and `needs` its least architecture, such as "sm_80".
    With `reuse`, a slow experiment is not repeated on the model of card that it was recorded on.
    """
    used = [rung_of(which) for which in rungs]
    least = Arch.parse(needs) if needs else None

    def run(function: Callable[[], object]) -> Finding[Any]:
        try:
            result, when = _live(function, used, least, reuse)
        except (Unsupported, torch.OutOfMemoryError) as reason:
            return _instead(function, used, _gpu.sentence(reason))
        post(function.__name__, result)
        return Finding(result.value, f"{when} on {result.card}.", live=True)

    return run


def quick_bench(
    rung: Function, *, shape: int | Sequence[int] | None = None, dtype: torch.dtype | None = None
) -> Timing:
    """`ladder.bench` in a tenth of the time: it checks only the product that it times, briefly."""
    if not _estimating.get():
        return time_subject(Subject.of(rung, dtype), as_shape(shape), effort=BRIEF)
    found = isinstance(rung, Rung) and estimate(rung, as_shape(shape), dtype, _records.recorded())
    if not found or found.percent is None:
        raise Unsupported("there is no estimate beside cuBLAS for this")
    return Timing(
        name=found.name,
        family=found.family,
        shape=found.shape,
        seconds=found.seconds,
        baseline_seconds=found.seconds * found.percent / 100,
        percent=found.percent,
        spread=0,
    )


def build_kernels(*calls: Callable[[], object]) -> None:
    """Compile side by side every kernel that these calls launch on a GPU, backward passes included.

    Each call runs once with its new kernels left out, so whatever it computes is rubbish.
    """
    # Autograd would launch from a thread of its own, which `building_together` does not reach.
    with building_together(), torch.autograd.set_multithreading_enabled(False):
        for call in calls:
            call()


def _estimated(function: Callable[[], object], reason: str) -> Finding[Any]:
    """What it returns if `quick_bench` gives estimates. That is never recorded."""
    if not only_benches(function):
        return Finding(None, reason)
    token = _estimating.set(True)
    try:
        value = _as_recorded(function.__name__, function())
    except Unsupported:
        return Finding(None, reason)
    finally:
        _estimating.reset(token)
    card = _records.recorded().machine.card
    return Finding(value, f"{reason} These are estimates for {card}, not measurements.")


def _instead(function: Callable[[], object], rungs: Sequence[Rung], reason: str) -> Finding[Any]:
    result = _records.recorded().experiments.get(function.__name__)
    if result is None:
        return _estimated(
            function, f"{reason} No result of “{function.__name__}” has been recorded."
        )
    # A record of the first release has only the fingerprint's first part.
    if not fingerprint(function, rungs).startswith(result.code):
        never = "These settings and this code were never measured: the record has others."
        return _estimated(function, f"{reason} {never}")
    is_fresh = result.sources == sources_of(rungs, function)
    changed = "" if is_fresh else " The code has changed since."
    return Finding(result.value, f"{reason} This was recorded on {result.card}.{changed}")
