"""Damaged PTX gives an error or a result, and never crashes the simulator.

python -m tests.sim.test_reader FIRST_SEED LAST_SEED   runs more of them
"""

import random
import re
import shutil
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import pytest
import torch

import ladder
from ladder._build.arch import HOPPER
from ladder._run.launch import program
from ladder._run.rung import kernel_of

RUNGS = (3, 9, 11, 13, 17, 18)
TOKEN = re.compile(r"[\w$%:]+|\S")
ODD = [
    "",
    "-1",
    "0",
    "4294967296",
    "{",
    "}",
    "[",
    "]",
    "(" * 50,
    ";",
    '"',
    "/*",
    "_",
    "\0",
    "x4",
    "pred",
]


def damaged(text, chance):
    """The text with a few tokens changed, or lines moved or cut off."""
    lines = [line for line in text.split("\n") if line.strip() and "//" not in line]
    kinds = {}  # so that a rare instruction is damaged as often as a common one
    for at, line in enumerate(lines):
        kinds.setdefault(re.sub(r"\d+", "", line.split()[0]), []).append(at)
    for _ in range(chance.choice([1, 1, 2, 4])):
        at, other = (chance.choice(chance.choice(list(kinds.values()))) for _ in range(2))
        if chance.random() < 0.15 or not (tokens := list(TOKEN.finditer(lines[at]))):
            lines[at] = chance.choice(["", lines[other]])
            continue
        token = chance.choice(tokens)
        new = chance.choice(chance.choice([ODD, TOKEN.findall(lines[other]) or ODD]))
        lines[at] = lines[at][: token.start()] + new + lines[at][token.end() :]
    whole = "\n".join(lines)
    return whole[: chance.randrange(len(whole))] if chance.random() < 0.03 else whole


def outcome(rung, seed, folder):
    simulated = program(kernel_of(rung).variant(rung.dtypes[0], HOPPER))
    original = simulated.build
    simulated.build = copy = replace(original, folder=folder)
    shutil.copy(original.log, copy.log)
    copy.ptx.write_text(damaged(original.ptx.read_text(), random.Random(seed)))
    try:
        rung(*torch.ones(2, 16, 16, dtype=rung.dtypes[0]))
    except (ladder.KernelFault, ladder.Unsupported, MemoryError) as error:
        assert "crash of the simulation" not in str(error), f"{rung.name}, seed {seed}"
        assert "The host code" not in str(error), f"{rung.name}, seed {seed}"
        return type(error)
    finally:
        simulated.build = original
    return None


@pytest.mark.parametrize("number", RUNGS)
def test_damaged_ptx_never_crashes(number, tmp_path):
    outcomes = {outcome(ladder.rung(number), seed, tmp_path) for seed in range(20)}
    assert ladder.Unsupported in outcomes


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for seed in range(*map(int, sys.argv[1:])):
            outcome(ladder.rung(RUNGS[seed % len(RUNGS)]), seed, Path(scratch))
