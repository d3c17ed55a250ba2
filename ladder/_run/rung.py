"""A rung as users hold it: a function of two matrices that knows what it is."""

import hashlib
import os
import re
import threading
from pathlib import Path
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from ladder._build.declaration import FP8, Limits
from ladder._run.arguments import check_apart, check_dense, check_scalars, has_derivative
from ladder._run.cuda_kernel import CudaKernel
from ladder._run.dispatch import needs_derivative
from ladder._run.kernel import Kernel, Setting
from ladder._run.operands import checked
from ladder._run.operator import Operator
from ladder._trace.trace import Trace

if TYPE_CHECKING:
    from ladder._estimate.result import Estimate

_operators: dict[str, Operator] = {}
_registering = threading.Lock()
_OTHERS = ("first", "second")  # places for the operands that a file declares


def _operator(name: str, kernel: Kernel) -> Operator:
    """A name is registered once."""
    with _registering:
        if name not in _operators:
            others = "".join(f", Tensor? {each}=None" for each in _OTHERS)
            _operators[name] = Operator(
                fresh=f"{name}_product(Tensor a, Tensor b, float alpha{others}) -> Tensor",
                into=f"{name}(Tensor a, Tensor b, Tensor(a!) out, float alpha, float beta{others})"
                " -> ()",
                plan=kernel.plan,
                result=kernel.result,
                activated=kernel.activation is not None,
            )
        return _operators[name]


class Rung:
    """One matrix-multiply kernel. Get one from `ladder.rung` or `ladder.load`.

    `number` is its place on the ladder, or None for a file of your own.
    """

    __module__ = "ladder"

    def __init__(self, kernel: Kernel, name: str, number: int | None) -> None:
        self.name = name
        self.number = number
        self._kernel = kernel
        if number is None or kernel.settings:
            identity = hashlib.sha256(
                repr((kernel.path, kernel.settings, *filter(None, [kernel.assumed]))).encode()
            ).hexdigest()
            name = f"custom_{re.sub('[^A-Za-z0-9]', '_', name)}_{identity[:8]}"
        self._operator = _operator(name, kernel)
        self._activation = kernel.activation
        self._unfused = self.configure(activation="none") if self._activation else self

    def __repr__(self) -> str:
        number = "" if self.number is None else f" {self.number}"
        settings = "".join(f" {name}={value}" for name, value in self._kernel.settings)
        return f"<Rung{number} {self.name}{settings}>"

    @property
    def path(self) -> Path:
        """The kernel's file."""
        return self._kernel.path

    @property
    def dtypes(self) -> tuple[torch.dtype, ...]:
        """The types that it multiplies. The first is the one it is checked and timed in."""
        return self._kernel.dtypes

    @property
    def precision(self) -> str:
        """How it multiplies fp32 operands: "fma", "tf32" or "split"."""
        return self._kernel.declared.precision

    @property
    def after(self) -> int | None:
        """The number of the rung that it follows: its diff and its gain are against that one."""
        return self._kernel.declared.after

    @property
    def config(self) -> dict[str, Setting]:
        """The sizes and switches that `configure` takes, with their values on this machine."""
        return dict(self._kernel.config)

    def configure(self, **settings: Setting) -> "Rung":
        """The same kernel with other tile sizes or switches. Those not named keep their values."""
        return Rung(self._kernel.configured(settings), self.name, self.number)

    def trace(self, m: int, n: int, k: int, *, dtype: torch.dtype | None = None) -> Trace:
        """What the kernel does to memory, line by line, on an M×N×K product. It needs no GPU."""
        dtype = self.dtypes[0] if dtype is None else dtype
        self._kernel.check_dtype(dtype)
        return self._kernel.trace(self.name, (m, n, k), dtype)

    def estimate(
        self,
        m: int,
        n: int,
        k: int,
        dtype: torch.dtype | None = None,
        card: str | os.PathLike[str] | None = None,
    ) -> "Estimate":
        """Its time for an M×N×K product on a recorded card, and what limits it. It needs no GPU.

        `card` is part of a shipped record's card name, such as "H200", or a run record's path.
        """
        from ladder._estimate.estimate import estimate  # it reads records, which describe rungs

        return estimate(self, (m, n, k), dtype, card)

    def __call__(
        self,
        a: Tensor,
        b: Tensor,
        *,
        out: Tensor | None = None,
        alpha: float = 1.0,
        beta: float = 0.0,
        bias: Tensor | None = None,
        scale_a: Tensor | None = None,
        scale_b: Tensor | None = None,
        offs: Tensor | None = None,
    ) -> Tensor:
        """Return `alpha * a @ b + beta * out`, in `out` if it is given.

        The last four operands are for the rungs that declare them: 22, 24 and 25.
        """
        check_dense("a", a)
        check_dense("b", b)
        check_scalars(alpha, beta, has_out=out is not None)
        given = {"bias": bias, "scale_a": scale_a, "scale_b": scale_b, "offs": offs}
        kind, output = self._kind(a.dtype)
        others = checked(kind, a, b, output, given)
        if out is not None:
            check_dense("out", out)
            check_apart(out, given)
            self._operator.multiply_into(a, b, out, float(alpha), float(beta), *others)
            return out
        fused = self._activation or bias is not None
        if fused and needs_derivative(a, b, bias):
            # An activation's derivative needs the product, which a fused kernel never writes.
            product = self._unfused(a, b, alpha=alpha)
            product = product if bias is None else product + bias
            return self._activation(product) if self._activation else product
        if (a.dtype == FP8 or kind == "scales" or offs is not None) and any(
            x is not None and has_derivative(x) for x in (a, b, scale_a, scale_b)
        ):
            raise ValueError(
                f"{self.name} has no derivative with FP8, scales or groups: use torch.no_grad(), "
                "or ladder.grouped_mm"
            )
        return self._operator.multiply(a, b, float(alpha), *others)

    @torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
    def _kind(self, dtype: torch.dtype) -> tuple[str, torch.dtype]:
        declared = self._kernel.declared
        return declared.operands, declared.output(dtype)


def kernel_of(rung: Rung) -> Kernel:
    """What stands behind a rung. It is for the package, and no part of the public interface."""
    return rung._kernel


def assuming(rung: object, limits: Limits) -> Rung:
    """A user's CUDA file, as if it had declared these limits."""
    assert isinstance(rung, Rung) and isinstance(kernel := rung._kernel, CudaKernel)
    return Rung(CudaKernel(kernel.path, kernel.settings, limits), rung.name, None)
