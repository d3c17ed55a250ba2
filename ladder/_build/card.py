"""The card that a kernel is built for: the GPU that its tensors are on, or the simulator's."""

import functools
import os
from dataclasses import dataclass

import torch

from ladder._build.arch import HOPPER, Arch


@dataclass(frozen=True)
class Card:
    name: str
    arch: Arch
    sm_count: int


# An H100, so that a kernel which chooses by shape chooses as it would there.
SIMULATED_CARD = Card("the simulator", HOPPER, 132)


@functools.cache
def card(index: int) -> Card:
    """GPU `index`. LADDER_ARCH=compute_75 makes it run the code that an older card would."""
    properties = torch.cuda.get_device_properties(index)
    arch = os.environ.get("LADDER_ARCH") or f"sm_{properties.major}{properties.minor}"
    return Card(properties.name, Arch.parse(arch), properties.multi_processor_count)


def card_of(device: torch.device) -> Card:
    return card(device.index) if device.type == "cuda" else SIMULATED_CARD


def current_card() -> Card | None:
    return card(torch.cuda.current_device()) if torch.cuda.is_available() else None
