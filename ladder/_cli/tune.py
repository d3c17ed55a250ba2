"""`ladder tune`."""

from collections import Counter
from dataclasses import asdict
from typing import Annotated

import typer

from ladder._cli import arguments
from ladder._cli.arguments import DtypeOption, JsonOption, RungArgument, ShapeOption
from ladder._cli.jobs import require_gpu
from ladder._cli.output import note, print_json, progress, say, show
from ladder._cli.sheets import tuning_sheet
from ladder._measure import tune as tuner
from ladder._run.tuned import tuning_path


def tune(
    rung: RungArgument = "autotuned",
    *,
    dtype: DtypeOption = None,
    shape: ShapeOption = None,
    limit: Annotated[
        int | None,
        typer.Option(min=1, help="Try at most this many configurations.", show_default="all"),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Search a rung's tile sizes on this GPU. From then on the rung uses the best."""
    subject, element = arguments.parse_rung(rung), arguments.parse_dtype(dtype)
    sizes = arguments.parse_shape(shape) if shape else None
    card = require_gpu("tune", instead="`ladder figures` draws the shipped record's search")
    note(f"Tuning {subject.name} on {card.name}")
    with progress("Building and timing") as update:
        tuning = tuner.tune(
            subject,
            dtype=element,
            shape=sizes,
            limit=limit,
            building=lambda done, total: update(completed=done, total=total),
            progress=lambda done, total, _: update(completed=done, total=total),
        )
    if as_json:
        print_json({"card": card.name, **asdict(tuning)})
        return
    show(tuning_sheet(tuning))
    for reason, count in Counter(c.dropped for c in tuning.candidates if c.dropped).items():
        say(f"Dropped {count}: {reason}")
    say(f"The best is kept in {tuning_path(card)}")
