"""Chapter 7: what the five sizes mean."""

from ladder._draw import kit
from ladder._draw.style import INK, Figure, styled

_BM, _BN, _BK, _TM, _TN = 12, 20, 5, 4, 2


@styled
def five_sizes() -> Figure:
    figure, axes = kit.canvas("Five sizes, and what each one spends", 60, 22)
    a, b, c = kit.product(axes, (4, 2), _BM, _BN, _BK, grid=False)
    a.fill(None, None, look=0, text="BM × BK")
    b.fill(None, None, look=1, text="BK × BN")
    c.rule(_TM, _TN, colour=INK, width=0.5)
    c.fill(range(_TM), range(_BN - _TN, _BN), look=2, solid=True)
    c.label(below="BM × BN")
    remarks = (
        (3.5, "Shared memory holds the two tiles.", b.at(1.5, _BN)),
        (10, "Registers hold a thread's\nTM × TN accumulators.", c.at(2, _BN)),
        (18, "Threads: one for each thread tile.", c.at(_BM - 2, _BN)),
    )
    for y, text, target in remarks:
        kit.arrow(axes, (34.5, y), target)
        kit.write(axes, (35, y), text, ha="left")
    return figure
