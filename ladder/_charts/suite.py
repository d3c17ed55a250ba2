"""`ladder.matmul` on the suite, wins and losses alike: the named shapes, and the groups."""

from statistics import geometric_mean
from typing import Any

from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from ladder._charts.naming import NothingToDraw, footnote
from ladder._draw.plots import plain_ticks
from ladder._draw.style import BEHIND, BLUE, INK, RED, SKY, Figure, blank_figure, styled
from ladder._record.measurements import SuiteResult, baseline_family
from ladder._record.record import Record
from ladder._shapes import shape_text

_PAINTS: dict[str, dict[str, Any]] = {
    "faster than cuBLAS": {"facecolor": BLUE, "edgecolor": BLUE},
    "faster, by emulating fp32": {"facecolor": SKY, "edgecolor": BLUE, "hatch": "///"},
    "slower": {"facecolor": RED, "edgecolor": RED},
}


def _name(result: SuiteResult) -> str:
    return f"{result.label}  {shape_text(result.timing.shape)}"


def _outcome(result: SuiteResult) -> str:
    faster, emulated, slower = _PAINTS
    if result.timing.percent < 100:
        return slower
    return emulated if result.timing.family == "split" else faster


def _bars(axes: Axes, results: list[SuiteResult], names: list[str], title: str) -> None:
    """Bars grow from 100%, so a loss points the other way."""
    for result in results:
        row, percent = names.index(_name(result)), result.timing.percent
        axes.barh(row, percent - 100, 0.7, left=100, **_PAINTS[_outcome(result)])
        side = 1 if percent >= 100 else -1
        axes.annotate(
            f"{percent:.0f}",
            (percent, row),
            (3 * side, 0),
            textcoords="offset points",
            ha="left" if side > 0 else "right",
            va="center",
            fontsize=8,
            bbox=BEHIND,
        )
    mean = geometric_mean(result.timing.percent for result in results)
    axes.set_title(f"{title}: geometric mean {mean:.0f}%", fontsize=9)
    axes.axvline(100, color=INK, linewidth=1)
    axes.set_yticks(range(len(names)), names, fontsize=8)
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.tick_params(left=False)
    axes.spines["left"].set_visible(False)
    axes.grid(axis="x")


@styled
def suite_figure(record: Record) -> Figure:
    named = [each for each in record.suite if each.group is None]
    if not named:
        raise NothingToDraw("the record has no suite")
    types = list(dict.fromkeys(baseline_family(each.timing.family) for each in named))
    parts = {
        kind: part
        for kind, aligned in (("aligned", True), ("unaligned", False))
        if (part := [each for each in named if each.aligned == aligned])
    }
    names = {kind: list(dict.fromkeys(map(_name, part))) for kind, part in parts.items()}
    rows = [len(each) for each in names.values()]
    key = "Shapes are M×N×K. cuBLAS is slow on unaligned ones."
    note = footnote(record, (), key, record.suite_caveat, shape=False)
    height = 2.3 + 0.19 * sum(rows)
    figure = blank_figure("ladder.matmul on the named shapes", note=note, height=height, width=9.5)
    panels = figure.subplots(
        len(parts), len(types), squeeze=False, sharex=True, sharey="row", height_ratios=rows
    )
    percents = [100, *(each.timing.percent for each in named)]
    low, high = min(percents) / 1.35, max(percents) * 1.35
    panels[0, 0].set_xscale("log")
    panels[0, 0].set_xticks([25, 50, 100, 200, 400, 800])
    panels[0, 0].set_xlim(low, high)
    plain_ticks(panels[0, 0].xaxis)
    for row, (kind, part) in zip(panels, parts.items(), strict=True):
        for axes, family in zip(row, types, strict=True):
            if results := [e for e in part if baseline_family(e.timing.family) == family]:
                _bars(axes, results, names[kind], f"{family}, {kind}")
            else:
                axes.set_visible(False)
        for axes in [each for each in row if each.get_visible()][:1]:
            axes.tick_params(labelleft=True)
            for name in axes.get_yticklabels():  # they may stand where a panel is left out
                name.set(fontsize=8, in_layout=axes is row[0])
    for column, family in zip(panels.T, types, strict=True):
        lowest = [each for each in column if each.get_visible()][-1]
        lowest.tick_params(labelbottom=True)
        lowest.set_xlabel(f"% of {family} cuBLAS")
    outcomes = set(map(_outcome, named))
    keys = [Patch(label=name, **paint) for name, paint in _PAINTS.items() if name in outcomes]
    figure.legend(handles=keys, loc="upper right", ncols=len(keys), fontsize=8.5)
    return figure


def _dots(axes: Axes, row: int, results: list[SuiteResult]) -> None:
    """Neighbours in speed take turns at five heights, so that few hide each other."""
    for place, result in enumerate(sorted(results, key=lambda each: each.timing.percent)):
        paint, height = _PAINTS[_outcome(result)], row + 0.13 * ((2 * place + 2) % 5 - 2)
        axes.plot(
            result.timing.percent,
            height,
            "o",
            ms=3.6,
            mfc=paint["facecolor"],
            mec=paint["edgecolor"],
            mew=0.5,
        )
    percents = [each.timing.percent for each in results]
    mean = geometric_mean(percents)
    axes.plot([mean, mean], [row - 0.42, row + 0.42], color=INK, linewidth=2)
    summary = f"mean {mean:.0f}, worst {min(percents):.0f}"
    axes.text(1.01, row, summary, transform=axes.get_yaxis_transform(), va="center", fontsize=8.5)


@styled
def drawn_figure(record: Record) -> Figure:
    groups: dict[str, list[SuiteResult]] = {}
    for result in record.suite:
        if result.group and result.timing.name == "matmul":
            groups.setdefault(result.group, []).append(result)
    if not groups:
        raise NothingToDraw("the record has no drawn shapes")
    key = "Each dot is a problem, and each upright bar a geometric mean."
    note = footnote(record, (), key, record.suite_caveat, shape=False)
    height = 1.9 + 0.42 * len(groups)
    figure = blank_figure("ladder.matmul on drawn shapes and others", note=note, height=height)
    axes = figure.subplots()
    for row, results in enumerate(groups.values()):
        _dots(axes, row, results)
    shown = [result for results in groups.values() for result in results]
    percents = [100, *(each.timing.percent for each in shown)]
    axes.set_xscale("log")
    axes.set_xticks([10, 25, 50, 70, 100, 150, 200, 300, 400, 800])
    axes.set(xlim=(min(percents) / 1.1, max(percents) * 1.1), ylim=(len(groups) - 0.4, -0.6))
    plain_ticks(axes.xaxis)
    axes.axvline(100, color=INK, linestyle="--", linewidth=1)
    axes.set_yticks(
        range(len(groups)), [f"{g} ({len(r)})" for g, r in groups.items()], fontsize=8.5
    )
    axes.set_xlabel("% of torch.matmul in the same type")
    axes.tick_params(left=False)
    axes.grid(axis="x")
    outcomes = set(map(_outcome, shown))
    keys = [
        Line2D(
            [], [], ls="", marker="o", mfc=paint["facecolor"], mec=paint["edgecolor"], label=name
        )
        for name, paint in _PAINTS.items()
        if name in outcomes
    ]
    axes.legend(handles=keys, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, fontsize=8.5)
    return figure
