"""`torch.ops.ladder.matmul` and `matmul_out`: from operands of any rank to a launch."""

import functools
import math

import torch
from torch import Tensor

from ladder._build.card import card_of
from ladder._matmul.choice import Choice, choose
from ladder._matmul.shapes import checked_result
from ladder._product.batch import Products, View, as_products
from ladder._run.launch import Launch
from ladder._run.operator import Operator, Plan

_MAX_SIDE = 2**30  # kernels count rows, columns and products in an int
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
    if max(products.size, products.c.rows, products.c.cols, products.a.cols) > _MAX_SIDE:
        raise ValueError(f"the kernels take at most {_MAX_SIDE} rows, columns or products")

    choice = choose(products, dtype, precision, card_of(device))
    launch = (
        Launch(choice.variant, products, device, choice.splits)
        if isinstance(choice, Choice)
        else choice.launcher(products, dtype, device)
    )
    return Plan(shape, dtype, lambda a, b, c, *_: launch(a, b, c, 1, 0))


def _is_direct(products: Products | None, dtype: torch.dtype) -> bool:
    """Whether the kernels can take the tensors where they lie, and should."""
    if products is None or not products.c.row_major:
        return False
    shares_b = products.size > 1 and products.b.outer_stride == products.b.inner_stride == 0
    # In fp32, only a single product can be split into halves, which is worth far more than a copy.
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
