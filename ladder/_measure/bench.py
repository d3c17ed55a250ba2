"""`ladder.bench`: a kernel's speed beside cuBLAS's, once it is known to be right."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from ladder._check.baseline import cublas, cublas_precision, verify_precision
from ladder._check.cases import Case, cases_for
from ladder._check.inputs import draw
from ladder._check.report import CheckFailed
from ladder._check.running import run_cases
from ladder._check.subject import FAMILY_DTYPES, Function, Subject, as_shape, the_gpu
from ladder._measure.timer import FULL, Effort, time_pair
from ladder._measure.verify import verify_as_timed
from ladder._record.measurements import Family, Timing, baseline_family
from ladder._shapes import Shape


def bench(
    rung: Function, *, shape: int | Sequence[int] | None = None, dtype: torch.dtype | None = None
) -> Timing:
    """Time a Rung, or any function `(a, b) -> c`, beside cuBLAS at the same precision.

    `shape` is (M, N, K) or the side of a cube, 4096 by default. The result has `.seconds`,
    `.tflops`, `.percent` of cuBLAS's speed and its `.spread`. A kernel that fails `ladder.check`,
    or whose work is not ordered with the current stream, is refused with a ValueError.
    """
    subject, sizes = Subject.of(rung, dtype), as_shape(shape)
    require_passing(subject)
    return time_subject(subject, sizes)


def bench_cublas(
    *, shape: int | Sequence[int] | None = None, family: Family = "fp32", effort: Effort = FULL
) -> Timing:
    """cuBLAS against itself. How far this is from 100% is the timer's own error."""
    sizes, family = as_shape(shape), baseline_family(family)
    with cublas(family, the_gpu("Timing")) as multiply:
        return time_against_cublas(
            "cuBLAS", lambda a, b, out: multiply(a, b, out=out), sizes, family, effort=effort
        )


def require_passing(subject: Subject, *, cases: Sequence[Case] | None = None) -> None:
    """Raise CheckFailed unless it is right under the settings that it will be timed with."""
    device = the_gpu("Timing")
    with cublas_precision(subject.family):
        report = run_cases(subject, cases or cases_for(subject, device), device)
    if not report.passed:
        raise CheckFailed(report)


def time_subject(subject: Subject, shape: Shape, *, effort: Effort = FULL) -> Timing:
    """Verify the very product that is to be timed, and time it."""
    with cublas_precision(subject.family):
        report = verify_as_timed(subject, shape, the_gpu("Timing"))
    if not report.passed:
        raise CheckFailed(report)
    return time_against_cublas(
        subject.name, subject, shape, subject.family, effort=effort, output=subject.output
    )


@torch.no_grad()
def time_against_cublas(
    name: str,
    multiply: Callable[[Tensor, Tensor, Tensor], object],
    shape: Shape,
    family: Family,
    *,
    effort: Effort = FULL,
    output: torch.dtype | None = None,
) -> Timing:
    """Time `multiply(a, b, out)` with no check of its result."""
    device = the_gpu("Timing")
    a, b = draw("normal", shape, FAMILY_DTYPES[family], device)
    out = a.new_empty(shape[:2], dtype=output)
    with cublas(family, device, wide=out.dtype != a.dtype) as baseline:
        pair = time_pair(
            lambda: multiply(a, b, out), lambda: baseline(a, b, out=out), effort=effort
        )
        verify_precision(baseline, family, device)  # afterwards, in case `multiply` moves a switch
    return Timing(name=name, family=family, shape=shape, **vars(pair))
