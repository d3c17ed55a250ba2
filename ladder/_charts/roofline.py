"""Speed against the arithmetic done for each unit of a level's traffic, under that level's roof."""

import dataclasses
import itertools
import math
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass

from matplotlib.axes import Axes
from matplotlib.gridspec import SubplotSpec
from matplotlib.ticker import LogLocator, MaxNLocator

from ladder._charts.naming import Group, NothingToDraw, footnote
from ladder._charts.usage import LEVELS, Usage, peaks, rates, remarks, usages
from ladder._draw.labels import place_labels
from ladder._draw.plots import figures_of, plain_ticks
from ladder._draw.style import INK, MUTED, PAPER, RED, Figure, blank_figure, styled
from ladder._record.measurements import Family
from ladder._record.record import Record

_SHORTEST_ARROW = 0.2  # inches
_SAME_PLACE, _SAME_CROWD = 0.02, 0.15  # inches within which marks share a label, by panel size
_FINE = (1, 1.5, 2, 3, 4, 5, 6, 8)  # ticks within a factor of ten
_CLOSE_UP = 1.6  # it shows the kernels that are within this factor of the fastest
_ABREAST = 1.1  # kernels within this factor of each other compete for one row of names


@dataclass(frozen=True)
class _Panel:
    axes: Axes
    title: str
    level: str
    group: Group
    kernels: Sequence[Usage]
    named: bool  # or it has room only for the rungs' numbers
    has_key: bool = False  # which lists their names beside it

    def place(self, kernel: Usage) -> tuple[float, float]:
        return kernel.intensity(self.level) or math.nan, kernel.tflops


def _draw_roofs(panel: _Panel, record: Record) -> None:
    """Choose the limits, so that the points and the roofs above them are in view."""
    axes, level = panel.axes, LEVELS[panel.level]
    slope = rates(record).get(panel.level, 0) / 1e12
    flat = peaks(record, next(each.family for each in panel.kernels if not each.is_cublas))
    across, speeds = map(list, zip(*map(panel.place, panel.kernels), strict=True))
    across += [peak / slope for peak in flat.values() if slope]
    speeds += flat.values()
    wide, high = (max(max(each) / min(each), 2) ** 0.14 for each in (across, speeds))
    left, right = min(across) / wide, max(across) * wide
    axes.set(xscale="log", yscale="log", xlim=(left, right), xlabel=f"FLOP per {level.unit}")
    axes.set_ylim(min(speeds) / high, max(speeds) * high)
    for axis, (low, most) in ((axes.xaxis, (left, right)), (axes.yaxis, axes.get_ylim())):
        span = most / low
        steps = (1,) if span > 20 else (1, 3) if span > 6 else (1, 2, 5) if span > 3.5 else _FINE
        is_narrow = axis is axes.xaxis and not panel.named and steps is _FINE
        axis.set_major_locator(MaxNLocator(3) if is_narrow else LogLocator(subs=steps))
        plain_ticks(axis)
    axes.grid(linewidth=0.5)

    rate = (
        f"{figures_of(slope)} TB/s" if level.unit == "byte" else f"{figures_of(slope * 1e3)} per ns"
    )
    axes.set_title(
        panel.title + f": {rate}" * (slope > 0 and panel.title == level.title), fontsize=9.5
    )
    if slope:
        ridge = max(flat.values()) / slope if flat else right
        axes.plot([left, ridge], [left * slope, ridge * slope], color=INK, linewidth=1.3)
    for name, peak in flat.items():
        axes.plot([peak / slope if slope else left, right], [peak, peak], color=INK, linewidth=1.3)
        if panel.named or panel.has_key:
            text = f"{name}: {figures_of(peak)}"
            above = {"textcoords": "offset points", "ha": "right", "fontsize": 8.5}
            axes.annotate(text, (right, peak), (0, 3), **above)  # type: ignore[arg-type]


def _described(kernel: Usage) -> str:
    return f"{kernel.label}: {figures_of(kernel.tflops)}"


def _marks(kernels: Sequence[Usage]) -> str:
    """Their short labels, with three or more numbers in a row as a range: 15–17, 19."""
    marks = [each.mark for each in kernels if not each.is_cublas]
    numbers, runs = sorted(int(mark) for mark in marks if mark.isdecimal()), []
    for _, pairs in itertools.groupby(enumerate(numbers), lambda pair: pair[1] - pair[0]):
        run = [str(number) for _, number in pairs]
        runs += [f"{run[0]}–{run[-1]}"] if len(run) > 2 else run
    return ", ".join([*runs, *(mark for mark in marks if not mark.isdecimal())])


def _draw_key(panel: _Panel, room: Axes) -> None:
    key = "\n".join(map(_described, panel.kernels))
    room.text(0, 1, key, va="top", fontsize=8.5, linespacing=1.5).set_in_layout(False)
    room.set_axis_off()


