"""What limits each rung: how busy it keeps each resource."""

from collections.abc import Sequence

from ladder._charts.naming import NothingToDraw, footnote
from ladder._charts.usage import LEVELS, Usage, remarks, usages
from ladder._draw.style import BLUE, GRID, INK, ORANGE, PAPER, Figure, blank_figure, styled, tint
from ladder._record.record import Record

_COLUMNS = {
    "l1": "L1 and shared\nmemory",
    "issue": "Instruction\nissue",
    "math": "FMA or\ntensor pipe",
    "l2": LEVELS["l2"].title,
    "dram": LEVELS["dram"].title,
}
_ROW = 0.235  # inches
_LABEL_ROOM = 42  # % of a bar's full length


@styled
def limits_figure(record: Record, *, added: Sequence[Usage] = ()) -> Figure:
    groups = usages(record, added)
    rows: list[tuple[str, Usage | None]] = []
    for group, kernels in groups.items():
        if busy := [(each.label, each) for each in kernels if each.busy(record)]:
            rows += [(group.title, None), *busy] if len(groups) > 1 else busy
    if not rows:
        raise NothingToDraw("the record has no roofs, or no rung whose traffic can be counted")
    shares = {at: each.busy(record) for at, (_, each) in enumerate(rows) if each}
    columns = [column for column in _COLUMNS if any(column in each for each in shares.values())]
    is_whole = len(columns) == len(_COLUMNS)  # or the busiest may be one that is not there

    key = "◀ marks the busiest, which binds." if is_whole else "The record lacks the others."
    said = remarks(record, (each for _, each in rows if each))
    timed = (result for result in record.results if result.headline)
    note = footnote(record, timed, f"Each bar is a % of that resource's roof. {key}", *said)
    figure = blank_figure("What limits each rung", note=note, height=1.55 + _ROW * len(rows))
    panels = figure.subplots(1, len(columns), sharey=True, squeeze=False)[0]
    for axes, column in zip(panels, columns, strict=True):
        for at, (_, kernel) in enumerate(rows):
            if kernel is None or (share := shares[at].get(column)) is None:
                continue
            binds = is_whole and share == max(shares[at].values())
            colour = ORANGE if binds else tint(BLUE, strength=0.55)
            face = colour if kernel.source == "profiler" else PAPER
            axes.broken_barh([(0, 100)], (at - 0.35, 0.7), color=tint(GRID, strength=0.6))
            axes.barh(at, 100 * min(share, 1), 0.7, color=face, edgecolor=colour, linewidth=1.1)
            text, weight = f"{100 * share:.0f}{'◀' * binds}", "bold" if binds else "normal"
            axes.text(104, at, text, va="center", fontsize=8.5, fontweight=weight, color=INK)
        axes.set(xlim=(0, 100 + _LABEL_ROOM), xticks=[], ylim=(len(rows) - 0.4, -0.6))
        axes.set_title(_COLUMNS[column], fontsize=9.5)
        axes.tick_params(left=False)
        axes.spines[:].set_visible(False)
    panels[0].set_yticks(range(len(rows)), [label for label, _ in rows], fontsize=9)
    for tick, (_, kernel) in zip(panels[0].get_yticklabels(), rows, strict=True):
        tick.set_fontweight("normal" if kernel else "bold")
    return figure
