"""Chapter 12: which lane holds what, which lane points where, and the swizzle."""

from collections.abc import Callable

from matplotlib.axes import Axes

from ladder._draw import kit
from ladder._draw.style import MUTED, Figure, styled
from ladder.course.pictures._bits import Field, word

_CELL = (1.25, 1.0)
_SIDE = 8  # of the matrices that ldmatrix moves, and the chunks in 128 bytes


def _holder(row: int, col: int) -> int:
    """The lane that holds an element of an 8 × 8 matrix."""
    return row % _SIDE * 4 + col % _SIDE // 2


def _operand(
    axes: Axes, x: float, cols: int, registers: list[str], lane_of: Callable[[int, int], int]
) -> kit.Matrix:
    """A matrix of 16 rows, whose 8 × 8 parts go down and then across."""
    drawn = kit.matrix(axes, (x, 2), 16, cols, cell=_CELL)
    for index, name in enumerate(registers):
        top, left = index % 2 * _SIDE, index // 2 * _SIDE
        drawn.fill(range(top, top + _SIDE), range(left, left + _SIDE), look=index, text=" ")
        kit.write(axes, drawn.at(16.7 if top else -0.7, left + 4), name, family="monospace")
    drawn.number(lane_of)
    for row in range(16):
        for col in range(cols):
            if lane_of(row, col) == 5:
                drawn.outline(row, col, width=1.3)
    return drawn


@styled
def holders() -> Figure:
    note = "Each number is a lane, and each colour a part of its registers. Lane 5 is outlined."
    figure, axes = kit.canvas("Who holds what in mma.sync m16n8k16", 52, 20, note=note)
    _operand(axes, 2, 16, ["a[0]", "a[1]", "a[2]", "a[3]"], _holder).label(left="A")
    _operand(axes, 26, 8, ["b0", "b1"], lambda row, col: _holder(col, row)).label(left="B")
    _operand(axes, 41, 8, ["acc[0], [1]", "acc[2], [3]"], _holder).label(left="C")
    return figure


@styled
def pointers() -> Figure:
    figure, axes = kit.canvas("One ldmatrix reads a fragment of A", 56, 22)
    chunks = kit.matrix(axes, (2, 2), 16, 2, cell=(10, 1))
    for index in range(4):
        top = index % 2 * _SIDE
        chunks.fill(range(top, top + _SIDE), index // 2, look=index, text=" ")
    chunks.number(lambda row, col: f"lane {16 * col + row}")
    chunks.outline(5, 0, width=1.3)
    kit.write(axes, chunks.at(18.5, 1), "Shared memory: who points at each 16 bytes")
    kit.arrow(axes, (24, 10), (32, 10))
    held = _operand(axes, 34, 16, ["a[0]", "a[1]", "a[2]", "a[3]"], _holder)
    kit.write(axes, held.at(18.5, 8), "Registers: who receives each value")
    return figure


@styled
def address_bits() -> Figure:
    figure, axes = kit.canvas("A byte's address in a tile with rows of 128 bytes", 60, 17)
    rest, within = Field(3, "row / 8"), Field(4, "byte in the chunk")
    row, bit = Field(3, "row % 8", 0), (3.8, 2.6)
    plain = word(axes, (9, 2.5), [rest, row, Field(3, "chunk", 1), within], bit=bit)
    mixed = word(axes, (9, 10.5), [rest, row, Field(3, "chunk ^ row % 8", 2), within], bit=bit)
    plain.label(left="plain")
    mixed.label(left="swizzled")
    for col in range(plain.cols):
        kit.write(axes, plain.at(-0.35, col + 0.5), str(plain.cols - 1 - col), color=MUTED)
    kit.write(axes, plain.at(-0.35, -0.5), "bit", color=MUTED)
    for middle in (3.5, 4.5, 5.5):
        kit.arrow(axes, plain.at(1, middle), mixed.at(0, middle + 2.9))
        kit.arrow(axes, plain.at(1, middle + 3), mixed.at(0, middle + 3))
    kit.write(axes, plain.at(2, 9), "exclusive or, bit by bit", ha="left")
    axes.plot(*zip(mixed.at(1.3, 6), mixed.at(1.3, 11), strict=True), color=MUTED)
    kit.write(axes, mixed.at(1.8, 8.5), "bits 2 to 6 choose the bank")
    return figure


def _places(axes: Axes, x: float, heading: str, chunk_at: Callable[[int, int], int]) -> None:
    drawn = kit.matrix(axes, (x, 2), _SIDE, _SIDE, cell=(2.6, 1.5))
    for row in range(_SIDE):
        kit.write(axes, drawn.at(row + 0.5, -0.2), f"row {row}", ha="right", fontsize=8)
        for place in range(_SIDE):
            if chunk_at(row, place) == 2:
                drawn.fill(row, place, look=1, text=" ")
    for place in range(_SIDE):
        banks = f"{4 * place}–{4 * place + 3}"
        kit.write(axes, drawn.at(_SIDE + 0.5, place + 0.5), banks, fontsize=7, color=MUTED)
    kit.write(axes, drawn.at(_SIDE + 1.3, _SIDE / 2), "banks", color=MUTED)
    drawn.number(chunk_at, fontsize=9)
    drawn.label(above=heading)


@styled
def places() -> Figure:
    note = "Each square is 16 bytes, with its chunk's number. The shaded ones are read together."
    figure, axes = kit.canvas("Where chunk 2 of eight rows is kept", 54, 17, note=note)
    _places(axes, 4, "Plain: eight wavefronts", lambda row, place: place)
    _places(axes, 32, "Swizzled: one wavefront", lambda row, place: place ^ row)
    return figure
