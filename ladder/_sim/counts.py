"""A trace: what a kernel did to memory, line by line. It holds counts, and never a time."""

import importlib
import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, TypedDict, Unpack, get_args

import numpy as np
import torch

from ladder._shapes import Shape, flops
from ladder._sim import table
from ladder._sim.stages import Hold
from ladder._sim.traffic import Access, Op, Space, Traffic

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Launch(NamedTuple):
    kernel: str
    grid: tuple[int, ...]
    block: tuple[int, ...]
    shared_bytes: int  # for each block, static and dynamic


class Owners(NamedTuple):
    """Who last wrote each element of C, as M×N arrays of flat indices: -1 for nobody."""

    block: np.ndarray
    thread: np.ndarray


class Where(TypedDict, total=False):
    """Ways to pick accesses. `line` is a line's number, or some of its text."""

    line: int | str | None
    array: str | None
    op: Op | None


def _drawings() -> Any:
    """Drawing is a layer above this one, and slow to import, so it is fetched only on demand."""
    return importlib.import_module("ladder._draw.trace")


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Trace:
    """Print it for a table. In a notebook it also draws itself."""

    name: str
    shape: Shape
    dtype: torch.dtype
    accesses: tuple[Access, ...]
    launches: tuple[Launch, ...]
    owners: Owners
    barriers: int  # summed over the blocks
    tensor_instructions: int  # mma.sync, counted once for each warp
    # The most cp.async groups and copies that one thread had pending while it read shared memory.
    groups_in_flight: int
    copies_in_flight: int
    wgmma_instructions: int = 0  # counted once for each warpgroup
    tma_copies: int = 0
    # The threads' shared loads once ptxas has merged neighbouring words, as a profiler sees them.
    merged_shared_loads: Traffic = Traffic.of(())
    pipeline: tuple[Hold, ...] = ()  # the first fills of the first block that has stages

    def select(
        self,
        *,
        line: int | str | None = None,
        array: str | None = None,
        space: Space | None = None,
        op: Op | None = None,
    ) -> Traffic:
        """The accesses that match. `line` is a line's number, or some of its text."""
        for name, value, allowed in (("space", space, Space), ("op", op, Op)):
            if value not in (None, *get_args(allowed)):
                raise ValueError(f"{name} is {' or '.join(get_args(allowed))}, not {value!r}")
        return Traffic.of(
            access
            for access in self.accesses
            if (line in access.code if isinstance(line, str) else line in (None, access.line))
            and array in (None, access.array)
            and space in (None, access.space)
            and op in (None, access.op)
        )

    @property
    def global_loads(self) -> Traffic:
        return self.select(space="global", op="load")

    @property
    def global_stores(self) -> Traffic:
        return self.select(space="global", op="store")

    @property
    def shared_loads(self) -> Traffic:
        return self.select(space="shared", op="load")

    @property
    def shared_stores(self) -> Traffic:
        return self.select(space="shared", op="store")

    @property
    def global_bytes(self) -> int:
        return self.select(space="global").bytes

    @property
    def shared_bytes(self) -> int:
        return self.select(space="shared").bytes

    @property
    def flops(self) -> int:
        """Those of the product, 2MNK. Work on padding past the edges is not counted."""
        return flops(self.shape)

    @property
    def intensity(self) -> float:
        """FLOPs for each byte that the lanes asked of global memory."""
        return self.flops / self.global_bytes if self.global_bytes else math.inf

    @property
    def global_loads_per_fma(self) -> float:
        """A thread's load instructions, of any width, for each multiply-add of the product."""
        return self.global_loads.lanes / math.prod(self.shape)

    @property
    def shared_loads_per_fma(self) -> float:
        return self.shared_loads.lanes / math.prod(self.shape)

    @property
    def blocks(self) -> int:
        return sum(math.prod(launch.grid) for launch in self.launches)

    def draw_lanes(self, *others: "Trace", **where: Unpack[Where]) -> "Figure":
        """Which lane touches which address of global memory. Other traces go alongside."""
        figure: Figure = _drawings().draw_lanes([self, *others], where)
        return figure

    def draw_banks(self, *others: "Trace", **where: Unpack[Where]) -> "Figure":
        """The 32 banks during one request: that of the matching access with the worst conflicts."""
        figure: Figure = _drawings().draw_banks([self, *others], where)
        return figure

    def draw_owners(self, *others: "Trace") -> "Figure":
        """Which thread writes which output."""
        figure: Figure = _drawings().draw_owners([self, *others])
        return figure

    def draw_pipeline(self, *others: "Trace") -> "Figure":
        """Which stage each producer and consumer holds, in the order of this run."""
        figure: Figure = _drawings().draw_pipeline([self, *others])
        return figure

    def __repr__(self) -> str:
        return table.as_text(self)

    def _repr_html_(self) -> str:
        return table.as_html(self) + str(_drawings().overview_as_html(self))
