"""How commands speak: results on standard output, everything else on standard error."""

import functools
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import IntEnum

from rich.console import Console, RenderableType
from rich.progress import (
    BarColumn,
    MofNCompleteColumn,
    Progress,
    SpinnerColumn,
    TextColumn,
    TimeElapsedColumn,
)
from rich.text import Text

# No markup: brackets in a kernel's source or a compiler's message are text.
console = Console(markup=False, highlight=False, emoji=False)
messages = Console(markup=False, highlight=False, emoji=False, stderr=True)


class Status(IntEnum):
    """The exit status of a command."""

    OK = 0
    FAILED = 1  # a kernel does not compile, faults or fails its check
    BAD_INPUT = 2  # an argument or a file cannot be used
    UNSUPPORTED = 3  # this machine lacks a GPU or a tool that the command needs


def say(text: object = "", *, style: str | None = None) -> None:
    """Print a line that is never broken, so that its paths and commands can be copied."""
    console.print(str(text), style=style, soft_wrap=True)


def show(*tables: RenderableType) -> None:
    for each in tables:
        console.print("", each)


def note(text: object) -> None:
    messages.print(str(text), style="dim", soft_wrap=True)


def complain(error: object) -> None:
    messages.print(Text.assemble(("error: ", "bold red"), str(error)), soft_wrap=True)


def print_json(content: object) -> None:
    print(json.dumps(content, indent=1, allow_nan=False))


@contextmanager
def progress(description: str, *, total: int | None = None) -> Iterator[Callable[..., None]]:
    """A bar that vanishes at the end, in a terminal only. It yields rich's `update` for it."""
    columns = (SpinnerColumn(), TextColumn("{task.description}", markup=False), BarColumn())
    with Progress(
        *columns,
        MofNCompleteColumn(),
        TimeElapsedColumn(),
        console=messages,
        transient=True,
        redirect_stdout=console.is_terminal,
        disable=not messages.is_terminal,
    ) as bar:
        yield functools.partial(bar.update, bar.add_task(description, total=total))
