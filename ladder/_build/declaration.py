"""The fields of LADDER_RUNG: what a file multiplies, what it needs, and what it does not handle."""

import math
import re
import shlex
from typing import NamedTuple

import torch

from ladder._build.arch import Arch
from ladder._shapes import Shape

FLOATS = (torch.float32, torch.float16, torch.bfloat16)
FP8 = torch.float8_e4m3fn
DTYPES = dict(zip(("fp32", "fp16", "bf16", "e4m3"), (*FLOATS, FP8), strict=True))
DTYPE_NAMES = {dtype: name for name, dtype in DTYPES.items()}
PRECISIONS = ("fma", "tf32", "split")

_CHOICES = {  # each one's default comes first
    "precision": PRECISIONS,
    "align": ("1", "2", "4", "8", "16"),
    "rows": ("strided", "packed"),
    "alpha_beta": ("applied", "ignored", "reads_c"),
    "b": ("row_major", "column_major"),
    "output": ("same", "fp32"),
    "accumulate": ("fp32", "fp16"),
    "operands": ("none", "bias", "scales", "offs"),
}
_OTHERS = {
    "types": "fp32",
    "arch": "sm_75",
    "after": "0",
    "multiples": "1x1x1",
    "flags": '""',
    "include": '""',
}
_LARGEST_MULTIPLE = 4096


class Limits(NamedTuple):
    """What a kernel leaves to the package, which pads, copies or scales around it."""

    multiples: Shape = (1, 1, 1)
    rows: str = "strided"
    alpha_beta: str = "applied"
    b: str = "row_major"

    def __str__(self) -> str:
        """As LADDER_RUNG's fields."""
        values = {
            name: value
            for name, value in self._asdict().items()
            if value != self._field_defaults[name]
        }
        if "multiples" in values:
            values["multiples"] = "x".join(map(str, self.multiples))
        return ", ".join(f"{name} = {value}" for name, value in values.items())

    def padded(self, shape: Shape) -> Shape:
        m, n, k = (size + -size % step for size, step in zip(shape, self.multiples, strict=True))
        return m, n, k


class Declaration(NamedTuple):
    dtypes: tuple[torch.dtype, ...]
    precision: str  # how it multiplies fp32 operands
    arch: Arch  # the least architecture
    align: int  # the rows of A and B start and end on a multiple of this many bytes
    after: int | None  # the rung that it follows
    limits: Limits = Limits()
    fp32_output: bool = False  # otherwise C has the operands' type
    fp16_accumulators: bool = False
    flags: tuple[str, ...] = ()  # for nvcc
    operands: str = "none"  # what it takes besides A and B

    def output(self, dtype: torch.dtype) -> torch.dtype:
        return torch.float32 if self.fp32_output else torch.bfloat16 if dtype == FP8 else dtype


def _one_of(value: str, allowed: tuple[str, ...], name: str) -> str:
    if value not in allowed:
        raise ValueError(f"LADDER_RUNG's {name} cannot be {value!r}. Use {', '.join(allowed)}")
    return value


def _like(value: str, pattern: str, name: str, example: str) -> tuple[str, ...]:
    if not (match := re.fullmatch(pattern, value)):
        raise ValueError(f"LADDER_RUNG's {name} cannot be {value!r}. Write it like {example}")
    return match.groups()


def parse(text: str) -> Declaration:
    fields = _OTHERS | {name: choices[0] for name, choices in _CHOICES.items()}
    for item in filter(str.strip, re.findall(r'(?:"[^"]*"|[^,])+', text)):
        key, _, value = (part.strip() for part in item.partition("="))
        if key not in fields:
            raise ValueError(f"LADDER_RUNG has no field {key!r}. It has {', '.join(fields)}")
        fields[key] = _one_of(value, _CHOICES[key], key) if key in _CHOICES else value
    types = [_one_of(name.strip(), tuple(DTYPES), "types") for name in fields["types"].split("|")]
    m, n, k = map(
        int,
        _like(fields["multiples"], r"\s*x\s*".join([r"([1-9]\d*)"] * 3), "multiples", "128x128x8"),
    )
    if max(m, n, k) > _LARGEST_MULTIPLE:
        raise ValueError(f"LADDER_RUNG's multiples can be at most {_LARGEST_MULTIPLE}")
    if fields["accumulate"] == "fp16" and (types != ["fp16"] or fields["output"] != "same"):
        raise ValueError("LADDER_RUNG's accumulate = fp16 needs types = fp16, and no other output")
    (after,) = _like(fields["after"], r"(\d+)", "after", "17")
    (flags,) = _like(fields["flags"], '"([^"]*)"', "flags", '"--use_fast_math -DN=4"')
    _like(fields["include"], '"[^"]*"', "include", '"../common:third_party"')
    if fields["rows"] == "packed":  # rows are whole vectors only if the sizes are
        vector = max(int(fields["align"]) // min(DTYPES[name].itemsize for name in types), 1)
        n, k = math.lcm(n, vector), math.lcm(k, vector)
    if fields["operands"] != "none" and (m * n * k > 1 or fields["alpha_beta"] == "ignored"):
        raise ValueError(
            "LADDER_RUNG's operands cannot go with multiples, with alpha_beta = ignored, or with "
            "rows that are both packed and aligned"
        )
    return Declaration(
        dtypes=tuple(DTYPES[name] for name in types),
        precision=fields["precision"],
        arch=Arch.parse(fields["arch"]),
        align=int(fields["align"]),
        after=int(after) or None,
        limits=Limits((m, n, k), fields["rows"], fields["alpha_beta"], fields["b"]),
        fp32_output=fields["output"] == "fp32",
        fp16_accumulators=fields["accumulate"] == "fp16",
        flags=tuple(shlex.split(flags)),
        operands=fields["operands"],
    )
