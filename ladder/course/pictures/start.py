"""Chapter 0: the problem, the machine, and the way from a file to an operator."""

from ladder._draw import kit
from ladder._draw.style import MUTED, Figure, styled


@styled
def dot_product() -> Figure:
    m, n, k, row, col = 6, 8, 5, 2, 5
    figure, axes = kit.canvas("One element of C is a row of A times a column of B", 36, 14.5)
    a, b, c = kit.product(axes, (3, 1.2), m, n, k)
    a.fill(row, None, look=0)
    b.fill(None, col, look=1)
    c.fill(row, col, look=2, solid=True)
    a.label(below="M × K")
    b.label(above="K × N")
    c.label(below="M × N")
    kit.arrow(axes, a.at(row + 0.5, k), c.at(row + 0.5, col))
    kit.arrow(axes, b.at(k, col + 0.5), c.at(row, col + 0.5))

    kit.write(axes, (20.5, 4.2), "In memory, A's rows follow one another:", ha="left")
    memory = kit.matrix(axes, (20.5, 5.3), 1, m * k, cell=(0.5, 1))
    memory.rule(1, k)
    memory.fill(0, range(row * k, (row + 1) * k), look=0)
    for index in range(m):
        kit.write(axes, memory.at(1.6, (index + 0.5) * k), f"row {index}", fontsize=8)
    kit.write(axes, (20.5, 9), "A[i][k] is a[i * lda + k],", ha="left", family="monospace")
    kit.write(axes, (20.5, 10), "where lda is the distance between rows.", ha="left")
    return figure


@styled
def threads() -> Figure:
    figure, axes = kit.canvas("A grid of blocks, a block of warps, a warp of lanes", 60, 17)
    grid = kit.matrix(axes, (1, 3), 3, 4, cell=(3.6, 3.6))
    grid.fill(1, 3, look=0)
    grid.number(lambda y, x: f"{x}, {y}", fontsize=8.5)
    grid.label(above="The grid, by blockIdx.x, y", below="Blocks run in any order, on any SM")

    block = kit.matrix(axes, (26, 3), 8, 32, cell=(1, 1.35))
    block.rule(1, 32)
    block.fill(2, None, look=1)
    block.fill(2, 20, look=2, solid=True)
    block.label(
        above="A block of 32 × 8: threadIdx.x runs across, threadIdx.y down",
        below="A warp is 32 threads, its lanes, that execute together",
    )
    for warp in range(8):
        kit.write(axes, block.at(warp + 0.5, -0.4), f"warp {warp}", ha="right", fontsize=8)
    kit.arrow(axes, grid.at(1.5, 4), (21.3, grid.at(1.5, 4)[1]))
    return figure


@styled
def memories() -> Figure:
    note = "The sizes are an H100's and the waits are rough. Other cards have the same shape."
    figure, axes = kit.canvas("The nearer the memory, the smaller and faster", 64, 21, note=note)
    for x in (1, 14.5, 31.5):
        kit.box(axes, (x, 0.5), (12.5, 11.5))
        kit.write(axes, (x + 6.25, 1.8), "SM", fontweight="bold")
        kit.box(axes, (x + 0.7, 3), (11.1, 2.2), text="arithmetic units", look=2)
        kit.box(axes, (x + 0.7, 5.7), (11.1, 2.2), text="registers", look=0)
        kit.box(axes, (x + 0.7, 8.4), (11.1, 3), text="L1 cache and\nshared memory", look=0)
    kit.write(axes, (29.25, 6), "…", fontsize=14)
    kit.box(axes, (1, 13), (43, 2.6), text="L2 cache", look=1)
    kit.box(axes, (1, 16.6), (43, 3.6), text="DRAM, or global memory: where tensors live", look=1)
    facts = {
        6.8: "256 KiB per SM, no wait",
        9.9: "256 KiB per SM, 30 cycles",
        14.3: "50 MiB, 250 cycles",
        18.4: "80 GiB, 500 cycles or more",
    }
    for y, text in facts.items():
        kit.write(axes, (45.5, y), text, ha="left", color=MUTED)
    return figure


@styled
def build() -> Figure:
    figure, axes = kit.canvas("One build, two ways to run it", 78, 13)
    kit.box(axes, (0.5, 4.5), (12, 4), text="01_naive.cu", look=2, family="monospace")
    kit.arrow(axes, (12.5, 6.5), (20.5, 6.5), text="ninja runs\nnvcc")
    kit.box(axes, (20.5, 4.5), (5.5, 4), text="PTX", look=2)
    routes = (
        (0.8, "the GPU runs it,\nfrom the extension", "CUDA"),
        (8.2, "the simulator\ninterprets it", "CPU"),
    )
    for look, (y, runner, tensors) in enumerate(routes):
        kit.arrow(axes, (26, 6.5), (30.5, y + 2))
        kit.box(axes, (30.5, y), (13.5, 4), text=runner, look=look)
        kit.arrow(axes, (56.5, 6.5), (44, y + 2), text=f"{tensors} tensors")
    kit.box(axes, (56.5, 4.5), (21, 4), text="torch.ops.ladder.naive", family="monospace")
    return figure
