"""The one way to make a product a torch operator, with its autograd: `torch.ops.ladder.<name>`."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.autograd import forward_ad
from torch.utils.flop_counter import register_flop_formula

from ladder._product.batch import View
from ladder._run.arguments import check_no_derivative, check_no_overlap

_PLAIN = (Tensor, torch.nn.Parameter)

_library = torch.library.Library("ladder", "FRAGMENT")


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
    """

    def __init__(
        self,
        *,
        fresh: str,
        into: str,
        plan: Callable[..., Plan],
        result: Callable[..., tuple[tuple[int, ...], torch.dtype]],
        batches: bool = False,
    ) -> None:
        self._plan, self._result, self._batches = plan, result, batches
        self._fresh = define(fresh, self.run, self._describe)
        self._into = define(into, self.run_into, self._describe_into)
        _library.impl(self._fresh, self._with_autograd, "Autograd")
        torch.library.register_vmap(self._fresh, self._mapped, lib=_library)
        _library.impl(self._into, self._with_signs_resolved, "Negative")

    def multiply(self, a: Tensor, b: Tensor, *options: Any) -> Tensor:
        if not torch.compiler.is_compiling():
            seen = needs_derivative(a, b) or needs_dispatcher(a, b)
            return (self._with_autograd if seen else self.run)(a, b, *options)
        if forward_ad._current_level >= 0:  # in a graph, the operator would not hear of tangents
            (a, a_tangent), (b, b_tangent) = forward_ad.unpack_dual(a), forward_ad.unpack_dual(b)
            pairs = ((a_tangent, b), (a, b_tangent))
            if terms := [
                self._fresh(x, y, *options) for x, y in pairs if x is not None and y is not None
            ]:
                dual: Tensor = forward_ad.make_dual(
                    self._fresh(a, b, *options), sum(terms[1:], terms[0])
                )
                return dual
        product: Tensor = self._fresh(a, b, *options)
        return product

    def multiply_into(self, a: Tensor, b: Tensor, out: Tensor, *options: Any) -> None:
        check_no_derivative(a, b, out)
        if torch.compiler.is_compiling() or needs_dispatcher(a, b, out):
            self._into(a, b, out, *options)
        else:
            self.run_into(a, b, out, *options)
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
        self._into(a.resolve_neg(), b.resolve_neg(), c, *options)
        if c is not out:
            out.copy_(c)

    def _mapped(
        self, info: Any, axes: Any, a: Tensor, b: Tensor, *options: Any
    ) -> tuple[Tensor, int]:
        """Under vmap: one call if the batch can join M or be passed on. Otherwise one for each."""
        a, b = (
            x[None] if axis is None else x.movedim(axis, 0)
            for x, axis in ((a, axes[0]), (b, axes[1]))
        )
        shape, _ = self._result(a[0], b[0], None, *options)
        if axes[1] is None and b.dim() <= 3:
            c = self._fresh(a.flatten(0, -2), b[0], *options)
        elif self._batches:
            a, b = a[:, None] if a.dim() == 2 else a, b[..., None] if b.dim() == 2 else b
            rank = max(a.dim(), b.dim())
            a, b = (x.unflatten(0, (-1, *[1] * (rank - x.dim()))) for x in (a, b))
            c = self._fresh(a, b, *options)
        else:
            pairs = zip(a.expand(len(b), -1, -1), b, strict=True)
            c = torch.stack([self._fresh(x, y, *options) for x, y in pairs])
        return c.reshape(info.batch_size, *shape), 0

    def _with_autograd(self, a: Tensor, b: Tensor, *options: Any) -> Tensor:
        if not needs_derivative(a, b):
            return self._below_autograd(a, b, options)
        apply = _Transformable.apply if torch._C._are_functorch_transforms_active() else _apply
        product: Tensor = apply(a, b, _Bound(self, options))
        return product

    def _below_autograd(self, a: Tensor, b: Tensor, options: tuple[Any, ...]) -> Tensor:
        if not needs_dispatcher(a, b):
            return self.run(a, b, *options)
        with torch._C._AutoDispatchBelowAutograd():
            product: Tensor = self._fresh(a, b, *options)
        return product


def _flops(
    a: torch.Size, b: torch.Size, *others: Any, out_shape: torch.Size | None = None, **_: Any
) -> int:
    """The counter passes shapes for tensors. If there is no result, `out` follows b."""
    return 2 * math.prod(others[0] if out_shape is None else out_shape) * a[-1]


def define(
    schema: str,
    run: Callable[..., Any],
    describe: Callable[..., Any],
    flops: Callable[..., int] = _flops,
) -> Any:
    packet = getattr(torch.ops.ladder, _library.define(schema))
    register_flop_formula(packet)(flops)
    operator = packet.default
    for device in ("CUDA", "CPU"):
        _library.impl(operator, run, device)
    torch.library.register_fake(operator, describe, lib=_library)
    return operator


