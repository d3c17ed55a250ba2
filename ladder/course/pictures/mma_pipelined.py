"""Chapter 13: stages in time, and the formats that a tensor core takes."""

from collections.abc import Mapping

from ladder._draw import kit
from ladder._draw.plots import plain_ticks
from ladder._draw.style import MUTED, PAPER, Figure, look, new_figure, styled
from ladder.course.pictures._bits import Field, word

_TILES = 6
_COPY = 2  # in units of the time that a tile takes to multiply
_FORMATS = {"fp32": (8, 23), "tf32": (8, 10), "fp16": (5, 10), "bf16": (8, 7)}


def _pipeline(count: int) -> list[list[kit.Span]]:
    """What each stage holds. A copy starts as soon as its stage is free."""
    stages: list[list[kit.Span]] = [[] for _ in range(count)]
    done = 0.0
    for tile in range(_TILES):
        spans = stages[tile % count]
        free = spans[-1].end if spans else 0.0
        start = max(done, free + _COPY)
        done = start + 1
        spans.append(kit.Span(free, free + _COPY, "on its way", str(tile)))
        spans.append(kit.Span(start, done, "being multiplied", str(tile)))
    return stages


@styled
def stages() -> Figure:
    lanes: dict[str, list[kit.Span]] = {}
    for count, heading in enumerate(("One stage", "Two stages", "Three stages"), start=1):
        pipeline = _pipeline(count)
        lanes[heading] = []
        lanes |= {f"copies to stage {n} of {count}": s[::2] for n, s in enumerate(pipeline, 1)}
        multiplied = [span for spans in pipeline for span in spans[1::2]]
        lanes[f"tensor cores, {heading.lower()}"] = multiplied
    note = f"A sketch, in which a tile takes {_COPY} times as long to arrive as to multiply."
    return kit.timeline(f"{_TILES} tiles along K", lanes, note=note)


@styled
def formats() -> Figure:
    figure, axes = kit.canvas("The exponent sets the range, and the fraction the precision", 37, 9)
    for row, (name, (exponent, fraction)) in enumerate(_FORMATS.items()):
        fields = [Field(1, "±"), Field(exponent, f"exponent: {exponent}", 0)]
        fields.append(Field(fraction, f"fraction: {fraction}", 1))
        if name == "tf32":
            fields.append(Field(13, "stored, but ignored"))
        word(axes, (11 - exponent, 0.5 + 2.1 * row), fields, bit=(1, 1.6))
        kit.write(axes, (0, 1.3 + 2.1 * row), name, ha="left", fontweight="bold")
    return figure


@styled
def menu(found: Mapping[str, Mapping[str, float]], *, note: str = "") -> Figure:
    """Each format's "TFLOP/s" and "cuBLAS TFLOP/s" against its "error"."""
    figure, axes = new_figure("Speed against error", note=note, height=4.2)
    for index, (name, each) in enumerate(found.items()):
        colour, error = look(index).colour, each["error"]
        speeds = each["TFLOP/s"], each["cuBLAS TFLOP/s"]
        axes.plot((error, error), speeds, color=colour, linewidth=0.8)
        axes.plot(error, speeds[1], "o", color=colour, markerfacecolor=PAPER, markersize=9)
        axes.plot(error, speeds[0], "o", color=colour)
        axes.annotate(name, (error, speeds[0]), (-9, 0), textcoords="offset points", ha="right")
    axes.plot([], "o", color=MUTED, label="our rung")
    axes.plot([], "o", color=MUTED, markerfacecolor=PAPER, markersize=9, label="cuBLAS's speed")
    axes.set(xscale="log", xlabel="relative error", ylabel="TFLOP/s", xmargin=0.12)
    plain_ticks(axes.xaxis)
    axes.set_ylim(bottom=0)
    axes.grid()
    axes.legend(loc="upper left")
    return figure
