"""Seeded operands, each kind chosen to expose one sort of mistake."""

import math
from typing import Literal, assert_never

import torch
from torch import Tensor

from ladder._shapes import Shape

Inputs = Literal["normal", "uniform", "cancelling", "integer", "tiny", "far-apart", "non-finite"]


def draw(
    inputs: Inputs, shape: Shape, dtype: torch.dtype, device: torch.device, *, seed: int = 0
) -> tuple[Tensor, Tensor]:
    """A and B. The user's random state is left alone."""
    m, n, k = shape
    generator = torch.Generator(device).manual_seed(seed)

    def empty(rows: int, cols: int) -> Tensor:
        return torch.empty(rows, cols, dtype=torch.float32, device=device)

    a, b = empty(m, k).normal_(generator=generator), empty(k, n).normal_(generator=generator)
    match inputs:
        case "normal":
            pass
        case "uniform":
            a.uniform_(generator=generator)
            b.uniform_(generator=generator)
        case "cancelling":  # each sum climbs for half of K, and comes back to nearly nothing
            half = k // 2
            a, b = a.abs(), b.abs()
            a[:, half : 2 * half] = -a[:, :half]
            b[half : 2 * half] = b[:half] + b[half : 2 * half] / 64
        case "integer":
            # About 64 terms of a sum are not zero. That keeps every partial sum below 256, where
            # even bf16 holds integers exactly, so no order of addition can round.
            a.random_(-3, 4, generator=generator)
            b.random_(-3, 4, generator=generator)
            a *= empty(m, k).uniform_(generator=generator) < 64 / k
        case "tiny":
            a, b = a * 1e-3, b * 1e-3
        case "far-apart":  # towards the two ends of the type's range
            scale = torch.finfo(dtype).max ** 0.6
            a, b = a * scale, b / scale
        case "non-finite":  # at the ends of K, where a careless edge multiplies them by padding
            a[m // 2, 0], a[-1, k // 2] = math.inf, math.nan
            b[-1, n // 2], b[0, -1] = -math.inf, math.inf
        case _:
            assert_never(inputs)
    return a.to(dtype), b.to(dtype)
