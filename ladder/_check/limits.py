"""Find out whether a kernel that fails is right inside limits that it could declare.

Most kernels in the wild take only multiples of their tile. A check that stopped at the first edge
would say the same of a right one as of a wrong one. The search runs in the simulator, where a
fault costs nothing.
"""

import bisect
import itertools
import textwrap
from dataclasses import replace

import torch

from ladder._build.declaration import Limits
from ladder._check.cases import Case, views_inside
from ladder._check.report import Report
from ladder._check.running import full_check, run_cases
from ladder._check.subject import Subject, as_shape
from ladder._errors import Unsupported
from ladder._record.measurements import Family
from ladder._run.rung import assuming

_CPU = torch.device("cpu")
_MULTIPLES = (1, 2, 4, 8, 16, 32, 64, 128, 256)
_OBLONG = (Case("integer", (256, 512, 256)), Case("integer", (512, 256, 256)))
_ONLY_SQUARE = (
    "On whole tiles of packed rows it is right at 256³, and wrong when M and N differ. Look for "
    "one of M, N and K used in place of another, and for swapped axes in the grid:"
)
_RIGHT_INSIDE = (
    "It is right inside limits. If they are meant, add these fields to its declaration, and the "
    "package will pad, copy and scale around it:"
)
_LOWER: dict[Family, tuple[Family, str]] = {
    "fp32": ("tf32", "precision = tf32"),
    "fp16": ("fp16acc", "accumulate = fp16"),
}


def _under(subject: Subject, limits: Limits) -> Subject:
    return replace(subject, function=assuming(subject.function, limits))


def _without_streams(report: Report) -> Report:
    """A wrong stream says nothing of limits, and the full check will find it."""
    return replace(report, failures=tuple(f for f in report.failures if not f[0].side_stream))


def _try(subject: Subject, limits: Limits, *cases: Case) -> Report:
    return _without_streams(run_cases(_under(subject, limits), cases, _CPU))


def _least_multiple(subject: Subject, limits: Limits, axis: int) -> Limits:
    def with_step(step: int) -> Limits:
        m, n, k = (step if each == axis else size for each, size in enumerate(limits.multiples))
        return limits._replace(multiples=(m, n, k))

    def holds(step: int) -> bool:
        # The others are padded. With fewer values than these, a whole product may be zero.
        sides = dict.fromkeys((3 * step, step, 128))  # one wide tile, for a kernel that needs pairs
        shapes = ([side if each == axis else 16 for each in range(3)] for side in sides)
        cases = [Case("integer", as_shape(shape)) for shape in shapes]
        return _try(subject, with_step(step), *cases).passed

    return with_step(_MULTIPLES[bisect.bisect(_MULTIPLES[:-1], False, key=holds)])


def _loosest(subject: Subject, limits: Limits) -> Limits:
    for axis in range(3):
        limits = _least_multiple(subject, limits, axis)
    shape = limits.padded((24, 40, 56))
    plain, scaled = Case("integer", shape), Case("integer", shape, alpha=-0.5, beta=2.0)
    for alpha_beta in ("applied", "reads_c"):
        if _try(subject, looser := limits._replace(alpha_beta=alpha_beta), plain, scaled):
            limits = looser
            break
    looser = limits._replace(rows="strided")
    return looser if _try(subject, looser, views_inside(looser)) else limits


def _search(subject: Subject, report: Report) -> str | None:
    def if_new(other: Report, lead: str) -> str | None:
        """A symptom starts with the kind of fault and its line."""
        known, found = (each.failures[0][1].symptom.partition(",")[0] for each in (report, other))
        return None if known == found else f"{lead}\n{_first_failure(other)}"

    for b, alpha_beta in itertools.product(("row_major", "column_major"), ("ignored", "reads_c")):
        guess = Limits((256, 256, 256), "packed", alpha_beta, b)
        if tried := _try(subject, guess, Case("integer", guess.multiples)):
            break
        if tried.faulted:  # which no other guess would change
            return if_new(tried, "It fails on whole tiles of packed rows too:")
    else:
        return None
    limits = _loosest(subject, guess)
    within = report if limits == Limits() else full_check(_under(subject, limits), _CPU)
    precision, within = _lower_precision(subject, limits, within) or ("", within)
    fields = ", ".join(filter(None, (str(limits), precision)))
    if within:
        return f"{_RIGHT_INSIDE}\n  LADDER_RUNG({fields});"
    if not fields:
        return None
    if not (oblong := _try(subject, guess, *_OBLONG)):  # the multiples that were found mean nothing
        return f"{_ONLY_SQUARE}\n{_first_failure(oblong)}"
    failure = if_new(within, f"It needs `{fields}`, and fails inside those limits too:")
    return failure and f"{failure}\n{within.diagnosis}"


def _lower_precision(subject: Subject, limits: Limits, within: Report) -> tuple[str, Report] | None:
    """The field that would make its values right, if rounding is all that is wrong with them."""
    failed = [case.inputs for case, _ in _without_streams(within).failures]
    if not failed or within.faulted or "integer" in failed:
        return None
    if subject.family not in _LOWER or subject.output != subject.dtype:
        return None
    family, field = _LOWER[subject.family]
    if family == "fp16acc" and len(getattr(subject.function, "dtypes", ())) > 1:
        return None  # only a file of one type can declare it
    lowered = full_check(replace(_under(subject, limits), family=family), _CPU)
    return (field, lowered) if _without_streams(lowered) else None


def _first_failure(report: Report) -> str:
    case, finding = report.failures[0]
    return textwrap.indent(f"{case}: {finding.symptom}", "  ")


def advice_on_limits(subject: Subject, report: Report) -> str | None:
    """What to declare, or what is wrong even then. None if limits have nothing to do with it."""
    try:
        return _search(subject, report)
    except Unsupported:  # a GPU ran it, and the simulator cannot
        return None
