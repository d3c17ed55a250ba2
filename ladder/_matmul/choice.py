"""Choose the kernel, the tile and the split of K: whichever is estimated to finish first."""

from dataclasses import dataclass

import torch

from ladder._build.arch import Arch
from ladder._build.card import Card
from ladder._build.variant import Variant
from ladder._errors import Unsupported
from ladder._files import CSRC
from ladder._matmul.cost import estimate, tile_count
from ladder._matmul.tiles import FMA, MMA, SPLIT, WGMMA, Tile
from ladder._product.batch import Products
from ladder._run import catalogue
from ladder._run.cuda_kernel import CudaKernel
from ladder._run.kernel import Kernel

_WGMMA_ARCH = Arch(90, exclusive=True)
_LEAST_SLICE = 128  # of K
_DEEP = 4096  # a true batch stays one launch, with K whole, unless K is at least this
# The rungs that beat the library's kernel on a single product, best first.
_RUNGS = {"fma": ("split_k", "warptiling"), "mma": ("mma_pipelined", "mma_swizzled")}


@dataclass(frozen=True)
class Choice:
    """A kernel of the library."""

    tile: Tile
    splits: int
    variant: Variant

    @property
    def name(self) -> str:
        if self.tile is SPLIT:
            return "split_fp32"
        cluster = ", clusters" if self.tile.cluster != (1, 1) else ""
        splits = f", K in {self.splits}" if self.splits > 1 else ""
        return f"{self.tile.file} {self.tile.rows}×{self.tile.cols}{cluster}{splits}"


def _tiles(
    products: Products, dtype: torch.dtype, precision: str | None, arch: Arch
) -> tuple[Tile, ...]:
    hopper = arch.provides(_WGMMA_ARCH)
    if dtype == torch.bfloat16 and arch.number < 80:
        raise Unsupported(f"matmul needs sm_80 or later for bf16, not {arch}: use fp16")
    if dtype != torch.float32:
        return (*(WGMMA if hopper else MMA), *FMA)
    if precision == "tf32":
        if arch.number < 80:
            raise Unsupported(f'precision="tf32" needs sm_80 or later, not {arch}')
        return MMA
    if precision == "split":
        if not hopper:
            raise Unsupported('precision="split" needs an H100 or H200 (sm_90a), or CPU tensors')
        return (SPLIT,)
    return (*FMA, SPLIT) if precision is None and hopper and products.size == 1 else FMA


def _splits(products: Products, tile: Tile, sm_count: int) -> set[int]:
    """Whole, or in as many slices as fill half a wave, one wave or two."""
    k, tiles = products.a.cols, tile_count(products, tile)
    if tile is SPLIT or (products.size > 1 and k < _DEEP):
        return {1}
    fills = (sm_count * tile.resident * halves // 2 // tiles for halves in (1, 2, 4))
    return {1, *(max(1, min(splits, k // _LEAST_SLICE)) for splits in fills)}


def variant_for(products: Products, tile: Tile, dtype: torch.dtype, arch: Arch) -> Variant:
    """The tile's build for these operands' layouts."""
    a, b, size = products.a, products.b, dtype.itemsize
    layouts = {
        "wgmma": {
            "A_TRANSPOSED": a.reads_transposed(size),
            "B_TRANSPOSED": b.reads_transposed(size),
        },
        "mma": {"B_TRANSPOSED": b.reads_transposed(size)},
        "fma": {
            "A_VECTORS": size == 4 and a.transposed.has_whole_chunks(size),
            "B_VECTORS": size == 4 and b.has_whole_chunks(size),
        },
    }
    switches = ((name, 1) for name, on in layouts.get(tile.file, {}).items() if on)
    sizes = (("BM", tile.rows), ("BN", tile.cols), *tile.settings)
    settings = () if tile is SPLIT else tuple(sorted((*sizes, *switches)))
    return CudaKernel(CSRC / "library" / f"{tile.file}.cu", settings).variant(dtype, arch)


def _suits_a_rung(products: Products, tile: Tile, dtype: torch.dtype, gpu: Card) -> bool:
    """Rungs are tuned for one product on large tiles, and copy an operand that is not row-major."""
    large = tile is MMA[0] or (tile is FMA[0] and dtype == torch.float32)
    fills_card = tile_count(products, tile) >= gpu.sm_count * tile.resident
    splits_k = tile is FMA[0] and gpu.arch.provides(catalogue.kernel("split_k").arch)
    in_place = all(operand.has_whole_chunks(dtype.itemsize) for operand in products[:2])
    return large and products.size == 1 and (fills_card or (splits_k and in_place))


def choose(
    products: Products, dtype: torch.dtype, precision: str | None, gpu: Card
) -> Choice | Kernel:
    """Raises Unsupported if the card has nothing for this type and precision."""
    times = {
        (tile, splits): estimate(products, tile, splits, dtype.itemsize, gpu.sm_count)
        for tile in _tiles(products, dtype, precision, gpu.arch)
        for splits in sorted(_splits(products, tile, gpu.sm_count))
    }
    tile, splits = min(times, key=lambda option: times[option])
    if _suits_a_rung(products, tile, dtype, gpu):
        for kernel in map(catalogue.kernel, _RUNGS[tile.file]):
            if gpu.arch.provides(kernel.arch):
                return kernel
    return Choice(tile, splits, variant_for(products, tile, dtype, gpu.arch))
