"""Take turns on the GPU: two notebooks that measure at once would both be wrong."""

import contextlib
import functools
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

import torch
from filelock import FileLock

from ladder._build.card import Card, current_card
from ladder._errors import Unsupported
from ladder._files import cache_dir
from ladder._run.building import Order, build_all
from ladder._run.rung import Rung, kernel_of

STORING = "LADDER_STORING"  # set while outputs are stored, for readers who may well have a GPU
NO_GPU = "This output shows saved results." if STORING in os.environ else "There is no GPU here."


def card() -> Card | None:
    """This machine's GPU. Every module here asks in this way, so a test can stand one in."""
    return current_card()


def required() -> Card:
    if (found := card()) is None:
        raise Unsupported(NO_GPU)
    return found


@functools.cache
def _lock(folder: Path) -> FileLock:
    folder.mkdir(parents=True, exist_ok=True)
    return FileLock(folder / "gpu.lock")


@contextlib.contextmanager
def turn(*, builds: Iterable[tuple[Rung, torch.dtype]] = ()) -> Iterator[None]:
    """Have the GPU alone. What is to run is built first, so that nobody waits for a compiler."""
    required()
    errors = build_all([Order(kernel_of(rung), dtype) for rung, dtype in builds])
    if error := next(filter(None, errors), None):
        raise error
    _settle()  # the first time, this creates the context, which is slow and mostly host work
    with _lock(cache_dir()):
        try:
            yield
        finally:
            _settle()


def _settle() -> None:
    if torch.cuda.is_available():
        torch.cuda.synchronize()
        torch.cuda.empty_cache()


def sentence(reason: object) -> str:
    """The first line of a reason, as a sentence."""
    line = str(reason).strip().partition("\n")[0].rstrip(".") + "."
    starts_with_a_name = line.partition(" ")[0] not in ("a", "it", "no", "the", "there", "this")
    return line if starts_with_a_name else line[0].upper() + line[1:]
