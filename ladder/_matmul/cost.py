"""Estimate a launch's time from its tiles and waves, in microseconds on Hopper."""

from ladder._matmul.tiles import Tile
from ladder._product.batch import Matrices, Products

_LAUNCH = 2.5  # what each kernel after the first adds
_DRAM = 3.1e6  # bytes a microsecond
_L2 = 9.5e6
_L2_ONE_WAVE = 19.3e6  # what it seems to deliver when all the blocks start together
_PARTIALS = 2.3e6  # of partial sums, which are written and read again
_SPLIT_PASSES = 1.8  # how often making fp16 halves moves an operand's bytes
_OVERLAP = 4.6  # with a larger power, math and memory would hide each other perfectly


def _ceil_div(x: int, y: int) -> int:
    return -(-x // y)


def _clusters(products: Products, tile: Tile) -> tuple[int, int]:
    """How many cover C, down and across. A lone block is a cluster of one."""
    c, (down, across) = products.c, tile.cluster
    return _ceil_div(c.rows, down * tile.rows), _ceil_div(c.cols, across * tile.cols)


def tile_count(products: Products, tile: Tile) -> int:
    down, across = _clusters(products, tile)
    return products.size * down * across * tile.cluster[0] * tile.cluster[1]


def _elements(products: Products, operand: Matrices) -> int:
    outer = products.outer if operand.outer_stride else 1
    inner = products.inner if operand.inner_stride else 1
    return outer * inner * operand.rows * operand.cols


def _preparation(products: Products, tile: Tile, itemsize: int) -> float:
    """Repacking what the kernel cannot read, and splitting fp32 into halves."""
    if tile.file == "fma":
        return 0
    time = 0.0
    layouts = {"wgmma": (True, True), "mma": (False, True), "split": (False, False)}
    for operand, either_way in zip(products[:2], layouts[tile.file], strict=True):
        one_pass = _elements(products, operand) * itemsize / _DRAM
        read = operand.transposed if either_way and operand.reads_transposed(itemsize) else operand
        if not read.has_aligned_rows(itemsize):
            time += _LAUNCH + 3 * one_pass
        if tile.file == "split":
            time += 2 * _LAUNCH + _SPLIT_PASSES * one_pass
    return time


def estimate(products: Products, tile: Tile, splits: int, itemsize: int, sm_count: int) -> float:
    """The busiest SM sets the time, unless L2 or DRAM is slower still."""
    a, b, c = products[:3]
    steps = _ceil_div(_ceil_div(a.cols, tile.depth), splits)
    per_sm = _ceil_div(tile_count(products, tile) * splits, sm_count)
    waves = _ceil_div(per_sm, tile.resident)
    math = steps * (per_sm * tile.step + waves * tile.latency) + per_sm * tile.overhead

    down, across = _clusters(products, tile)  # A is read by each across, and B by each down
    l2_bytes = products.size * a.cols * (across * c.rows + down * c.cols) * itemsize
    l2 = l2_bytes / (_L2 if waves > 1 else _L2_ONE_WAVE)
    dram = sum(_elements(products, operand) for operand in (a, b, c)) * itemsize / _DRAM
    time: float = (math**_OVERLAP + l2**_OVERLAP + dram**_OVERLAP) ** (1 / _OVERLAP)

    if splits > 1:
        time += _LAUNCH + 4 * splits * _elements(products, c) / _PARTIALS
    return time + _preparation(products, tile, itemsize)