def _draw_kernels(panel: _Panel, step: tuple[str, str] | None) -> None:
    """cuBLAS is a ring behind the rungs. Those that fall on one spot share a label."""
    axes, spots = panel.axes, list[list[Usage]]()

    def inches(one: Usage, other: Usage) -> float:
        ends = axes.transData.transform([panel.place(one), panel.place(other)])
        return math.dist(*ends) / axes.figure.dpi

    for kernel in panel.kernels:
        at, look = panel.place(kernel), panel.group.look
        if kernel.is_cublas:
            axes.plot(*at, "o", mfc="none", mec=INK, mew=0.9, ms=11, zorder=1.9)
            spots.append([kernel])
            continue
        colour = RED if kernel.source == "estimate" else look.colour
        face, edge = (colour, PAPER) if kernel.source == "profiler" else (PAPER, colour)
        axes.plot(*at, look.marker, mfc=face, mec=edge, mew=0.9, ms=7 if panel.named else 5.5)
        reach = _SAME_PLACE if panel.named or panel.has_key else _SAME_CROWD
        alike = (spot for spot in spots if spot[0].source == kernel.source)
        near = [spot for spot in alike if any(inches(each, kernel) < reach for each in spot)]
        spots = [spot for spot in spots if spot not in near]
        spots.append([*itertools.chain(*near), kernel])

    by_name = {kernel.name: kernel for kernel in panel.kernels}
    before, after = (by_name.get(name) for name in step or ("", ""))
    if before and after and inches(before, after) >= _SHORTEST_ARROW:
        arrow = {"arrowstyle": "-|>", "color": MUTED, "linewidth": 1.6, "shrinkA": 4, "shrinkB": 6}
        axes.annotate("", panel.place(after), panel.place(before), arrowprops=arrow)
        axes.plot(*zip(*map(panel.place, (before, after)), strict=True), alpha=0)  # no label here

    def words(spot: list[Usage]) -> str:
        if panel.named:
            return "\n".join(map(_described, spot))
        return textwrap.fill(_marks(spot), 16, break_long_words=False)

    labels = [
        (panel.place(spot[0]), words(spot), {"fontweight": "bold"} if after in spot else {})
        for spot in sorted(spots, key=lambda spot: panel.place(spot[0]), reverse=True)
    ]
    unlabelled = (panel.place(each) for spot in spots for each in spot[1:])
    place_labels(axes, [*labels, *((at, "", {}) for at in unlabelled)])


def _panels(
    figure: Figure, room: SubplotSpec, group: Group, kernels: Sequence[Usage], levels: Sequence[str]
) -> list[_Panel]:
    """The first level is large, with a close-up if its fastest are crowded. The rest go below."""

    def panel(place: SubplotSpec, level: str, shown: Sequence[Usage], named: bool) -> _Panel:
        title = LEVELS[level].title if shown is kernels else "The fastest, enlarged"
        counted = [each for each in shown if each.intensity(level)]
        return _Panel(figure.add_subplot(place), title, level, group, counted, named)

    first, *others = levels
    rows = room.subgridspec(2, 1, height_ratios=(1.55, 1)) if others else room.subgridspec(1, 1)
    speeds = [each.tflops for each in kernels]
    fastest = [e for e in kernels if e.tflops > max(speeds) / _CLOSE_UP and e.intensity(first)]
    if len(fastest) > 5 and max(speeds) > 8 * min(speeds):
        top = rows[0].subgridspec(1, 2, width_ratios=(1, 1.3))
        made = [panel(top[0], first, kernels, False), panel(top[1], first, fastest, True)]
    elif len(fastest) > 6 or sum(speed > max(speeds) / _ABREAST for speed in speeds) > 3:
        top = rows[0].subgridspec(1, 2, width_ratios=(2.2, 1))
        made = [dataclasses.replace(panel(top[0], first, kernels, False), has_key=True)]
        _draw_key(made[0], figure.add_subplot(top[1]))
    else:
        made = [panel(rows[0], first, kernels, True)]
    made[0].axes.set_ylabel(f"{group.title}, TFLOP/s")
    if others:
        below = rows[1].subgridspec(1, len(others))
        made += [panel(below[at], level, kernels, False) for at, level in enumerate(others)]
        made[-len(others)].axes.set_ylabel("TFLOP/s")
    return made


def nearest_level(family: Family) -> str:
    """The level whose roof a family's rungs climb."""
    return "l1" if family == "fp32" else "l2"


@styled
def roofline_figure(
    record: Record,
    *,
    step: tuple[str, str] | None = None,
    levels: Sequence[str] = (),
    added: Sequence[Usage] = (),
) -> Figure:
    """A chart for each family. `step` names two rungs, and draws an arrow from one to the other.

    Two that have different baselines do different work, and get no arrow.
    Of `levels`, those that the record can show are drawn. If there are none, all that it can are.
    """
    if unknown := [level for level in levels if level not in LEVELS]:
        raise ValueError(f"there is no level {unknown[0]!r}. They are: {', '.join(LEVELS)}")
    if step and len({each.baseline for each in record.results if each.name in step}) > 1:
        step = "", step[1]
    charts = {}
    for group, kernels in usages(record, added).items():
        ours = [kernel for kernel in kernels if not kernel.is_cublas]
        order = dict.fromkeys((nearest_level(group.families[0]), *LEVELS))
        counted = [level for level in order if any(kernel.intensity(level) for kernel in ours)]
        counted = [level for level in counted if level in rates(record)] or counted
        if chosen := [level for level in levels if level in counted] or counted:
            charts[group] = kernels, chosen
    if not charts:
        raise NothingToDraw("the record has no timed rung whose traffic can be counted")

    drawn = [kernel for kernels, _ in charts.values() for kernel in kernels]
    said = remarks(record, drawn) + ["The ring is cuBLAS."] * any(each.is_cublas for each in drawn)
    roofs = "Roofs are from the same card." if rates(record) else "No roofs were measured."
    note = footnote(record, (result for result in record.results if result.headline), roofs, *said)
    heights = [3.6 if len(chosen) == 1 else 6.2 for _, chosen in charts.values()]
    figure = blank_figure("Roofline", note=note, height=0.8 + sum(heights))
    rooms = figure.add_gridspec(len(charts), height_ratios=heights)
    panels = [
        panel
        for row, (group, chart) in enumerate(charts.items())
        for panel in _panels(figure, rooms[row], group, *chart)
    ]
    for panel in panels:
        _draw_roofs(panel, record)
    figure.draw_without_rendering()
    figure.set_layout_engine("none")  # labels are placed on the page as it now is
    for panel in panels:
        _draw_kernels(panel, step)
    return figure
