"""Chapter 3: tiles that slide along K, and the barriers between them."""

from ladder._draw import kit
from ladder._draw.kit import Span
from ladder._draw.style import Figure, styled

_TILE, _M, _N, _K = 4, 12, 12, 12


def _tile(index: int) -> range:
    return range(index * _TILE, (index + 1) * _TILE)


@styled
def sliding_tiles() -> Figure:
    note = (
        f"Tiles are drawn {_TILE} × {_TILE}, and start at step k0. One thread uses what is solid."
    )
    figure, axes = kit.canvas("One block, on the second of three iterations", 54, 27, note=note)
    a, b, c = kit.product(axes, (2, 1), _M, _N, _K)
    for step in range(_K // _TILE):
        now = step == 1
        a.fill(_tile(1), _tile(step), look=0 if now else None, text=f"k0 = {step * _TILE}")
        b.fill(_tile(step), _tile(1), look=1 if now else None, text=f"k0 = {step * _TILE}")
    c.fill(_tile(1), _tile(1), look=2)
    c.fill(_TILE + 1, _TILE + 2, look=2, solid=True)
    for whole in (a, b, c):
        whole.rule(_TILE, _TILE)

    cell = 2.0
    a_tile = kit.matrix(axes, (34, 14), _TILE, _TILE, cell=(cell, cell))
    b_tile = kit.matrix(axes, (44, 3.5), _TILE, _TILE, cell=(cell, cell))
    acc = kit.matrix(axes, (44, 14), _TILE, _TILE, cell=(cell, cell))
    for look, (tile, rows, cols) in enumerate(((a_tile, 1, None), (b_tile, None, 2), (acc, 1, 2))):
        tile.fill(None, None, look=look, text=" ")
        tile.fill(rows, cols, look=look, solid=True)
    a_tile.label(below="a_tile\nshared memory")
    b_tile.label(above="b_tile\nshared memory")
    acc.label(below="acc\na register in each thread")
    kit.arrow(axes, b.at(_TILE + 0.6, 2 * _TILE), b_tile.at(1.05, 0), text="copied once")
    kit.arrow(axes, a.at(2 * _TILE, 1.5 * _TILE), a_tile.at(_TILE, 0), bend=0.22)
    return figure


def _warp(*steps: tuple[str, float, int]) -> list[Span]:
    """Steps end to end: each is what the warp does, for how long, and in which iteration."""
    spans: list[Span] = []
    for kind, length, iteration in steps:
        start = spans[-1].end if spans else 0
        label = f"iteration {iteration}" if iteration else ""
        spans.append(Span(start, start + length, kind, label))
    return spans


def barriers() -> Figure:
    write, read, wait = "writes its part", "reads both tiles", "waits at a barrier"
    lanes = {
        "With both barriers": [],
        "an early warp": _warp(
            (write, 2, 1), (wait, 2, 0), (read, 3, 1), (wait, 3, 0), (write, 2, 2)
        ),
        "a late warp": _warp((write, 4, 1), (read, 6, 1), (write, 4, 2)),
        "Without the first": [],
        "reads too soon": _warp((write, 2, 1), (read, 3, 1)),
        "is still writing": _warp((write, 4, 1)),
        "Without the second": [],
        "overwrites too soon": _warp((write, 2, 1), (wait, 2, 0), (read, 3, 1), (write, 2, 2)),
        "is still reading": _warp((write, 4, 1), (read, 6, 1)),
    }
    note = "If either barrier is missing, one warp can read a tile while another is writing it."
    return kit.timeline("Two warps of one block", lanes, note=note)
