"""`make` installs only what is missing, and only into .venv. Nothing is downloaded here."""

import shutil
import subprocess
import sys
from importlib import metadata

import pytest

from scripts import environment


@pytest.fixture
def checkout(tmp_path):
    """A copy of what `make` needs, in a folder with a space, that depends on nothing."""
    folder = tmp_path / "My Course"
    shutil.copytree(environment.ROOT / "scripts", folder / "scripts")
    shutil.copytree(environment.ROOT / "ladder", folder / "ladder")
    shutil.copy(environment.ROOT / "Makefile", folder)
    (folder / "pyproject.toml").write_text(
        '[project]\ndependencies = ["torch>=2.11"]\n[project.optional-dependencies]\nbook = []\n'
    )
    (folder / "sphinx.py").write_text("import sys; print(sys.executable, sys.argv[-1])")
    return folder


def test_make_uses_the_active_python_if_it_has_enough(checkout):
    command = ["make", "--silent", "book", f"PYTHON={sys.executable}", "ARGS=-v"]
    assert subprocess.check_output(command, cwd=checkout, text=True) == f"{sys.executable} -v\n"
    assert not (checkout / ".venv").exists()


def test_a_new_venv_borrows_the_active_torch(checkout):
    pytest.importorskip("ensurepip")
    make = "from scripts import environment; environment.make_venv()"
    subprocess.run([sys.executable, "-c", make], cwd=checkout, check=True)
    ask = "from importlib import metadata; print(metadata.version('torch'))"
    answer = subprocess.check_output([checkout / ".venv/bin/python", "-c", ask], text=True)
    assert answer.strip() == metadata.version("torch")


@pytest.mark.parametrize(
    ("lacking", "installed"),
    [
        (set(), []),
        ({"book", "lab"}, [".[book]"]),
        ({"base", "book", "test", "lab", "lint"}, [".", ".[book,lab,test]"]),
    ],
)
def test_pip_installs_torch_and_then_what_else_the_venv_lacks(monkeypatch, lacking, installed):
    commands = []

    def run(command, **_):
        commands.append(command)
        lacking.discard("base")

    monkeypatch.setattr(environment, "make_venv", lambda: None)
    monkeypatch.setattr(environment, "missing_from_venv", lambda extras: lacking & set(extras))
    monkeypatch.setattr(subprocess, "run", run)
    environment.complete_venv(["base", "book"])
    assert [command[-1] for command in commands] == installed
    assert all(command[0] == str(environment.VENV_PYTHON) for command in commands)


@pytest.mark.parametrize(
    ("requirement", "met"),
    [("torch", True), ("torch>=2.9", True), ("torch>=2.100", False), ("torch==2", False)],
)
def test_versions_compare_as_numbers(requirement, met):
    assert environment.is_installed(requirement) == met


def test_help_lists_every_target():
    listed = subprocess.check_output(["make", "--silent"], cwd=environment.ROOT, text=True)
    makefile = (environment.ROOT / "Makefile").read_text()
    targets = makefile.partition(".PHONY:")[2].splitlines()[0].split()
    assert [line.split()[1] for line in listed.splitlines()] == targets
