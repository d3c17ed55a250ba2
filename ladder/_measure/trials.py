"""Each problem of the suite as three calls: the operator, torch's own, and float64 on some rows."""

import functools
from collections.abc import Callable, Iterator
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from ladder._build.arch import Arch
from ladder._build.card import card
from ladder._build.declaration import FP8
from ladder._check.subject import FAMILY_DTYPES
from ladder._layers.grouped import grouped_mm
from ladder._layers.linear import linear, swiglu
from ladder._layers.scaled import scaled_mm
from ladder._matmul.choice import WGMMA_ARCH, choose, tiles_for
from ladder._matmul.function import matmul
from ladder._measure import suite_shapes as shapes
from ladder._measure.suite_shapes import Problem
from ladder._product.batch import View, as_products
from ladder._record.measurements import Family
from ladder._run.operands import BLOCK, block_shapes
from ladder._shapes import Shape

SEED = 2  # of the drawn shapes. The prices in costs.json were fitted on others
_SAMPLED_ROWS = 64


class Calls(NamedTuple):
    own: Callable[[], Tensor]
    theirs: Callable[[], Tensor]
    exact: Callable[[], Tensor]
    kernel: str = ""

    @staticmethod
    def sample(matrix: Tensor) -> Tensor:
        """Evenly spaced rows that end on the last."""
        step = matrix.shape[-2] // _SAMPLED_ROWS | 1
        return matrix[..., (matrix.shape[-2] - 1) % step :: step, :]


class Trial(NamedTuple):
    group: str | None
    label: str
    family: Family
    shape: Shape  # a batch is folded into M, so that its FLOPs count
    prepare: Callable[[torch.device], Calls]
    operator: str = "matmul"
    baseline: str | None = None
    aligned: bool = True


def _matmul(
    problem: Problem,
    family: Family,
    precision: str | None,
    values: Callable[[Tensor], Tensor] | None,
    device: torch.device,
) -> Calls:
    a, b = problem.operands(FAMILY_DTYPES[family], device)
    a = values(a) if values else a
    out, gpu = a.new_empty(*a.shape[:-1], b.shape[-1]), card(device.index)
    products = as_products(View.of(a), View.of(b), View.of(out))
    assert products is not None
    return Calls(
        lambda: matmul(a, b, precision=precision),
        lambda: torch.matmul(a, b),
        lambda: Calls.sample(a).double() @ b.double(),
        choose(products, tiles_for(a.dtype, precision, gpu.arch), a.itemsize, gpu).name,
    )


def _linear(
    shape: Shape, dtype: torch.dtype, activation: str | None, device: torch.device
) -> Calls:
    x, b = Problem(shape, "NT").operands(dtype, device)
    weight, bias = b.T * shape[2] ** -0.5, b[0].contiguous()
    ways: dict[str | None, tuple[Callable[[], Tensor], Callable[[Tensor], Tensor]]] = {
        None: (lambda: F.linear(x, weight, bias), lambda y: y),
        "gelu_tanh": (
            lambda: torch._addmm_activation(bias, x, weight.T, use_gelu=True),
            functools.partial(F.gelu, approximate="tanh"),
        ),
        "swiglu": (lambda: swiglu(F.linear(x, weight, bias)), swiglu),
    }
    theirs, after = ways[activation]
    return Calls(
        lambda: linear(x, weight, bias, activation=activation),
        theirs,
        lambda: after(F.linear(Calls.sample(x).double(), weight.double(), bias.double())),
    )


def _scaled(shape: Shape, scaling: str, device: torch.device) -> Calls:
    (m, n, k), (a, b) = shape, Problem(shape, "NT").operands(FP8, device)
    sizes = {"tensor": ((1, 1), (1, 1)), "row": ((m, 1), (1, n)), "block": block_shapes(shape)}[
        scaling
    ]
    generator = torch.Generator(device).manual_seed(0)
    scale_a, scale_b = (
        torch.rand(size[::-1], generator=generator, device=device).T + 0.5 for size in sizes
    )
    if scaling != "block":
        scale_a, scale_b = (x.flatten().view(x.shape) for x in (scale_a, scale_b))

    def exact() -> Tensor:
        of_a, of_b = scale_a.expand(m, -1), scale_b
        if scaling == "block":
            of_a = of_a.repeat_interleave(BLOCK, 1)[:, :k]
            of_b = of_b.repeat_interleave(BLOCK, 0).repeat_interleave(BLOCK, 1)[:k, :n]
        return (Calls.sample(a).double() * Calls.sample(of_a)) @ (b.double() * of_b)

    return Calls(
        lambda: scaled_mm(a, b, scale_a, scale_b),
        lambda: torch._scaled_mm(a, b, scale_a, scale_b, out_dtype=torch.bfloat16),
        exact,
    )


