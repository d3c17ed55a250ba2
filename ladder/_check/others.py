"""Made-up further operands for a rung, and the plain product that they stand for."""

import functools
import math
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import pad

from ladder._run.operands import BLOCK, GROUPS, made_up
from ladder._shapes import Shape

# Each expert's B is the one B times its own factor, which no rounding can blur.
_FACTORS = (1, -1, 2, -2, 0.5, -0.5, 4, -4)


@dataclass(frozen=True)
class Others:
    given: dict[str, Tensor]  # by the names of a rung's arguments
    factors: Tensor | None  # for a mixture of experts

    def stacked(self, b: Tensor) -> Tensor:
        """B as the rung takes it. A matrix is multiplied out, and its rows keep their gaps."""
        if self.factors is None or b.dim() == 3:
            return b
        stack, gap = b * self.factors.to(b.dtype)[:, None, None], b.stride(0) - b.shape[1]
        return pad(stack, (0, gap), value=math.nan)[..., :-gap] if gap > 0 else stack

    def plain(
        self, a: Tensor, b: Tensor, rows: Tensor, cols: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """For these rows of A and columns of B: scaled float64 factors, and the bias."""
        a, b, given = a.double(), b.double(), self.given
        if "scale_a" in given:
            blocks = torch.arange(a.shape[-1], device=a.device) // BLOCK
            a = a * given["scale_a"][rows[..., None], blocks]
            b = b * given["scale_b"][blocks[:, None], cols[..., None, :] // BLOCK]
        if self.factors is not None:
            a = a * self.factors[torch.searchsorted(given["offs"].long(), rows, right=True), None]
        return (
            a,
            b,
            given["bias"][cols].double()[..., None, :] if "bias" in given else a.new_zeros(()),
        )


@functools.lru_cache(maxsize=8)
def others_for(kind: str, shape: Shape, output: torch.dtype, device: torch.device) -> Others:
    factors = torch.tensor(_FACTORS[:GROUPS], device=device) if kind == "offs" else None
    return Others(made_up(kind, shape, output, device), factors)
