"""A figure in words, for a reader who cannot see it. They are read from what was drawn."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.container import BarContainer
from matplotlib.figure import Figure
from matplotlib.ticker import FixedLocator

_MOST_ITEMS = 24  # of one list: a grid of numbers read aloud helps nobody


def _number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def _listed(items: list[str]) -> str:
    more = len(items) - _MOST_ITEMS
    return "; ".join(items[:_MOST_ITEMS]) + (f"; and {more} more" if more > 0 else "")


def _name(label: object) -> str:
    """matplotlib starts the names that it makes up with an underscore."""
    return "" if str(label).startswith("_") else str(label)


def _bars(axes: Axes) -> list[str]:
    """Each bar's tick, its series, and where it ends. Bars with no tick of their own are spans."""
    found = []
    for bars in axes.containers:
        if not isinstance(bars, BarContainer):
            continue
        across = int(bars.orientation == "horizontal")
        axis = (axes.xaxis, axes.yaxis)[across]
        if not isinstance(axis.get_major_locator(), FixedLocator):
            continue
        marked = list(axis.get_ticklocs())  # a panel that shares its axis shows no labels itself
        ticks = dict(zip(marked, axis.get_major_formatter().format_ticks(marked), strict=True))
        for bar, value in zip(bars, np.asarray(bars.datavalues), strict=True):
            places = sorted((abs(at - bar.get_center()[across]), at) for at in ticks)
            names = [*(ticks[at] for _, at in places[:1]), _name(bars.get_label())]
            end = (bar.get_y(), bar.get_x())[across] + value
            found.append(f"{', '.join(filter(None, names))}: {_number(end)}")
    return found


def _lines(axes: Axes) -> list[str]:
    """Where each named line starts and ends, or the only line."""
    found = []
    lines = [line for line in axes.lines if axes.axison and line.get_transform() is axes.transData]
    for line in lines:
        points = [point for point in np.asarray(line.get_xydata()) if np.isfinite(point).all()]
        if points and ((name := _name(line.get_label())) or len(lines) == 1):
            ends = (f"{_number(y)} at {_number(x)}" for x, y in (points[0], points[-1]))
            found.append(", ".join(filter(None, (name, " to ".join(dict.fromkeys(ends))))))
    return found


def _panel(axes: Axes) -> list[str]:
    scales = " against ".join(filter(None, (axes.get_ylabel(), axes.get_xlabel())))
    bars, lines, legend = _bars(axes), _lines(axes), axes.get_legend()
    texts = [*axes.texts, *(legend.get_texts() if legend and not lines else ())]
    if axes.axison:
        texts += axes.get_yticklabels()
    words = [each.get_text() for each in texts if any(map(str.isalpha, each.get_text()))]
    lists = {"Bars": bars, "Lines": lines, "Labels": [] if bars else [*dict.fromkeys(words)]}
    listed = [f"{kind}: {_listed(items)}" for kind, items in lists.items() if items]
    return [axes.get_title("left"), scales, *listed]


def alt_text(figure: Figure) -> str:
    """Its title, each panel's scales, values and labels, and its footnote."""
    panels = (sentence for axes in figure.axes for sentence in _panel(axes))
    sentences = filter(None, (figure.get_suptitle(), *panels, figure.get_supxlabel()))
    return " ".join(" ".join(sentence.split()).rstrip(".") + "." for sentence in sentences)
