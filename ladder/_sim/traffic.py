"""The counts of a trace: for one access in the source, or summed over several."""

from collections.abc import Iterable
from dataclasses import dataclass, fields
from typing import Literal

Space = Literal["global", "shared"]
Op = Literal["load", "store", "atomic"]

SECTOR_BYTES = 32
BANKS = 32
BANK_BYTES = 4

_PLAIN = ("ld", "st", "atom")


@dataclass(frozen=True, kw_only=True)
class Counts:
    requests: int  # instructions executed by a warp
    lanes: int  # the same, counted once for each lane that took part
    bytes: int  # that the lanes asked for
    sectors: int  # of global memory
    ideal_sectors: int  # if each request's bytes lay side by side
    wavefronts: int  # of shared memory
    ideal_wavefronts: int  # with no bank conflicts

    @property
    def sectors_per_request(self) -> float:
        return self.sectors / self.requests if self.requests else 0.0

    @property
    def wavefronts_per_request(self) -> float:
        return self.wavefronts / self.requests if self.requests else 0.0

    @property
    def conflicts(self) -> int:
        """The wavefronts that bank conflicts add."""
        return self.wavefronts - self.ideal_wavefronts


def summed(parts: Iterable[Counts]) -> dict[str, int]:
    parts = list(parts)
    return {f.name: sum(getattr(part, f.name) for part in parts) for f in fields(Counts)}


@dataclass(frozen=True, kw_only=True)
class Access(Counts):
    """Everything that one line does to one array, with one kind of instruction."""

    file: str
    line: int
    code: str
    array: str  # A, B, C, workspace, or the name of a __shared__ array
    space: Space
    op: Op
    instruction: str  # ld, st, atom, cp.async, ldmatrix, stmatrix, tma or wgmma
    width: int  # bytes for each lane, or for each tile that TMA or wgmma moves
    # Its costliest request: each lane's byte offset in the array, or None for an idle lane.
    addresses: tuple[int | None, ...]
    worst: int  # the sectors or wavefronts of that request
    lanes_per_phase: int  # how many of its lanes shared memory serves together

    @property
    def waste(self) -> float:
        """How many times more sectors or wavefronts it takes than it must."""
        return (self.sectors + self.wavefronts) / (self.ideal_sectors + self.ideal_wavefronts)

    @property
    def action(self) -> str:
        """Such as "load A" or "cp.async to a_tile"."""
        if self.instruction in ("cp.async", "tma"):
            return f"{self.instruction} {'from' if self.op == 'load' else 'to'} {self.array}"
        return f"{self.op if self.instruction in _PLAIN else self.instruction} {self.array}"

    @property
    def has_lanes(self) -> bool:
        """TMA and wgmma move whole tiles, and no lane has an address."""
        return self.instruction not in ("tma", "wgmma")


@dataclass(frozen=True, kw_only=True, repr=False)
class Traffic(Counts):
    """Some of a trace's accesses, and their sums."""

    accesses: tuple[Access, ...]

    @classmethod
    def of(cls, accesses: Iterable[Access]) -> "Traffic":
        accesses = tuple(accesses)
        return cls(accesses=accesses, **summed(accesses))

    def __repr__(self) -> str:
        counts = (f"{name}={count}" for name, count in summed([self]).items() if count)
        return f"Traffic({', '.join(counts)})"
