"""torch's own way to a subject's result, with its bias, activation, scales or groups."""

import contextlib
from collections.abc import Callable, Iterator
from typing import NamedTuple

import torch
from torch import Tensor

from ladder._build.declaration import FP8
from ladder._check.baseline import Multiply, cublas
from ladder._check.subject import Subject
from ladder._run.kernel import ACTIVATIONS


class Rival(NamedTuple):
    call: Callable[[], Tensor]
    name: str | None = None  # None for cuBLAS's plain product
    multiply: Multiply | None = None  # that product, if it is used
    is_timed: bool = True  # otherwise it only stands in for an operator that torch lacks here


def _torch_has(given: dict[str, Tensor], a: Tensor, b: Tensor, out: Tensor) -> bool:
    """An operator for these. Its FP8 and grouped ones need Hopper, and rows of whole vectors."""
    if "bias" in given:
        return out.dtype == a.dtype
    on_hopper = a.is_cuda and torch.cuda.get_device_capability(a.device)[0] == 9
    if not on_hopper or (b.shape[-2] | b.shape[-1]) * a.itemsize % 16:
        return False
    if "offs" in given:
        return out.dtype == a.dtype
    return a.dtype == FP8 and not (given and (len(a) % 4 or len(b) % 512))


@contextlib.contextmanager
def rival(
    subject: Subject, a: Tensor, b: Tensor, out: Tensor, *, activated: bool = True
) -> Iterator[Rival]:
    """`b` is as the subject takes it. Unless `activated`, a plain product stays plain."""
    others, activation = subject.others(a, b), subject.activation or (lambda x: x)
    given = others.given
    if not given and subject.family != "fp8":
        with cublas(subject.family, a.device, wide=out.dtype != a.dtype) as multiply:
            after = activation if activated else (lambda x: x)
            yield Rival(lambda: after(multiply(a, b, out=out)), None, multiply)
    elif not _torch_has(given, a, b, out):
        places = (torch.arange(size, device=a.device) for size in out.shape)
        x, y, bias = (
            each.float() for each in others.plain(a, b[0] if b.dim() == 3 else b, *places)
        )
        yield Rival(lambda: activation(x @ y + bias).to(out.dtype), is_timed=False)
    elif "bias" in given:
        if subject.activation in (ACTIVATIONS["relu"], ACTIVATIONS["gelu_tanh"]) and a.is_cuda:
            gelu = subject.activation is ACTIVATIONS["gelu_tanh"]
            yield Rival(
                lambda: torch._addmm_activation(given["bias"], a, b, use_gelu=gelu),
                "cuBLASLt's epilogue",
            )
        else:
            yield Rival(lambda: activation(torch.addmm(given["bias"], a, b)), "torch.addmm")
    elif "offs" in given:
        yield Rival(lambda: torch._grouped_mm(a, b, given["offs"]), "torch._grouped_mm")
    else:
        scale_a, scale_b = list(given.values()) or [torch.ones((), device=a.device)] * 2
        b, name = b.T.contiguous().T, "torch._scaled_mm" + " by blocks" * bool(given)
        yield Rival(lambda: torch._scaled_mm(a, b, scale_a, scale_b, out_dtype=out.dtype), name)
