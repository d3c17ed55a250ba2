"""`torch.ops.ladder.matmul` and `matmul_out`: from operands of any rank to a launch."""

import functools
import math

import torch
from torch import Tensor

from ladder._build.arch import Arch
from ladder._build.card import card_of
from ladder._build.variant import Fused
from ladder._matmul.choice import choose, layouts, tiles_for, variant_of
from ladder._matmul.cost import tile_count
from ladder._matmul.shapes import checked_result
from ladder._matmul.tiles import MMA
from ladder._product.batch import Products, View, as_products
from ladder._product.layout import as_matrix
from ladder._run import catalogue
from ladder._run.cuda_kernel import CudaKernel
from ladder._run.kernel import Launcher
from ladder._run.launch import Launch
from ladder._run.operator import Operator, Plan

MAX_SIDE = 2**30  # kernels count rows, columns and products in an int
_WORTH_FOLDING = 128  # rows. Below this, products that share B waste most of every tile


@functools.lru_cache(maxsize=4096)
def _plan(a: View, b: View, out: View | None, precision: str | None = None) -> Plan:
    (shape, dtype), device = checked_result(a, b, out, precision), a.device
    if math.prod(shape) == 0 or a.shape[-1] == 0:
        return Plan(shape, dtype, lambda a, b, c, *_: c.zero_())

    fresh = View.contiguous(shape, dtype, device)
    products = as_products(a, b, out or fresh)
    if out and not _is_direct(products, dtype) and out.strides != fresh.strides:
        return Plan(shape, dtype, lambda a, b, c, *_: c.copy_(MATMUL.run(a, b, precision)))
    if products is None or not _is_direct(products, dtype):
        return Plan(shape, dtype, _with_flat_batch)
    launch = launcher(products, dtype, precision, device)
    return Plan(shape, dtype, lambda a, b, c, *_: launch(a, b, c))


def launcher(
    products: Products,
    dtype: torch.dtype,
    precision: str | None,
    device: torch.device,
    fused: Fused = (),
) -> Launcher:
    if max(products.size, products.c.rows, products.c.cols, products.a.cols) > MAX_SIDE:
        raise ValueError(f"the kernels take at most {MAX_SIDE} rows, columns or products")
    gpu = card_of(device)
    tile, schedule = choose(products, tiles_for(dtype, precision, gpu.arch), dtype.itemsize, gpu)
    fills_card = tile_count(products, tile) >= gpu.sm_count * tile.resident
    if tile is MMA[0] and fills_card and products.size == 1 and not fused:  # tuned for just this
        launch = rung_for_largest_mma(gpu.arch).launcher(products, dtype, device)
        return lambda *tensors: launch(*map(as_matrix, tensors, products[:3]), 1, 0)
    variant = variant_of(tile, layouts(products, tile, dtype.itemsize), dtype, gpu.arch, fused)
    return Launch(variant, products, device, schedule)


def rung_for_largest_mma(arch: Arch) -> CudaKernel:
    kernel = catalogue.kernel("mma_pipelined" if arch.number >= 80 else "mma_swizzled")
    assert isinstance(kernel, CudaKernel)
    return kernel


def _is_direct(products: Products | None, dtype: torch.dtype) -> bool:
    """Whether the kernels can take the tensors where they lie, and should."""
    if products is None or not products.c.row_major:
        return False
    shares_b = products.size > 1 and products.b.outer_stride == products.b.inner_stride == 0
    # In fp32, only a single product can be split into fp16 halves, which is worth a copy.
    return not (shares_b and (products.c.rows < _WORTH_FOLDING or dtype == torch.float32))


def _with_flat_batch(a: Tensor, b: Tensor, c: Tensor, precision: str | None = None) -> None:
    """Copy the operands so that their batch has one axis, or folds into M. C is contiguous."""
    a, b = a[None] if a.dim() == 1 else a, b[:, None] if b.dim() == 1 else b
    batch = torch.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    a, b = a.expand(*batch, -1, -1), b.expand(*batch, -1, -1)
    if all(size == 1 or stride == 0 for size, stride in zip(batch, b.stride(), strict=False)):
        a, b = a.flatten(0, -2), b[(0,) * len(batch)]
    else:
        a, b = a.flatten(0, -3), b.flatten(0, -3)
    MATMUL.run_into(a, b, c.view(*a.shape[:-1], -1), precision)


MATMUL = Operator(
    fresh="matmul(Tensor a, Tensor b, str? precision=None) -> Tensor",
    into="matmul_out(Tensor a, Tensor b, Tensor(a!) out, str? precision=None) -> ()",
    plan=_plan,
    result=checked_result,
    batches=True,
)
