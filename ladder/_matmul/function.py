"""The public function."""

import torch
from torch import Tensor

from ladder._matmul.plan import MATMUL
from ladder._run.arguments import autocast, check_dense


def matmul(
    a: Tensor, b: Tensor, *, out: Tensor | None = None, precision: str | None = None
) -> Tensor:
    """`torch.matmul` in fp32, fp16 or bf16, on whichever of this project's kernels suits it.

    `precision` says how to multiply fp32: "fma", "split" (emulated, as accurate, Hopper only) or
    "tf32" (less accurate). None takes whichever of the first two should be faster. CPU tensors
    run in the simulator, so they must be small.
    """
    check_dense("a", a)
    check_dense("b", b)
    if precision is not None and not isinstance(precision, str):
        raise TypeError(f"precision must be a string or None, not {type(precision).__name__}")

    if out is not None:
        check_dense("out", out)
        MATMUL.multiply_into(a, b, out, precision)
        return out

    device = "cuda" if a.is_cuda else "cpu"
    if torch.is_autocast_enabled(device):
        dtype = torch.get_autocast_dtype(device)
        a, b = autocast(a, dtype), autocast(b, dtype)
        precision = precision if dtype == torch.float32 else None
    return MATMUL.multiply(a, b, precision)


matmul.__module__ = "ladder"
