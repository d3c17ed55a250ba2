"""Chapter 9: loading against computing, with one buffer and with several."""

from ladder._draw import kit
from ladder._draw.kit import Span
from ladder._draw.style import Figure, styled

_TILES = 4
_LOAD, _MATH = 2, 3  # how long each takes for one tile


def _spans(kind: str, first: int, every: int, length: int) -> list[Span]:
    starts = (first + tile * every for tile in range(_TILES))
    return [Span(start, start + length, kind, f"tile {i}") for i, start in enumerate(starts)]


def overlap() -> Figure:
    lanes = {
        "One buffer": [],
        "memory": _spans("load", 0, _LOAD + _MATH, _LOAD),
        "FMA units": _spans("compute", _LOAD, _LOAD + _MATH, _MATH),
        "Two buffers": [],
        "memory ": [
            Span(0, _LOAD, "load", "tile 0"),
            *(
                Span(_LOAD + i * _MATH, 2 * _LOAD + i * _MATH, "load", f"tile {i + 1}")
                for i in range(_TILES - 1)
            ),
        ],
        "FMA units ": _spans("compute", _LOAD, _MATH, _MATH),
    }
    note = "A sketch, not a measurement. With two buffers, only the first load is waited for."
    return kit.timeline("One block's first four tiles of K", lanes, note=note)


@styled
def rotation(stages: int) -> Figure:
    """What each stage holds during the first iterations of the loop."""
    iterations = stages + 1
    note = "The stage that was read in one iteration is the one that is refilled in the next."
    figure, axes = kit.canvas(f"A pipeline of {stages} stages", 40, 3 + 2.6 * stages, note=note)
    width = 35 / iterations
    for stage in range(stages):
        kit.write(axes, (4, 3.4 + 2.6 * stage), f"stage {stage}", ha="right")
    for iteration in range(iterations):
        x = 4.8 + iteration * width
        kit.write(axes, (x + width / 2 - 0.3, 1.2), f"iteration {iteration}")
        for ahead in range(stages):
            tile = iteration + ahead
            state, look = ("read", 1) if ahead == 0 else ("in flight", None)
            if ahead == stages - 1:
                state, look = "copy starts", 0
            corner = x, 2.3 + 2.6 * (tile % stages)
            kit.box(axes, corner, (width - 0.6, 2.2), text=f"tile {tile}: {state}", look=look)
    return figure
