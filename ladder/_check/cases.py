"""The products that a check asks for, from the plainest to the most awkward."""

import math
from dataclasses import dataclass

import torch

from ladder._build.declaration import Limits
from ladder._check.guarded import Layout
from ladder._check.inputs import Inputs
from ladder._check.subject import Subject
from ladder._shapes import Shape, shape_text

_LARGEST_TILE = 256


@dataclass(frozen=True)
class Case:
    inputs: Inputs
    shape: Shape
    alpha: float = 1.0
    beta: float = 0.0
    layouts: tuple[Layout, Layout, Layout] = ("contiguous",) * 3  # of A, B and the output
    side_stream: bool = False
    later_call: bool = False  # in the process of the case before it, as every case is on a GPU
    in_place: str = ""  # those of A, B and C that lie where that call had them
    only_a_and_b: bool = False  # for a rung that takes further operands
    # Only the simulator can offer these: a smaller card, and rows with gaps that take no memory.
    sm_count: int | None = None
    row_stride: int | None = None

    @property
    def is_scaled(self) -> bool:
        return (self.alpha, self.beta) != (1, 0)

    @property
    def has_views(self) -> bool:
        return set(self.layouts) != {"contiguous"}

    def __str__(self) -> str:
        scaling = f", alpha={self.alpha:g} beta={self.beta:g}" * self.is_scaled
        views, card = ", views" * self.has_views, f", on {self.sm_count} SMs" * bool(self.sm_count)
        call = ", on a side stream" * self.side_stream + ", given only A and B" * self.only_a_and_b
        call += ", after other calls" * self.later_call
        call += f" with {', '.join(self.in_place)} at the same addresses" * bool(self.in_place)
        return f"{shape_text(self.shape)} {self.inputs}{scaling}{views}{card}{call}"


SQUARE = Case("normal", (64, 64, 64))
# More than one tile along each of M, N and K, and none of them a whole number of vectors.
RAGGED = Case("integer", (_LARGEST_TILE + 5, _LARGEST_TILE + 3, 139))
# More K tiles than any pipeline has stages.
LONG = Case("integer", (3, 3, 431))
# More tiles than SMs, in the simulator, so that a persistent block meets its second tile.
FEW_SMS = Case("integer", (2 * _LARGEST_TILE + 8, _LARGEST_TILE + 8, 136), sm_count=4)
# The same with one step of K, so that a tile begins while the last is still being stored.
_WIDE = Case("integer", (2 * _LARGEST_TILE + 88, 3 * _LARGEST_TILE + 8, 8), sm_count=4)
# A part of a wave, deep enough to share out. Only wgmma on one B is simulated fast enough.
_PART_WAVE = Case("integer", (_LARGEST_TILE - 8, 2 * _LARGEST_TILE + 8, 1416), sm_count=4)
# The last rows of each matrix start more than 2³² elements in, and those of a tile fewer than 2³¹.
# K is odd, so that the remainder of an unrolled loop runs too.
FAR_ROWS = Case("integer", (_LARGEST_TILE + 8, 8, _LARGEST_TILE + 11), row_stride=2**24)
# Each call changes one size or one address, so whatever `gemm` keeps must be keyed on all six.
# Every call is run again before the next, and few SMs keep that quick.
_ONE_CHANGE = [
    Case("integer", shape, later_call=bool(in_place), in_place=in_place, sm_count=4)
    for shape, in_place in (
        ((24, 40, 136), ""),
        ((24, 40, 8), "ABC"),
        ((24, 40, 8), "BC"),
        ((24, 40, 8), "AC"),
        ((24, 40, 8), "AB"),
        ((_LARGEST_TILE + 8, 40, 8), "ABC"),
        ((_LARGEST_TILE + 8, _LARGEST_TILE + 8, 8), "ABC"),
    )
]

_EVERYWHERE = (
    SQUARE,
    Case("integer", SQUARE.shape),
    RAGGED,
    LONG,
    # Whole tiles, for which a kernel may have a path of its own.
    *(Case("integer", (side, side, 64)) for side in (_LARGEST_TILE // 2, _LARGEST_TILE)),
    Case("normal", (37, 41, 1)),  # with one term to a sum, no lost bit can hide
    Case("normal", (33, 72, 136)),
    Case("tiny", (40, 24, 32)),
    Case("far-apart", (40, 24, 32)),
    Case("non-finite", (45, 38, 43)),
)
_RUNGS_ONLY = (
    Case("integer", (40, 56, 48), alpha=-0.5, beta=2.0),
    Case("normal", (35, 29, 24), alpha=0.3, layouts=("transposed", "transposed", "sliced")),
    Case("integer", (70, 50, 40), beta=1.0, layouts=("sliced", "sliced", "sliced")),
)


def _filling(device: torch.device) -> tuple[Case, ...]:
    """More tiles than SMs, so that blocks run in waves and a persistent one takes a second tile."""
    sm_count = torch.cuda.get_device_properties(device).multi_processor_count
    side = _LARGEST_TILE * (math.isqrt(sm_count) + 1)
    return Case("integer", (side + 40, side + 264, 2056)), Case("normal", (side, side, 512))


def views_inside(limits: Limits) -> Case:
    """Padding makes a packed copy, so only whole tiles show a kernel the strides of a view."""
    b: Layout = "transposed" if limits.b == "column_major" else "sliced"
    return Case("integer", limits.padded((24, 40, 56)), layouts=("sliced", b, "sliced"))


def inside(limits: Limits) -> list[Case]:
    """Shapes that need no padding: not square, and with one, an odd number and many tiles of K."""
    m, n, k = limits.multiples
    tiles = ((1, 1, 1), (1, 2, 3), (3, 1, 2), (1, 1, 9))
    cases = [Case("integer", (down * m, across * n, deep * k)) for down, across, deep in tiles]
    return [*cases, views_inside(limits)]


def cases_for(subject: Subject, device: torch.device) -> list[Case]:
    # What an activation makes of NaN and infinity is its own affair.
    cases = [c for c in _EVERYWHERE if not (subject.activation and c.inputs == "non-finite")]
    simulated = subject.is_rung and device.type == "cpu"  # where every step of K costs a whole tile
    m, n, k = 24, 40, 512 if simulated else 8192  # few tiles and a deep K, which may be split
    scaling = (-0.5, 2.0) if subject.is_rung else (1.0, 0.0)
    deepest = max(k, 4096 * (subject.family == "fp8"))  # enough to show sums that are not promoted
    cases += [Case("uniform", (m, n, deepest)), Case("cancelling", (m, n, k))]
    if subject.is_simulated(device):
        cases += [Case("integer", (m, n, k), later_call=True), *_ONE_CHANGE]
    cases.append(Case("integer", (m, n, k + 520), *scaling))
    if subject.is_rung:
        cases += _RUNGS_ONLY
    cases.append(Case("normal", (1, 1, 40)))
    if simulated:
        cases += [FEW_SMS, _WIDE]
    if simulated and subject.uses_wgmma and subject.operands != "offs":
        cases.append(_PART_WAVE)
    if subject.is_rung and device.type == "cuda":  # the simulator watches every case's stream
        cases += [Case("integer", (m, n, k), beta=beta, side_stream=True) for beta in (0, 2)]
    if subject.operands != "none":
        cases.append(Case("integer", (136, 136, 136), only_a_and_b=True))
    if subject.limits != Limits():
        cases += inside(subject.limits)
    if device.type == "cuda":
        cases += _filling(device)
    return cases
