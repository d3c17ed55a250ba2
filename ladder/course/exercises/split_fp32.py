"""Chapter 18: reach fp32's accuracy on a model of a tensor core."""

from collections.abc import Callable, Iterator

import torch

from ladder.course.exercises import Function, PythonExercise, Verdict

Mma = Callable[[torch.Tensor, torch.Tensor, torch.Tensor], torch.Tensor]

_MOST_ERROR = 1e-6


def tensor_core(a: torch.Tensor, b: torch.Tensor, acc: torch.Tensor) -> torch.Tensor:
    """acc + a @ b, for fp16 operands. Every 16 steps of K, `acc` is cut back to fp32."""
    if a.dtype != torch.float16 or b.dtype != torch.float16:
        raise TypeError(f"a tensor core multiplies fp16, not {a.dtype} by {b.dtype}")
    acc = acc.double()
    for some_a, some_b in zip(a.double().split(16, dim=1), b.double().split(16), strict=True):
        bits = (acc + some_a @ some_b).view(torch.int64)
        acc = (bits >> 29 << 29).view(torch.float64)  # float64 has 29 more bits: drop them
    return acc.float()


def _starter(a: torch.Tensor, b: torch.Tensor, mma: "Mma") -> torch.Tensor:
    # mma(x, y, acc) returns acc + x @ y as a tensor core would, for fp16 x and y.
    a_high, b_high = a.half(), b.half()
    a_low, b_low = (a - a_high).half(), (b - b_high).half()
    acc = torch.zeros(a.shape[0], b.shape[1])
    for x, y in ((a_high, b_high), (a_high, b_low), (a_low, b_high)):
        acc = mma(x, y, acc)
    return acc


def _solution(a: torch.Tensor, b: torch.Tensor, mma: "Mma") -> torch.Tensor:
    def split(x: torch.Tensor, dim: int) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        scale = 2.0 ** (15 - torch.frexp(x.abs().amax(dim, keepdim=True)).exponent)
        high = (x * scale).half()
        return high, ((x * scale - high) * 2048).half(), scale

    (a_high, a_low, a_scale), (b_high, b_low, b_scale) = split(a, 1), split(b, 0)
    acc = zeros = torch.zeros(a.shape[0], b.shape[1])
    for k in range(0, a.shape[1], 64):
        acc = acc + mma(a_high[:, k : k + 64], b_high[k : k + 64], zeros)
    crosses = mma(a_low, b_high, mma(a_high, b_low, zeros))
    return (acc + crosses / 2048) / a_scale / b_scale


def _cases() -> dict[str, tuple[torch.Tensor, torch.Tensor]]:
    generator = torch.Generator().manual_seed(0)
    a, b = torch.randn(16, 64, generator=generator), torch.randn(64, 24, generator=generator)
    deep = torch.rand(16, 4096, generator=generator), torch.rand(4096, 24, generator=generator)
    with_giant, with_zeros = a.clone(), b.clone()
    with_giant[:, 0], with_zeros[0] = 2.0**25, 0
    return {
        "normal values": (a, b),
        "positive values, with K = 4096": deep,
        "rows from 1e-20 to 1e20": (a * torch.logspace(-20, 20, 16)[:, None], b),
        "columns from 1e-20 to 1e20": (a, b * torch.logspace(-20, 20, 24)),
        "values 2²⁵ times smaller than their row's largest": (with_giant, with_zeros),
    }


def _judge(answer: Function) -> Iterator[Verdict]:
    cases = _cases()
    for name, (a, b) in cases.items():
        a64, b64 = a.double(), b.double()
        errors = (answer(a, b, tensor_core) - a64 @ b64) / (a64.abs() @ b64.abs())
        worst = float(errors.abs().max())
        yield Verdict(f"accurate on {name}", worst <= _MOST_ERROR, f"{worst:.1e}")

    (a, b), fmas = cases["normal values"], []

    def idle(x: torch.Tensor, y: torch.Tensor, acc: torch.Tensor) -> torch.Tensor:
        fmas.append(x.numel() * y.shape[1])
        return acc

    yield Verdict("multiplies only by `mma`", not answer(a, b, idle).any())
    products = sum(fmas) / (a.numel() * b.shape[1])
    yield Verdict("takes at most three products", products <= 3, f"{products:g}")


split_product = PythonExercise(
    name="split_product",
    task="This is the naive split. Mend its three leaks, so that no output is off by more than "
    f"{_MOST_ERROR:g} of the same output in `a.abs() @ b.abs()`.",
    starter=_starter,
    solution=_solution,
    judge=_judge,
    hints=(
        "Take one leak at a time. For the long K, call `mma` on 64 columns of `a_high` and 64 rows "
        "of `b_high` at a time, from zeros, and add the results with an ordinary `+`.",
        "`torch.frexp(x).exponent` is the `e` for which `x / 2**e` lies between 0.5 and 1. Find it "
        "for the largest magnitude in each row of A and each column of B, and scale by "
        "`2.0 ** (15 - e)`.",
        "Multiply each low part by 2048 before `.half()`. The two cross terms then need "
        "accumulators of their own, which you divide by 2048 at the end.",
    ),
    explanation="Every scale is a power of two, so none of them rounds. This is rung 18 without "
    "its fallback: try it on the row (1e20, 1e-20) and the column (0, 1e20), and see why "
    "it has one.",
)
