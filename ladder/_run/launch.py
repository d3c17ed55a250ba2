"""The one way from a variant and its operands to a launch, on a GPU or in the simulator."""

import ctypes
import functools

import torch
from torch import Tensor

from ladder._build import nvcc
from ladder._build.card import card_of
from ladder._build.variant import Variant
from ladder._errors import KernelFault
from ladder._product.batch import Matrices, Products
from ladder._run.workspace import workspace_library
from ladder._shapes import Shape
from ladder._sim.limits import check_size
from ladder._sim.program import Extent, Program, Traced, current_conditions


class _Matrices(ctypes.Structure):
    _fields_ = [
        ("first", ctypes.c_void_p),
        *((name, ctypes.c_int64) for name in Matrices._fields[1:]),
    ]


class _Batch(ctypes.Structure):
    """The twin of `Batch` in csrc/include/batch.cuh."""

    _fields_ = [
        *((name, _Matrices) for name in ("a", "b", "c")),
        *((name, ctypes.c_int) for name in ("outer", "inner", "splits")),
        *((name, ctypes.c_float) for name in ("alpha", "beta")),
        *((name, ctypes.c_void_p) for name in ("stream", "allocate")),
        ("sm_count", ctypes.c_int),
    ]


program = functools.cache(Program)


@functools.cache
def _entry_point(variant: Variant) -> ctypes.c_void_p:
    extension = ctypes.CDLL(str(nvcc.made(nvcc.for_gpu(variant)).library))
    return ctypes.cast(extension.ladder_gemm, ctypes.c_void_p)


class Launch:
    """All of a launch but for the tensors' addresses, alpha and beta. Its first call builds it."""

    def __init__(
        self, variant: Variant, products: Products, device: torch.device, splits: int = 1
    ) -> None:
        self._variant, self._products, self._device = variant, products, device
        operands = (_Matrices(None, *each[1:]) for each in products[:3])
        self._template = _Batch(*operands, products.outer, products.inner, splits)
        self._template.sm_count = card_of(device).sm_count
        self._run = self._on_gpu if device.type == "cuda" else self._on_cpu

    def __call__(self, a: Tensor, b: Tensor, c: Tensor, alpha: float = 1, beta: float = 0) -> None:
        self._run(self._batch(a, b, c, alpha, beta), c)

    def trace(self, a: Tensor, b: Tensor, c: Tensor) -> Traced:
        return program(self._variant).trace(*self._job(self._batch(a, b, c, 1, 0), c))

    def _batch(self, a: Tensor, b: Tensor, c: Tensor, alpha: float, beta: float) -> _Batch:
        batch = _Batch.from_buffer_copy(self._template)  # another thread may be launching too
        batch.a.first, batch.b.first, batch.c.first = a.data_ptr(), b.data_ptr(), c.data_ptr()
        batch.alpha, batch.beta = alpha, beta
        return batch

    @functools.cached_property
    def _entry(self) -> ctypes.c_void_p:
        return _entry_point(self._variant)

    def _on_gpu(self, batch: _Batch, c: Tensor) -> None:
        caller, index = workspace_library(), self._device.index
        # The raw stream costs a tenth of what torch.cuda.current_stream() does.
        batch.stream, batch.allocate = torch._C._cuda_getCurrentRawStream(index), _allocate()
        if (failure := caller.ladder_call(self._entry, ctypes.byref(batch), index)) is None:
            return
        name = self._variant.source.path.stem
        if size := caller.ladder_refused_bytes():
            raise torch.OutOfMemoryError(
                f"{name}: {self._device} has no room for a workspace of {size / 2**20:,.0f} MiB"
            )
        raise KernelFault(f"{name}: {failure.decode()}")

    def _on_cpu(self, batch: _Batch, c: Tensor) -> None:
        shape = batch.c.rows, batch.c.cols, batch.a.cols
        check_size(shape, traced=False, products=self._products.size)
        program(self._variant).run(*self._job(batch, c))

    def _job(self, batch: _Batch, c: Tensor) -> tuple[_Batch, Shape, list[Extent]]:
        conditions, products, size = (
            current_conditions(),
            self._products,
            self._variant.dtype.itemsize,
        )
        # A rung that asks for aligned rows may read the zeros that fill out each one's last vector.
        vector = max(self._variant.source.declared.align // size, 1)

        def extent(operand: Matrices, itemsize: int, vector: int) -> Extent:
            if products.size > 1 or not operand.row_major:
                return Extent(1, products.span(operand), products.span(operand), itemsize)
            cols = -(-operand.cols // vector) * vector
            stride = max(operand.row_stride, cols)
            return Extent(operand.rows, cols, stride, itemsize, conditions.row_stride)

        batch.sm_count = conditions.sm_count
        if conditions.row_stride:
            batch.a.row_stride = batch.b.row_stride = batch.c.row_stride = conditions.row_stride
        operands = [extent(operand, size, vector) for operand in products[:2]]
        shape = products.size * batch.c.rows, batch.c.cols, batch.a.cols
        return batch, shape, [*operands, extent(products.c, c.itemsize, 1)]


@functools.cache
def _allocate() -> int | None:
    return ctypes.cast(workspace_library().ladder_allocate, ctypes.c_void_p).value
