"""A plain product as two operators of torch, with its derivatives and its rule for vmap."""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.autograd import forward_ad

from ladder._build.declaration import FP8
from ladder._product.batch import View
from ladder._run.arguments import check_no_derivative, check_no_overlap
from ladder._run.dispatch import Derivatives, TorchOperator, library

Multiply = Callable[[Tensor, Tensor], Tensor]


class Plan(NamedTuple):
    """A call, worked out once for each layout of its operands, so that later calls only launch."""

    shape: tuple[int, ...]
    dtype: torch.dtype
    launch: Callable[..., object]  # takes a, b and c, and then the operator's options


class Operator:
    """Two operators of torch: `fresh` returns a product, and `into` writes it to a given tensor.

    Each schema names a, b and perhaps out, and then any options. `plan` and `result` take
    a, b, out or None, and the options. Both refuse a wrong call. `result` gives the product's shape
    and type without the tensors' addresses. With `batches`, operands may have any rank.
    One that is `activated` has no derivative.
    """

    def __init__(
        self,
        *,
        fresh: str,
        into: str,
        plan: Callable[..., Plan],
        result: Callable[..., tuple[tuple[int, ...], torch.dtype]],
        batches: bool = False,
        activated: bool = False,
    ) -> None:
        self._plan, self._result, self._batches = plan, result, batches
        self.activated, recorded = activated, functools.partial(_Product.apply, self)
        self._fresh = TorchOperator(fresh, self.run, self._describe, _flops, recorded, self._mapped)
        self._into = TorchOperator(into, self.run_into, self._describe_into, _flops)
        library.impl(self._into.registered, self._with_signs_resolved, "Negative")

    def multiply(self, a: Tensor, b: Tensor, *options: Any) -> Tensor:
        if forward_ad._current_level >= 0 and torch.compiler.is_compiling():
            return self._with_tangent(a, b, options)
        product: Tensor = self._fresh.call(a, b, *options)
        return product

    def _with_tangent(self, a: Tensor, b: Tensor, options: tuple[Any, ...]) -> Tensor:
        """In a compiled graph, the operator would not hear of tangents."""
        (a, a_tangent), (b, b_tangent) = forward_ad.unpack_dual(a), forward_ad.unpack_dual(b)
        pairs = ((a, b), (a_tangent, b), (a, b_tangent))
        product, *terms = [
            self._fresh.call(x, y, *options) for x, y in pairs if x is not None and y is not None
        ]
        dual: Tensor = forward_ad.make_dual(product, sum(terms[1:], terms[0])) if terms else product
        return dual

    def multiply_into(self, a: Tensor, b: Tensor, out: Tensor, *options: Any) -> None:
        check_no_derivative(a, b, out)
        self._into.call(a, b, out, *options)
        torch.autograd.graph.increment_version(out)

    def run(self, a: Tensor, b: Tensor, *options: Any) -> Tensor:
        """What lies below autograd and the dispatcher."""
        shape, dtype, launch = self._plan(View.of(a), View.of(b), None, *options)
        c = a.new_empty(size=shape, dtype=dtype)  # by name, it is parsed sooner
        launch(a, b, c, *options)
        return c

    def run_into(self, a: Tensor, b: Tensor, out: Tensor, *options: Any) -> None:
        plan = self._plan(View.of(a), View.of(b), View.of(out), *options)
        if out.numel() > 0:
            check_no_overlap(out, a=a, b=b)
        plan.launch(a, b, out, *options)

    def _describe(self, a: Tensor, b: Tensor, *options: Any) -> Tensor:
        shape, dtype = self._result(a, b, None, *options)
        return a.new_empty(shape, dtype=dtype)

    def _describe_into(self, a: Tensor, b: Tensor, out: Tensor, *options: Any) -> None:
        self._result(a, b, out, *options)

    def _with_signs_resolved(self, a: Tensor, b: Tensor, out: Tensor, *options: Any) -> None:
        """For views that only note a negation. torch's own fallback needs an operator's result."""
        c = out.resolve_neg()
        self._into.registered(a.resolve_neg(), b.resolve_neg(), c, *options)
        if c is not out:
            out.copy_(c)

    def _mapped(self, axes: Any, a: Tensor, b: Tensor, *options: Any) -> Tensor | None:
        """One call, if the batch can join M or be passed on. Further operands may go by the row."""
        if any(isinstance(each, Tensor) for each in options):
            return None
        a, b = (
            x[None] if axis is None else x.movedim(axis, 0)
            for x, axis in ((a, axes[0]), (b, axes[1]))
        )
        if axes[1] is None and b.dim() <= 3:
            return self.multiply(a.flatten(0, -2), b[0], *options)
        if not self._batches:
            return None
        a, b = a[:, None] if a.dim() == 2 else a, b[..., None] if b.dim() == 2 else b
        rank = max(a.dim(), b.dim())
        a, b = (x.unflatten(0, (-1, *[1] * (rank - x.dim()))) for x in (a, b))
        return self.multiply(a, b, *options)


