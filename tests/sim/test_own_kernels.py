"""`ladder new` and `%%kernel`."""

import subprocess
import sys

import pytest
import torch

import ladder
from ladder._run.magic import rung_from_cell

CELL = """\
#include "ladder.cuh"
__global__ void fill(Problem p) { p.c[threadIdx.x] = %s; }
void gemm(const Problem& p) { fill<<<1, 1, 0, p.stream>>>(p); }
"""
ONE = torch.ones(1, 1)


def test_new_copies_a_rung_that_then_passes_its_check(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "ladder check my_kernel.cu" in cli("new", "my_kernel", "--from", 3).out
    assert (tmp_path / "my_kernel.cu").read_text() == ladder.rung(3).path.read_text()
    assert ladder.check(ladder.load("my_kernel.cu"), device="cpu").passed


def test_new_never_overwrites(cli, tmp_path):
    path = tmp_path / "mine.cu"
    path.write_text("my work")
    result = cli("new", path)
    assert (result.status, path.read_text()) == (2, "my work")
    assert "exists already" in result.err


@pytest.mark.parametrize("start", [99, "triton_blocked"])
def test_new_needs_a_cuda_rung(cli, tmp_path, start):
    assert cli("new", tmp_path / "mine", "--from", start).status == 2
    assert not list(tmp_path.iterdir())


def test_each_version_of_a_cell_is_its_own_rung():
    first, second = (rung_from_cell("mine", CELL % value) for value in (1, 2))
    assert (first.name, first(ONE, ONE), second(ONE, ONE)) == ("mine", 1, 2)


def test_errors_count_lines_from_the_magic():
    with pytest.raises(ladder.BuildError, match="mine.cu\\(3\\)"):
        rung_from_cell("mine", CELL % "oops")(ONE, ONE)
    with pytest.raises(ValueError, match="%%kernel NAME"):
        rung_from_cell("my kernel", CELL)


def test_importing_ladder_in_ipython_brings_the_magic():
    cells = ["import ladder, torch", "%%kernel mine\n" + CELL % 5, "%load_ext ladder"]
    cells.append("assert mine(torch.ones(1, 1), torch.ones(1, 1)) == 5")
    script = (
        "from IPython import InteractiveShell\n"
        f"for cell in {cells!r}: InteractiveShell.instance().run_cell(cell).raise_error()"
    )
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
