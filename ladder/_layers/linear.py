"""`ladder.linear`: a product with its bias, activation and residual, in one kernel."""

import functools
import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad

from ladder._build.card import card_of
from ladder._layers.common import check_sides, view_of
from ladder._matmul.choice import WGMMA_ARCH, choose, layouts, variant_of
from ladder._matmul.plan import MATMUL, launcher
from ladder._matmul.shapes import check_kinds
from ladder._matmul.tiles import WGMMA
from ladder._product.batch import Products, View, as_products
from ladder._run.arguments import Operand, autocast, check_dense
from ladder._run.dispatch import Derivatives, TorchOperator, needs_derivative
from ladder._run.kernel import ACTIVATIONS, Launcher
from ladder._run.launch import Launch


def swiglu(both: Tensor) -> Tensor:
    gate, up = both.chunk(2, -1)
    return torch.nn.functional.silu(gate) * up


_UNFUSED: dict[str | None, Callable[[Tensor], Tensor]] = {None: lambda x: x, "swiglu": swiglu}
_UNFUSED.update(ACTIVATIONS.items())


def linear(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    *,
    activation: str | None = None,
    residual: Tensor | None = None,
    precision: str | None = None,
) -> Tensor:
    """`activation(x @ weight.T + bias) + residual`, for an `x` with any leading axes.

    `activation` is "relu", "gelu", "gelu_tanh", "silu" or "swiglu". For "swiglu" the first half of
    the weight's rows is the gate and the second the up projection, so the result has half the
    columns. `precision` is as for `ladder.matmul`.
    """
    for name, tensor in (("x", x), ("weight", weight), ("bias", bias), ("residual", residual)):
        if tensor is not None or name in ("x", "weight"):
            check_dense(name, tensor)
    if not isinstance(activation, str | None) or activation not in _UNFUSED:
        offered = ", ".join(filter(None, _UNFUSED))
        raise ValueError(f"activation cannot be {activation!r}. Use {offered} or None")
    if not isinstance(precision, str | None):
        raise TypeError(f"precision must be a string or None, not {type(precision).__name__}")

    if torch.is_autocast_enabled(device := "cuda" if x.is_cuda else "cpu"):
        dtype = torch.get_autocast_dtype(device)
        x, weight = autocast(x, dtype), autocast(weight, dtype)
        bias = None if bias is None else autocast(bias, dtype)
        precision = precision if dtype == torch.float32 else None
        if residual is not None and residual.dtype != x.dtype:  # the sum takes the wider type
            alike = View.contiguous(tuple(residual.shape), x.dtype, residual.device)
            _result_shape(x, weight, bias, activation, alike, precision)
            return linear(x, weight, bias, activation=activation, precision=precision) + residual

    if forward_ad._current_level >= 0 or torch._C._are_functorch_transforms_active():
        _result_shape(x, weight, bias, activation, residual, precision)
        y = MATMUL.multiply(x, weight.T, precision)
        y = _UNFUSED[activation](y if bias is None else y + bias)
        return y if residual is None else y + residual
    result: Tensor = _LINEAR.call(x, weight, bias, activation, residual, precision)
    return result


linear.__module__ = "ladder"


def _recorded(
    compute: Callable[..., Tensor],
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    activation: str | None,
    residual: Tensor | None,
    precision: str | None,
) -> Tensor:
    """A call that autograd follows. An activation's derivative needs its input, if it is wanted."""
    if activation is None:
        return _Affine.apply(compute, x, weight, bias, residual, precision)
    _result_shape(x, weight, bias, activation, residual, precision)
    if needs_derivative(x, weight, bias):
        y = _UNFUSED[activation](_Affine.apply(compute, x, weight, bias, None, precision))
    else:
        y = compute(x, weight, bias, activation, None, precision)
    return y if residual is None else y + residual


class _Affine(Derivatives):
    @staticmethod
    def forward(
        ctx: Any,
        compute: Callable[..., Tensor],
        x: Tensor,
        weight: Tensor,
        bias: Tensor | None,
        residual: Tensor | None,
        precision: str | None,
    ) -> Tensor:
        _, needs_x, needs_weight, *_ = ctx.needs_input_grad
        ctx.save_for_backward(x if needs_weight else None, weight if needs_x else None)
        ctx.precision = precision
        return compute(x, weight, bias, None, residual, precision)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        (x, weight), (*_, needs_bias, needs_residual, _) = ctx.saved_tensors, ctx.needs_input_grad
        tokens = math.prod(grad.shape[:-1])
        rows = grad.reshape(tokens, grad.shape[-1])
        return (
            None,
            None if weight is None else MATMUL.multiply(grad, weight, ctx.precision),
            None
            if x is None
            else MATMUL.multiply(rows.T, x.reshape(tokens, x.shape[-1]), ctx.precision),
            rows.sum(0) if needs_bias else None,
            grad if needs_residual else None,  # autograd sums it over any axes that were broadcast
            None,
        )


