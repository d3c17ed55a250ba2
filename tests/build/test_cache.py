"""The build cache survives crashes and races, and gives each set of ingredients its own folder."""

import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from ladder._build.cache import cached_folder

import ladder
from ladder._files import PACKAGE, cache_dir


def writing(text):
    return lambda folder: (folder / "library").write_text(text)


def test_the_same_ingredients_are_built_once(empty_cache):
    first = cached_folder("kernel", ("sm_90", 1), writing("first"))
    again = cached_folder("kernel", ("sm_90", 1), writing("again"))
    other = cached_folder("kernel", ("sm_86", 1), writing("other"))
    assert [(f / "library").read_text() for f in (first, again, other)] == [
        "first",
        "first",
        "other",
    ]


def test_a_failed_build_leaves_nothing(empty_cache):
    def fail(folder):
        writing("half")(folder)
        raise ladder.BuildError("no")

    with pytest.raises(ladder.BuildError):
        cached_folder("kernel", 1, fail)
    assert list((empty_cache / "builds").iterdir()) == []


def test_the_build_after_a_killed_one_succeeds(empty_cache):
    killed = """
import os, signal
from ladder._build.cache import cached_folder
def die(folder):
    (folder / "library").write_text("half")
    os.kill(os.getpid(), signal.SIGKILL)
cached_folder("kernel", 1, die)
"""
    status = subprocess.run([sys.executable, "-c", killed], cwd=PACKAGE.parent).returncode
    assert status == -signal.SIGKILL
    (draft,) = (empty_cache / "builds").iterdir()

    assert (cached_folder("kernel", 1, writing("whole")) / "library").read_text() == "whole"
    assert draft.exists()  # for all that anyone can tell, it is still being written
    os.utime(draft, (0, 0))
    cached_folder("kernel", 2, writing("later"))
    assert not draft.exists()


def test_builds_that_run_at_once_all_get_one_whole_result(empty_cache):
    all_started = threading.Barrier(4)

    def build(index):
        def fill(folder):
            (folder / "first").write_text(str(index))
            all_started.wait(timeout=60)
            (folder / "second").write_text(str(index))

        return cached_folder("kernel", 1, fill)

    with ThreadPoolExecutor(4) as pool:
        (folder,) = set(pool.map(build, range(4)))
    assert (folder / "first").read_text() == (folder / "second").read_text()
    assert list(folder.parent.iterdir()) == [folder]


def test_a_cache_that_cannot_be_written_says_what_to_set(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("LADDER_CACHE", str(tmp_path / "file"))
    with pytest.raises(ladder.BuildError, match="Set LADDER_CACHE"):
        cached_folder("kernel", 1, writing(""))


def test_the_cache_is_the_users_own(tmp_path, monkeypatch):
    monkeypatch.delenv("LADDER_CACHE")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert cache_dir() == tmp_path / "gemm-ladder"
    monkeypatch.delenv("XDG_CACHE_HOME")
    monkeypatch.setenv("HOME", str(tmp_path))
    assert cache_dir() == tmp_path / ".cache" / "gemm-ladder"
