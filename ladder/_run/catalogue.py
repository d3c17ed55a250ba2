"""Find rungs. Each `csrc/NN_name.cu` and `_triton/NN_name.py` is one: to add a rung, add a file."""

import copyreg
import functools
import os
from numbers import Integral
from pathlib import Path

from ladder._files import CSRC, PACKAGE
from ladder._run.cuda_kernel import CudaKernel
from ladder._run.kernel import Kernel, Setting
from ladder._run.rung import Rung, kernel_of
from ladder._run.triton_kernel import TritonKernel


@functools.cache
def _catalogue() -> tuple[Rung, ...]:
    kernels = [
        *map(CudaKernel, CSRC.glob("[0-9][0-9]_*.cu")),
        *map(TritonKernel, (PACKAGE / "_triton").glob("[0-9][0-9]_*.py")),
    ]
    kernels.sort(key=lambda each: each.path.stem)
    return tuple(Rung(each, each.name, int(each.path.stem[:2])) for each in kernels)


def rungs(*, fp8: bool = False) -> list[Rung]:
    """The rungs, in order. Those for FP8, which `torch.randn` cannot make, must be asked for."""
    return [each for each in _catalogue() if fp8 or "fp8" not in each.name]


def rung(which: int | str) -> Rung:
    """The rung with this number or name."""
    if isinstance(which, bool) or not isinstance(which, Integral | str):
        raise TypeError(f"name a rung by its number or name, not by a {type(which).__name__}")
    for candidate in _catalogue():
        if which in (candidate.number, candidate.name, candidate.path.stem):
            return candidate
    listed = ", ".join(f"{each.number} {each.name}" for each in _catalogue())
    raise ValueError(f"there is no rung {which!r}. The rungs are: {listed}")


def kernel(which: int | str) -> Kernel:
    return kernel_of(rung(which))


def load(path: str | os.PathLike[str]) -> Rung:
    """A rung from any CUDA file that defines `void gemm(const Problem& p)`.

    The file is compiled on first use, and again after it or one of its headers is edited.
    """
    file = Path(path).expanduser().resolve()
    if not file.is_file():
        raise ValueError(f"{file} is not a file")
    return Rung(CudaKernel(file), file.stem, None)


Recipe = tuple[int | None, str, dict[str, Setting]]  # a rung's number, file and settings


def recipe(original: Rung) -> Recipe:
    """Plain values from which `remake` makes the same rung, in any process."""
    return original.number, str(original.path), dict(kernel_of(original).settings)


def remake(number: int | None, path: str, settings: dict[str, Setting]) -> Rung:
    found = load(path) if number is None else rung(number)
    return Rung(kernel_of(found).with_only(settings), found.name, number) if settings else found


# So that a model that holds a rung can be saved, or sent to another process.
copyreg.pickle(Rung, lambda original: (remake, recipe(original)))
