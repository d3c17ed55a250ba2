"""The one way from a variant and its operands to a launch, on a GPU or in the simulator."""

import contextlib
import ctypes
import functools
import logging
from collections.abc import Iterator
from contextvars import ContextVar
from typing import NamedTuple

import torch
from torch import Tensor

from ladder._build import nvcc
from ladder._build.card import card_of
from ladder._build.variant import Variant
from ladder._errors import KernelFault
from ladder._files import LIBRARY
from ladder._product.batch import Matrices, Products
from ladder._run.workspace import workspace_library
from ladder._sim.limits import check_size
from ladder._sim.program import Extent, Job, Program, Traced, current_conditions
from ladder._sim.sample import SampledLaunch


class _Matrices(ctypes.Structure):
    _fields_ = [
        ("first", ctypes.c_void_p),
        *((name, ctypes.c_int64) for name in Matrices._fields[1:]),
    ]


class _Strided(ctypes.Structure):
    _fields_ = [("first", ctypes.c_void_p), ("strides", ctypes.c_int64 * 2)]


class Schedule(NamedTuple):
    """How a kernel of the library shares out its tiles: the twin of `Schedule` in batch.cuh."""

    shared: int = 0  # the last so many tiles are cut along K,
    shares: int = 0  # into this many shares
    down: int = 1  # blocks in a cluster
    across: int = 1


_OTHERS = ("bias", "gate", "residual", "scale_a", "scale_b", "offs")


class _Batch(ctypes.Structure):
    """The twin of `Batch` in csrc/include/batch.cuh."""

    _fields_ = [
        *((name, _Matrices) for name in ("a", "b", "c")),
        *((name, ctypes.c_int) for name in ("outer", "inner", *Schedule._fields)),
        *((name, ctypes.c_float) for name in ("alpha", "beta")),
        *((name, ctypes.c_void_p) for name in ("stream", "allocate")),
        ("sm_count", ctypes.c_int),
        *((name, _Strided) for name in _OTHERS),
    ]


program = functools.cache(Program)


@functools.cache
def _functions(variant: Variant) -> list[ctypes.c_void_p]:
    """The addresses of its entry point, and of the allocator."""
    build, path = nvcc.for_gpu(variant), variant.source.path
    if path.parent == LIBRARY and not build.library.exists():
        logging.getLogger("ladder").warning(
            "ladder: compiling a new %s kernel, which takes a few seconds, once", path.stem
        )
    extension = ctypes.CDLL(str(nvcc.made(build).library))
    functions = extension.ladder_gemm, workspace_library().ladder_allocate
    return [ctypes.cast(function, ctypes.c_void_p) for function in functions]


_wanted: ContextVar[set[Variant] | None] = ContextVar("wanted", default=None)


@contextlib.contextmanager
def noting_kernels() -> Iterator[set[Variant]]:
    """Inside, a first launch on a GPU only adds its kernel to this set."""
    token = _wanted.set(wanted := set[Variant]())
    try:
        yield wanted
    finally:
        _wanted.reset(token)


@contextlib.contextmanager
def building_together() -> Iterator[None]:
    """The same, and at the end all are built at once."""
    with noting_kernels() as wanted:
        yield
    nvcc.make([nvcc.for_gpu(each) for each in wanted])


