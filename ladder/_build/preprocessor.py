"""Read a kernel's file with the host's compiler. Each answer is kept in the cache."""

import contextlib
import json
import os
import re
import subprocess
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from ladder._build.ninja import cache_folder
from ladder._build.toolchain import find_host_compiler
from ladder._files import SEARCH_PATH, write_atomically

_AS_NVCC = ("-D__CUDACC__", "-D__NVCC__", "-D__host__=", "-D__device__=", "-D__forceinline__=")
_DECLARE = "-DLADDER_RUNG(...)=ladder_rung(__INCLUDE_LEVEL__, __VA_ARGS__);"
_DECLARATION = re.compile(r'"(?:\\.|[^"\\\n])*"|\bladder_rung\((\d+),([^;]*)\);')
_EDITION = 2  # of the questions. A change to them must not find the old answers


def _compiler(code: str, *flags: str) -> subprocess.CompletedProcess[str]:
    command = [str(find_host_compiler()), "-std=c++17", "-xc++", *flags, "-"]
    plain = os.environ | {"LC_ALL": "C"}
    return subprocess.run(
        command, input=code, env=plain, capture_output=True, encoding="utf-8", errors="replace"
    )


def preprocess(unit: str, foreign_headers: Iterable[str]) -> str:
    """CUDA's headers and the system's count as empty: they take a second to read. Errors are left
    for nvcc to report."""
    with tempfile.TemporaryDirectory(prefix="ladder-") as stubs:
        for name in foreign_headers:
            if (stub := Path(stubs, name).resolve()).is_relative_to(Path(stubs).resolve()):
                stub.parent.mkdir(parents=True, exist_ok=True)
                stub.touch()
        folders = (f"-I{folder}" for folder in (*SEARCH_PATH, stubs))
        return _compiler(unit, "-E", "-P", *_AS_NVCC, _DECLARE, *folders).stdout


def declaration(code: str) -> str:
    """What is between LADDER_RUNG's brackets. A file's own wins over that of one which it includes."""
    found = [(int(level), fields) for level, fields in _DECLARATION.findall(code) if level]
    return min(found, key=lambda each: each[0], default=(0, ""))[1]


def diagnostics(code: str) -> str:
    return _compiler(code, "-fsyntax-only").stderr


def remembered(question: object, answer: Callable[[], Any]) -> Any:
    """`answer()`, which is JSON, unless the cache has it. A cache that cannot be used costs time."""
    folder = cache_folder("answer", (question, _EDITION))
    file = folder.parent / "answers" / f"{folder.name}.json"
    with contextlib.suppress(OSError, ValueError):
        return json.loads(file.read_bytes())
    found = answer()
    with contextlib.suppress(OSError):
        write_atomically(file, json.dumps(found))
    return found
