"""A pretend GPU, so that the commands that measure can be tested where there is none."""

from importlib import import_module

import pytest

from ladder._build.arch import HOPPER
from ladder._build.card import Card


@pytest.fixture
def patch(monkeypatch):
    """`patch("bench", name=value)` replaces names in the file of that command."""

    def replace(command, **values):
        for name, value in values.items():
            monkeypatch.setattr(import_module(f"ladder._cli.{command}"), name, value)

    return replace


@pytest.fixture
def pretend_gpu(patch):
    for command in ("jobs", "run"):
        patch(command, current_card=lambda: Card("Pretend GPU", HOPPER, 132))


@pytest.fixture
def no_gpu(patch):
    for command in ("jobs", "run"):
        patch(command, current_card=lambda: None)
