"""A function as an operator of torch, which plain eager calls reach without the dispatcher."""

from collections.abc import Callable
from operator import itemgetter
from typing import Any, ClassVar

import torch
from torch import _C, Tensor
from torch._functorch.utils import enable_single_level_autograd_function
from torch.autograd import forward_ad, profiler
from torch.utils.flop_counter import register_flop_formula

_PLAIN = (Tensor, torch.nn.Parameter)

library = torch.library.Library("ladder", "FRAGMENT")


def needs_derivative(*arguments: object) -> bool:
    backward = any(getattr(each, "requires_grad", False) for each in arguments)
    # Under torch.func, a tensor need not show that it has a derivative.
    hidden = forward_ad._current_level >= 0 or _C._are_functorch_transforms_active()
    return hidden or (backward and torch.is_grad_enabled())


def _needs_grad(arguments: tuple[Any, ...]) -> bool | None:
    """Whether any asks for a gradient, or None if something must see the call in the dispatcher.

    Every call comes here, so one pass answers both questions.
    """
    needs_grad = False
    for each in arguments:
        if type(each) in _PLAIN:
            if each.is_meta or each.is_neg() or not _C._has_storage(each):
                return None
            needs_grad |= each.requires_grad
        elif each is not None and isinstance(each, Tensor):
            return None
    is_watched = (
        _C._len_torch_dispatch_stack()
        or _C._is_torch_function_mode_enabled()
        or _C._are_functorch_transforms_active()
        or _C._is_tracing()
        or profiler._is_profiler_enabled
    )
    return None if is_watched else needs_grad and torch.is_grad_enabled()


class Derivatives(torch.autograd.function._SingleLevelFunction):
    """An autograd.Function for one level of torch.func. The dispatcher passes between levels."""

    apply: ClassVar[Callable[..., Tensor]]
    _compiled_autograd_key = staticmethod(torch.autograd.Function._compiled_autograd_key)


class TorchOperator:
    """`torch.ops.ladder.<name>`, with all that compilers and transforms ask of it.

    `describe` makes an empty result, and `flops` counts from the shapes. An operator that returns
    a tensor has `recorded`, which autograd calls with a function to compute it and the arguments.
    `mapped` may do a whole batch of vmap in one call, or return None.
    """

    def __init__(
        self,
        schema: str,
        run: Callable[..., Any],
        describe: Callable[..., Any],
        flops: Callable[..., int],
        recorded: Callable[..., Tensor] | None = None,
        mapped: Callable[..., Tensor | None] = lambda *_: None,
    ) -> None:
        self._run, self._describe, self._recorded, self._mapped = run, describe, recorded, mapped
        packet = getattr(torch.ops.ladder, library.define(schema))
        self.registered = packet.default
        register_flop_formula(packet)(flops)
        for device in ("CUDA", "CPU"):
            library.impl(self.registered, run, device)
        torch.library.register_fake(self.registered, describe, lib=library)
        if recorded:
            library.impl(self.registered, self._with_autograd, "Autograd")
            torch.library.register_vmap(self.registered, self._under_vmap, lib=library)

    def call(self, *arguments: Any) -> Any:
        if torch.compiler.is_compiling() or (needs_grad := _needs_grad(arguments)) is None:
            return self.registered(*arguments)
        if (needs_grad or forward_ad._current_level >= 0) and self._recorded:
            return self._recorded(self._run, *arguments)
        return self._run(*arguments)

    def _with_autograd(self, *arguments: Any) -> Any:
        if not (self._recorded and needs_derivative(*arguments)):
            return self._below_autograd(*arguments)
        backward, forward = torch.is_grad_enabled(), forward_ad._is_fwd_grad_enabled()

        def compute(*arguments: Any) -> Any:
            """An autograd.Function turns both modes off, but an outer transform may need them."""
            with torch.set_grad_enabled(backward), forward_ad._set_fwd_grad_enabled(forward):
                return self._below_autograd(*arguments)

        with enable_single_level_autograd_function():
            return self._recorded(compute, *arguments)

    def _below_autograd(self, *arguments: Any) -> Any:
        with _C._AutoDispatchBelowAutograd():
            return (self.registered if _needs_grad(arguments) is None else self._run)(*arguments)

    def _under_vmap(self, info: Any, axes: Any, *arguments: Any) -> tuple[Tensor, int]:
        def each_with(pick: Callable[[Tensor], Tensor]) -> list[Any]:
            pairs = zip(arguments, axes, strict=True)
            return [x if axis is None else pick(x.movedim(axis, 0)) for x, axis in pairs]

        one = self._describe(*each_with(lambda x: x.new_empty(x.shape[1:])))
        if info.batch_size == 0:
            return one.new_empty(0, *one.shape), 0
        if (whole := self._mapped(axes, *arguments)) is not None:
            return whole.reshape(info.batch_size, *one.shape), 0
        calls = (each_with(itemgetter(index)) for index in range(info.batch_size))
        return torch.stack([self.registered(*each) for each in calls]), 0
