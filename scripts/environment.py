"""Run Python in an environment that has what a `make` target needs.

    python3 scripts/environment.py test,lint -m pytest

The first argument names extras of pyproject.toml. If the active Python has their packages, nothing
is installed. Otherwise the command runs in .venv, which is made or completed first.
This file uses only the standard library, since it runs before anything is installed.
"""

import importlib
import os
import re
import subprocess
import sys
import types
from importlib import metadata
from pathlib import Path

if sys.version_info < (3, 11):  # noqa: UP036 (the message is for the older ones)
    sys.exit("gemm-ladder needs Python 3.11 or later. Name one, as in: make PYTHON=python3.12 ...")

import tomllib

ROOT = Path(__file__).resolve().parent.parent
VENV = ROOT / ".venv"
VENV_PYTHON = VENV / "bin" / "python"
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
BASE = "base"  # stands for the package's own dependencies
STARTER_EXTRAS = ("test", "wheel", "notebooks", "lab")  # for every new .venv


def is_installed(requirement: str) -> bool:
    """Whether this Python has a package, written as `name`, `name>=1.2` or `name==1.2.3`."""
    name, relation, wanted = requirement.partition("==" if "==" in requirement else ">=")
    try:
        version = metadata.version(name)
    except metadata.PackageNotFoundError:
        return False
    return version == wanted if relation == "==" else numbers(version) >= numbers(wanted)


def numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)]


def toolchain() -> types.ModuleType:
    """The package's own search for CUDA's programs, without its __init__, which needs torch."""
    package = sys.modules.setdefault("ladder", types.ModuleType("ladder"))
    package.__path__ = [str(ROOT / "ladder")]
    return importlib.import_module("ladder._build.toolchain")


def has(extra: str) -> bool:
    """Whether this Python has the extra. CUDA's programs count wherever they were installed."""
    if extra != BASE:
        return all(map(is_installed, PROJECT["optional-dependencies"][extra]))
    packages = (each for each in PROJECT["dependencies"] if not each.startswith("nvidia-"))
    return all(map(is_installed, packages)) and (sys.platform != "linux" or has_cuda_tools())


def has_cuda_tools() -> bool:
    try:
        toolchain().find_disassembler()  # which looks for nvcc first
    except RuntimeError:
        return False
    return True


def missing_from_venv(extras: list[str]) -> list[str]:
    probe = subprocess.run(
        [VENV_PYTHON, __file__, "--missing", *extras], stdout=subprocess.PIPE, text=True, check=True
    )
    return probe.stdout.split()


def make_venv() -> None:
    print(f"Making {VENV}", file=sys.stderr)
    subprocess.run([sys.executable, "-m", "venv", VENV], check=True)
    # A torch that is there already suits this machine's driver, and another is gigabytes more.
    if is_installed(next(each for each in PROJECT["dependencies"] if each.startswith("torch"))):
        site = next(VENV.glob("lib/python*/site-packages"))
        (site / "borrowed.pth").write_text(f"{metadata.distribution('torch').locate_file('')}\n")


def complete_venv(extras: list[str]) -> None:
    if not (VENV_PYTHON.exists() and VENV_PYTHON.with_name("pip").exists()):
        make_venv()
    missing = missing_from_venv(extras)
    if BASE in missing:
        # torch goes first and alone. It pins Triton's release, and if pip were asked for both at
        # once it would keep the newest Triton and look for an older torch.
        install(".")
        missing = missing_from_venv([*extras, *STARTER_EXTRAS])
    if missing:
        install(f".[{','.join(sorted(set(missing)))}]")


def install(project: str) -> None:
    print(f"Installing {project} into {VENV}", file=sys.stderr)
    command = [str(VENV_PYTHON), "-m", "pip", "install", "--editable", project]
    subprocess.run(command, cwd=ROOT, stdout=sys.stderr, check=True)


def prepend(variable: str, folder: Path) -> None:
    os.environ[variable] = os.pathsep.join(filter(None, [str(folder), os.environ.get(variable)]))


def main(first: str, *rest: str) -> None:
    if first == "--missing":
        print(*(extra for extra in rest if not has(extra)))
        return
    extras, python = [BASE, *first.split(",")], Path(sys.executable)
    if not all(map(has, extras)):
        try:
            complete_venv(extras)
        except subprocess.CalledProcessError:
            sys.exit(f"Could not set up {VENV}: the cause is above. docs/install.md may help.")
        python = VENV_PYTHON
        prepend("PATH", python.parent)
    prepend("PYTHONPATH", ROOT)  # for notebooks and workers, where the package is not installed
    os.execv(python, [str(python), *rest])


if __name__ == "__main__":
    main(*sys.argv[1:])
