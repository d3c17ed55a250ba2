"""Builds run through ninja, survive crashes and races, and repeat only what is out of date."""

import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import ladder
from ladder._build import ninja
from ladder._build.toolchain import find_host_compiler
from ladder._files import PACKAGE, cache_dir


def shell(script, *, key=1, needs=()):
    return ninja.Step(
        ninja.cache_folder("kernel", key), "step", ("sh", "-c", script), (".so",), needs
    )


def made(step):
    assert ninja.run([step]) == {}
    return step.file(".so").read_text().strip()


def test_the_same_ingredients_are_built_once(empty_cache):
    steps = (
        shell("echo first > a.so"),
        shell("echo again > a.so"),
        shell("echo other > a.so", key=2),
    )
    assert list(map(made, steps)) == ["first", "first", "other"]


def test_the_compilers_list_of_headers_says_what_to_rebuild(empty_cache, tmp_path):
    header, other = tmp_path / "a header.h", tmp_path / "other.h"
    header.write_text("int first;")
    unit = f'#define HEADER "{header}"\n#include HEADER\n'
    step = ninja.Step(
        ninja.cache_folder("unit", 1), "unit", (find_host_compiler(),), (".o",), unit=unit
    )

    def built():
        assert ninja.run([step]) == {}
        return step.file(".o").stat().st_ino, b"second" in step.file(".o").read_bytes()

    first = built()
    other.write_text("int second;")
    assert built() == first
    header.write_text("int second;")
    assert built()[1] and not first[1]


def test_a_failure_keeps_nothing_and_stops_only_what_needs_it(empty_cache):
    broken = shell("echo half > a.so; echo no; false")
    after, apart = shell("echo > a.so", key=2, needs=(broken,)), shell("echo > a.so", key=3)
    heard = []
    assert ninja.run([after, apart], lambda *counts: heard.append(counts)) == {broken: "no\n"}
    assert [step.file(".so").exists() for step in (broken, after, apart)] == [False, False, True]
    assert heard[-1] == (2, 3)


def test_the_build_after_a_killed_one_succeeds(empty_cache):
    killed = """
import os
from ladder._build import ninja
script = f"echo half > a.so; kill -9 {os.getpid()} $PPID"
ninja.run([ninja.Step(ninja.cache_folder("kernel", 1), "step", ("sh", "-c", script), (".so",))])
"""
    status = subprocess.run([sys.executable, "-c", killed], cwd=PACKAGE.parent).returncode
    assert status == -signal.SIGKILL
    (draft,) = (empty_cache / "builds").glob(".draft-*")

    assert made(shell("echo whole > a.so")) == "whole"
    assert draft.exists()  # for all that anyone can tell, it is still being written
    os.utime(draft, (0, 0))
    made(shell("echo later > a.so", key=2))
    assert not draft.exists()


def test_builds_that_run_at_once_all_get_a_whole_result(empty_cache, tmp_path):
    (tmp_path / "started").mkdir()
    all_started = f"[ $(ls {tmp_path}/started | wc -l) = 4 ]"
    meet = f"touch {tmp_path}/started/$$; until {all_started}; do sleep 0.01; done"
    step = shell(f"echo first > a.so; {meet}; echo second >> a.so")
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(made, [step] * 4)) == {"first\nsecond"}
    assert list(step.folder.parent.iterdir()) == [step.folder]


def test_a_cache_that_cannot_be_written_says_what_to_set(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("LADDER_CACHE", str(tmp_path / "file"))
    with pytest.raises(ladder.BuildError, match="Set LADDER_CACHE"):
        ninja.run([shell("true")])


def test_the_cache_is_the_users_own(tmp_path, monkeypatch):
    monkeypatch.delenv("LADDER_CACHE")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert cache_dir() == tmp_path / "gemm-ladder"
    monkeypatch.delenv("XDG_CACHE_HOME")
    monkeypatch.setenv("HOME", str(tmp_path))
    assert cache_dir() == tmp_path / ".cache" / "gemm-ladder"
