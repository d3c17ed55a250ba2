"""Call a built kernel through its C entry point."""

import ctypes
from pathlib import Path

import torch
from torch import Tensor

from ladder._errors import KernelFault
from ladder._run.layout import row_stride
from ladder._run.workspace import workspace_library


class Problem(ctypes.Structure):
    """The twin of `Problem` in csrc/include/problem.cuh."""

    _fields_ = [
        *((name, ctypes.c_int64) for name in ("m", "n", "k")),
        *((name, ctypes.c_void_p) for name in ("a", "b", "c")),
        *((name, ctypes.c_int64) for name in ("lda", "ldb", "ldc")),
        ("alpha", ctypes.c_float),
        ("beta", ctypes.c_float),
        ("stream", ctypes.c_void_p),
        ("allocate", ctypes.c_void_p),
        ("sm_count", ctypes.c_int),
    ]


class Entry:
    """A C function of a loaded library. It takes a struct with a `stream` and an `allocate`."""

    def __init__(self, library: Path, symbol: str, name: str) -> None:
        self._name, self._caller = name, workspace_library()
        self._function = ctypes.cast(ctypes.CDLL(str(library))[symbol], ctypes.c_void_p)
        self._allocate = ctypes.cast(self._caller.ladder_allocate, ctypes.c_void_p).value

    def __call__(self, argument: ctypes.Structure, device: torch.device) -> None:
        # The raw stream costs a tenth of what torch.cuda.current_stream() does.
        argument.stream = torch._C._cuda_getCurrentRawStream(device.index)
        argument.allocate = self._allocate
        failure = self._caller.ladder_call(self._function, ctypes.byref(argument), device.index)
        if failure is None:
            return
        if size := self._caller.ladder_refused_bytes():
            raise torch.OutOfMemoryError(
                f"{self._name}: {device} has no room for a workspace of {size / 2**20:,.0f} MiB"
            )
        raise KernelFault(f"{self._name}: {failure.decode()}")


def describe(a: Tensor, b: Tensor, c: Tensor, alpha: float, beta: float, sm_count: int) -> Problem:
    sizes = (*c.shape, a.shape[1])
    addresses = (a.data_ptr(), b.data_ptr(), c.data_ptr())
    strides = (row_stride(a), row_stride(b), row_stride(c))
    return Problem(*sizes, *addresses, *strides, alpha, beta, None, None, sm_count)


class Extension:
    """A loaded rung. It takes row-major matrices with no empty side."""

    def __init__(self, library: Path, name: str) -> None:
        self._entry = Entry(library, "ladder_gemm", name)

    def __call__(
        self, a: Tensor, b: Tensor, c: Tensor, alpha: float, beta: float, sm_count: int
    ) -> None:
        self._entry(describe(a, b, c, alpha, beta, sm_count), c.device)
