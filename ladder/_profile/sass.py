"""What the compiler made of a rung: registers, shared memory, spills and SASS. Needs no GPU."""

import functools
import subprocess
from dataclasses import dataclass, replace
from pathlib import Path

import torch

from ladder._build import nvcc
from ladder._build.arch import Arch
from ladder._build.declaration import DTYPE_NAMES
from ladder._build.nvcc import Resources
from ladder._build.toolchain import find_any_nvcc, find_disassembler
from ladder._errors import Unsupported
from ladder._profile.listing import Listing, main_loop, parse
from ladder._run.cuda_kernel import CudaKernel
from ladder._run.rung import Rung, kernel_of

_PATIENCE_S = 30  # a kernel takes a second or two


@dataclass(frozen=True)
class KernelSass(Resources):
    name: str
    instructions: Listing
    main_loop: Listing


@dataclass(frozen=True)
class Sass:
    """The kernels of one build."""

    arch: Arch
    kernels: tuple[KernelSass, ...]

    @property
    def main(self) -> KernelSass:
        """The kernel with the most maths in its main loop."""
        return max(self.kernels, key=lambda kernel: kernel.main_loop.maths())


def _built(rung: Rung, dtype: torch.dtype | None, arch: Arch | None) -> tuple[Arch, nvcc.Build]:
    kernel = kernel_of(rung)
    if not isinstance(kernel, CudaKernel):
        raise Unsupported(f"{rung.name} is in {kernel.language}, which compiles only on a GPU")
    if dtype is not None and dtype not in rung.dtypes:
        offered = " or ".join(DTYPE_NAMES[each] for each in rung.dtypes)
        raise TypeError(f"{rung.name} multiplies {offered}, not {DTYPE_NAMES.get(dtype, dtype)}")
    variant = kernel.variant(dtype or rung.dtypes[0], arch)
    variant = replace(variant, arch=replace(variant.arch, ptx_only=False))
    step = nvcc.compile_step(find_any_nvcc(), variant)
    build = nvcc.made(nvcc.Build(step.folder, variant.source, (step,)))
    if not build.cubin.exists():
        raise Unsupported(f"this nvcc is older than {variant.arch}, and makes only PTX for it")
    return variant.arch, build


def _demangled(symbol: str) -> str:
    return nvcc.demangled(symbol, "--no-params")


@functools.lru_cache(maxsize=32)
def disassembled(cubin: Path, file_name: str) -> dict[str, Listing]:
    tool = find_disassembler()
    command = [str(tool), "--print-code", "--print-line-info-inline", str(cubin)]
    try:
        result = subprocess.run(
            command, capture_output=True, text=True, errors="replace", timeout=_PATIENCE_S
        )
    except subprocess.TimeoutExpired:
        raise Unsupported(
            f"nvdisasm had not read {file_name}'s code after {_PATIENCE_S} s. It never finishes on "
            "some line tables from CUDA 12.4 and earlier: set CUDA_HOME to 12.8 or later."
        ) from None
    if result.returncode != 0:
        raise Unsupported(f"{tool} cannot read this nvcc's output: {result.stderr.strip()}")
    return parse(result.stdout, file_name)


def resources(
    rung: Rung, *, dtype: torch.dtype | None = None, arch: Arch | None = None
) -> dict[str, Resources]:
    """Each kernel's resources, by its name. No disassembler is needed."""
    _, build = _built(rung, dtype, arch)
    return {_demangled(symbol): used for symbol, used in build.resources.items()}


def sass(rung: Rung, *, dtype: torch.dtype | None = None, arch: Arch | None = None) -> Sass:
    """The rung as built for `arch`: by default for this machine's GPU, or else for Hopper."""
    arch, build = _built(rung, dtype, arch)
    reported = build.resources
    if not reported:
        raise ValueError(f"{rung.path} has no __global__ function")
    listings = disassembled(build.cubin, rung.path.name)
    kernels = (
        KernelSass(
            **vars(used),
            name=_demangled(symbol),
            instructions=listings[symbol],
            main_loop=main_loop(listings[symbol]),
        )
        for symbol, used in reported.items()
    )
    return Sass(arch, tuple(sorted(kernels, key=lambda kernel: kernel.name)))
