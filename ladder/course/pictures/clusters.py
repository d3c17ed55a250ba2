"""Chapter 17: one read for two blocks."""

from ladder._draw import kit
from ladder._draw.style import Figure, styled

_BOXES = 4  # in a tile of B


@styled
def multicast() -> Figure:
    note = "Each box of B has the colour of the block that asks for it. Both blocks receive it."
    figure, axes = kit.canvas(
        "One stage of a cluster: B is read once, and arrives twice", 64, 23, note=note
    )
    kit.box(axes, (0, 8.5), (64, 6))
    kit.write(axes, (2, 11.5), "L2", fontweight="bold")
    for rank, (y, edge, reach) in enumerate(((1, 8.5, 5), (18, 14.5, 18))):
        kit.write(axes, (0, y + 2), f"Block {rank}", ha="left", fontweight="bold")
        x = 8 + 11 * rank
        for top in (y, 9.5):
            kit.box(axes, (x, top), (10, 4), text=f"A for block {rank}", look=rank)
        kit.arrow(axes, (x + 5, edge + (1, -1)[rank]), (x + 5, reach))
        for box in range(_BOXES):
            kit.box(axes, (36 + 6.5 * box, y), (5, 4), text=f"B {box}", look=box % 2)
            middle = 38.5 + 6.5 * box
            kit.arrow(axes, (middle, edge + (1, -1)[rank]), (middle, reach))
    for box in range(_BOXES):
        kit.box(axes, (36 + 6.5 * box, 9.5), (5, 4), text=f"B {box}", look=box % 2)
    return figure
