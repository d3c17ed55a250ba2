"""The steps that build the simulator's program, and link a compiled kernel for it."""

import functools
import os
import platform
import subprocess
from pathlib import Path

from ladder._build import nvcc
from ladder._build.ninja import Step, cache_folder, from_draft
from ladder._build.toolchain import Nvcc, find_any_nvcc, find_host_compiler
from ladder._build.variant import Variant
from ladder._errors import Unsupported
from ladder._files import CSRC

SIM = CSRC / "sim"

# For this processor: its FMA and its vectors are what make the simulator quick.
_NATIVE = "-march=native"
_FLAGS = ("-std=c++17", "-O2", f"-Xcompiler={_NATIVE},-ffp-contract=off,-fno-math-errno")
_VECTORISE = "-Xcompiler=-ftree-vectorize,-fno-trapping-math"


@functools.cache
def _processor(compiler: Path) -> list[bytes]:
    """The compiler's release and what this processor can do, as its macros tell them."""
    command = [str(compiler), _NATIVE, "-dM", "-E", "-xc++", os.devnull]
    return sorted(subprocess.run(command, capture_output=True).stdout.splitlines())


def _simulator(toolkit: Nvcc, compiler: Path) -> Step:
    """Each folder of its source is one unit, so that headers are read once and calls inlined."""
    units = {
        part.name: "".join(f'#include "{each}"\n' for each in sorted(part.glob("*.cpp")))
        for part in sorted(filter(Path.is_dir, SIM.iterdir()))
    }
    flags = (*_FLAGS, _VECTORISE)
    folder = cache_folder("simulator", (units, flags, _processor(compiler), toolkit.version))
    command = (*nvcc.command(toolkit, SIM), *flags)
    parts = tuple(Step(folder, name, command, (".o",), unit=unit) for name, unit in units.items())
    objects = (from_draft(part.file(".o")) for part in parts)
    link: tuple[str | Path, ...] = (compiler, "-rdynamic", *objects, "-ldl", "-o", "simulator.out")
    return Step(folder, "simulator", link, (".out",), needs=parts)


def for_simulator(variant: Variant) -> nvcc.Build:
    """The kernel as a GPU would get it, with CUDA's functions left for the simulator to supply."""
    if platform.system() != "Linux":
        raise Unsupported("the simulator runs on Linux and WSL")
    toolkit, compiler = find_any_nvcc(), find_host_compiler()
    compiled = nvcc.compile_step(toolkit, variant)
    link = (
        compiler,
        "-shared",
        "-Wl,-z,lazy,--gc-sections",
        "-o",
        "cpu.so",
        from_draft(compiled.file(".o")),
    )
    linked = Step(compiled.folder, "cpu", link, (".so",), needs=(compiled,))
    return nvcc.Build(compiled.folder, variant.source, (linked, _simulator(toolkit, compiler)))


def simulator_of(build: nvcc.Build) -> Path:
    return build.steps[1].file(".out")
