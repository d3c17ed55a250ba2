"""Chapter 10: the two ways to read a matrix, tiles that do not fit, and slices of K."""

from ladder._draw import kit
from ladder._draw.style import Figure, styled


@styled
def two_readings() -> Figure:
    figure, axes = kit.canvas("The same six floats, read in two ways", 30, 7.5)
    rows = kit.matrix(axes, (2, 2.2), 2, 3, cell=(1.4, 1.4))
    memory = kit.matrix(axes, (10.8, 2.9), 1, 6, cell=(1.4, 1.4))
    columns = kit.matrix(axes, (24, 1.5), 3, 2, cell=(1.4, 1.4))
    for run in range(2):
        rows.fill(run, None, look=run, text=" ")
        memory.fill(0, range(3 * run, 3 * run + 3), look=run, text=" ")
        columns.fill(None, run, look=run, text=" ")
    rows.number(lambda row, col: 3 * row + col, fontsize=10)
    memory.number(lambda _, col: col, fontsize=10)
    columns.number(lambda row, col: row + 3 * col, fontsize=10)
    rows.label(above="torch sees A", below="row-major")
    memory.label(above="memory")
    columns.label(above="cuBLAS sees A transposed", below="column-major")
    kit.arrow(axes, (10.2, 3.6), (6.8, 3.6))
    kit.arrow(axes, (19.8, 3.6), (23.4, 3.6))
    return figure


@styled
def quantisation() -> Figure:
    figure, axes = kit.canvas("Two ways to pay for work that is not done", 62, 19)
    tiles = kit.matrix(axes, (4, 3), 12, 18, grid=False)
    tiles.fill(None, None, look=1)
    tiles.fill(range(9), range(13), look=0, text=" ")
    tiles.rule(4, 6)
    tiles.outline(range(9), range(13))
    tiles.label(above="Tile quantisation", below="C is a little over 2 × 2 tiles, and takes 3 × 3")

    sms, count = 4, 9
    waves = kit.matrix(axes, (35, 3), sms, 3, cell=(8, 3), grid=False)
    for place in range(sms * 3):
        wave, sm = divmod(place, sms)
        busy = place < count
        waves.fill(sm, wave, look=0 if busy else 1, text=f"tile {place}" if busy else "")
    for sm in range(sms):
        kit.write(axes, waves.at(sm + 0.5, -0.1), f"SM {sm}", ha="right")
    waves.rule(1, 1)
    waves.label(above="Wave quantisation", below=f"{count} tiles on {sms} SMs take 3 waves")
    return figure


@styled
def slices() -> Figure:
    count, side, depth = 3, 5, 6
    note = "Each slice is a smaller product, with blocks of its own. A second kernel adds them up."
    figure, axes = kit.canvas(f"Split-K, with {count} slices", 62, 23, note=note)
    a = kit.matrix(axes, (2, 9), side, count * depth, grid=False)
    b = kit.matrix(axes, (23, 2.5), count * depth, side, grid=False)
    c = kit.matrix(axes, (54, 9), side, side, grid=False)
    a.label(above="A", below="K")
    b.label(above="B")
    c.label(above="C")
    kit.write(axes, (21.5, 11.5), "×", fontsize=12)
    for index in range(count):
        steps = range(index * depth, (index + 1) * depth)
        a.fill(None, steps, look=index, text=f"slice {index}")
        b.fill(steps, None, look=index, text=f"slice {index}")
        y = 3 + index * depth
        kit.box(axes, (38, y), (side, side), look=index, text=f"partial\nsums {index}")
        kit.arrow(axes, (29, y + side / 2), (37, y + side / 2))
        kit.arrow(axes, (44, y + side / 2), (53, 10.5 + index))
    kit.write(axes, (40.5, 1.8), "workspace")
    kit.write(axes, (49, 5.8), "add")
    return figure
