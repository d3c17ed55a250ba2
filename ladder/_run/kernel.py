"""What stands behind a Rung: a file in CUDA or in Triton, with its settings.

The rest of the package uses this interface; users do not.
"""

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping
from pathlib import Path
from typing import Any, ClassVar, Self

import torch
from torch import Tensor

from ladder._build.arch import Arch
from ladder._build.declaration import DTYPE_NAMES, Declaration, Limits
from ladder._errors import Unsupported
from ladder._product.batch import Products, View
from ladder._product.layout import one_product
from ladder._run.arguments import Operand, matrix_shape
from ladder._run.operands import NAMES
from ladder._run.operator import Plan
from ladder._shapes import Shape
from ladder._sim.limits import check_size
from ladder._trace.trace import Trace

Setting = int | str
# Takes a, b, c, alpha and beta, then any other operands by name: c = alpha * a @ b + beta * c.
Launcher = Callable[..., None]

ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "relu": torch.relu,
    "gelu": torch.nn.functional.gelu,
    "gelu_tanh": functools.partial(torch.nn.functional.gelu, approximate="tanh"),
    "silu": torch.nn.functional.silu,
}


class Kernel(ABC):
    language: ClassVar[str]
    path: Path
    settings: tuple[tuple[str, Setting], ...]  # what `configure` chose: empty for the defaults
    assumed: Limits | None = None  # what `check` is trying in place of the file's own

    @property
    def name(self) -> str:
        """That of a rung, without its number."""
        return self.path.stem[3:]

    @property
    @abstractmethod
    def declared(self) -> Declaration: ...

    @property
    def dtypes(self) -> tuple[torch.dtype, ...]:
        return self.declared.dtypes

    @property
    def arch(self) -> Arch:
        return self.declared.arch

    @property
    @abstractmethod
    def digest(self) -> str:
        """It changes with every edit, but for those to comments and blank lines."""

    @property
    @abstractmethod
    def config(self) -> Mapping[str, Setting]:
        """Its sizes and switches, with their values on this machine."""

    def config_for(self, dtype: torch.dtype) -> Mapping[str, Setting]:
        """`config` is that of the first type. The others may have been tuned apart."""
        return self.config

    @property
    def activation(self) -> Callable[[Tensor], Tensor] | None:
        """What it applies to its result, if it has been configured to fuse an activation."""
        return ACTIVATIONS.get(str(dict(self.settings).get("activation")))

    @abstractmethod
    def configured(self, settings: Mapping[str, object]) -> Self:
        """The same file with these settings changed. Raises TypeError or ValueError."""

    @abstractmethod
    def with_only(self, settings: Mapping[str, object]) -> Self:
        """As `configured`, but the others follow from the file, which may derive them."""

    @abstractmethod
    def prepare(self, dtype: torch.dtype, arch: Arch | None = None) -> None:
        """Build what can be built before a call, for `arch` or else for this machine's GPU.

        Raises Unsupported if it could not run there. Threads may call this at once.
        """

    @abstractmethod
    def revision(self, dtype: torch.dtype, device: torch.device) -> Hashable:
        """It changes when a plan for this type and device must be made again."""

    @abstractmethod
    def launcher(self, product: Products, dtype: torch.dtype, device: torch.device) -> Launcher:
        """For one product with a row-major C. Raises Unsupported if it cannot run on `device`."""

    def trace(self, name: str, shape: Shape, dtype: torch.dtype) -> Trace:
        """What it does to memory, from the simulator."""
        raise Unsupported(f"the simulator traces CUDA, and {name} is written in {self.language}")

    def check_dtype(self, dtype: torch.dtype) -> None:
        if dtype not in (dtypes := self.dtypes):
            offered = " or ".join(DTYPE_NAMES[each] for each in dtypes)
            raise TypeError(f"{self.path.stem} multiplies {offered}, not {dtype!r}")

    def output_type(self, dtype: torch.dtype) -> torch.dtype:
        return self.declared.output(dtype)

    def result(
        self, a: Operand, b: Operand, out: Operand | None, *_: object
    ) -> tuple[tuple[int, int], torch.dtype]:
        dtype = self.output_type(a.dtype)
        return matrix_shape(a, b, out, dtype, stack=self.declared.operands == "offs"), dtype

    def plan(self, a: View, b: View, out: View | None, *options: object) -> Plan:
        return _plan(self, self.revision(a.dtype, a.device), a, b, out)


@functools.lru_cache(maxsize=4096)
def _plan(kernel: Kernel, revision: Hashable, a: View, b: View, out: View | None) -> Plan:
    shape, dtype = kernel.result(a, b, out)
    kernel.check_dtype(a.dtype)
    if a.device.type == "cpu" and 0 not in shape:
        check_size((*shape, a.shape[1]), traced=False)
    product = one_product(a, b, out or View.contiguous(shape, dtype, a.device))
    launch = kernel.launcher(product, a.dtype, a.device)

    names = NAMES[kernel.declared.operands]

    def directly(a: Tensor, b: Tensor, c: Tensor, alpha: float, *others: Any) -> None:
        """beta follows alpha if there is an `out`."""
        beta, *operands = others if out else (0.0, *others)
        given = {name: x for name, x in zip(names, operands, strict=False) if x is not None}
        launch(a, b, c, alpha, beta, **given)

    def with_copies(a: Tensor, b: Tensor, target: Tensor, alpha: float, *others: Any) -> None:
        if a.shape[1] == 0:  # a sum of nothing is 0, and so is a sum of one zero
            a, b = a.new_zeros(shape[0], 1), b.new_zeros(1, shape[1])
        c = target if product.c.row_major else target.contiguous()
        plan = kernel.plan(View.of(a), View.of(b), View.of(c))
        plan.launch(a, b, c, alpha, *(others if out else (0.0, *others)))
        if c is not target:
            target.copy_(c)

    if 0 in shape:
        return Plan(shape, dtype, lambda *_: None)
    return Plan(
        shape, dtype, directly if product.c.row_major and product.a.cols > 0 else with_copies
    )
