"""What the three operators do alike."""

from collections.abc import Callable

import torch
from torch import Tensor

from ladder._build.card import Card, card_of
from ladder._errors import Unsupported
from ladder._matmul.choice import WGMMA_ARCH
from ladder._matmul.plan import MAX_SIDE
from ladder._product.batch import View
from ladder._run.arguments import check_apart
from ladder._run.operands import check_operand
from ladder._sim.limits import check_size


def hopper(name: str, device: torch.device) -> Card:
    if not (gpu := card_of(device)).arch.provides(WGMMA_ARCH):
        raise Unsupported(
            f"{name} uses wgmma, which {gpu.name} ({gpu.arch}) lacks. It needs an H100 or H200 "
            "(sm_90a), or small CPU tensors, which run in the simulator."
        )
    return gpu


def check_sides(shape: tuple[int, int, int], device: torch.device) -> None:
    """Before a result is allocated."""
    if device.type not in ("cuda", "cpu", "meta"):
        raise ValueError(f"the tensors are on {device}: move them to a CUDA device or the CPU")
    if torch.compiler.is_compiling():
        return
    if max(shape) > MAX_SIDE:
        raise ValueError(f"the kernels take at most {MAX_SIDE} rows or columns")
    if device.type == "cpu" and min(shape) > 0:
        check_size(shape, traced=False)


def written(
    write: Callable[[Tensor], object],
    shape: tuple[int, int],
    dtype: torch.dtype,
    operands: dict[str, Tensor | None],
    out: Tensor,
) -> Tensor:
    """`out`, after `write` has filled it or a stand-in with contiguous rows."""
    a = next(each for each in operands.values() if each is not None)
    check_operand("out", out, [shape], dtype, a.device)
    check_apart(out, operands)
    direct = out.stride(1) == 1 and out.stride(0) >= shape[1]
    write(c := out if direct else a.new_empty(shape, dtype=dtype))
    torch.autograd.graph.increment_version(out)
    return out if direct else out.copy_(c)


def flops(a: torch.Size, b: torch.Size, *_: object, **__: object) -> int:
    """The counter passes shapes for tensors."""
    return 2 * a[0] * a[1] * b[-1]


def view_of(tensor: Tensor | None) -> View | None:
    return None if tensor is None else View.of(tensor)
