"""A kernel's pipeline, as one block ran it: who held which stage, in order."""

from typing import Any, Literal, NamedTuple


class Hold(NamedTuple):
    """Some warps have one stage, from one event of the run to a later one. These are not times."""

    role: Literal["producer", "consumer"]
    warps: range
    stage: int
    fill: int  # how many stages had been filled before this one was
    start: int
    end: int


def holds_of(fills: list[dict[str, Any]]) -> tuple[Hold, ...]:
    """Stages are numbered in the order in which they are first filled."""
    stages = list(dict.fromkeys(fill["stage"] for fill in fills))
    holds = (
        Hold(
            role=each["role"],
            warps=range(each["first_warp"], each["first_warp"] + each["warps"]),
            stage=stages.index(fill["stage"]),
            fill=number,
            start=each["start"],
            end=each["end"],
        )
        for number, fill in enumerate(fills)
        for each in fill["holds"]
    )
    return tuple(sorted(holds, key=lambda hold: hold.start))