class Launch:
    """All of a launch but for the tensors' addresses, alpha and beta. Its first call builds it."""

    def __init__(
        self,
        variant: Variant,
        products: Products,
        device: torch.device,
        schedule: Schedule | None = None,
    ) -> None:
        self._variant, self._products, self._device = variant, products, device
        operands = (_Matrices(None, *each[1:]) for each in products[:3])
        self._template = _Batch(
            *operands, products.outer, products.inner, *(schedule or Schedule())
        )
        self._template.sm_count = card_of(device).sm_count
        if device.type == "cpu":  # now, before a result is allocated
            check_size(
                (products.c.rows, products.c.cols, products.a.cols),
                traced=False,
                products=products.results,
            )
        self._loaded: list[ctypes.c_void_p] = []
        self._index = device.index if device.type == "cuda" else None

    def __call__(
        self, a: Tensor, b: Tensor, c: Tensor, alpha: float = 1, beta: float = 0, **others: Tensor
    ) -> None:
        """`others` are named as in Problem. A vector is contiguous. A matrix has any strides."""
        batch = self._batch(a, b, c, alpha, beta, others)
        if self._index is None:
            program(self._variant).run(self._job(batch, others))
        else:
            self._on_gpu(batch, self._index)

    def trace(self, a: Tensor, b: Tensor, c: Tensor, **others: Tensor) -> Traced:
        return program(self._variant).trace(self._job(self._batch(a, b, c, 1, 0, others), others))

    def sample(self, clusters: int) -> list[SampledLaunch]:
        batch = _Batch.from_buffer_copy(self._template)
        batch.alpha = 1
        scales = ("scale_a", "scale_b") * (self._variant.source.declared.operands == "scales")
        job = self._job(batch, {})
        job.extents.update(dict.fromkeys(scales, Extent(0, 1, 1, 1, 4)))
        return program(self._variant).sample(job, clusters)

    def _batch(
        self, a: Tensor, b: Tensor, c: Tensor, alpha: float, beta: float, others: dict[str, Tensor]
    ) -> _Batch:
        batch = _Batch.from_buffer_copy(self._template)  # another thread may be launching too
        for name, tensor in others.items():
            field = getattr(batch, name)
            field.first = tensor.data_ptr()
            if tensor.dim() == 2:
                field.strides = tensor.stride()
        batch.a.first, batch.b.first, batch.c.first = a.data_ptr(), b.data_ptr(), c.data_ptr()
        batch.alpha, batch.beta = alpha, beta
        return batch

    def _on_gpu(self, batch: _Batch, index: int) -> None:
        if not self._loaded and (wanted := _wanted.get()) is not None:
            return wanted.add(self._variant)
        self._loaded = entry, batch.allocate = self._loaded or _functions(self._variant)
        caller = workspace_library()
        # The raw stream costs a tenth of what torch.cuda.current_stream() does.
        batch.stream = torch._C._cuda_getCurrentRawStream(index)
        if (failure := caller.ladder_call(entry, ctypes.byref(batch), index)) is None:
            return None
        name = self._variant.source.path.stem
        if size := caller.ladder_refused_bytes():
            raise torch.OutOfMemoryError(
                f"{name}: {self._device} has no room for a workspace of {size / 2**20:,.0f} MiB"
            )
        raise KernelFault(f"{name}: {failure.decode()}")

    def _job(self, batch: _Batch, others: dict[str, Tensor]) -> Job:
        conditions, products, variant = current_conditions(), self._products, self._variant

        def extent(given: _Matrices, operand: Matrices, size: int, align: int) -> Extent:
            is_stack = products.size > 1 and (operand.outer_stride or operand.inner_stride)
            if is_stack or not operand.row_major:
                return Extent(given.first or 0, 1, span := products.span(operand), span, size)
            # A rung that asks for aligned rows may read the zeros that fill out the last vector.
            cols = operand.cols + -operand.cols % max(align // size, 1)
            given.row_stride = conditions.row_stride or given.row_stride
            stride = max(operand.row_stride, cols)
            return Extent(given.first or 0, operand.rows, cols, stride, size, conditions.row_stride)

        batch.stream = conditions.side_stream
        batch.sm_count, size = conditions.sm_count, variant.dtype.itemsize
        a = extent(batch.a, products.a, size, variant.source.declared.align)
        b = extent(batch.b, products.b, size, variant.source.declared.align)
        extents = {"a": a, "b": b, "c": extent(batch.c, products.c, variant.output.itemsize, 1)}
        for name, tensor in others.items():
            axes = zip(tensor.shape, tensor.stride(), strict=True)
            span = 1 + sum((length - 1) * step for length, step in axes)
            extents[name] = Extent(tensor.data_ptr(), 1, span, span, tensor.itemsize)
        return Job(batch, (products.results * batch.c.rows, batch.c.cols, batch.a.cols), extents)
