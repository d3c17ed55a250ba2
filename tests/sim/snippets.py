"""Small kernels for tests. nvcc takes seconds over a file, so many of them share one."""

import contextlib
import functools
import os
from dataclasses import dataclass

import torch

import ladder
from ladder._build.ninja import cache_folder
from ladder._files import write_atomically

HEADERS = """\
#include <cassert>
#include <cstdio>
#include <ptx/cp_async.cuh>
#include <ptx/ldmatrix.cuh>
#include "ladder.cuh"
"""


def kept(files):
    """The rung in the first of these files. They lie in the cache, so its build is found again."""
    folder = cache_folder("test-files", files)
    for name, text in files.items():
        if not (folder / name).exists():
            write_atomically(draft := folder / f"{name}.{os.getpid()}", text)
            with contextlib.suppress(FileExistsError):  # another worker may be building it already
                (folder / name).hardlink_to(draft)
    return ladder.load(folder / next(iter(files)))


def edited(number, *replacements):
    """`edited(3, ("old", "new"))` is a copy of that rung, with each text replaced."""
    text = ladder.rung(number).path.read_text()
    for old, new in replacements:
        assert old in text, f"rung {number} no longer holds {old!r}"
        text = text.replace(old, new)
    return kept({"edited.cu": text})


class Snippets:
    """A file of kernels, each with a `body` in which `t` is threadIdx.x. M picks which one runs."""

    def __init__(self, preamble=""):
        self._preamble, self._snippets = preamble, []

    def add(self, body, *, launch="1, 32", before="", host="", bounds=""):
        """`before` goes at file scope. With no `launch`, `host` must launch `kernel` itself."""
        call = f"kernel<<<{launch}>>>(p);" if launch else ""
        self._snippets.append(
            f"namespace snippet{len(self._snippets)} {{\n{before}\n"
            f"__global__ void {bounds} kernel(Problem p) {{\n"
            f"const int t = threadIdx.x;\n{body}\n}}\n"
            f"void run(const Problem& p) {{\n{host}\n{call}\n}}\n}}\n"
        )
        return Snippet(self, len(self._snippets) - 1)

    @functools.cached_property
    def rung(self):
        runs = ", ".join(f"snippet{number}::run" for number in range(len(self._snippets)))
        gemm = (
            f"void gemm(const Problem& p) {{\nvoid (*runs[])(const Problem&) = {{{runs}}};\n"
            "runs[p.m - 1](p);\n}\n"
        )
        return kept({"snippet.cu": "".join([HEADERS, self._preamble, "\n", *self._snippets, gemm])})


@dataclass(frozen=True)
class Snippet:
    file: Snippets
    number: int

    def __call__(self, b=None, *, count=32, out=None):
        """The first row of C, which starts as zeros. A is ones, and B is 0, 1, 2... or `b`."""
        b = torch.arange(float(count)) if b is None else b
        rows = self.number + 1
        out = torch.zeros(rows, len(b)) if out is None else out
        return self.file.rung(torch.ones(rows, 64), b.repeat(64, 1), out=out)[0]

    def trace(self, n, k):
        return self.file.rung.trace(self.number + 1, n, k)

    def place(self, text):
        return place(self.file.rung, text, after=f"namespace snippet{self.number} ")


def place(rung, text, *, after=""):
    """How a message names the first line of the rung that holds `text`."""
    whole = rung.path.read_text()
    line = whole.count("\n", 0, whole.index(text, whole.index(after))) + 1
    return f"{rung.path.name}:{line}"


def fault_of(kernel, m=40, n=40, k=70):
    """The message. Whatever the fault, `out` is as it was."""
    is_snippet = isinstance(kernel, Snippet)
    dtype = torch.float32 if is_snippet else kernel.dtypes[0]
    out = torch.full((kernel.number + 1, 64) if is_snippet else (m, n), 7, dtype=dtype)
    try:
        if is_snippet:
            kernel(count=64, out=out)
        else:
            kernel(torch.ones(m, k, dtype=dtype), torch.ones(k, n, dtype=dtype), out=out)
    except ladder.KernelFault as fault:
        assert (out == 7).all()
        return str(fault)
    raise AssertionError("it ran with no fault")
