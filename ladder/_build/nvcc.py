"""Compile a variant of a kernel, and link it into a shared library for the GPU."""

import functools
import os
import re
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ladder._build.arch import Arch
from ladder._build.cache import cached_folder
from ladder._build.toolchain import Nvcc, find_host_compiler, find_nvcc
from ladder._build.variant import Variant
from ladder._errors import BuildError, Unsupported
from ladder._files import INCLUDE

_FLAGS = (
    "-std=c++17",
    "-O3",
    "-lineinfo",  # lets the simulator, the profiler and the sanitizer name source lines
    "-Xcompiler=-g1,-fno-optimize-sibling-calls",  # the same for host code
    "-Xptxas=-v",
    "-Xcompiler=-fPIC,-fvisibility=hidden",  # libraries in one process must share no symbols
    # pip may pair nvcc with the runtime's headers from another minor release, which torch chose.
    "-DCCCL_DISABLE_CTK_COMPATIBILITY_CHECK",
    "--keep",  # for the PTX and the cubin
)
# For an nvcc before 12.5, whose runtime finds the driver's functions by name alone.
_OLD_ENTRY_POINT = (
    "#define cudaGetDriverEntryPointByVersion(name, found, version, ...) "
    "cudaGetDriverEntryPoint(name, found, __VA_ARGS__)\n"
)
_LINK_FLAGS = (
    "-shared",
    "--no-device-link",
    "-Xlinker=--no-undefined",  # a missing function is a build error, not a failure to load
)
_RESOURCE_REPORT = re.compile(r"^(ptxas info|\s+\d+ bytes stack frame).*\n", re.M)
_KERNEL_REPORT = re.compile(
    r"Function properties for (?P<symbol>\S+)\n"
    r".* (?P<spills>\d+) bytes spill stores.*\n"
    r".*Used (?P<registers>\d+) registers(?:.* (?P<shared>\d+) bytes smem)?"
)
_NO_ENTRY_POINT = re.compile(r"undefined (reference to|symbol:) .?gemm\(Problem const&\)")
_MESSAGE_LINES = 30


@dataclass(frozen=True)
class Resources:
    """What ptxas reports for one kernel."""

    registers: int  # per thread
    shared_bytes: int  # per block, not counting what the launch asks for
    spill_bytes: int  # stored to local memory for want of registers


@dataclass(frozen=True)
class Compiled:
    """A compiled file in the cache. The GPU and the simulator both run what is here."""

    folder: Path

    @property
    def object(self) -> Path:
        return self.folder / "rung.o"

    @property
    def ptx(self) -> Path:
        return self.folder / "rung.ptx"

    @property
    def cubin(self) -> Path:
        """The GPU's machine code alone. A build of PTX has none."""
        return self.folder / "rung.cubin"

    @property
    def log(self) -> Path:
        """nvcc's output, with ptxas's report of registers, shared memory and spills."""
        return self.folder / "nvcc.log"

    @functools.cached_property
    def resources(self) -> dict[str, Resources]:
        """By each kernel's mangled name."""
        rows = _KERNEL_REPORT.finditer(self.log.read_text(encoding="utf-8"))
        return {
            row["symbol"]: Resources(*(int(row[key] or 0) for key in ("registers", "shared", "spills")))
            for row in rows
        }

    @functools.cached_property
    def ignores_setmaxnreg(self) -> bool:
        return "'setmaxnreg' ignored" in self.log.read_text(encoding="utf-8")


@dataclass(frozen=True)
class Build(Compiled):
    """The same, linked for the GPU."""

    library: Path


@functools.cache
def demangled(symbol: str, *flags: str) -> str:
    if not (tool := shutil.which("c++filt")):
        return symbol
    return subprocess.check_output([tool, *flags, symbol], text=True).strip()


def _target(variant: Variant, nvcc: Nvcc) -> Arch:
    wanted = variant.source.arch if variant.source.arch.exclusive else variant.arch
    if wanted.number in nvcc.architectures:
        return wanted
    # A card newer than the compiler: its driver can still compile PTX written for an older one.
    older = [n for n in nvcc.architectures if variant.source.arch.number <= n < wanted.number]
    if not older:
        raise Unsupported(f"nvcc {nvcc.version} cannot compile for {wanted}")
    return Arch(max(older), ptx_only=True)


