"""TMA copies for tma.cu: every swizzle at every edge, other ranks and types, and refused maps."""

import itertools
import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import ladder
from tests.sim.recorded import probe

# Each type's number in cuda.h, and its bytes.
TYPES = {"u8": (0, 1), "u16": (1, 2), "s32": (3, 4), "u64": (4, 8), "f16": (6, 2), "f32": (7, 4)}
TYPES |= {"f64": (8, 8), "bf16": (9, 2), "tf32": (11, 4)}
SWIZZLES = (0, 32, 64, 128)
DIRECTIONS = ("load", "store", "add")


@dataclass(frozen=True)
class Box:
    direction: str = "load"
    type: str = "u16"
    swizzle: int = 0
    sizes: tuple = (104, 37)
    strides: tuple = (256,)
    box: tuple = (16, 8)
    corner: tuple = (0, 0)
    steps: tuple = (1,) * 5
    fills_nan: bool = False
    start: int = 0
    shared_offset: int = 0

    def run(self, name, device):
        code, size = TYPES[self.type]
        rows = math.prod(
            -(-n // max(s, 1)) for n, s in zip(self.box[1:], self.steps[1:], strict=False)
        )
        parameters = [DIRECTIONS.index(self.direction), code, SWIZZLES.index(self.swizzle)]
        parameters += [self.fills_nan, len(self.box), self.start, self.shared_offset]
        parameters += [self.box[0] * size * rows]
        for each in (self.sizes, self.strides, self.box, self.steps, self.corner):
            parameters += [*each, *[0] * 5][:5]
        data = probe.random_for(name).randint(0, 2**32, 8192, dtype=np.uint32) & 0xBFFFBFFF
        try:
            return probe.run(
                ladder.load(Path(__file__).with_name("tma.cu")), parameters, data, device
            )
        except ladder.KernelFault as fault:
            if "tensor map refused" not in str(fault):
                raise
            return np.zeros(0, np.uint32)


def _edges():
    corners = {"inside": (8, 3), "right": (96, 2), "bottom": (16, 30), "corner": (96, 33)}
    corners |= {"outside": (112, 40), "before": (-8, -3)}
    for swizzle, direction in itertools.product(SWIZZLES, DIRECTIONS[:2]):
        same = {"direction": direction, "swizzle": swizzle, "box": (swizzle // 2 or 24, 19)}
        for edge, corner in corners.items():
            if (direction, edge) != ("store", "before"):
                yield f"{direction}, swizzle {swizzle}, {edge}", Box(**same, corner=corner)
        name = f"{direction}, swizzle {swizzle}"
        yield f"{name}, ragged row", Box(**same, sizes=(101, 37), corner=(96, 2))
        yield f"{name}, 384 bytes in", Box(**same, shared_offset=384)
        yield f"{name}, narrow box", Box(direction, swizzle=swizzle, box=(8, 19))


def _others():
    for name, (_, size) in TYPES.items():
        same = {"type": name, "sizes": (40 // size, 9), "box": (64 // size, 12), "swizzle": 64}
        yield f"load {name}", Box(**same)
        if name[0] in "fbt":
            yield f"load {name}, filled with NaN", Box(**same, fills_nan=True)
        if name in ("s32", "f16", "bf16", "f32"):
            yield f"add {name}", Box("add", **same | {"sizes": (48 // size, 9)})
    for rank, direction in itertools.product((1, 3, 4, 5), DIRECTIONS[:2]):
        sides = {"sizes": (40, 5, 3, 4, 2), "box": (32, 4, 2, 3, 2), "corner": (16, 2, 1, 2, 0)}
        cut = {key: value[:rank] for key, value in sides.items()}
        yield f"{direction}, rank {rank}", Box(direction, strides=(96, 512, 2048, 8192), **cut)
    for direction in DIRECTIONS[:2]:
        yield (
            f"{direction} every third row",
            Box(direction, box=(16, 20), steps=(1, 3), corner=(8, 25)),
        )
    yield "load rows that overlap", Box(strides=(32,))
    yield "load one row many times", Box(strides=(0,))
    yield "load a box larger than its tensor", Box(sizes=(8, 3))


REFUSED = {
    "a misaligned start": Box(start=8),
    "a misaligned stride": Box(strides=(264,)),
    "a size of 0": Box(sizes=(0, 4)),
    "a box of 257 rows": Box(box=(8, 257)),
    "a box of no rows": Box(box=(8, 0)),
    "a box of 24 bytes": Box(box=(12, 8)),
    "a box wider than its swizzle": Box(box=(40, 8), swizzle=64),
    "a step of 9": Box(steps=(1, 9)),
    "a step of 0": Box(steps=(1, 0)),
    "NaN in integers": Box(fills_nan=True),
    "a box of 256 KiB": Box(type="f32", box=(256, 256)),
}
BOXES = dict(_edges()) | dict(_others()) | {f"refuse {why}": box for why, box in REFUSED.items()}
