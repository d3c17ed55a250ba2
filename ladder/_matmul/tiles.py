"""The tiles that `matmul` chooses from, and what work costs on each.

Costs are microseconds, from a least-squares fit of cost.py's model to timings on Hopper. Only their
ratios matter. Those of MMA, which is for other cards, are estimates.
"""

from dataclasses import dataclass

from ladder._build.source import Settings


@dataclass(frozen=True)
class Tile:
    """One build of a file in csrc/library/."""

    file: str
    rows: int
    cols: int
    depth: int  # elements of K in one step
    step: float  # what one block's step costs its SM
    overhead: float  # what a tile costs besides its steps
    latency: float = 0  # what a wave of blocks adds to each step, waiting for its loads
    resident: int = 1  # blocks that an SM holds at once
    cluster: tuple[int, int] = (1, 1)  # blocks down and across that share their loads
    settings: Settings = ()  # besides BM and BN


def _wgmma(rows: int, cols: int, cluster: tuple[int, int], step: float, overhead: float) -> Tile:
    settings = (("DOWN", cluster[0]), ("ACROSS", cluster[1]))
    return Tile("wgmma", rows, cols, 64, step, overhead, cluster=cluster, settings=settings)


def _mma(rows: int, cols: int, warp: tuple[int, int], resident: int, step: float) -> Tile:
    settings = (("WM", warp[0]), ("WN", warp[1]))
    return Tile("mma", rows, cols, 64, step, 4 * step, 0.1, resident, settings=settings)


def _fma(
    block: tuple[int, int, int], thread: tuple[int, int], resident: int, step: float, latency: float
) -> Tile:
    settings = (("BK", block[2]), ("TM", thread[0]), ("TN", thread[1]), ("BLOCKS_PER_SM", resident))
    return Tile("fma", *block, step, step, latency, resident, settings=settings)


# In each family the largest tile comes first.
WGMMA = (
    _wgmma(128, 256, (2, 1), step=0.644, overhead=0.82),
    _wgmma(128, 256, (1, 2), step=0.644, overhead=0.82),
    _wgmma(128, 192, (2, 1), step=0.484, overhead=0.87),
    _wgmma(128, 128, (2, 1), step=0.304, overhead=0.63),
    _wgmma(128, 128, (1, 2), step=0.304, overhead=0.63),
    _wgmma(128, 64, (1, 1), step=0.180, overhead=0.41),
    _wgmma(64, 128, (1, 1), step=0.162, overhead=0.44),
    _wgmma(64, 64, (1, 1), step=0.143, overhead=0.32),
)
MMA = (
    _mma(128, 128, (64, 32), resident=2, step=0.75),
    _mma(64, 64, (32, 32), resident=4, step=0.28),
    _mma(16, 128, (16, 32), resident=3, step=0.25),
)
FMA = (
    _fma((64, 128, 16), (8, 8), resident=3, step=0.677, latency=0.13),
    _fma((64, 64, 16), (8, 4), resident=4, step=0.356, latency=0.13),
    _fma((32, 128, 16), (8, 4), resident=4, step=0.361, latency=0.13),
    _fma((16, 128, 32), (4, 4), resident=4, step=0.531, latency=0.07),
    _fma((32, 32, 16), (4, 4), resident=8, step=0.105, latency=0.16),
)
SPLIT = Tile("split", 128, 128, 64, step=1.05, overhead=3.8, cluster=(2, 1))
