"""Real builds of a learner's file."""

import ctypes
import os
import shutil
from dataclasses import replace

import pytest
import torch

import ladder
from ladder._build import nvcc, source, variant
from ladder._build.arch import HOPPER, Arch
from ladder._build.toolchain import find_nvcc
from ladder._files import INCLUDE
from ladder._run.rung import kernel_of

DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]
STORE = "store(p, row, col, acc);"


def planned(path, arch=HOPPER):
    return nvcc.for_gpu(kernel_of(ladder.load(path)).variant(torch.float32, arch))


def build(path):
    return nvcc.made(planned(path))


def test_it_builds_in_awkward_folders_and_writes_only_to_the_cache(
    kernel_file, tmp_path, monkeypatch
):
    path = kernel_file(name="My Course, año 1/$HOME (copy)/my kernel.cu")
    include = shutil.copytree(INCLUDE, path.parent / "include")
    for module in (source, variant):
        monkeypatch.setattr(module, "ENTRY", include / "entry.cuh")
    monkeypatch.setattr(variant, "INCLUDE", include)
    monkeypatch.setattr(source, "SEARCH_PATH", [include])
    monkeypatch.setenv("LADDER_CACHE", str(tmp_path / "My Cache, $HOME"))
    before = set(path.parent.rglob("*"))

    built = build(path)
    assert ctypes.CDLL(str(built.library)).ladder_gemm  # it loads with no driver
    assert all(file.stat().st_size for file in (built.ptx, built.cubin, built.log))
    assert built.folder.is_relative_to(tmp_path / "My Cache, $HOME")
    assert set(path.parent.rglob("*")) == before


def test_a_syntax_error_names_the_file_and_line_and_is_not_remembered(kernel_file):
    path = kernel_file((STORE, "store(p, row, col, total);"))
    line = next(n for n, text in enumerate(path.read_text().splitlines(), 1) if "total" in text)
    with pytest.raises(ladder.BuildError) as raised:
        build(path)
    assert f'{path}({line}): error: identifier "total" is undefined' in str(raised.value)
    assert len(str(raised.value).splitlines()) < 10

    assert build(kernel_file()).library.is_file()


def test_a_file_with_no_entry_point_says_what_to_define(kernel_file):
    with pytest.raises(ladder.BuildError, match=r"must define `void gemm\(const Problem& p\)`"):
        build(kernel_file(("void gemm(", "void matmul(")))


def test_a_long_message_is_cut_after_its_first_errors(kernel_file):
    error = nvcc.compiler_error(kernel_file(), "\n".join(f"error {n}" for n in range(500)))
    assert "error 0" in str(error) and str(error).endswith("and 470 more lines")


@pytest.mark.parametrize("device", DEVICES)
def test_a_live_rung_follows_its_header(kernel_file, device):
    path = kernel_file(
        ('#include "ladder.cuh"', '#include "ladder.cuh"\n#include "scale.cuh"'),
        (STORE, "store(p, row, col, SCALE * acc);"),
    )
    rung, ones = ladder.load(path), torch.ones(2, 2, device=device)
    with pytest.raises(ladder.BuildError, match="scale.cuh"):
        rung(ones, ones)
    for scale in (1, 10):
        path.with_name("scale.cuh").write_text(f"constexpr int SCALE = {scale};\n")
        assert rung(ones, ones).unique().tolist() == [2 * scale]


def test_each_card_and_toolkit_gets_its_own_build(kernel_file, monkeypatch):
    path = kernel_file()
    folders = [planned(path).folder, planned(path).folder, planned(path, Arch(86)).folder]
    monkeypatch.setattr(nvcc, "find_nvcc", lambda: replace(find_nvcc(), version="12.8.1"))
    folders.append(planned(path).folder)
    assert folders[0] == folders[1] and len(set(folders)) == 3


def test_a_card_newer_than_nvcc_gets_ptx(kernel_file, monkeypatch):
    monkeypatch.setattr(nvcc, "find_nvcc", lambda: replace(find_nvcc(), architectures=(75, 90)))
    built = nvcc.made(planned(kernel_file(), Arch(120)))
    assert ".target sm_90" in built.ptx.read_text() and not built.cubin.exists()


def test_a_file_saved_during_its_build_is_not_cached_as_the_old_one(kernel_file):
    path = kernel_file()
    before, status = planned(path), path.stat()
    kernel_file((STORE, ""))
    with pytest.raises(ladder.BuildError, match="changed while it was compiling"):
        nvcc.made(before)
    os.utime(kernel_file(), ns=(status.st_atime_ns, status.st_mtime_ns))  # as a backup comes back
    assert "st.global" in build(path).ptx.read_text()


def test_the_digest_ignores_the_folder_line_endings_and_comments(kernel_file):
    here = source.read_source(kernel_file())
    there = source.read_source(kernel_file(("\n", "\r\n"), name="elsewhere/mine.cu"))
    edited = source.read_source(kernel_file((STORE, ""), name="edited.cu"))
    remarked = source.read_source(kernel_file((STORE, f"/* Last. */\n\n{STORE}  // it's done")))
    assert here.digest == there.digest == remarked.digest != edited.digest
    assert here.text_digest == there.text_digest != remarked.text_digest
