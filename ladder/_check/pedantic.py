"""True fp32 from cuBLAS where NVIDIA_TF32_OVERRIDE=1 has put torch.mm beyond torch's control.

cuBLAS reads that variable once, so unsetting it comes too late. Its pedantic mode, which torch
does not offer, still refuses TF32.
"""

import ctypes

import torch
from torch import Tensor

from ladder._errors import Unsupported

_NO_TRANSPOSE, _CUDA_R_32F, _COMPUTE_32F_PEDANTIC, _DEFAULT_ALGORITHM = 0, 0, 69, -1


def pedantic_mm(a: Tensor, b: Tensor, *, out: Tensor) -> Tensor:
    """torch.mm for contiguous fp32 matrices, on torch's own cuBLAS handle and current stream."""
    (m, k), n = a.shape, b.shape[1]
    library = ctypes.CDLL(f"libcublas.so.{str(torch.version.cuda).split('.')[0]}")

    def matrix(tensor: Tensor) -> tuple[ctypes.c_void_p, int, int]:
        return ctypes.c_void_p(tensor.data_ptr()), _CUDA_R_32F, tensor.shape[1]

    # cuBLAS is column-major, so it is asked for the transpose: b.T @ a.T.
    status = library.cublasGemmEx(
        ctypes.c_void_p(torch.cuda.current_blas_handle()),
        *(_NO_TRANSPOSE, _NO_TRANSPOSE, n, m, k),
        *(ctypes.byref(ctypes.c_float(1)), *matrix(b), *matrix(a)),
        *(ctypes.byref(ctypes.c_float(0)), *matrix(out)),
        *(_COMPUTE_32F_PEDANTIC, _DEFAULT_ALGORITHM),
    )
    if status != 0:
        raise Unsupported(f"cuBLAS's pedantic fp32 failed with status {status}")
    return out
