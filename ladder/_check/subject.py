"""What is measured, and where: a rung or a plain function, in one type, on one device."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from numbers import Integral

import torch
from torch import Tensor

from ladder._build.arch import Arch
from ladder._build.declaration import FLOATS, FP8, Limits
from ladder._check.others import Others, others_for
from ladder._errors import Unsupported
from ladder._record.measurements import Family
from ladder._run.rung import Rung, kernel_of
from ladder._shapes import Shape

Activation = Callable[[Tensor], Tensor]
Function = Callable[[Tensor, Tensor], Tensor]

HEADLINE: Shape = (4096, 4096, 4096)

FAMILY_DTYPES: dict[Family, torch.dtype] = {
    "fp32": torch.float32,
    "split": torch.float32,
    "tf32": torch.float32,
    "fp16": torch.float16,
    "bf16": torch.bfloat16,
    "fp16acc": torch.float16,
    "fp8": FP8,
}
_FP32_FAMILIES: dict[str, Family] = {"fma": "fp32", "split": "split", "tf32": "tf32"}


@dataclass(frozen=True)
class Subject:
    function: Function
    name: str
    family: Family
    only_a_and_b: bool = False  # call it without the further operands that it declares

    @classmethod
    def of(cls, function: Function, dtype: torch.dtype | None) -> "Subject":
        """A function may declare `dtypes` and `precision` as attributes, as a Rung does."""
        if not callable(function):
            raise TypeError(
                f"expected a Rung or a function (a, b) -> c, not {type(function).__name__}. "
                "ladder.rung and ladder.load make Rungs."
            )
        name = getattr(function, "name", None) or getattr(function, "__name__", "function")
        offered = getattr(function, "dtypes", FLOATS)
        if not (isinstance(offered, Sequence) and offered and set(offered) <= {*FLOATS, FP8}):
            raise TypeError(
                f"{name}'s dtypes must be a tuple of fp32, fp16, bf16 or e4m3, not {offered!r}"
            )
        dtype = offered[0] if dtype is None else dtype
        if dtype not in offered:
            raise TypeError(
                f"{name} is measured in {' or '.join(map(str, offered))}, not {dtype!r}"
            )
        if isinstance(function, Rung) and kernel_of(function).declared.fp16_accumulators:
            return cls(function, str(name), "fp16acc")
        if dtype == FP8:
            return cls(function, str(name), "fp8")
        if dtype != torch.float32:
            return cls(function, str(name), "fp16" if dtype == torch.float16 else "bf16")
        precision = getattr(function, "precision", "fma")
        if precision not in _FP32_FAMILIES:
            raise ValueError(f"{name}'s precision must be fma, split or tf32, not {precision!r}")
        return cls(function, str(name), _FP32_FAMILIES[precision])

    @property
    def dtype(self) -> torch.dtype:
        return FAMILY_DTYPES[self.family]

    @property
    def is_rung(self) -> bool:
        return isinstance(self.function, Rung)

    @property
    def is_own_file(self) -> bool:
        return isinstance(self.function, Rung) and self.function.number is None

    @property
    def is_ours(self) -> bool:
        """Whether it is one of the course's rungs."""
        return self.is_rung and not self.is_own_file

    @property
    def output(self) -> torch.dtype:
        """The type of its result."""
        rung = self.function
        return (
            kernel_of(rung).output_type(self.dtype)
            if isinstance(rung, Rung)
            else output_of(self.family)
        )

    @property
    def operands(self) -> str:
        """What it is given besides A and B."""
        if self.only_a_and_b or not isinstance(self.function, Rung):
            return "none"
        return kernel_of(self.function).declared.operands

    def others(self, a: Tensor, b: Tensor) -> Others:
        """Made-up values of those operands, for this product."""
        return others_for(
            self.operands, (a.shape[0], b.shape[-1], a.shape[1]), self.output, a.device
        )

    @property
    def limits(self) -> Limits:
        return (
            kernel_of(self.function).declared.limits
            if isinstance(self.function, Rung)
            else Limits(b="column_major" if self.family == "fp8" else "row_major")
        )

    @property
    def uses_wgmma(self) -> bool:
        rung = self.function
        return isinstance(rung, Rung) and kernel_of(rung).declared.arch == Arch.parse("sm_90a")

    def is_simulated(self, device: torch.device) -> bool:
        """Triton's rungs run on the CPU too, but in Triton's own interpreter."""
        is_cuda = isinstance(self.function, Rung) and kernel_of(self.function).language == "CUDA"
        return is_cuda and device.type == "cpu"

    @property
    def activation(self) -> Activation | None:
        """What a rung that has been configured to fuse an activation applies to the product."""
        return kernel_of(self.function).activation if isinstance(self.function, Rung) else None

    def __call__(
        self, a: Tensor, b: Tensor, out: Tensor, *, alpha: float = 1.0, beta: float = 0.0
    ) -> Tensor:
        """The product. A Rung writes it to `out`; a plain function returns a tensor of its own."""
        if isinstance(self.function, Rung):
            others = self.others(a, b)
            return self.function(
                a, others.stacked(b), out=out, alpha=alpha, beta=beta, **others.given
            )
        return self.function(a, b)


def output_of(family: Family) -> torch.dtype:
    return torch.bfloat16 if family == "fp8" else FAMILY_DTYPES[family]


def as_shape(shape: int | Sequence[int] | None) -> Shape:
    """(M, N, K), from itself or from the side of a cube. The default is the headline shape."""
    if shape is None:
        return HEADLINE
    sizes = tuple(shape) if isinstance(shape, Sequence) else (shape,) * 3
    if not all(isinstance(size, Integral) and not isinstance(size, bool) for size in sizes):
        raise TypeError(f"shape must be an integer or three integers (M, N, K), not {shape!r}")
    if len(sizes) != 3 or min(sizes) < 1:
        raise ValueError(f"shape must be three positive sizes (M, N, K), not {shape!r}")
    return int(sizes[0]), int(sizes[1]), int(sizes[2])


def the_gpu(purpose: str) -> torch.device:
    """The current GPU. Without one, Unsupported says that `purpose` needs it."""
    if not torch.cuda.is_available():
        raise Unsupported(
            f"{purpose} needs a CUDA GPU, and torch sees none. "
            "With no GPU, ladder.check, Rung.trace and Rung.estimate run in the simulator."
        )
    return torch.device("cuda", torch.cuda.current_device())


def as_device(device: torch.device | str | None) -> torch.device:
    """The device that was asked for, or else the GPU if there is one."""
    if device is None:
        device = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        chosen = torch.device(device)
    except RuntimeError:
        chosen = None
    if chosen is None or chosen.type not in ("cpu", "cuda"):
        raise ValueError(f"device must be 'cpu' or a CUDA device, not {device!r}")
    if chosen.type == "cpu":
        return torch.device("cpu")
    current = the_gpu(f"device '{chosen}'")
    if chosen.index is None:
        return current
    if chosen.index >= torch.cuda.device_count():
        raise ValueError(f"there is no {chosen}: torch sees {torch.cuda.device_count()} GPUs")
    return chosen


def synchronize(device: torch.device) -> None:
    """Wait for every stream of the device."""
    if device.type == "cuda":
        torch.cuda.synchronize(device)