def _result_shape(
    x: Operand,
    weight: Operand,
    bias: Operand | None,
    activation: str | None,
    residual: Operand | None,
    precision: str | None,
) -> tuple[int, ...]:
    """It refuses a wrong call."""
    for name, other in (("weight", weight), ("bias", bias), ("residual", residual)):
        if other is not None and other.dtype != x.dtype:
            raise TypeError(f"x is {x.dtype} but {name} is {other.dtype}: use one type")
        if other is not None and other.device != x.device:
            raise ValueError(f"x is on {x.device} but {name} is on {other.device}: use one device")
    check_kinds(x, weight, None, precision)
    if not x.shape or len(weight.shape) != 2 or weight.shape[1] != x.shape[-1]:
        raise ValueError(
            "x must have shape (..., K) and weight (N, K), "
            f"not {tuple(x.shape)} and {tuple(weight.shape)}"
        )
    n = weight.shape[0]
    if bias is not None and tuple(bias.shape) != (n,):
        raise ValueError(f"bias must have shape ({n},), not {tuple(bias.shape)}")
    if activation == "swiglu" and n % 2:
        raise ValueError(
            f'"swiglu" needs a gate and an up projection of one size, but weight has {n} rows'
        )
    shape = (*x.shape[:-1], n // 2 if activation == "swiglu" else n)
    if residual is not None:
        sides = zip(reversed(residual.shape), reversed(shape), strict=False)
        if len(residual.shape) > len(shape) or any(own != 1 and own != side for own, side in sides):
            raise ValueError(
                f"residual must broadcast to {shape}, but has shape {tuple(residual.shape)}"
            )
    return shape


def _run(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    activation: str | None,
    residual: Tensor | None,
    precision: str | None,
) -> Tensor:
    shape, launch = _plan(
        View.of(x), View.of(weight), view_of(bias), activation, view_of(residual), precision
    )
    if launch is None and 0 in shape:
        return x.new_empty(shape)
    if launch is None:  # the rows of x are unevenly spaced, or empty
        if x.shape[-1] == 0:  # a sum of nothing is 0, and so is a sum of one zero
            x, weight = x.new_zeros(*shape[:-1], 1), x.new_zeros(len(weight), 1)
        return _run(x.contiguous(), weight, bias, activation, residual, precision)
    y, others = x.new_empty(size=shape), {}
    if bias is not None:
        others["bias"] = bias.contiguous()
    if residual is not None:
        others["residual"] = residual.expand(shape).reshape(-1, shape[-1])
    launch(x, weight, y, **others)
    return y


@functools.lru_cache(maxsize=4096)
def _plan(
    x: View,
    weight: View,
    bias: View | None,
    activation: str | None,
    residual: View | None,
    precision: str | None,
) -> tuple[tuple[int, ...], Launcher | None]:
    shape = _result_shape(x, weight, bias, activation, residual, precision)
    n, k = weight.shape
    check_sides((math.prod(shape[:-1]), n, k), x.device)
    b = weight._replace(shape=(k, n), strides=weight.strides[::-1])
    products = as_products(x, b, View.contiguous(shape, x.dtype, x.device))
    if 0 in shape or k == 0 or products is None or products.size > 1:
        return shape, None
    first, last = ("BIAS",) * (bias is not None), ("RESIDUAL",) * (residual is not None)
    if activation != "swiglu":
        fused = (*first, *[f"ACTIVATION {activation}"] * (activation is not None), *last)
        return shape, launcher(products, x.dtype, precision, x.device, fused)
    if x.dtype.itemsize == 2 and card_of(x.device).arch.provides(WGMMA_ARCH):
        return shape, _in_one_tile(products, x, last)

    # Elsewhere the gate is a launch of its own, and the second multiplies by it.
    n, half = n // 2, products.b._replace(cols=n // 2)
    halves = (
        half,
        half._replace(aligned=half.aligned and n * half.col_stride * x.dtype.itemsize % 16 == 0),
    )
    steps = (*first, "ACTIVATION silu"), (*first, "GATE", *last)
    make_gate, finish = (
        launcher(products._replace(b=each), x.dtype, precision, x.device, fused)
        for each, fused in zip(halves, steps, strict=True)
    )

    def in_two_launches(
        x: Tensor, weight: Tensor, y: Tensor, bias: Tensor | None = None, **others: Tensor
    ) -> None:
        gate = y.new_empty(products.c.rows, n)
        make_gate(x, weight, gate, **({} if bias is None else {"bias": bias[:n]}))
        finish(
            x, weight[n:], y, gate=gate, **others, **({} if bias is None else {"bias": bias[n:]})
        )

    return shape, in_two_launches


def _in_one_tile(products: Products, x: View, fused: tuple[str, ...]) -> Launch:
    """swiglu.cu has the main loop of wgmma.cu, so it costs as a product of twice the width."""
    gpu, switches = card_of(x.device), layouts(products, WGMMA[0], 2)
    tiles = [each for each in WGMMA if each.cols % (32 if switches["B_TRANSPOSED"] else 128) == 0]
    wide = products._replace(c=products.c._replace(cols=products.b.cols))
    tile, schedule = choose(wide, tiles, 2, gpu, share=False)
    variant = variant_of(tile._replace(file="swiglu"), switches, x.dtype, gpu.arch, fused)
    return Launch(variant, products, x.device, schedule)


_LINEAR = TorchOperator(
    "linear(Tensor x, Tensor weight, Tensor? bias, str? activation, Tensor? residual, "
    "str? precision) -> Tensor",
    _run,
    lambda x, *others: x.new_empty(_result_shape(x, *others)),
    lambda x, weight, *_, **__: 2 * math.prod(x) * weight[0],
    _recorded,
)
