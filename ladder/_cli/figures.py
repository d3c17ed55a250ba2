"""`ladder figures`."""

from pathlib import Path
from typing import Annotated

import typer

from ladder._cli.output import note, say
from ladder._record.record import SHIPPED, Record, load_record

RECORD_NAME = "record.json"  # in the folder of a run


def figures(
    record: Annotated[
        Path | None,
        typer.Argument(
            help="A run record, or the folder of a run.", show_default="the shipped record"
        ),
    ] = None,
    *,
    out: Annotated[Path, typer.Option(help="The folder to write to.")] = Path("figures"),
) -> None:
    """Draw the figures of a run record. Needs no GPU."""
    if record and record.is_dir():
        record /= RECORD_NAME
    draw(load_record(record or SHIPPED), out)


def draw(record: Record, out: Path) -> None:
    from ladder._charts.figures import draw_all  # matplotlib would slow every other command's start

    written = draw_all(record, out)
    for path in written:
        say(f"wrote  {path}")
    if not written:
        note("The record has no timings, so there is nothing to draw.")
