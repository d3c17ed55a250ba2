"""A matrix in the middle of a larger buffer, so that a stray write lands where it can be seen."""

from typing import Literal

import torch
from torch import Tensor

Layout = Literal["contiguous", "sliced", "transposed"]

_INTEGERS = {1: torch.int8, 2: torch.int16, 4: torch.int32}
_GUARD_ROWS = 256  # the tallest tile: a kernel with no edge test still stays inside the buffer


def bits(tensor: Tensor) -> Tensor:
    """The same memory as integers, which compare equal even where it holds NaN."""
    return tensor.resolve_neg().view(_INTEGERS[tensor.element_size()])


def poisoned(rows: int, cols: int, dtype: torch.dtype, device: torch.device) -> Tensor:
    """A matrix of the one NaN that has every bit set. Arithmetic makes other NaNs."""
    matrix = torch.empty(rows, cols, dtype=dtype, device=device)
    bits(matrix).fill_(-1)
    return matrix


def is_poison(matrix: Tensor) -> Tensor:
    return bits(matrix) == -1


class Guarded:
    """A copy of `values`, as `matrix`, with `filler` on every side, and a slice's `gap` of it."""

    def __init__(self, values: Tensor, layout: Layout, filler: float, gap: int = 5) -> None:
        rows, cols = values.shape
        by_layout = {"contiguous": (cols, 1), "sliced": (cols + gap, 1), "transposed": (1, rows)}
        strides = by_layout[layout]
        guard = _GUARD_ROWS * (max(strides) + 1)
        offset = guard + (layout == "sliced")  # a slice starts off any alignment, too
        span = (rows - 1) * strides[0] + (cols - 1) * strides[1] + 1
        self._buffer = values.new_full((offset + span + guard,), filler)
        self._place = ((rows, cols), strides, offset)
        self.matrix = self._buffer.as_strided(*self._place).copy_(values)
        self._before = self._buffer.clone()

    @property
    def is_reshaped(self) -> bool:
        """Whether a call such as `t_()` or `resize_()` has made `matrix` another view."""
        matrix = self.matrix
        return (matrix.shape, matrix.stride(), matrix.storage_offset()) != self._place

    def changes(self) -> tuple[int, int]:
        """How many elements have changed inside the matrix, and how many around it."""
        changed = bits(self._buffer) != bits(self._before)
        inside = int(changed.as_strided(*self._place).sum())
        return inside, int(changed.sum()) - inside
