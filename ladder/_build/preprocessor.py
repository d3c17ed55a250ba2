"""Read a kernel's file with the host's compiler. Each answer is kept in the cache."""

import contextlib
import functools
import json
import os
import re
import subprocess
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from ladder._build.ninja import cache_folder
from ladder._build.toolchain import find_any_nvcc, find_host_compiler
from ladder._errors import Unsupported
from ladder._files import write_atomically

_AS_NVCC = ("-D__CUDACC__", "-D__NVCC__", "-D__host__=", "-D__device__=", "-D__forceinline__=")
_DECLARE = "-DLADDER_RUNG(...)=ladder_rung(__INCLUDE_LEVEL__, __VA_ARGS__);"
_DECLARATION = re.compile(r'"(?:\\.|[^"\\\n])*"|\bladder_rung\((\d+),((?:"[^"]*"|[^;"])*)\);')
_EDITION = 3  # of the questions. A change to them must not find the old answers


def _compiler(code: str, *flags: str) -> subprocess.CompletedProcess[str]:
    """Errors that it can read past are left for nvcc to report. Any other is a ValueError."""
    command = [str(find_host_compiler()), "-std=c++17", "-xc++", *flags, "-"]
    plain = os.environ | {"LC_ALL": "C"}
    result = subprocess.run(
        command, input=code, env=plain, capture_output=True, encoding="utf-8", errors="replace"
    )
    stopped = result.returncode not in (0, 1) or result.returncode == 1 and not result.stderr
    if stopped or re.search("fatal error: (?!too many)", result.stderr):
        raise ValueError(result.stderr.strip() or f"{command[0]} stopped with no message")
    return result


@functools.cache
def _release() -> list[str]:
    """The macros by which a file can tell CUDA's release, where there is an nvcc."""
    try:
        major, minor = find_any_nvcc().release
    except Unsupported:
        return []
    version = 1000 * major + 10 * minor
    names = "__CUDACC_VER_MAJOR__", "__CUDACC_VER_MINOR__", "CUDART_VERSION", "CUDA_VERSION"
    return list(map("-D{}={}".format, names, (major, minor, version, version)))


def preprocess(unit: str, folders: Iterable[Path], foreign_headers: Iterable[str]) -> str:
    """CUDA's headers and the system's count as empty: they take a second to read."""
    with tempfile.TemporaryDirectory(prefix="ladder-") as stubs:
        for name in foreign_headers:
            if (stub := Path(stubs, name).resolve()).is_relative_to(Path(stubs).resolve()):
                stub.parent.mkdir(parents=True, exist_ok=True)
                stub.touch()
        search = (f"-I{folder}" for folder in (*folders, stubs))
        return _compiler(unit, "-E", "-P", *_AS_NVCC, *_release(), _DECLARE, *search).stdout


def declaration(code: str) -> str:
    """What is between LADDER_RUNG's brackets. A file's own wins over an included one's."""
    found = [(int(level), fields) for level, fields in _DECLARATION.findall(code) if level]
    return min(found, key=lambda each: each[0], default=(0, ""))[1]


def diagnostics(code: str) -> str:
    return _compiler(code, "-fsyntax-only").stderr


def remembered(question: object, answer: Callable[[], Any]) -> Any:
    """`answer()`, which is JSON, unless the cache has it. An unusable cache only costs time."""
    folder = cache_folder("answer", (question, _EDITION, _release()))
    file = folder.parent / "answers" / f"{folder.name}.json"
    with contextlib.suppress(OSError, ValueError):
        return json.loads(file.read_bytes())
    found = answer()
    with contextlib.suppress(OSError):
        write_atomically(file, json.dumps(found))
    return found
