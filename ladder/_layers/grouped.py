"""`ladder.grouped_mm`: a mixture of experts in one launch, and its derivatives."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from ladder._layers.common import check_sides, flops, hopper, written
from ladder._matmul.choice import layouts, variant_of
from ladder._matmul.cost import ceil_div
from ladder._matmul.tiles import GROUPED, Tile
from ladder._product.batch import Products, View
from ladder._product.layout import one_product
from ladder._run.arguments import autocast, check_dense, has_tangent
from ladder._run.dispatch import Derivatives, TorchOperator
from ladder._run.launch import Launch, Schedule
from ladder._run.operands import check_operand


def grouped_mm(a: Tensor, b: Tensor, offs: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Rows `offs[g - 1]` to `offs[g]` of `a` times `b[g]`, for each g, as `torch._grouped_mm`.

    `a` is M×K and `b` is G×K×N, in bf16 or fp16. `offs` is int32 on their device, and the host
    never reads it. Each end counts as at least the one before it and at most M. Rows after the last
    end are zeros. Hopper only.
    """
    for name, tensor in (("a", a), ("b", b), ("offs", offs)):
        check_dense(name, tensor)
    if out is None and torch.is_autocast_enabled(device := "cuda" if a.is_cuda else "cpu"):
        a, b = (autocast(x, torch.get_autocast_dtype(device)) for x in (a, b))
    if a.dtype not in (torch.bfloat16, torch.float16):
        raise TypeError(f"grouped_mm multiplies bf16 or fp16, not {a.dtype}")
    if a.dim() != 2 or b.dim() != 3 or a.shape[1] != b.shape[1]:
        raise ValueError(f"a must be M×K and b G×K×N, not {tuple(a.shape)} and {tuple(b.shape)}")
    check_operand("b", b, [b.shape], a.dtype, a.device)
    check_operand("offs", offs, [b.shape[:1]], torch.int32, a.device)
    check_sides((a.shape[0], b.shape[2], a.shape[1]), a.device)
    if has_tangent(a, b):
        raise ValueError("grouped_mm has no forward-mode derivative")
    if out is None:
        return _product(a, b, offs)
    operands: dict[str, Tensor | None] = {"a": a, "b": b, "offs": offs}
    return written(
        lambda c: _INTO.call(a, b, offs, c), (a.shape[0], b.shape[2]), a.dtype, operands, out
    )


grouped_mm.__module__ = "ladder"


def _product(a: Tensor, b: Tensor, offs: Tensor) -> Tensor:
    """With a matrix as `b`, `offs` cuts K, and the result is a stack: each group's own product."""
    product: Tensor = _FRESH.call(a, b, offs)
    return product


class _Grouped(Derivatives):
    """Each derivative of either kind of grouped product is one of the two."""

    @staticmethod
    def forward(ctx: Any, compute: Callable[..., Tensor], *operands: Tensor) -> Tensor:
        ctx.save_for_backward(*operands)
        return compute(*operands)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        (a, b, offs), (_, needs_a, needs_b, _) = ctx.saved_tensors, ctx.needs_input_grad
        grad_a = None
        if needs_a:
            grad_a = _product(grad, b.mT, offs) if b.dim() == 3 else _product(b, grad.mT, offs).T
        return None, grad_a, _product(a.T, grad, offs) if needs_b else None, None


def _empty(a: Tensor, b: Tensor, offs: Tensor) -> Tensor:
    return a.new_empty((*offs.shape[: 3 - b.dim()], a.shape[0], b.shape[-1]))


def _run(a: Tensor, b: Tensor, offs: Tensor) -> Tensor:
    _run_into(a, b, offs, c := _empty(a, b, offs))
    return c


def _run_into(a: Tensor, b: Tensor, offs: Tensor, c: Tensor) -> None:
    if 0 in (a.numel(), b.numel(), c.numel()):
        c.zero_()
    else:
        _launch(View.of(a), View.of(b), View.of(c))(a, b, c, offs=offs.contiguous())


def _choose(products: Products, along_k: bool, sm_count: int) -> tuple[Tile, int]:
    """The tile and the cluster's width, from the mean group: the host knows no more."""
    large, *small = GROUPED
    m, n, groups = products.c.rows, products.c.cols, products.inner
    if along_k or m > 48 * groups:
        return large, 2 if ceil_div(n, large.cols) % 2 == 0 else 1
    # The weights' bytes set the time, so every SM must have some of them to read.
    enough = (each for each in small if min(m, groups) * ceil_div(n, each.cols) >= 4 * sm_count)
    return next(enough, small[-1]), 1


@functools.lru_cache(maxsize=4096)
def _launch(a: View, b: View, c: View) -> Launch:
    gpu, along_k = hopper("grouped_mm", a.device), len(b.shape) == 2
    products = one_product(a, b, c)._replace(inner=(c if along_k else b).shape[0])
    tile, across = _choose(products, along_k, gpu.sm_count)
    # The groups must run down the rows of A as it is read, or it is copied so that they do.
    switches = {"ALONG_K": True} if along_k else layouts(products, tile, 2)
    switches["A_TRANSPOSED"] = along_k
    variant = variant_of(tile, switches, a.dtype, gpu.arch)
    return Launch(variant, products, a.device, Schedule(across=across))


_SCHEMA = "Tensor a, Tensor b, Tensor offs"
_FRESH = TorchOperator(f"grouped_mm({_SCHEMA}) -> Tensor", _run, _empty, flops, _Grouped.apply)
_INTO = TorchOperator(
    f"grouped_mm_out({_SCHEMA}, Tensor(a!) out) -> ()", _run_into, lambda *_: None, flops
)
