"""The builds of csrc/library/ that the operators choose from."""

from typing import NamedTuple

from ladder._build.source import Settings


class Tile(NamedTuple):
    """One file with its sizes. The operands' layouts add more settings."""

    file: str
    rows: int  # of C
    cols: int
    depth: int  # elements of K in one step
    resident: int  # blocks that an SM holds at once
    settings: Settings

    @property
    def name(self) -> str:
        swap, several = " swapped" * self.swaps, f", {self.resident} to an SM" * (self.resident > 1)
        return f"{self.file} {self.rows}×{self.cols}{swap}{several}"

    @property
    def swaps(self) -> bool:
        """Whether B is the operand that goes through registers."""
        return ("SWAP", 1) in self.settings

    @property
    def uses_tma(self) -> bool:
        return self.file not in ("fma", "mma")


def _tile(file: str, rows: int, cols: int, depth: int, resident: int = 1, **settings: int) -> Tile:
    sizes = {"BM": rows, "BN": cols, "BLOCKS_PER_SM": resident} | settings
    return Tile(file, rows, cols, depth, resident, tuple(sizes.items()))


def _both_ways(file: str, *sizes: tuple[int, int, int]) -> tuple[Tile, ...]:
    """From each width in X, width in Y and number of resident blocks."""
    return tuple(
        Tile(
            file,
            *((y, x) if swap else (x, y)),
            32,
            resident,
            (("BX", x), ("BY", y), ("BLOCKS_PER_SM", resident), ("SWAP", swap)),
        )
        for x, y, resident in sizes
        for swap in (0, 1)
    )


# In each family the largest tile comes first.
WGMMA = (
    *(
        _tile("wgmma", 128, cols, 64)
        for cols in (256, 240, 224, 208, 192, 176, 160, 144, 128, 112, 96, 80, 64)
    ),
    *(_tile("wgmma", 192, cols, 64) for cols in (192, 160, 128, 96)),
    *(_tile("wgmma", 64, cols, 64) for cols in (256, 192, 160, 128, 112, 96, 80, 64, 48, 32)),
    _tile("wgmma", 64, 128, 64, resident=2),
    _tile("wgmma", 64, 64, 64, resident=3),
)
GROUPED = (
    _tile("grouped", 128, 256, 64),
    _tile("grouped", 64, 128, 64, resident=2),
    _tile("grouped", 64, 64, 64, resident=3),
)
SCALED = (
    *(_tile("scaled", 128, cols, 128) for cols in (256, 224, 192, 160, 128, 64)),
    *(_tile("scaled", 64, cols, 128) for cols in (128, 64, 32)),
    _tile("scaled", 64, 64, 128, resident=2),
)
TF32 = _both_ways(
    "tf32", (128, 256, 1), (128, 192, 1), (192, 128, 1), (128, 128, 1), (128, 64, 1), (64, 64, 3)
)
SPLIT = (
    Tile("split_fp16", 128, 128, 64, 1, ()),
    *_both_ways("split_tf32", (128, 96, 1), (128, 64, 1), (192, 64, 1), (64, 32, 2)),
)
MMA = (
    _tile("mma", 128, 128, 64, resident=2, WM=64, WN=32),
    _tile("mma", 64, 64, 64, resident=4, WM=32, WN=32),
    _tile("mma", 16, 128, 64, resident=3, WM=16, WN=32),
)
FMA = (
    _tile("fma", 128, 256, 16, BK=16, TM=16, TN=8),
    _tile("fma", 128, 128, 16, resident=2, BK=16, TM=16, TN=8),
    _tile("fma", 64, 128, 16, resident=3, BK=16, TM=8, TN=8),
    _tile("fma", 128, 64, 16, resident=3, BK=16, TM=8, TN=8),
    _tile("fma", 64, 64, 16, resident=4, BK=16, TM=8, TN=4),
    _tile("fma", 32, 128, 16, resident=4, BK=16, TM=8, TN=4),
    _tile("fma", 16, 128, 32, resident=4, BK=32, TM=4, TN=4),
    _tile("fma", 32, 32, 16, resident=8, BK=16, TM=4, TN=4),
)
SMALL_FMA = FMA[4:]  # for 16-bit products too small to be worth repacking
