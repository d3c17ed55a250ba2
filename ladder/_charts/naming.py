"""What the figures of a record share: its groups of rungs, their names, and the footnote."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from ladder._draw.style import Look, look
from ladder._record import saved
from ladder._record.measurements import Family
from ladder._record.record import STALE, STALE_NOTE, Record, Result
from ladder._shapes import shape_text


class NothingToDraw(ValueError):
    """The record lacks the part that a figure shows."""


@dataclass(frozen=True)
class Group:
    """Rungs that may share a scale. No chart mixes two groups' baselines."""

    title: str
    baseline: str
    families: tuple[Family, ...]
    look: Look


GROUPS = (
    Group("FP32", "true-fp32 cuBLAS", ("fp32",), look(0)),
    Group("16-bit tensor cores", "cuBLAS in the same type", ("fp16", "bf16"), look(1)),
    Group("FP16 accumulators", "cuBLAS with the same", ("fp16acc",), look(4)),
    Group("TF32", "tf32 cuBLAS", ("tf32",), look(3)),
    Group("Emulated FP32", "true-fp32 cuBLAS", ("split",), look(2)),
    Group("FP8", "torch's own, as named", ("fp8",), look(3)),
)
_LAYERS = Group("Layers in 16 bits", "torch's own, as named", ("fp16", "bf16"), look(5))


def grouped(results: Iterable[Result]) -> dict[Group, list[Result]]:
    """Each rung once, in the first of its types that has a speed."""
    chosen: dict[str, Result] = {}
    for result in results:
        earlier = chosen.get(result.name)
        if earlier is None or (result.headline and earlier.skipped):
            chosen[result.name] = result
    groups = {g: [r for r in chosen.values() if r.family in g.families] for g in GROUPS}
    return {group: members for group, members in groups.items() if members}


def grouped_by_baseline(results: Iterable[Result]) -> dict[Group, list[Result]]:
    """As `grouped`, but the 16-bit rungs that do more than multiply come apart, at the end."""
    groups = grouped(results)
    shown = [result for members in groups.values() for result in members]
    layers = [each for each in shown if each.baseline and each.family in _LAYERS.families]
    groups = {group: [r for r in members if r not in layers] for group, members in groups.items()}
    return {group: members for group, members in (groups | {_LAYERS: layers}).items() if members}


def rung_label(result: Result, *, typed: bool = True) -> str:
    number = "" if result.number is None else f"{result.number} "
    kinds = {"fp32": "", "split": ", emulated", "fp8": ""}
    kind = kinds.get(result.family, f", {result.family}") if typed else ""
    return f"{number}{result.name}{kind}{f' {STALE}' if result.is_stale else ''}"


def _origin(record: Record, shown: Sequence[Result]) -> str:
    """A chapter's record may join speeds from this machine to some from the shipped one."""
    shipped = saved.shipped()
    if any((record.created, record.machine.card) == (r.created, r.machine.card) for r in shipped):
        return "From the shipped record: "
    speeds = {result.headline for r in shipped for result in r.results if result.headline}
    return "In part from the shipped record: " * any(each.headline in speeds for each in shown)


def footnote(record: Record, shown: Iterable[Result], *remarks: str, shape: bool = True) -> str:
    where = f"{record.machine.card}, {shape_text(record.shape)}" if shape else record.machine.card
    shown = list(shown)
    where = _origin(record, shown) + where
    unbroken = STALE_NOTE.replace(" ", "\N{NO-BREAK SPACE}", 1)  # the mark stays with its note
    stale = unbroken if any(result.is_stale for result in shown) else ""
    return " ".join(filter(None, (f"{where}, {record.created[:10]}.", *remarks, stale)))
