"""The cells that say what limits a kernel: a prediction, the roofline and the limits."""

import math
from collections.abc import Sequence

import torch

from ladder._charts.limits import limits_figure
from ladder._charts.roofline import nearest_level, roofline_figure
from ladder._charts.usage import LEVELS, rates, simulated
from ladder._draw import plots
from ladder._draw.style import Figure
from ladder._errors import Unsupported
from ladder._estimate.card import FMA_FLOPS
from ladder._record.record import Record
from ladder._run.rung import Rung
from ladder.course import _gpu
from ladder.course._finding import Finding
from ladder.course._results import Entry, entries_of, gather, record
from ladder.course._source import Which
from ladder.course._speed import before, drawn, subject
from ladder.course._text import Text

_CONTEXT = 4  # earlier rungs on a roofline: with more, its scale would hide a late step


def predict(
    which: Which, *, wavefronts: float | None = None, instructions: float | None = None
) -> Figure | Text:
    """The speeds that an fp32 rung's counts allow, beside its own.

    Each count is for one warp's FMA. If neither is given, both come from the simulator.
    """
    given = {"l1": wavefronts, "issue": instructions}
    counts = {level: count for level, count in given.items() if count is not None}
    if not all(count > 0 for count in counts.values()):
        raise ValueError("a count for each FMA must be positive")
    if (entry := subject(which, None)).family != "fp32":
        raise ValueError(f"{entry.rung.name} does not multiply by fp32 FMAs")

    def speeds(found: Record) -> dict[str, float | None]:
        (result,), rate, each = found.results, rates(found), counts
        assert result.headline
        if not counts:
            usage = simulated(found, entry.rung, result.headline)
            each = {level: FMA_FLOPS / (usage.intensity(level) or math.nan) for level in given}
        allowed: dict[str, float | None] = {
            f"{count:.3g} {LEVELS[level].unit}s per FMA allow": rate[level]
            / count
            * FMA_FLOPS
            / 1e12
            for level, count in each.items()
            if level in rate
        }
        return allowed | {
            "the FMA pipe allows": found.roofs.ffma_tflops,
            f"rung {result.number}, measured": result.headline.tflops,
        }

    try:
        found = record(which).then(speeds)
    except Unsupported as reason:
        found = Finding(None, _gpu.sentence(reason))
    return found.draw(plots.bars, title="The lowest roof is the prediction", unit="TFLOP/s")


def _ancestors(entry: Entry, dtype: torch.dtype | None) -> list[Entry]:
    """The rungs on its own scale that lead up to it."""
    return [
        rung for each in before(entry, None, dtype) for rung in (*_ancestors(each, dtype), each)
    ]


def roofline(
    which: Which,
    *,
    since: Which | None = None,
    dtype: torch.dtype | None = None,
    levels: str | Sequence[str] | None = None,
    add: Sequence[Rung] = (),
) -> Figure | Text:
    """A rung and the few that lead up to it, with an arrow from the one before (or `since`).

    The levels are l1, issue, l2 and dram: by default l1 in fp32, and l2 on tensor cores. Kernels in
    `add`, such as your own, are placed by their estimates.
    """
    entry = subject(which, dtype)
    start = before(entry, since, dtype)  # in its own first type, the one that has counters
    context = [each for each in _ancestors(entry, dtype)[-_CONTEXT:] if each not in start]
    found = gather([*start, entry], context=context, focus=entry, roofs=True)
    step = start[0].rung.name if start else "", entry.rung.name
    levels = levels or nearest_level(entry.family)
    chosen = [levels] if isinstance(levels, str) else levels
    return drawn(
        found,
        lambda record: roofline_figure(
            record, step=step, levels=chosen, added=[simulated(record, rung) for rung in add]
        ),
    )


def limits(
    *rungs: Which, dtype: torch.dtype | None = None, add: Sequence[Rung] = ()
) -> Figure | Text:
    """How busy these rungs keep each resource. Kernels in `add` are shown by their estimates."""
    found: Finding[Record] = gather(entries_of(rungs, dtype), roofs=True)
    return drawn(
        found, lambda record: limits_figure(record, added=[simulated(record, rung) for rung in add])
    )
