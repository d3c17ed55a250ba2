"""Chapter 16: what happens between two tiles, and the order in which tiles are taken."""

from collections.abc import Mapping, Sequence

from ladder._draw import kit
from ladder._draw.kit import Span
from ladder._draw.style import Figure, styled

Tile = Sequence[int]  # its row and column, counted in tiles


@styled
def between_tiles() -> Figure:
    lanes = {
        "New blocks": [],
        "15: producer": [Span(0, 3, "load", "tile 1"), Span(7.5, 13, "load", "tile 2")],
        "15: consumers": [
            Span(0, 4.5, "multiply", "tile 1"),
            Span(4.5, 6.5, "store", "tile 1"),
            Span(6.5, 7.5, "new block"),
            Span(8.5, 13, "multiply", "tile 2"),
        ],
        "One that stays": [],
        "16: producer": [Span(0, 3, "load", "tile 1"), Span(3, 13, "load", "tile 2")],
        "16: consumers": [
            Span(0, 4.5, "multiply", "tile 1"),
            Span(4.5, 5.7, "store"),
            Span(5.7, 13, "multiply", "tile 2"),
        ],
        "16: TMA": [Span(4.8, 7.5, "store", "tile 1")],
    }
    note = "A sketch. The tensor cores work only while the consumers multiply."
    return kit.timeline("One SM, between two tiles of C", lanes, note=note)


@styled
def first_waves(waves: Mapping[str, Sequence[Tile]], *, down: int, across: int) -> Figure:
    """The tiles in work at one time under each order, in a C of `down` × `across` wide tiles."""
    side = 2 * across + 12
    note = "The bars beside C are the rows of A and the columns of B that those tiles read."
    title = "The tiles of C that are in work at one time"
    figure, axes = kit.canvas(title, side * len(waves), down + 11, note=note)
    for index, (heading, tiles) in enumerate(waves.items()):
        left = index * side + 3
        c = kit.matrix(axes, (left + 4, 5), down, across, cell=(2, 1))
        a = kit.matrix(axes, (left, 5), down, 1, cell=(3, 1), grid=False)
        b = kit.matrix(axes, (left + 4, 1), 1, across, cell=(2, 3), grid=False)
        for row, col in tiles:
            c.fill(row, col, look=2, text=" ")
        for row in {row for row, _ in tiles}:
            a.fill(row, 0, look=0, solid=True)
        for col in {col for _, col in tiles}:
            b.fill(0, col, look=1, solid=True)
        a.label(left="A")
        b.label(right="B")
        c.label(below=heading)
    return figure
