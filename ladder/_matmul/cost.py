"""Estimate a launch's time from what it has to do, in microseconds on Hopper.

`amounts` counts the work, and `estimate` prices it. scripts/fit_costs.py fits the prices to
timings, and keeps them in costs.json.
"""

import functools
import json
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ladder._matmul.tiles import Tile
from ladder._product.batch import Matrices, Products
from ladder._run.launch import Schedule

COSTS = Path(__file__).with_name("costs.json")


class Amounts(NamedTuple):
    """Bytes are in millions."""

    # Each tile has its own price for these.
    launch: float
    steps: float  # of K, on the busiest SM
    serial_steps: float  # those that one block takes, one after another
    mean_steps: float  # over all SMs. The more are busy, the lower power holds the clock
    tiles: float  # on the busiest SM
    # Each file has one price for these. They add to the math,
    strided_steps: float  # steps, for each operand that goes the slower way to the math units
    narrow_stores: float  # bytes of C on the busiest SM, if its rows are not whole cache lines
    scalar_stores: float  # the same, if they are not even aligned
    converted: float  # steps and tiles in which the FMA kernel widens 16-bit values
    # or to what the busiest SM takes in,
    fill: float
    fill_straddling: float  # for rows of a box that lie across two cache lines
    # or to the traffic through L2,
    l2_a: float  # without clusters. Neighbouring blocks then ask for the same B, which is cheaper
    l2_b: float
    l2_straddling: float
    l2_a_in_clusters: float
    l2_b_in_clusters: float
    l2_straddling_in_clusters: float
    l2_alone: float  # of uneven shares, whose neighbours are elsewhere along K
    l2_writes: float
    l2_sectors: float  # for rows that also end inside a sector
    # or to that through DRAM,
    reads: float
    writes: float
    # or come on top.
    first_loads: float  # straddling bytes of the first stage, which no math can hide
    last_stores: float  # bytes of C that the last wave writes, likewise
    clusters: float
    fix_ups: float
    partials: float
    passes: float  # kernels that repack or split an operand first
    pass_blocks: float  # their blocks, which small matrices leave mostly idle
    passed: float  # and their bytes
    turned: float  # those that are transposed on the way


OWN_PRICES = Amounts._fields[:5]


def _run_of(first: str, last: str) -> tuple[str, ...]:
    names = Amounts._fields
    return names[names.index(first) : names.index(last) + 1]


_LIMITS = (
    _run_of("steps", "converted"),
    _run_of("fill", "fill_straddling"),
    _run_of("l2_a", "l2_sectors"),
    _run_of("reads", "writes"),
)
_ON_TOP = ("launch", *_run_of("first_loads", "turned"))


def estimate(x: Amounts, price: Mapping[str, Any], least_step: float = 0) -> Any:
    """The busiest SM's math sets the time, unless its loads, L2 or DRAM are slower still.

    `least_step` is for a kernel that waits for a load from global memory in every step.
    """

    def cost(names: tuple[str, ...]) -> Any:
        return sum(getattr(x, name) * price[name] for name in names)

    limits = [*map(cost, _LIMITS), *[x.serial_steps * least_step] * (least_step > 0)]
    power = price["overlap"]  # with an infinite one, they would hide each other perfectly
    return sum(limit**power for limit in limits) ** (1 / power) + cost(_ON_TOP)


@functools.cache
def prices(tile: Tile) -> dict[str, float]:
    fitted = json.loads(COSTS.read_bytes())[tile.file]
    return {**fitted["all"], **fitted[tile.name]}


