"""Small plots of any numbers: bars, lines and a heat map."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import FuncFormatter, NullFormatter

from ladder._draw.style import (
    BEHIND,
    HEAT,
    INK,
    MUTED,
    PAPER,
    Figure,
    blank_figure,
    ink_on,
    look,
    new_figure,
    styled,
)

Series = Mapping[Any, float | None]  # None is a gap
_NUMBER_WIDTH = 0.12  # the most that a bar's number takes, as a share of the longest bar


def figures_of(value: float) -> str:
    """Three significant figures, without an exponent where it can be avoided."""
    if value != 0 and not 1e-3 <= abs(value) < 1e12:
        return f"{value:.1e}"
    return f"{value:,.0f}" if abs(value) >= 99.95 else f"{value:.3g}"


def plain_ticks(axis: Axis) -> None:
    """Label a logarithmic axis 1, 10, 100."""
    axis.set_major_formatter(FuncFormatter(lambda value, _: figures_of(value).replace(".0e", "e")))
    axis.set_minor_formatter(NullFormatter())


def _named(values: Series | Mapping[Any, Series]) -> Mapping[Any, Any]:
    if not values:
        raise ValueError("there is nothing to plot")
    return values if isinstance(next(iter(values.values())), Mapping) else {"": values}


def _keys(series: Mapping[Any, Series]) -> list[Any]:
    return list(dict.fromkeys(key for values in series.values() for key in values))


def _legend(axes: Axes) -> None:
    if axes.get_legend_handles_labels()[0]:
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1))


@styled
def bars(
    values: Series | Mapping[Any, Series],
    *,
    title: str,
    unit: str,
    note: str = "",
    log: bool = False,
    mark: float | None = None,
) -> Figure:
    """A bar for each of {label: value}, or of {series: {label: value}}. `mark` draws a line."""
    return bar_panels({unit: values}, title=title, note=note, log=log, mark=mark)


@styled
def bar_panels(
    panels: Mapping[str, Series | Mapping[Any, Series]],
    *,
    title: str,
    note: str = "",
    log: bool = False,
    mark: float | None = None,
) -> Figure:
    """The same bars in several units, side by side: {unit: what `bars` takes}."""
    first = _named(next(iter(panels.values())))
    height = 1.3 + len(_keys(first)) * (0.14 + 0.2 * len(first))
    figure = blank_figure(title, note=note, height=height)
    row = figure.subplots(1, len(panels), sharey=True, squeeze=False)[0]
    for axes, (unit, values) in zip(row, panels.items(), strict=True):
        _draw_bars(axes, _named(values), unit, log, mark)
        axes.set_xmargin(_NUMBER_WIDTH * len(panels))
    if len(panels) == 1:
        _legend(row[0])
    else:  # the panels need the whole width, so it goes beside the title
        figure.legend(*row[0].get_legend_handles_labels(), loc="upper right", ncols=len(first))
    return figure


def _draw_bars(
    axes: Axes, series: Mapping[Any, Series], unit: str, log: bool, mark: float | None
) -> None:
    labels = _keys(series)
    thickness = 0.8 / len(series)
    numbers = []
    for index, (name, each) in enumerate(series.items()):
        known = {labels.index(label): value for label, value in each.items() if value is not None}
        rows = [row - 0.4 + (index + 0.5) * thickness for row in known]
        style = look(index)
        paint: dict[str, Any] = {"color": style.colour, "hatch": style.hatch, "edgecolor": PAPER}
        drawn = axes.barh(rows, list(known.values()), thickness, log=log, label=str(name), **paint)
        numbers += axes.bar_label(drawn, fmt=figures_of, padding=3, fontsize=9, bbox=BEHIND)
    if mark is not None:
        axes.axvline(mark, color=INK, linestyle="--", linewidth=1)
        for number in numbers:  # one that the line would cross goes beyond it
            if 0 < mark - number.xy[0] < _NUMBER_WIDTH * axes.dataLim.x1:
                number.xy = mark, number.xy[1]
    if log:
        plain_ticks(axes.xaxis)
    else:
        axes.locator_params("x", nbins=5)
    axes.set_yticks(range(len(labels)), map(str, labels))
    axes.set(ylim=(len(labels) - 0.5, -0.5), xlabel=unit)
    axes.tick_params(left=False)
    axes.grid(axis="x")


@styled
def lines(
    values: Series | Mapping[Any, Series],
    *,
    title: str,
    x: str,
    y: str,
    note: str = "",
    log: str = "",
    mark: float | None = None,
) -> Figure:
    """A line through {x: y}, or one for each of {series: {x: y}}. `log` is "x", "y" or "xy"."""
    series = _named(values)
    figure, axes = new_figure(title, note=note, height=3.8)
    for index, (name, each) in enumerate(series.items()):
        points = sorted((float(at), math.nan if v is None else v) for at, v in each.items())
        style = look(index)
        axes.plot(
            *zip(*points, strict=True),
            label=str(name),
            color=style.colour,
            linestyle=style.dash,
            marker=style.marker,
            markevery=max(len(points) // 20, 1),
        )
    if mark is not None:
        axes.axhline(mark, color=INK, linestyle="--", linewidth=1)
    if "x" in log:
        axes.set_xscale("log")
        if len(ticks := [float(at) for at in _keys(series)]) <= 12:
            axes.set_xticks(ticks)
            axes.set_xticks([], minor=True)
        plain_ticks(axes.xaxis)
    if "y" in log:
        axes.set_yscale("log")
        plain_ticks(axes.yaxis)
    axes.set(xlabel=x, ylabel=y)
    axes.grid()
    _legend(axes)
    return figure


@styled
def heat_map(
    rows: Mapping[Any, Series], *, title: str, x: str, y: str, unit: str, note: str = ""
) -> Figure:
    """{row: {column: value}} as a grid of numbers, with the largest in bold."""
    cols = _keys(_named(rows))
    grid = np.array([[row.get(col) for col in cols] for row in rows.values()], dtype=float)
    figure, axes = new_figure(title, note=note, height=1.7 + 0.38 * len(rows))
    image = axes.imshow(grid, cmap=HEAT, aspect="auto")
    for (row, col), value in np.ndenumerate(grid):
        if np.isnan(value):
            axes.text(col, row, "–", ha="center", va="center", color=MUTED)
            continue
        weight = "bold" if value == np.nanmax(grid) else "normal"
        colour = ink_on(image.cmap(image.norm(value)))
        axes.text(
            col, row, figures_of(value), ha="center", va="center", color=colour, weight=weight
        )
    axes.set_xticks(range(len(cols)), map(str, cols))
    axes.set_yticks(range(len(rows)), map(str, rows))
    axes.set(xlabel=x, ylabel=y)
    figure.colorbar(image, label=unit, pad=0.02)
    return figure
