"""What stands behind a Rung: a file in CUDA or in Triton, with its settings.

The rest of the package uses this interface; users do not.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import ClassVar, Self

import torch
from torch import Tensor

from ladder._build.arch import Arch
from ladder._build.source import DTYPE_NAMES
from ladder._errors import Unsupported
from ladder._run.arguments import check_matrices, check_no_overlap
from ladder._run.layout import is_row_major
from ladder._shapes import Shape
from ladder._sim.trace import Trace

Setting = int | str
# Writes alpha * a @ b + beta * c to a row-major c. No side is empty.
Launch = Callable[[Tensor, Tensor, Tensor, float, float], None]


class Kernel(ABC):
    language: ClassVar[str]
    path: Path
    settings: tuple[tuple[str, Setting], ...]  # what `configure` chose: empty for the defaults

    @property
    @abstractmethod
    def dtypes(self) -> tuple[torch.dtype, ...]: ...

    @property
    @abstractmethod
    def precision(self) -> str:
        """How it multiplies fp32 operands."""

    @property
    @abstractmethod
    def arch(self) -> Arch:
        """The least architecture."""

    @property
    @abstractmethod
    def digests(self) -> tuple[str, str]:
        """Hashes of its code, and of its whole text, which files from the first release hold."""

    @property
    def digest(self) -> str:
        """It changes with every edit, but for those to comments and blank lines."""
        return self.digests[0]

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
        return None

    @abstractmethod
    def configured(self, settings: Mapping[str, object]) -> Self:
        """The same file with these settings changed. Raises TypeError or ValueError."""

    @abstractmethod
    def prepare(self, dtype: torch.dtype, arch: Arch | None = None) -> None:
        """Build what can be built before a call, for `arch` or else for this machine's GPU.

        Raises Unsupported if it could not run there. Threads may call this at once.
        """

    @abstractmethod
    def launcher(self, dtype: torch.dtype, device: torch.device) -> Launch:
        """How to run it on `device`. Raises Unsupported if it cannot run there."""

    def trace(self, name: str, shape: Shape, dtype: torch.dtype) -> Trace:
        """What it does to memory, from the simulator."""
        raise Unsupported(f"the simulator traces CUDA, and {name} is written in {self.language}")

    def check_dtype(self, dtype: torch.dtype) -> None:
        if dtype not in (dtypes := self.dtypes):
            offered = " or ".join(DTYPE_NAMES[each] for each in dtypes)
            raise TypeError(f"{self.path.stem} multiplies {offered}, not {dtype!r}")

    def run(self, a: Tensor, b: Tensor, out: Tensor, alpha: float, beta: float) -> None:
        """out = alpha * a @ b + beta * out, for any views."""
        check_matrices(a, b, out)  # `torch.ops.ladder` comes straight here
        self.check_dtype(a.dtype)
        launch = self.launcher(a.dtype, a.device)
        if out.numel() == 0:
            return
        check_no_overlap(a, b, out)
        if a.shape[1] == 0:  # a sum of nothing is 0, and so is a sum of one zero
            a, b = a.new_zeros(a.shape[0], 1), b.new_zeros(1, b.shape[1])
        # A view such as `z.conj().imag` only notes that its values are negated.
        c = out.resolve_neg()
        c = c if is_row_major(c) else c.contiguous()
        launch(a.resolve_neg(), b.resolve_neg(), c, alpha, beta)
        if c is not out:
            out.copy_(c)
