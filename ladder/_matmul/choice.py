"""Choose the kernel, the tile, the cluster and the shares of K: whichever should finish first."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import torch

from ladder._build.arch import Arch
from ladder._build.card import Card
from ladder._build.variant import Fused, Variant
from ladder._errors import Unsupported
from ladder._files import LIBRARY
from ladder._matmul import cost
from ladder._matmul.tiles import FMA, MMA, SMALL_FMA, SPLIT, TF32, WGMMA, Tile
from ladder._product.batch import Products
from ladder._run.cuda_kernel import CudaKernel
from ladder._run.launch import Schedule

WGMMA_ARCH = Arch(90, exclusive=True)
_LEAST_SHARE = 128  # of K
_DEEP = 4096  # a true batch stays one launch, with K whole, unless K is at least this
_LARGEST_TILE = 128 * 256 * 4  # bytes


class Choice(NamedTuple):
    tile: Tile
    schedule: Schedule

    @property
    def name(self) -> str:
        shared, shares, down, across = self.schedule
        cluster = f", clusters of {down}×{across}" * (down * across > 1)
        stream_k = f", {shared} tile{'s' * (shared > 1)} in {shares} shares" * (shared > 0)
        return f"{self.tile.name}{cluster}{stream_k}"


def tiles_for(dtype: torch.dtype, precision: str | None, arch: Arch) -> tuple[Tile, ...]:
    """Raises Unsupported if the card has nothing for this type and precision."""
    hopper = arch.provides(WGMMA_ARCH)
    if dtype == torch.bfloat16 and arch.number < 80:
        raise Unsupported(f"matmul needs sm_80 or later for bf16, not {arch}: use fp16")
    if dtype != torch.float32:
        return (*(WGMMA if hopper else MMA), *SMALL_FMA)
    if precision == "tf32":
        if arch.number < 80:
            raise Unsupported(f'precision="tf32" needs sm_80 or later, not {arch}')
        return TF32 if hopper else MMA
    if precision == "split":
        if not hopper:
            raise Unsupported('precision="split" needs an H100 or H200 (sm_90a), or CPU tensors')
        return SPLIT
    fma = FMA[arch.number < 80 :]  # the largest does not fit Turing's shared memory
    return (*fma, *SPLIT) if precision is None and hopper else fma


def _schedules(products: Products, tile: Tile, sm_count: int, *, share: bool) -> Iterator[Schedule]:
    """For each cluster: all tiles whole, or the last wave's in shares that fill it, or fewer."""
    c, k = products.c, products.a.cols
    clusters = [(1, 1)]
    if tile.uses_tma and tile.resident == 1 and sm_count > 1:
        clusters += [(2, 1)] * (c.rows > tile.rows) + [(1, 2)] * (c.cols > tile.cols)
    for cluster in clusters:
        yield Schedule(0, 0, *cluster)
        workers = sm_count * tile.resident // (cluster[0] * cluster[1])
        left = cost.tile_count(products, tile, *cluster) % workers
        if share and left > 0 and (products.size == 1 or k >= _DEEP):
            most = min(workers, left * max(k // max(_LEAST_SHARE, tile.depth), 1))
            counts = {most, most // left * left, most // left // 2 * left, most // left // 4 * left}
            yield from (
                Schedule(left, shares, *cluster) for shares in sorted(counts) if shares > left
            )


def options(
    products: Products, tiles: Sequence[Tile], itemsize: int, sm_count: int, *, share: bool = True
) -> Iterator[Choice]:
    """Those whose workspace is at most the operands' size, and a tile for each SM."""
    a, b = (cost.elements(products, operand) * itemsize for operand in products[:2])
    for tile in tiles:
        room = a + b + sm_count * _LARGEST_TILE
        if tile.file == "split_fp16":
            if products.size > 1 or min(products.c.rows, products.c.cols) < tile.rows:
                continue
            room -= a + b
        elif tile.file == "split_tf32":
            room -= 2 * (a if tile.swaps else b)
        for schedule in _schedules(products, tile, sm_count, share=share):
            if cost.partial_bytes(products, tile, schedule) <= room:
                yield Choice(tile, schedule)


def choose(
    products: Products,
    tiles: Sequence[Tile],
    itemsize: int,
    gpu: Card,
    *,
    share: bool = True,
    least_step: float = 0,
) -> Choice:
    def microseconds(choice: Choice) -> float:
        amounts = cost.amounts(products, *choice, itemsize, gpu.sm_count)
        return float(cost.estimate(amounts, cost.prices(choice.tile), least_step))

    return min(options(products, tiles, itemsize, gpu.sm_count, share=share), key=microseconds)


def layouts(products: Products, tile: Tile, itemsize: int) -> dict[str, bool]:
    """The switches by which a file reads these operands where they lie."""
    a, b = products[:2]
    a_transposed, b_transposed = a.reads_transposed(itemsize), b.reads_transposed(itemsize)
    match tile.file:
        case "fma":
            vectors = (itemsize == 4 and x.has_whole_chunks(4) for x in (a.transposed, b))
            return dict(zip(("A_VECTORS", "B_VECTORS"), vectors, strict=True))
        case "mma":
            return {"B_TRANSPOSED": b_transposed}
        case "scaled":
            return {}
        case "tf32" | "split_tf32":
            return {"X_MN_MAJOR": not b_transposed if tile.swaps else a_transposed}
    both = {"A_TRANSPOSED": a_transposed, "B_TRANSPOSED": b_transposed}
    if tile.file == "split_fp16":  # if it has to fall back on tf32, Y is the smaller operand
        swap = products.c.rows <= products.c.cols
        return both | {"SWAP": swap, "X_MN_MAJOR": not b_transposed if swap else a_transposed}
    return both


def variant_of(
    tile: Tile,
    switches: dict[str, bool],
    dtype: torch.dtype,
    arch: Arch,
    fused: Fused = (),
    output: torch.dtype | None = None,
) -> Variant:
    source = CudaKernel(LIBRARY / f"{tile.file}.cu").source
    settings = tuple(sorted((*tile.settings, *((name, int(on)) for name, on in switches.items()))))
    return Variant(source, dtype, settings, arch, fused, output)