def compiler_error(path: Path, output: str) -> BuildError:
    """The start of a compiler's output, where the first and most useful error is."""
    if _NO_ENTRY_POINT.search(output):
        return BuildError(f"{path} must define `void gemm(const Problem& p)` to launch its kernel")
    lines = _RESOURCE_REPORT.sub("", output).strip().splitlines()
    if len(lines) > _MESSAGE_LINES:
        lines[_MESSAGE_LINES:] = [f"... and {len(lines) - _MESSAGE_LINES} more lines"]
    return BuildError("\n".join([f"{path.name} does not compile:", *lines]))


def run_tool(
    command: Sequence[str | Path], source: Path, folder: Path, env: Mapping[str, str] | None = None
) -> str:
    """Run a compiler on `source` in `folder`, and return its output."""
    result = subprocess.run(
        command,
        cwd=folder,
        env=env,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    )
    if result.returncode != 0:
        silence = f"{Path(command[0]).name} stopped with status {result.returncode} and no message"
        raise compiler_error(source, result.stdout or silence)
    return result.stdout


def run(
    nvcc: Nvcc, arguments: Sequence[str], source: Path, folder: Path, *, include: Path | None = None
) -> str:
    """The search paths go in the environment: in -I or -L, nvcc would split a name at a comma."""
    folders = {
        "CPATH": [include or INCLUDE, *(root / "include" for root in nvcc.roots[1:])],
        "LIBRARY_PATH": [root / "lib" for root in nvcc.roots],  # pip's nvcc looks only in lib64
    }
    env = os.environ | {
        name: os.pathsep.join(filter(None, [*map(str, paths), os.environ.get(name)]))
        for name, paths in folders.items()
    }
    return run_tool([nvcc.path, "-ccbin", find_host_compiler(), *arguments], source, folder, env)


def compile_with(nvcc: Nvcc, variant: Variant) -> Compiled:
    """Compile `variant`, unless the cache has it. Threads and processes may call this at once."""
    source, flags = variant.source, (*_FLAGS, _target(variant, nvcc).gencode)

    def compile_into(folder: Path) -> None:
        draft, scratch = Compiled(folder), folder / "scratch"
        scratch.mkdir()
        prelude = _OLD_ENTRY_POINT if nvcc.release < (12, 5) else ""
        (scratch / "rung.cu").write_text(prelude + variant.translation_unit, encoding="utf-8")
        output = run(nvcc, [*flags, "-c", "rung.cu"], source.path, scratch)
        if source.is_stale():
            raise BuildError(f"{source.path.name} changed while it was compiling: try again")
        draft.log.write_text(output, encoding="utf-8")
        for kept in (draft.object, draft.ptx, draft.cubin):
            for made in scratch.glob(f"*{kept.suffix}"):
                made.rename(kept)
        shutil.rmtree(scratch)

    # The paths count, because the PTX names them, and faults and traces quote their lines.
    ingredients = (source.text_digest, list(source.stamps), variant.macros, flags, nvcc.version)
    return Compiled(cached_folder(source.path.stem, ingredients, compile_into))


def build(variant: Variant) -> Build:
    """Compile `variant` and link it for the GPU, as far as the cache lacks either."""
    nvcc, path = find_nvcc(), variant.source.path
    compiled = compile_with(nvcc, variant)

    def link_into(folder: Path) -> None:
        (folder / "rung.o").symlink_to(compiled.object)  # nvcc mangles a path with a comma or a $
        run(nvcc, [*_LINK_FLAGS, _target(variant, nvcc).gencode, "rung.o", "-o", "rung.so"], path, folder)
        (folder / "rung.o").unlink()

    linked = cached_folder(f"{path.stem}-gpu", (compiled.folder.name, _LINK_FLAGS), link_into)
    return Build(compiled.folder, linked / "rung.so")
