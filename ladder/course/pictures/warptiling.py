"""Chapter 8: the tiles of a block, a warp and a thread, and the order of a warp's lanes."""

from collections.abc import Mapping
from itertools import product

from ladder._draw import kit
from ladder._draw.style import Figure, styled

_LANE_ROWS, _LANE_COLS = 4, 8
_SQUARE = 4  # outputs along a side: one vector


@styled
def three_tiles(config: Mapping[str, int]) -> Figure:
    bm, bn, tm, tn = (config[name] for name in ("BM", "BN", "TM", "TN"))
    wm, wn = _LANE_ROWS * tm, _LANE_COLS * tn
    cell, zoom = 40 / bn, 40 / wn
    note = "Lane 0's thread tile is solid, and so are the vectors of A and B that it reads."
    height = 12 + max(bm * cell, wm * zoom)
    figure, axes = kit.canvas("Block, warp and thread", 100, height, note=note)

    block = kit.matrix(axes, (1, 7), bm, bn, cell=(cell, cell), grid=False)
    corners = product(range(0, bm, wm), range(0, bn, wn))
    for number, (row, col) in enumerate(corners):
        area = range(row, row + wm), range(col, col + wn)
        block.fill(*area, look=None if number else 2, text=f"warp {number}")
    block.label(below=f"a block's tile: {bm} × {bn}")

    warp = kit.matrix(axes, (56, 7), wm, wn, cell=(zoom, zoom), grid=False)
    a = kit.matrix(axes, (53, 7), wm, 1, cell=(1.5, zoom), grid=False)
    b = kit.matrix(axes, (56, 4), 1, wn, cell=(zoom, 1.5), grid=False)
    warp.fill(None, None, look=2, text=" ")
    down, across = _LANE_ROWS * _SQUARE, _LANE_COLS * _SQUARE
    for row, col in product(range(0, wm, down), range(0, wn, across)):
        rows, cols = range(row, row + _SQUARE), range(col, col + _SQUARE)
        warp.fill(rows, cols, look=2, solid=True)
        a.fill(rows, None, look=0, solid=True)
        b.fill(None, cols, look=1, solid=True)
    for drawn in (warp, a, b):
        drawn.rule(_SQUARE, _SQUARE, width=0.4)
    warp.rule(down, across, width=1.4)
    warp.label(below=f"a warp's tile: {wm} × {wn}. A thread has {tm} × {tn} of it")
    a.label(left="A")
    b.label(above="B")
    kit.arrow(axes, block.at(0, wn / 2), a.at(0, 0), bend=-0.25)
    return figure


@styled
def lane_orders() -> Figure:
    note = "Lanes in a row read the same vector of A, and lanes in a column the same vector of B."
    figure, axes = kit.canvas("Two ways to number a 4 × 8 grid", 22, 6.6, note=note)
    orders = (
        (1, "In reading order", "B: not in pairs, 4 wavefronts", lambda row, col: row * 8 + col),
        (13, "Paired", "B: in pairs, 2 wavefronts", lambda r, c: r // 2 * 16 + c * 2 + r % 2),
    )
    for x, name, cost, lane_at in orders:
        grid = kit.matrix(axes, (x, 1), _LANE_ROWS, _LANE_COLS)
        for row, col in product(range(_LANE_ROWS), range(_LANE_COLS)):
            if lane_at(row, col) < 4:
                grid.fill(row, col, look=2, text=" ")
        grid.number(lane_at, fontsize=9)
        grid.label(above=name, below=f"A: in pairs, 2 wavefronts\n{cost}")
    return figure
