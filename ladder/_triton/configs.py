"""Tile sizes in the form that Triton's autotuner takes."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import torch
import triton

from ladder._build.card import card
from ladder._sim.program import current_conditions


def as_configs(
    tiles: Iterable[Mapping[str, int]], *, pre_hook: Callable[[dict[str, Any]], None] | None = None
) -> list[triton.Config]:
    """WARPS and STAGES go to the compiler. The other sizes are arguments of the kernel."""
    configs = []
    for tile in map(dict, tiles):
        warps, stages = tile.pop("WARPS"), tile.pop("STAGES")
        options = {**tile, "enable_fp_fusion": True}  # Triton's default is changing, with a warning
        configs.append(
            triton.Config(options, num_warps=warps, num_stages=stages, pre_hook=pre_hook)
        )
    return configs


def sm_count(device: torch.device) -> int:
    """The interpreter runs on the simulator's card, which `check` makes small for one case."""
    return (card(device.index) if device.type == "cuda" else current_conditions()).sm_count