def ceil_div(x: int, y: int) -> int:
    return -(-x // y)


def tile_count(products: Products, tile: Tile, down: int = 1, across: int = 1) -> int:
    """How many clusters of this shape cover every C."""
    c = products.c
    return products.size * ceil_div(c.rows, down * tile.rows) * ceil_div(c.cols, across * tile.cols)


def elements(products: Products, operand: Matrices) -> int:
    outer = products.outer if operand.outer_stride else 1
    inner = products.inner if operand.inner_stride else 1
    return outer * inner * operand.rows * operand.cols


def partial_bytes(products: Products, tile: Tile, schedule: Schedule) -> int:
    """The workspace of its shared tiles."""
    slots = max(schedule.shared + schedule.shares - 1, 0) * schedule.down * schedule.across
    return 4 * slots * min(tile.rows, products.c.rows) * tile.cols


class Load(NamedTuple):
    """How a kernel gets one operand."""

    size: float  # of one step's tile
    straddling: float  # the share of its rows that lie across two cache lines
    sectors: float
    strided: bool
    passes: int
    blocks: int
    passed: float
    turned: float


@functools.lru_cache(maxsize=256)
def _load(products: Products, tile: Tile, is_a: bool, itemsize: int) -> Load:
    operand = products.a if is_a else products.b.transposed  # both as rows of K
    width, whole = (tile.rows if is_a else tile.cols), elements(products, operand) * itemsize / 1e6
    mn_major = operand.reads_transposed(itemsize)
    stored = operand.transposed if mn_major else operand
    is_y = tile.file in ("tf32", "split_tf32") and is_a == tile.swaps
    needs_k_major = is_y or tile.file == "scaled" or (tile.file == "mma" and is_a)
    copied = tile.file != "fma" and (
        not stored.has_aligned_rows(itemsize) or (mn_major and needs_k_major)
    )
    passes, passed, parts = int(copied), 2 * whole * copied, 1
    if tile.file == "split_fp16":
        passes, passed = passes + 1 + mn_major, passed + (2 + mn_major) * whole
    elif tile.file == "split_tf32" and is_y:
        passes, passed, parts, copied = 1, 3 * whole, 2, True

    turned = parts * whole * (mn_major and needs_k_major)
    mn_major &= not needs_k_major
    rows, cols = (operand.cols, operand.rows) if mn_major else (operand.rows, operand.cols)
    count = elements(products, operand) // (rows * cols)
    blocks = copied * count * ceil_div(rows, 32) * ceil_div(cols * itemsize, 512)  # see repack.cuh
    offsets = (0 if copied else stored.row_stride) | (width if mn_major else 0)
    alignment = math.gcd(offsets * itemsize, 128)
    size = parts * min(width, operand.rows) * min(tile.depth, operand.cols) * itemsize / 1e6
    strided = not mn_major if tile.file == "fma" else mn_major
    return Load(size, 1 - alignment / 128, alignment < 32, strided, passes, blocks, passed, turned)


def amounts(
    products: Products, tile: Tile, schedule: Schedule, itemsize: int, sm_count: int
) -> Amounts:
    (shared, shares, down, across), c = schedule, products.c
    cluster, depth = down * across, ceil_div(products.a.cols, tile.depth)
    count = tile_count(products, tile, down, across)
    share = ceil_div(shared * depth, shares) if shared else 0
    uneven = shared > 0 and shares % shared != 0

    def busiest(places: int, per_tile: float, per_share: float) -> float:
        workers = places // cluster
        return ceil_div(count - shared, workers) * per_tile + ceil_div(shares, workers) * per_share

    steps, tiles = busiest(sm_count, depth, share), busiest(sm_count, 1, 1 + uneven)
    all_steps = count * cluster * depth
    a, b = _load(products, tile, True, itemsize), _load(products, tile, False, itemsize)
    own_a, own_b = a.size / across, b.size / down  # what one block asks L2 for
    straddling = own_a * a.straddling + own_b * b.straddling
    reads = sum(elements(products, operand) for operand in products[:2]) * itemsize / 1e6
    written = max(itemsize, 2) / 1e6
    stored, writes = tiles * tile.rows * tile.cols * written, elements(products, c) * written
    lone_steps, paired_steps = (all_steps, 0) if cluster == 1 else (0, all_steps)
    blocks = min((count - shared + shares) * cluster, sm_count)
    return Amounts(
        launch=1,
        steps=steps,
        serial_steps=busiest(sm_count * tile.resident, depth, share),
        mean_steps=all_steps / sm_count,
        tiles=tiles,
        strided_steps=steps * (a.size * a.strided + b.size * b.strided),
        narrow_stores=stored * (1 - math.gcd(c.row_stride | tile.cols, 64) / 64),
        scalar_stores=stored * (c.row_stride * max(itemsize, 2) % 16 != 0 and not tile.swaps),
        fill=steps * (a.size + b.size),
        fill_straddling=steps * straddling,
        converted=(steps + tiles) * (tile.file == "fma" and itemsize == 2),
        l2_a=lone_steps * own_a,
        l2_b=lone_steps * own_b,
        l2_straddling=lone_steps * straddling,
        l2_a_in_clusters=paired_steps * own_a,
        l2_b_in_clusters=paired_steps * own_b,
        l2_straddling_in_clusters=paired_steps * straddling,
        l2_alone=uneven * shared * cluster * depth * (own_a + own_b),
        l2_writes=writes,
        l2_sectors=all_steps * (own_a * a.sectors + own_b * b.sectors),
        reads=reads,
        writes=writes,
        first_loads=blocks * straddling,
        last_stores=(count * cluster - 1)
        % sm_count
        * tile.rows
        * tile.cols
        * written
        * (shared == 0),
        clusters=cluster > 1,
        fix_ups=shared > 0,
        partials=partial_bytes(products, tile, schedule)
        / 1e6
        * (1 if uneven else shares / max(shares + shared - 1, 1)),
        passes=a.passes + b.passes,
        pass_blocks=a.blocks + b.blocks,
        passed=a.passed + b.passed,
        turned=a.turned + b.turned,
    )
