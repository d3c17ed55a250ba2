"""The GPU that a tensor is on."""

import functools
import os
from dataclasses import dataclass

import torch

from ladder._build.arch import Arch


@dataclass(frozen=True)
class Card:
    name: str
    arch: Arch
    sm_count: int


@functools.cache
def card(index: int) -> Card:
    """GPU `index`. LADDER_ARCH=compute_75 makes it run the code that an older card would."""
    properties = torch.cuda.get_device_properties(index)
    arch = os.environ.get("LADDER_ARCH") or f"sm_{properties.major}{properties.minor}"
    return Card(properties.name, Arch.parse(arch), properties.multi_processor_count)


def sm_count(device: torch.device) -> int:
    """The CPU counts as a GPU so small that even a small product takes several waves."""
    return card(device.index).sm_count if device.type == "cuda" else 4


def current_card() -> Card | None:
    return card(torch.cuda.current_device()) if torch.cuda.is_available() else None
