"""Build the simulator's program, once, and link each compiled kernel for it."""

import functools
import hashlib
import os
import platform
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from ladder._build import nvcc
from ladder._build.cache import cached_folder
from ladder._build.toolchain import Nvcc, find_any_nvcc, find_host_compiler
from ladder._build.variant import Variant
from ladder._errors import Unsupported
from ladder._files import CSRC

SIM = CSRC / "sim"

# For this processor: its FMA and its vectors are what make the simulator quick.
_NATIVE = "-march=native"
_FLAGS = ("-std=c++17", "-O2", f"-Xcompiler={_NATIVE},-ffp-contract=off,-fno-math-errno")
_VECTORISE = "-Xcompiler=-ftree-vectorize,-fno-trapping-math"

_building = threading.Lock()  # threads that build kernels at once need not each build the program


@dataclass(frozen=True)
class Build:
    """A kernel as the GPU would get it, and what runs it here."""

    compiled: nvcc.Compiled
    library: Path  # its host code, with CUDA's functions left for the simulator to supply
    simulator: Path


@functools.cache
def _ingredients(compiler: Path) -> str:
    """A digest of the simulator's source, the compiler, and what this processor can do."""
    macros = subprocess.run(
        [compiler, _NATIVE, "-dM", "-E", "-xc++", os.devnull], capture_output=True
    )
    files = sorted(path for path in SIM.rglob("*") if path.is_file())
    parts = [*map(Path.read_bytes, files), *sorted(macros.stdout.splitlines())]
    return hashlib.sha256(b"\0".join(parts)).hexdigest()


def _build_simulator(toolkit: Nvcc, compiler: Path) -> Path:
    def compile_into(folder: Path) -> None:
        def compile_part(part: Path) -> Path:
            """A folder is one unit, so that its headers are read once and its calls inlined."""
            unit = folder / f"{part.name}.cpp"
            sources = sorted(part.glob("*.cpp"))
            unit.write_text("".join(f'#include "{part.name}/{each.name}"\n' for each in sources))
            nvcc.run(toolkit, [*_FLAGS, _VECTORISE, "-c", unit.name], SIM, folder, include=SIM)
            unit.unlink()
            return unit.with_suffix(".o")

        parts = sorted(filter(Path.is_dir, SIM.iterdir()))
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            objects = list(pool.map(compile_part, parts))
        nvcc.run_tool([compiler, "-rdynamic", *objects, "-ldl", "-o", "simulator"], SIM, folder)
        for each in objects:
            each.unlink()

    with _building:
        ingredients = (_ingredients(compiler), _FLAGS, _VECTORISE, toolkit.version)
        return cached_folder("simulator", ingredients, compile_into) / "simulator"


def build(variant: Variant) -> Build:
    """Compile `variant`, unless the cache has it. Threads and processes may call this at once."""
    if platform.system() != "Linux":
        raise Unsupported("the simulator runs on Linux and WSL")
    toolkit, compiler, source = find_any_nvcc(), find_host_compiler(), variant.source.path
    compiled = nvcc.compile_with(toolkit, variant)

    def link_into(folder: Path) -> None:
        flags = ("-shared", "-Wl,-z,lazy", "-o", "simulated.so")
        nvcc.run_tool([compiler, *flags, compiled.object], source, folder)

    folder = cached_folder(f"{source.stem}-simulated", compiled.folder.name, link_into)
    return Build(compiled, folder / "simulated.so", _build_simulator(toolkit, compiler))