def _grouped(shape: Shape, experts: int, device: torch.device) -> Calls:
    m, n, k = shape
    a = Problem((m, 1, k)).operands(torch.bfloat16, device)[0]
    b = torch.empty(experts, n, k, dtype=a.dtype, device=device)
    b = b.normal_(generator=torch.Generator(device).manual_seed(1)).mT
    offs = torch.tensor(shapes.routed(m, experts), device=device).cumsum(0).int()

    def exact() -> Tensor:
        rows = Calls.sample(torch.arange(m, device=device)[:, None]).flatten().contiguous()
        groups = torch.searchsorted(offs.long(), rows, right=True).tolist()
        return torch.stack(
            [x.double() @ b[g].double() for x, g in zip(a[rows], groups, strict=True)]
        )

    return Calls(lambda: grouped_mm(a, b, offs), lambda: torch._grouped_mm(a, b, offs), exact)


def _products(
    group: str, problems: list[Problem], family: Family, precision: str | None = None
) -> Iterator[Trial]:
    for each in problems:
        shape = (each.batch * each.shape[0], *each.shape[1:])
        yield Trial(
            group,
            str(each),
            family,
            shape,
            functools.partial(_matmul, each, family, precision, None),
        )


def trials(arch: Arch) -> Iterator[Trial]:
    """All that this card can run."""
    half: Family = "bf16" if arch.number >= 80 else "fp16"
    named: tuple[tuple[Family, dict[str, Shape]], ...] = (
        ("fp32", shapes.ALIGNED),
        (half, shapes.ALIGNED | shapes.UNALIGNED),
    )
    for family, some in named:
        for label, shape in some.items():
            prepare = functools.partial(_matmul, Problem(shape), family, None, None)
            yield Trial(None, label, family, shape, prepare, aligned=label in shapes.ALIGNED)

    yield from _products(f"{half} drawn, multiples of 64", shapes.drawn(SEED, 60, 64), half)
    yield from _products(f"{half} drawn, multiples of 8", shapes.drawn(SEED, 60, 8), half)
    yield from _products(f"{half} decoding", shapes.DECODING, half)
    yield from _products(f"{half} batches", shapes.BATCHES, half)
    yield from _products("fp32 drawn, multiples of 4", shapes.drawn(SEED, 30, 4), "fp32")
    yield from _products("fp32 batches", shapes.BATCHES, "fp32")
    if arch.number < 80:
        return
    yield from _products("tf32 drawn, multiples of 64", shapes.drawn(SEED, 30, 64), "tf32", "tf32")
    for activation, baseline in (
        (None, "F.linear"),
        ("gelu_tanh", "cuBLASLt's epilogue"),
        ("swiglu", "F.linear, then silu(gate) * up"),
    ):
        for label, shape in (
            shapes.GATED_LAYERS if activation == "swiglu" else shapes.LAYERS
        ).items():
            prepare = functools.partial(_linear, shape, torch.bfloat16, activation)
            yield Trial(
                f"linear with {activation or 'a bias'}",
                label,
                "bf16",
                shape,
                prepare,
                "linear",
                baseline,
            )
    if not arch.provides(WGMMA_ARCH):
        return
    square = Problem((4096, 4096, 4096))
    yield from _products('fp32 drawn, with "fma"', shapes.drawn(SEED, 30, 4), "fp32", "fma")
    yield from _products('fp32 at 4096³, with "fma"', [square], "fp32", "fma")
    for label, values in shapes.HARD_VALUES.items():
        prepare = functools.partial(_matmul, square, "fp32", None, values)
        yield Trial("fp32 at 4096³, on values of wide range", label, "fp32", square.shape, prepare)
    for scaling in ("tensor", "row", "block"):
        for label, shape in shapes.FP8_LAYERS.items():
            prepare = functools.partial(_scaled, shape, scaling)
            yield Trial(
                f"scaled_mm by {scaling}",
                label,
                "fp8",
                shape,
                prepare,
                "scaled_mm",
                "torch._scaled_mm",
            )
    for label, (shape, experts) in shapes.EXPERTS.items():
        prepare = functools.partial(_grouped, shape, experts)
        yield Trial("grouped_mm", label, "bf16", shape, prepare, "grouped_mm", "torch._grouped_mm")
