"""Every figure of a run record."""

import contextlib
from collections.abc import Callable
from pathlib import Path

from ladder._charts.climb import ladder_figure, speedups_figure
from ladder._charts.naming import NothingToDraw
from ladder._charts.roofline import roofline_figure
from ladder._charts.suite import suite_figure
from ladder._charts.sweep import sweep_figure
from ladder._charts.tuning import tuning_figure
from ladder._draw.style import Figure
from ladder._record.record import Record

FIGURES: dict[str, Callable[[Record], Figure]] = {
    "ladder": ladder_figure,
    "roofline": roofline_figure,
    "sweep": sweep_figure,
    "speedups": speedups_figure,
    "tuning": tuning_figure,
    "suite": suite_figure,
}


def draw_all(record: Record, out: Path) -> list[Path]:
    """Write `<name>.png` in `out` for each figure that the record has the data for."""
    written = []
    for name, draw in FIGURES.items():
        with contextlib.suppress(NothingToDraw):
            written.append(draw(record).save(out / f"{name}.png"))
    return written
