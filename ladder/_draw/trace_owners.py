"""Which thread writes which output, in the first block's part of C."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.ticker import MaxNLocator

from ladder._draw.style import GRID, HEAT, INK, MUTED, PAPER, RED, Figure, blank_figure, styled
from ladder._sim.counts import Owners

_LANES = Normalize(0, 31)
_MOST_CELLS = 256  # along a side
_NOTE = (
    "The outputs of the first block. Its first warp is coloured by lane, and its first thread is "
    "ringed. The other warps are grey. Thin lines part threads, and dark lines part warps."
)


def _borders(owner: np.ndarray) -> list[list[tuple[float, float]]]:
    """The edges between cells that differ, and round the outside of those that are not -1."""
    padded = np.pad(owner, 1, constant_values=-1)
    across = np.argwhere(padded[1:, 1:-1] != padded[:-1, 1:-1]) - 0.5
    down = np.argwhere(padded[1:-1, 1:] != padded[1:-1, :-1]) - 0.5
    return [[(x, y), (x + 1, y)] for y, x in across] + [[(x, y), (x, y + 1)] for y, x in down]


def _first_block(owners: Owners) -> np.ndarray:
    """The thread for each output of the first block that writes any, and -1 around them."""
    written = owners.block >= 0
    if not written.any():
        return owners.thread[:1, :1]
    in_block = owners.block == owners.block[written].min()
    rows, cols = np.nonzero(in_block)
    return np.where(in_block, owners.thread, -1)[: rows.max() + 1, : cols.max() + 1]


def _draw_block(axes: Axes, name: str, thread: np.ndarray) -> None:
    if thread.max() < 0:
        axes.set_title(f"{name}\nwrites nothing to C")
        axes.set_axis_off()
        return
    first = thread[thread >= 0].min()
    count = int((thread == first).sum())
    thread = thread[:_MOST_CELLS, :_MOST_CELLS]
    warp = thread // 32

    axes.imshow(
        thread >= 0, cmap=ListedColormap([PAPER, GRID]), vmin=0, vmax=1, interpolation="nearest"
    )
    lanes = np.ma.masked_where(warp != first // 32, thread % 32)
    axes.imshow(lanes, cmap=HEAT, norm=_LANES, interpolation="nearest")
    for owner, colour, width in (
        (thread, PAPER, 0.3),
        (warp, INK, 0.5),
        (np.where(thread == first, 0, -1), RED, 1.5),
    ):
        lines = LineCollection(_borders(owner), colors=colour, linewidths=width, capstyle="round")
        axes.add_collection(lines, autolim=False).set_clip_on(False)

    axes.set_title(f"{name}\n{count} output{'s' * (count > 1)} per thread", fontsize=9.5)
    for axis, label in ((axes.xaxis, "column of C"), (axes.yaxis, "row of C")):
        axis.set_label_text(label, fontsize=8, color=MUTED)
        axis.set_major_locator(MaxNLocator(4, integer=True, steps=[1, 1.6, 3.2, 6.4, 8, 10]))
    axes.tick_params(labelsize=7)
    axes.spines[:].set_visible(False)


@styled
def draw(names: Sequence[str], owners: Sequence[Owners]) -> Figure:
    blocks = list(map(_first_block, owners))
    tallest = max(block.shape[0] / block.shape[1] for block in blocks)
    height = 1.6 + float(np.clip(6.4 / len(blocks) * tallest, 1.2, 3.6))
    figure = blank_figure("Which thread owns which output", note=_NOTE, height=height)
    panels = figure.subplots(1, len(blocks), squeeze=False)[0]
    for axes, name, block in zip(panels, names, blocks, strict=True):
        _draw_block(axes, name, block)
    beside = panels[-1].inset_axes((1.04, 0, 0.03, 1))
    key = figure.colorbar(ScalarMappable(_LANES, HEAT), cax=beside, ticks=[0, 8, 16, 24, 31])
    key.set_label("lane", fontsize=8, color=MUTED)
    key.ax.tick_params(labelsize=7)
    return figure
