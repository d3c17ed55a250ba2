"""Launch a kernel of csrc/library/ on a batch of products, on a GPU or in the simulator."""

import ctypes
import functools

import torch
from torch import Tensor

from ladder._build import nvcc
from ladder._build.arch import HOPPER
from ladder._build.variant import Variant
from ladder._matmul.geometry import Products
from ladder._run.card import Card, card
from ladder._run.extension import Entry
from ladder._sim.limits import check_size
from ladder._sim.program import SM_COUNT, Extent, Program

SIMULATED_CARD = Card("the simulator", HOPPER, SM_COUNT)

_SYMBOL = "ladder_batch"


class _Matrices(ctypes.Structure):
    _fields_ = [
        ("first", ctypes.c_void_p),
        *((name, ctypes.c_int64) for name in ("rows", "cols")),
        *((f"{axis}_stride", ctypes.c_int64) for axis in ("outer", "inner", "row", "col")),
    ]


class _Batch(ctypes.Structure):
    """The twin of `Batch` in csrc/library/batch.cuh."""

    _fields_ = [
        *((name, _Matrices) for name in ("a", "b", "c")),
        *((name, ctypes.c_int) for name in ("outer", "inner", "splits")),
        *((name, ctypes.c_float) for name in ("alpha", "beta")),
        ("stream", ctypes.c_void_p),
        ("allocate", ctypes.c_void_p),
        ("sm_count", ctypes.c_int),
    ]


def _batch(products: Products, splits: int, sm_count: int) -> _Batch:
    """The argument of a launch, but for the addresses and the stream."""
    operands = (_Matrices(None, *each[1:]) for each in (products.a, products.b, products.c))
    return _Batch(*operands, products.outer, products.inner, splits, 1, 0, None, None, sm_count)


def _aimed_at(template: _Batch, a: Tensor, b: Tensor, c: Tensor) -> _Batch:
    batch = _Batch.from_buffer_copy(template)  # another thread may be launching too
    batch.a.first, batch.b.first, batch.c.first = a.data_ptr(), b.data_ptr(), c.data_ptr()
    return batch


@functools.cache
def _load(variant: Variant) -> Entry:
    return Entry(nvcc.build(variant).library, _SYMBOL, variant.source.path.stem)


@functools.cache
def _program(variant: Variant) -> Program:
    return Program(variant, symbol=_SYMBOL)


class GpuLaunch:
    def __init__(
        self, variant: Variant, products: Products, splits: int, device: torch.device
    ) -> None:
        self._variant = variant
        self._device = device
        self._template = _batch(products, splits, card(device.index).sm_count)

    @functools.cached_property
    def _entry(self) -> Entry:
        return _load(self._variant)

    def __call__(self, a: Tensor, b: Tensor, c: Tensor) -> None:
        self._entry(_aimed_at(self._template, a, b, c), self._device)


class SimulatedLaunch:
    def __init__(
        self, variant: Variant, products: Products, splits: int, sm_count: int = SM_COUNT
    ) -> None:
        m, n, k = products.c.rows, products.c.cols, products.a.cols
        check_size((m, n, k), traced=False, products=products.size)
        self._shape = (products.size * m, n, k)
        self._program = _program(variant)
        spans = map(products.span, (products.a, products.b, products.c))
        self._extents = [Extent(rows=1, cols=span, stride=span) for span in spans]
        self._template = _batch(products, splits, sm_count)

    def __call__(self, a: Tensor, b: Tensor, c: Tensor) -> None:
        self._program.run(_aimed_at(self._template, a, b, c), self._shape, self._extents)
