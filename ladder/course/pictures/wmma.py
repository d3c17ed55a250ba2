"""Chapter 11: what one tensor-core instruction does, and how a warp's tile is made of them."""

from collections.abc import Mapping

from ladder._draw import kit
from ladder._draw.style import Figure, styled

_FRAGMENT = 16


@styled
def instructions() -> Figure:
    note = "One call of WMMA is two MMAs: the second does the white halves."
    figure, axes = kit.canvas("What one instruction does, for one warp", 80, 42, note=note)

    kit.write(axes, (1, 1), "FFMA: 32 multiply-adds", ha="left", fontsize=10.5)
    a, b, c = kit.product(axes, (6, 20), 4, 8, 1, gap=1.5)
    for look, operand in enumerate((a, b, c)):
        operand.fill(None, None, look=look, text=" ")
        operand.rule(1, 1, width=0.3)
    c.label(below="one accumulator for each lane")

    kit.write(axes, (36, 1), "MMA, m16n8k16: 2,048 multiply-adds", ha="left", fontsize=10.5)
    a, b, c = kit.product(axes, (39, 5), 16, 16, 16, gap=1.5)
    a.fill(None, None, look=0, text=" ")
    b.fill(None, range(8), look=1, text=" ")
    c.fill(None, range(8), look=2, text=" ")
    for operand in (a, b, c):
        operand.rule(1, 1, width=0.3)
    a.label(below="16 × 16")
    kit.write(axes, b.at(-1.3, 4), "16 × 8")
    kit.write(axes, c.at(17.5, 4), "16 × 8, in fp32")
    return figure


@styled
def warp_tile(config: Mapping[str, int]) -> Figure:
    bm, bn, bk, wm, wn = (config[size] // _FRAGMENT for size in ("BM", "BN", "BK", "WM", "WN"))
    width, height = 2.4 * (bk + bn), bk + bm + 2
    note = "Each square is a fragment of 16 × 16. Heavy lines part the warps' tiles."
    figure, axes = kit.canvas("One warp, at one step of 16 along K", width, height, note=note)
    a, b, c = kit.product(axes, (1, 0.7), bm, bn, bk, gap=0.5)
    c.rule(wm, wn, width=1.6)
    a.fill(range(wm), 0, look=0)
    b.fill(0, range(wn), look=1)
    c.fill(range(wm), range(wn), look=2)
    keys = (
        f"{wm} fragments of A are loaded",
        f"{wn} fragments of B are loaded",
        f"{wm * wn} accumulator fragments stay in registers",
    )
    for look, key in enumerate(keys):
        x, y = c.at(1.5 * look, bn + 2)
        kit.box(axes, (x, y), (1, 1), look=look)
        kit.write(axes, (x + 1.4, y + 0.5), key, ha="left")
    return figure