def needs_derivative(a: Tensor, b: Tensor) -> bool:
    backward = (a.requires_grad or b.requires_grad) and torch.is_grad_enabled()
    # Under torch.func, a tensor need not show that it has a derivative.
    return backward or forward_ad._current_level >= 0 or torch._C._are_functorch_transforms_active()


def needs_dispatcher(*tensors: Tensor) -> bool:
    """Whether anything must see the operator. For plain eager calls it would only add its time."""
    for tensor in tensors:
        if type(tensor) not in _PLAIN or tensor.is_meta or tensor.is_neg():
            return True
    return bool(
        torch._C._len_torch_dispatch_stack()
        or torch._C._is_torch_function_mode_enabled()
        or torch._C._are_functorch_transforms_active()
        or torch._C._is_tracing()
        or torch.autograd.profiler._is_profiler_enabled
    )


def direct_apply(function: type[torch.autograd.Function]) -> Callable[..., Any]:
    """`function.apply` without its preparations for torch.func, which take a fifth of a call."""
    apply: Callable[..., Any] = super(torch.autograd.Function, function).apply  # type: ignore[misc]
    return apply


@dataclass(slots=True)
class _Bound:
    """An operator with its options. torch.func would take a tuple apart."""

    operator: Operator
    options: tuple[Any, ...]

    def remember(self, ctx: Any, a: Tensor, b: Tensor) -> None:
        if forward_ad._current_level >= 0:
            ctx.save_for_forward(a, b)
        ctx.a_shape, ctx.b_shape, ctx.dtype = a.shape, b.shape, a.dtype
        ctx.multiply = lambda x, y: self.operator._with_autograd(x, y, *self.options)


def _folded(x: Tensor, batch: torch.Size, axes: list[int]) -> Tensor:
    """These axes of the batch join its rows: a sum over them is just a longer K."""
    last = list(range(len(batch) - len(axes), len(batch)))
    return x.expand(*batch, -1, -1).movedim(axes, last).flatten(last[0], -2)


class _Product(torch.autograd.Function):
    """Every derivative of a product is a product, so the same operator computes it."""

    @staticmethod
    def forward(ctx: Any, a: Tensor, b: Tensor, bound: _Bound) -> Tensor:
        needs_a, needs_b, _ = ctx.needs_input_grad
        ctx.save_for_backward(a if needs_b else None, b if needs_a else None)
        bound.remember(ctx, a, b)
        return bound.operator._below_autograd(a, b, bound.options)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        def summed(x: Tensor, y: Tensor, shape: tuple[int, ...]) -> Tensor:
            """x @ y, summed over the axes along which an operand of `shape` was broadcast."""
            batch = torch.broadcast_shapes(x.shape[:-2], y.shape[:-2])
            kept = (*[1] * (len(batch) + 2 - len(shape)), *shape[:-2])
            if axes := [axis for axis, size in enumerate(batch) if kept[axis] != size]:
                x, y = _folded(x.mT, batch, axes).mT, _folded(y, batch, axes)
            product: Tensor = ctx.multiply(x, y)
            return product

        (a, b), grad = ctx.saved_tensors, grad.to(ctx.dtype)
        a_shape, b_shape = ctx.a_shape, ctx.b_shape
        if len(a_shape) == len(b_shape) == 2:  # the usual case, spared the host's work below
            grad_a = None if b is None else ctx.multiply(grad, b.mT)
            return grad_a, None if a is None else ctx.multiply(a.mT, grad), None
        if len(b_shape) == 1:  # a vector is a column of B, or a row of A
            grad, b_shape = grad.unsqueeze(-1), (*b_shape, 1)
        if len(a_shape) == 1:
            grad, a_shape = grad.unsqueeze(-2), (1, *a_shape)
        grad_a = grad_b = None
        if b is not None:
            grad_a = summed(grad, b.view(b_shape).mT, a_shape).reshape(ctx.a_shape)
        if a is not None:
            grad_b = summed(a.view(a_shape).mT, grad, b_shape).reshape(ctx.b_shape)
        return grad_a, grad_b, None

    @staticmethod
    def jvp(ctx: Any, *tangents: Any) -> Tensor:
        a, b = ctx.saved_tensors
        tangent: Tensor = ctx.multiply(tangents[0], b) + ctx.multiply(a, tangents[1])
        return tangent


_apply = direct_apply(_Product)


class _Transformable(_Product):
    """The same in the form that torch.func needs, which costs each call a look at its signature."""

    generate_vmap_rule = True

    @staticmethod
    def forward(a: Tensor, b: Tensor, bound: _Bound) -> Tensor:  # type: ignore[override]
        return bound.operator._below_autograd(a, b, bound.options)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        a, b, bound = inputs
        ctx.save_for_backward(a, b)
        bound.remember(ctx, a, b)
