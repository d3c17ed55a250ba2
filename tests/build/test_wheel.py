"""The package, built as pip builds it from an sdist, works away from the checkout."""

import os
import subprocess
import sys
import zipfile

import pytest

from ladder._files import CSRC, PACKAGE

pytest.importorskip("hatchling", reason="needs the `wheel` extra")


def files_under(folder):
    return {
        path.relative_to(folder)
        for path in folder.rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
    }


@pytest.mark.thorough
def test_the_wheel_builds_runs_and_draws_outside_the_checkout(tmp_path):
    dist, site, work = tmp_path / "dist", tmp_path / "site packages", tmp_path / "My Work"
    build = [sys.executable, "-m", "build", "--no-isolation", "--outdir", dist, PACKAGE.parent]
    subprocess.run(build, cwd=tmp_path, check=True)
    (wheel,) = dist.glob("*.whl")
    zipfile.ZipFile(wheel).extractall(site)
    assert files_under(site / "ladder" / "csrc") == files_under(CSRC)
    assert files_under(site / "ladder") >= files_under(PACKAGE)

    installed = files_under(site)
    program = """
import ladder, ladder._cli, ladder._files
print(ladder._files.CSRC)
ladder._cli.main(["run", "2"])
"""
    work.mkdir()
    environment = os.environ | {"PYTHONPATH": str(site), "CUDA_VISIBLE_DEVICES": ""}
    command = [sys.executable, "-c", program]
    output = subprocess.check_output(command, cwd=work, env=environment, text=True)
    assert output.startswith(str(site / "ladder" / "csrc"))
    assert "built  2 coalesced" in output and "passed 2 coalesced" in output
    assert len(list(work.glob("runs/*/ladder.png"))) == 1
    assert files_under(site) == installed  # so it could have been read-only
