"""Which stage each producer and consumer holds, in the order of one run."""

from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes

from ladder._draw import kit
from ladder._draw.style import MUTED, Figure, blank_figure, styled
from ladder._sim.stages import Hold

_MOST_FILLS = 12
_MOST_ACTORS = 5
_BAR = 0.8  # of a row's height
_NOTE = (
    "One block's first fills, each numbered, in the order in which the simulator ran them. A "
    "producer holds a stage from its first copy until it is first read, and a consumer until its "
    "last read is complete. It is an order, not a time: a GPU may take any that the barriers allow."
)


def _actor(hold: Hold) -> str:
    first, last = hold.warps[0], hold.warps[-1]
    return f"{hold.role}\n" + (f"warp {first}" if first == last else f"warps {first}–{last}")


def _draw_run(axes: Axes, name: str, holds: Sequence[Hold], actors: Sequence[str]) -> None:
    axes.set_title(name if holds else f"{name} has no stages", fontsize=9.5)
    if not holds:
        axes.set_axis_off()
        return
    events = sorted({event for hold in holds for event in (hold.start, hold.end)})
    stages = 1 + max(hold.stage for hold in holds)
    band = stages + 0.7  # each actor has a row for each stage, and a gap
    for hold in holds:
        start, end = events.index(hold.start), events.index(hold.end)
        top = actors.index(_actor(hold)) * band + hold.stage - _BAR / 2
        size = (max(end - start, 0.8), _BAR)
        kit.box(axes, (start, top), size, look=hold.stage, text=str(hold.fill), fontsize=7)
    rows = [
        (i * band + stage, f"stage {stage}") for i in range(len(actors)) for stage in range(stages)
    ]
    axes.set_yticks(*zip(*rows, strict=True), fontsize=7, color=MUTED)
    for i, actor in enumerate(actors):
        middle = (0, i * band + (stages - 1) / 2)
        place: dict[str, Any] = {
            "xycoords": ("axes fraction", "data"),
            "textcoords": "offset points",
        }
        axes.annotate(actor, middle, (-40, 0), ha="right", va="center", fontsize=8.5, **place)
        if i > 0:
            axes.axhline(i * band - 0.85, color=MUTED, linewidth=0.5)
    axes.set(xlim=(-0.5, len(events)), ylim=(len(actors) * band - 1, -0.7), xticks=[])
    axes.set_xlabel("order of events →", fontsize=8, color=MUTED)
    axes.tick_params(left=False)
    axes.grid(False)


@styled
def draw(names: Sequence[str], pipelines: Sequence[Sequence[Hold]]) -> Figure:
    runs = []
    for pipeline in pipelines:
        in_order = sorted(pipeline, key=lambda hold: (hold.role != "producer", hold.warps.start))
        actors = list(dict.fromkeys(map(_actor, in_order)))[:_MOST_ACTORS]
        holds = [each for each in pipeline if each.fill < _MOST_FILLS and _actor(each) in actors]
        stages = 1 + max((hold.stage for hold in holds), default=0)
        runs.append((holds, actors, 0.4 + len(actors) * max(0.19 * (stages + 0.7), 0.42)))
    heights = [height for *_, height in runs]
    figure = blank_figure("Who holds which stage", note=_NOTE, height=1.2 + sum(heights))
    panels = figure.subplots(len(runs), squeeze=False, height_ratios=heights)[:, 0]
    for axes, name, (holds, actors, _) in zip(panels, names, runs, strict=True):
        _draw_run(axes, name, holds, actors)
    return figure
