"""`ladder.bench`: a kernel's speed beside cuBLAS's, once it is known to be right."""

from collections.abc import Sequence

import torch

from ladder._check.baseline import cublas, cublas_precision, verify_precision
from ladder._check.cases import Case, cases_for
from ladder._check.diagnose import Finding
from ladder._check.inputs import draw
from ladder._check.isolation import announce, isolating
from ladder._check.reference import tolerance
from ladder._check.report import CheckFailed, Report
from ladder._check.rival import rival
from ladder._check.running import run_cases
from ladder._check.subject import Function, Subject, as_shape, output_of, the_gpu
from ladder._errors import Unsupported
from ladder._measure.audit import Audit
from ladder._measure.roofs import measure_roofs
from ladder._measure.timer import FULL, GLANCE, Effort, Staged, best_seconds, time_pair
from ladder._measure.verify import verify_as_timed
from ladder._record.measurements import Family, Timing, baseline_family
from ladder._shapes import Shape

_SUSPICIOUS_PERCENT = 120  # above this, a stranger's speed is held against the card's roofs
_MOST_SLOWDOWN = 1.5  # of cuBLAS beside a kernel. Heat explains a third of this at most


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
    out = torch.empty(sizes[:2], dtype=output_of(family), device=the_gpu("Timing"))
    with cublas(family, out.device) as multiply:
        itself = Subject(lambda a, b: multiply(a, b, out=out), "cuBLAS", family)
        return time_against_cublas(itself, sizes, effort=effort)


def require_passing(subject: Subject, *, cases: Sequence[Case] | None = None) -> None:
    """Raise CheckFailed unless it is right under the settings that it will be timed with."""
    device = the_gpu("Timing")
    with cublas_precision(subject.family):
        report = run_cases(subject, cases or cases_for(subject, device), device)
    if not report.passed:
        raise CheckFailed(report)


@isolating
def time_subject(subject: Subject, shape: Shape, *, effort: Effort = FULL) -> Timing:
    """Verify the very product that is to be timed, and time it."""
    announce(Case("normal", shape), calls=3)
    with cublas_precision(subject.family):
        report = verify_as_timed(subject, shape, the_gpu("Timing"))
    if not report.passed:
        raise CheckFailed(report)
    return time_against_cublas(subject, shape, effort=effort)


@torch.no_grad()
def time_against_cublas(subject: Subject, shape: Shape, *, effort: Effort = FULL) -> Timing:
    """Both sides get the same operands in the same layout, and the same treatment."""
    device, family = the_gpu("Timing"), subject.family
    a, b = draw("normal", shape, subject.dtype, device)
    b = b.T.contiguous().T if subject.limits.b == "column_major" else b
    out = a.new_empty(shape[:2], dtype=subject.output)
    audit = Audit(a, b, out)
    others = subject.others(a, b)
    stack = others.stacked(b)

    def refill() -> None:
        audit.refill()
        if stack is not b:
            stack.copy_(others.stacked(b))

    with rival(subject, a, stack, out, activated=False) as theirs:
        if not theirs.is_timed:
            raise Unsupported(
                f"torch has nothing to time beside {subject.name} here. With a bias or groups, C "
                "must have A's type. FP8 and groups need Hopper, and N and K in multiples of 16 "
                "bytes. Block scales need FP8, and multiples of 4 for M and of 512 for K."
            )
        baseline = Staged(refill, theirs.call, lambda _: None)
        alone = None if subject.is_ours else best_seconds(baseline, effort=GLANCE)
        own = Staged(refill, lambda: subject(a, stack, out), audit.sample)
        pair = time_pair(own, baseline, effort=effort)
        if theirs.multiply:  # afterwards, in case the subject moves a switch
            verify_precision(theirs.multiply, family, device)
    timing = Timing(
        name=subject.name, family=family, shape=shape, baseline=theirs.name, **vars(pair)
    )

    def exact(*sampled: torch.Tensor) -> torch.Tensor:
        x, y, bias = others.plain(*sampled)
        return subject.activation(x @ y + bias) if subject.activation else x @ y + bias

    finding = audit.finding(exact, tolerance(family, shape[2], out.dtype))
    if finding := finding or (_unbelievable(timing, alone) if alone else None):
        raise CheckFailed(Report.of_one(subject, device, Case("normal", shape), finding))
    return timing


def _unbelievable(timing: Timing, baseline_alone: float) -> Finding | None:
    if timing.baseline_seconds > _MOST_SLOWDOWN * baseline_alone + 3e-6:
        return Finding(
            f"beside it, cuBLAS took {timing.baseline_seconds / baseline_alone:.1f} times as long "
            "as it does alone",
            "It leaves work running or changes torch's settings, or another program uses the GPU.",
        )
    if timing.percent > _SUSPICIOUS_PERCENT:
        roofs = measure_roofs()[0]
        fastest = max(roofs.ffma_tflops or 0, roofs.mma_sync_tflops or 0, roofs.wgmma_tflops or 0)
        fastest *= 2 if timing.family == "fp8" else 1
        if timing.tflops > 1.1 * fastest > 0:
            return Finding(
                f"it seemed to reach {timing.tflops:.0f} TFLOP/s, on a card whose fastest unit "
                f"gives {fastest:.0f}",
                "Some of its work must lie outside the timer's view.",
            )
    return None
