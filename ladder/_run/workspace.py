"""Load csrc/launch/workspace.cpp, and hand it torch's C functions."""

import ctypes
import functools

import torch

from ladder._build import ninja
from ladder._build.nvcc import compiler_error
from ladder._build.toolchain import find_host_compiler
from ladder._files import CSRC

_SOURCE = CSRC / "launch" / "workspace.cpp"
_FLAGS = ("-std=c++17", "-O2", "-shared", "-fPIC")
_FUNCTIONS = ("empty_strided", "get_data_ptr", "delete_tensor_object")


class _Torch(ctypes.Structure):
    _fields_ = [
        *((name, ctypes.c_void_p) for name in _FUNCTIONS),
        *((name, ctypes.c_int32) for name in ("uint8", "cuda")),
    ]


@functools.cache
def workspace_library() -> ctypes.CDLL:
    command = (find_host_compiler(), *_FLAGS, _SOURCE, "-o", "workspace.so")
    folder = ninja.cache_folder("workspace", (_SOURCE.read_bytes(), command))
    step = ninja.Step(folder, "workspace", command, (".so",))
    if failed := ninja.run([step]):
        raise compiler_error(_SOURCE, failed[step])
    library, theirs = ctypes.CDLL(str(step.file(".so"))), ctypes.CDLL(torch._C.__file__)
    given = _Torch.in_dll(library, "ladder_torch")
    for name in _FUNCTIONS:
        setattr(given, name, ctypes.cast(theirs[f"aoti_torch_{name}"], ctypes.c_void_p))
    given.uint8, given.cuda = theirs.aoti_torch_dtype_uint8(), theirs.aoti_torch_device_type_cuda()
    library.ladder_call.restype = ctypes.c_char_p
    library.ladder_refused_bytes.restype = ctypes.c_int64
    return library