def _flops(
    a: torch.Size, b: torch.Size, *others: Any, out_shape: torch.Size | None = None, **_: Any
) -> int:
    """The counter passes shapes for tensors. If there is no result, `out` follows b."""
    return 2 * math.prod(others[0] if out_shape is None else out_shape) * a[-1]


def _folded(x: Tensor, batch: torch.Size, axes: list[int]) -> Tensor:
    """These axes of the batch join its rows: a sum over them is just a longer K."""
    last = list(range(len(batch) - len(axes), len(batch)))
    return x.expand(*batch, -1, -1).movedim(axes, last).flatten(last[0], -2)


def _gradients(
    multiply: Multiply,
    grad: Tensor,
    a: Tensor | None,
    b: Tensor | None,
    a_shape: tuple[int, ...],
    b_shape: tuple[int, ...],
) -> tuple[Tensor | None, Tensor | None]:
    """Of A if B is given, and of B if A is."""
    if len(a_shape) == len(b_shape) == 2:  # the usual case, spared the host's work below
        grad_a = None if b is None else multiply(grad, b.mT)
        return grad_a, None if a is None else multiply(a.mT, grad)

    def summed(x: Tensor, y: Tensor, shape: tuple[int, ...]) -> Tensor:
        """x @ y, summed over the axes along which an operand of `shape` was broadcast."""
        batch = torch.broadcast_shapes(x.shape[:-2], y.shape[:-2])
        kept = (*[1] * (len(batch) + 2 - len(shape)), *shape[:-2])
        if axes := [axis for axis, size in enumerate(batch) if kept[axis] != size]:
            x, y = _folded(x.mT, batch, axes).mT, _folded(y, batch, axes)
        return multiply(x, y)

    left, right = a_shape, b_shape
    if len(right) == 1:  # a vector is a column of B, or a row of A
        grad, right = grad.unsqueeze(-1), (*right, 1)
    if len(left) == 1:
        grad, left = grad.unsqueeze(-2), (1, *left)
    return (
        None if b is None else summed(grad, b.view(right).mT, left).reshape(a_shape),
        None if a is None else summed(a.view(left).mT, grad, right).reshape(b_shape),
    )


def _bilinear(operator: Operator, dtype: torch.dtype, options: list[Any]) -> Multiply:
    """A Rung deals with the other cases itself, unless vmap or an exported graph hides them."""
    if operator.activated or dtype == FP8 or any(isinstance(each, Tensor) for each in options):
        raise ValueError(
            "this product has no derivative with FP8, further operands or an activation"
        )
    return lambda x, y: operator.multiply(x, y, *options)


class _Product(Derivatives):
    """Every derivative of a product is a product, so the same operator computes it."""

    @staticmethod
    def forward(
        ctx: Any, operator: Operator, compute: Callable[..., Tensor], *arguments: Any
    ) -> Tensor:
        a, b, *options = arguments
        needs = ctx.needs_input_grad
        ctx.save_for_backward(a if needs[3] else None, b if needs[2] else None)
        if forward_ad._current_level >= 0:
            ctx.save_for_forward(a, b)
        ctx.call, ctx.shapes = (operator, a.dtype, options), (a.shape, b.shape)
        return compute(*arguments)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        multiply, (_, dtype, options) = _bilinear(*ctx.call), ctx.call
        gradients = _gradients(multiply, grad.to(dtype), *ctx.saved_tensors, *ctx.shapes)
        return None, None, *gradients, *[None] * len(options)

    @staticmethod
    def jvp(ctx: Any, *tangents: Any) -> Tensor:
        # torch turns forward mode off here, which would lose the tangents of an outer transform.
        with forward_ad._set_fwd_grad_enabled(True):
            a, b = (forward_ad.unpack_dual(each).primal for each in ctx.saved_tensors)
            multiply = _bilinear(*ctx.call)
            return multiply(tangents[2], b) + multiply(a, tangents[3])
