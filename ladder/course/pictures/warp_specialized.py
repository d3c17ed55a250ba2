"""Chapter 15: the roles in a block, and the phases of its barriers."""

from ladder._draw import kit
from ladder._draw.style import Figure, styled

_STAGES, _TILES = 2, 6
_COPY, _MULTIPLY = 0.8, 1.0


@styled
def roles() -> Figure:
    figure, axes = kit.canvas("One producer, a pipeline of stages, and two consumers", 64, 20)
    kit.box(axes, (0, 6), (12, 8), text="Producer\n\none thread\nstarts the copies", look=0)
    kit.box(axes, (25, 1), (14, 18))
    states = (("being read", 2), ("full", 2), ("landing", 0), ("empty", None))
    for stage, (state, look) in enumerate(states):
        kit.box(axes, (26, 2 + 4.2 * stage), (12, 3.4), text=f"stage {stage}: {state}", look=look)
    for index, rows in enumerate(("0–63", "64–127")):
        kit.box(axes, (52, 3 + 7.5 * index), (12, 6.5), text=f"Consumer\n\nrows {rows}", look=1)
    kit.arrow(axes, (12, 8), (25, 8), text="TMA")
    kit.arrow(axes, (39, 8), (52, 8), text="full[stage]")
    kit.arrow(axes, (52, 12), (39, 12), text="8 warps arrive")
    kit.arrow(axes, (25, 12), (12, 12), text="empty[stage]")
    return figure


def _phases(ends: list[float]) -> list[kit.Span]:
    kinds = "even phase", "odd phase"
    spans = enumerate(zip([0.0, *ends], ends, strict=False))
    return [kit.Span(start, end, kinds[n % 2], f"phase {n}") for n, (start, end) in spans]


@styled
def phases() -> Figure:
    copies: list[kit.Span] = []
    products: list[kit.Span] = []
    for tile in range(_TILES):
        emptied = products[tile - _STAGES].end if tile >= _STAGES else tile * _COPY
        copies.append(kit.Span(emptied, emptied + _COPY, "copy", f"tile {tile}"))
        start = max(copies[-1].end, products[-1].end if products else 0)
        products.append(kit.Span(start, start + _MULTIPLY, "wgmma", f"tile {tile}"))
    lanes: dict[str, list[kit.Span]] = {}
    for stage in range(_STAGES):
        filled, read = copies[stage::_STAGES], products[stage::_STAGES]
        lanes[f"Stage {stage}"] = []
        lanes[f"stages[{stage}]"] = filled + read
        lanes[f"full[{stage}]"] = _phases([span.end for span in filled])
        lanes[f"empty[{stage}]"] = _phases([span.end for span in read])
    note = "A wgmma waits for a phase of “full” to end, and a copy for a phase of “empty”."
    return kit.timeline(f"Three phases of a pipeline of {_STAGES} stages", lanes, note=note)
