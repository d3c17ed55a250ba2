"""Each file that `ladder new --from N` wrote in the first release still works."""

import subprocess

import pytest
import torch

import ladder
from ladder._build.source import read_source
from ladder._files import CSRC
from tests.sim.snippets import kept

RELEASE = "fd8dab7"


def released(path):
    shown = subprocess.run(["git", "show", f"{RELEASE}:{path}"], cwd=CSRC, capture_output=True)
    if shown.returncode != 0:
        pytest.skip(f"needs a git checkout whose history has {RELEASE}")
    return shown.stdout.decode()


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu("sm_90a"))])
@pytest.mark.parametrize(
    "today",
    [
        pytest.param(
            rung, id=rung.name, marks=[] if rung.number in (10, 17) else pytest.mark.thorough
        )
        for rung in ladder.rungs()[:18]
    ],
)
def test_a_released_rung_gives_todays_bits(today, device):
    old = kept({"mine.cu": released(f"csrc/{today.path.name}")})
    assert old.dtypes == today.dtypes and old.config.items() <= today.config.items()
    a, b = (torch.randn(shape).to(device, old.dtypes[0]) for shape in ((133, 203), (203, 264)))
    assert torch.equal(old(a, b), today(a, b))


def test_the_folder_is_frozen():
    for header in (CSRC / "compat").rglob("*.cuh"):
        assert header.read_text() == released(f"csrc/include/{header.relative_to(CSRC / 'compat')}")


def test_nothing_of_todays_includes_it():
    files = [*CSRC.rglob("*.cu"), *(CSRC.parent / "ladder").rglob("*.cu")]
    headers = {header for file in files for header in read_source(file).stamps}
    assert str(CSRC / "include" / "ladder.cuh") in headers
    assert [header for header in headers if header.startswith(str(CSRC / "compat"))] == []
