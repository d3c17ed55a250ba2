"""The one way to make a product a torch operator, with its autograd: `torch.ops.ladder.<name>`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.autograd import forward_ad

from ladder._product.batch import View
from ladder._run.arguments import check_no_derivative, check_no_overlap

_PLAIN = (Tensor, torch.nn.Parameter)

_library = torch.library.Library("ladder", "FRAGMENT")


class Plan(NamedTuple):
    """A call, worked out once for each layout of its operands, so that later calls only launch."""

    shape: tuple[int, ...]
    launch: Callable[..., object]  # takes a, b and c, and then the operator's options


class Operator:
    """Two operators of torch: `fresh` returns a product, and `into` writes it to a given tensor.

    Each schema names a, b and perhaps out, and then any options. `plan` and `result_shape` take
    a, b, out or None, and the options. Both refuse a wrong call, and `result_shape` must work
    without the tensors' addresses.
    """

    def __init__(
        self,
        *,
        fresh: str,
        into: str,
        plan: Callable[..., Plan],
        result_shape: Callable[..., tuple[int, ...]],
    ) -> None:
        self._plan, self._result_shape = plan, result_shape
        self._fresh = _define(fresh, self.run, self._describe)
        self._into = _define(into, self.run_into, self._describe_into)
        _library.impl(self._fresh, self._with_autograd, "Autograd")
        _library.impl(self._into, self._with_signs_resolved, "Negative")

    def multiply(self, a: Tensor, b: Tensor, *options: Any) -> Tensor:
        compiling = torch.compiler.is_compiling()
        product: Tensor = (self._fresh if compiling else self._with_autograd)(a, b, *options)
        return product

    def multiply_into(self, a: Tensor, b: Tensor, out: Tensor, *options: Any) -> None:
        check_no_derivative(a, b, out)
        if torch.compiler.is_compiling() or _needs_dispatcher(a, b, out):
            self._into(a, b, out, *options)
        else:
            self.run_into(a, b, out, *options)
        torch.autograd.graph.increment_version(out)

    def run(self, a: Tensor, b: Tensor, *options: Any) -> Tensor:
        """What lies below autograd and the dispatcher."""
        plan = self._plan(View.of(a), View.of(b), None, *options)
        c = a.new_empty(plan.shape)
        plan.launch(a, b, c, *options)
        return c

    def run_into(self, a: Tensor, b: Tensor, out: Tensor, *options: Any) -> None:
        plan = self._plan(View.of(a), View.of(b), View.of(out), *options)
        if out.numel() > 0:
            check_no_overlap(a, b, out)
        plan.launch(a, b, out, *options)

    def _describe(self, a: Tensor, b: Tensor, *options: Any) -> Tensor:
        return a.new_empty(self._result_shape(a, b, None, *options))

    def _describe_into(self, a: Tensor, b: Tensor, out: Tensor, *options: Any) -> None:
        self._result_shape(a, b, out, *options)

    def _with_signs_resolved(self, a: Tensor, b: Tensor, out: Tensor, *options: Any) -> None:
        """For views that only note a negation. torch's own fallback needs an operator's result."""
        c = out.resolve_neg()
        self._into(a.resolve_neg(), b.resolve_neg(), c, *options)
        if c is not out:
            out.copy_(c)

    def _with_autograd(self, a: Tensor, b: Tensor, *options: Any) -> Tensor:
        if not needs_derivative(a, b):
            return self._below_autograd(a, b, *options)
        function = _Transformable if torch._C._are_functorch_transforms_active() else _Product
        product: Tensor = function.apply(a, b, _Bound(self, options))
        return product

    def _below_autograd(self, a: Tensor, b: Tensor, *options: Any) -> Tensor:
        if not _needs_dispatcher(a, b):
            return self.run(a, b, *options)
        with torch._C._AutoDispatchBelowAutograd():
            product: Tensor = self._fresh(a, b, *options)
        return product


def _define(schema: str, run: Callable[..., Any], describe: Callable[..., Any]) -> Any:
    operator = getattr(torch.ops.ladder, _library.define(schema)).default
    for device in ("CUDA", "CPU"):
        _library.impl(operator, run, device)
    torch.library.register_fake(operator, describe, lib=_library)
    return operator


def needs_derivative(a: Tensor, b: Tensor) -> bool:
    backward = (a.requires_grad or b.requires_grad) and torch.is_grad_enabled()
    # Under torch.func, a tensor need not show that it has a derivative.
    return backward or forward_ad._current_level >= 0 or torch._C._are_functorch_transforms_active()


def _needs_dispatcher(*tensors: Tensor) -> bool:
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


@dataclass(frozen=True)
class _Bound:
    """An operator with its options. torch.func would take a tuple apart."""

    operator: Operator
    options: tuple[Any, ...]

    def remember(self, ctx: Any, a: Tensor, b: Tensor) -> None:
        if forward_ad._current_level >= 0:
            ctx.save_for_forward(a, b)
        ctx.a_shape, ctx.b_shape = a.shape, b.shape
        ctx.multiply = lambda x, y: self.operator._with_autograd(x, y, *self.options)


class _Product(torch.autograd.Function):
    """Every derivative of a product is a product, so the same operator computes it."""

    @staticmethod
    def forward(ctx: Any, a: Tensor, b: Tensor, bound: _Bound) -> Tensor:
        needs_a, needs_b, _ = ctx.needs_input_grad
        ctx.save_for_backward(a if needs_b else None, b if needs_a else None)
        bound.remember(ctx, a, b)
        return bound.operator._below_autograd(a, b, *bound.options)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        def summed(x: Tensor, y: Tensor, shape: tuple[int, ...]) -> Tensor:
            """x @ y, summed over the axes along which an operand of `shape` was broadcast."""
            if len(shape) == 2 and x.dim() > 2:  # a sum over the whole batch is just a longer K
                x, y = x.mT.flatten(0, -2).mT, y.flatten(0, -2)
            product: Tensor = ctx.multiply(x, y)
            return product.sum_to_size(shape)

        a, b = ctx.saved_tensors
        a_shape, b_shape = ctx.a_shape, ctx.b_shape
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


class _Transformable(_Product):
    """The same in the form that torch.func needs, which costs each call a look at its signature."""

    generate_vmap_rule = True

    @staticmethod
    def forward(a: Tensor, b: Tensor, bound: _Bound) -> Tensor:  # type: ignore[override]
        return bound.operator._below_autograd(a, b, *bound.options)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        a, b, bound = inputs
        ctx.save_for_backward(a, b)
        bound.remember(ctx, a, b)
