"""`Rung.trace`'s result."""

from types import ModuleType
from typing import TYPE_CHECKING, Unpack

from ladder._sim.counts import Counts, Where
from ladder._trace import table

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def _drawings() -> ModuleType:
    from ladder._draw import trace  # matplotlib is slow to import

    return trace


class Trace(Counts):
    """Print it for a table. In a notebook it also draws itself."""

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
