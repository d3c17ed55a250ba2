"""Run a check's cases: is this really a matrix product, at the precision that it claims?"""

import contextlib
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import torch
from torch import Tensor

from ladder._build.card import SIMULATED_CARD
from ladder._check.accuracy import compare_errors
from ladder._check.cases import FAR_ROWS, SQUARE, Case, cases_for
from ladder._check.diagnose import Finding, explain
from ladder._check.guarded import Guarded, poisoned
from ladder._check.inputs import draw
from ladder._check.isolation import announce, isolating
from ladder._check.reference import Reference
from ladder._check.report import CheckFailed, Report
from ladder._check.subject import Subject, synchronize
from ladder._errors import BuildError, KernelFault, Unsupported
from ladder._record.measurements import Accuracy
from ladder._sim.program import Call, Conditions, under

HOLD_CYCLES = 10_000_000  # about 5 ms: longer than a host takes to launch a call

_BESIDE_OUTPUT = 12345.0  # not NaN, which would still be NaN after a stray `c += ...`
_ONLY_READ = "It must only read A and B."
_SIDE_STREAM = 0x100  # to the simulator. CUDA gives the smallest numbers meanings of their own
_WRONG_STREAM = "wrong stream"  # a warning of csrc/sim/runtime/api.h, which fails a check
_NARROW_OFFSETS = (
    "An offset seems to be held in 32 bits, so it overflows in a matrix of more than 2³¹ elements. "
    "Keep lda, ldb and ldc as int64_t. With rows 2²⁴ elements apart, this happens:"
)


def full_check(subject: Subject, device: torch.device, extra: Sequence[Case] = ()) -> Report:
    report = run_cases(subject, [*cases_for(subject, device), *extra], device)
    if report.passed and subject.is_simulated(device) and subject.limits.rows != "packed":
        far = run_cases(subject, [FAR_ROWS], device).failures
        overflows = (f"{_NARROW_OFFSETS}\n{finding.symptom}" for _, finding in far)
        report = replace(report, warnings=(*report.warnings, *overflows))
    return report


def run_cases(subject: Subject, cases: Sequence[Case], device: torch.device) -> Report:
    if device.type == "cpu":
        return _run_here(subject, cases, device)
    try:
        with torch.cuda.device(device):
            return _run_on_gpu(subject, cases, device)
    except CheckFailed as failure:
        return _with_simulators_cause(subject, failure.report)


@isolating
def _run_on_gpu(subject: Subject, cases: Sequence[Case], device: torch.device) -> Report:
    return _run_here(subject, cases, device)


def _with_simulators_cause(subject: Subject, report: Report) -> Report:
    """A GPU says only that a kernel failed. The simulator may be able to say where."""
    case, finding = report.failures[0]
    with contextlib.suppress(Unsupported, MemoryError, ValueError):  # it may be too large
        simulated = _run_here(subject, [case], torch.device("cpu"))
        if simulated.faulted or (case.side_stream and simulated.failures):
            cause = f"In the simulator: {simulated.failures[0][1].symptom}"
            return replace(report, failures=((case, Finding(finding.symptom, cause)),))
    return report


@torch.no_grad()
def _run_here(subject: Subject, cases: Sequence[Case], device: torch.device) -> Report:
    ran, failures, accuracy, faulted = [], [], None, False
    warnings: list[str] = []
    strays: list[tuple[Case, Finding]] = []
    calls: list[Call] = []
    for seed, case in enumerate(cases):
        ran.append(case)
        announce(case)
        calls = calls if case.later_call else []
        conditions = Conditions(
            sm_count=case.sm_count or SIMULATED_CARD.sm_count,
            row_stride=case.row_stride,
            side_stream=_SIDE_STREAM,
            calls=calls if subject.is_rung else None,  # a function may call several kernels
            in_place=case.in_place,
            warnings=warnings,
        )
        try:
            with under(conditions):
                finding, measured = _run_case(subject, case, device, seed)
        except (KernelFault, torch.AcceleratorError) as fault:
            if subject.is_own_file and device.type == "cuda":
                raise  # its process is done for
            failures.append((case, _fault_finding(fault, case, device)))
            faulted = True
            break  # the same fault would follow, and on a GPU nothing at all may work now
        accuracy = accuracy or measured
        if finding:
            failures.append((case, finding))
        if stray := next((each for each in warnings if each.startswith(_WRONG_STREAM)), None):
            strays.append((replace(case, side_stream=True), Finding(stray)))
            warnings[:] = (each for each in warnings if not each.startswith(_WRONG_STREAM))
    return Report(
        name=subject.name,
        family=subject.family,
        device=str(device),
        cases=tuple(ran),
        failures=tuple(failures or strays[:1]),
        accuracy=accuracy,
        faulted=faulted,
        warnings=() if faulted else tuple(dict.fromkeys(warnings)),  # the fault may contradict them
    )


def _fault_finding(fault: Exception, case: Case, device: torch.device) -> Finding:
    if device.type == "cpu" and case.has_views:
        return Finding(str(fault))  # the report points to the strides, if only views fail
    if device.type == "cpu":
        return Finding(str(fault), "The simulator stopped the kernel at this fault.")
    return Finding(
        str(fault).splitlines()[0],
        "The GPU refused or stopped the kernel, and may be unusable until Python restarts. "
        'ladder.check(rung, device="cpu") names the line.',
    )


def _run_case(
    subject: Subject, case: Case, device: torch.device, seed: int
) -> tuple[Finding | None, Accuracy | None]:
    subject = replace(subject, only_a_and_b=case.only_a_and_b)
    (m, n, _), dtype = case.shape, subject.dtype
    a, b = draw(case.inputs, case.shape, dtype, device, seed=seed)
    old = poisoned(m, n, subject.output, device)
    if case.beta != 0:
        old, _ = draw(case.inputs, (m, 1, n), subject.output, device, seed=seed + 1000)
    given = {
        "a": Guarded(a, case.layouts[0], math.nan),
        "b": Guarded(b, case.layouts[1], math.nan),
        "out": Guarded(old, case.layouts[2], _BESIDE_OUTPUT, gap=7),  # so that ldc is not ldb
    }
    c = _call(subject, case, *(each.matrix for each in given.values()))
    if isinstance(c, Finding):
        return c, None
    if finding := _trespass(given):
        return finding, None

    # Only now, so that the kernel cannot find the answer in memory that has been freed.
    reference = Reference.for_subject(subject, a, b)
    if case.is_scaled:
        reference = reference.scaled(case.alpha, case.beta, old.nan_to_num())
    finding = judge(subject, case, c, reference)
    if case == SQUARE and c.isfinite().all():
        return finding, compare_errors(subject, a, b, c, case.inputs)
    return finding, None


@contextlib.contextmanager
def _held_stream(a: Tensor, out: Tensor) -> Iterator[None]:
    """A new stream, on which A and C arrive late. Work on any other comes too early for both."""
    with torch.cuda.stream(torch.cuda.Stream(a.device)):
        values, old = a.clone(), out.clone()
        a.zero_()
        synchronize(a.device)
        torch.cuda._sleep(HOLD_CYCLES)
        a.copy_(values)
        out.copy_(old)
        yield
        synchronize(a.device)


def _call(subject: Subject, case: Case, a: Tensor, b: Tensor, out: Tensor) -> Tensor | Finding:
    poisoned(*case.shape[:2], out.dtype, out.device)  # freed at once, for a function's torch.empty
    synchronize(out.device)
    try:
        with _held_stream(a, out) if case.side_stream and a.is_cuda else contextlib.nullcontext():
            c = subject(a, b, out, alpha=case.alpha, beta=case.beta)
    except (BuildError, Unsupported, KernelFault, torch.AcceleratorError, torch.OutOfMemoryError):
        raise
    except Exception as error:
        return Finding(f"it raised {error!r}", "It must accept every shape and every value.")
    synchronize(out.device)
    return malformed(c, out) or c


def judge(subject: Subject, case: Case, c: Tensor, product: Reference) -> Finding | None:
    """What is wrong with the values in `c`, if anything is."""
    reference = product.activated(subject.activation)
    exact = case.inputs == "integer" and not subject.activation
    wrong = c != reference.exact.to(c.dtype) if exact else reference.wrong(c, subject.family)
    return explain(c, wrong, reference, subject.family, exact=exact) if wrong.any() else None


def malformed(c: object, like: Tensor) -> Finding | None:
    """What keeps `c` from being compared at all, if anything does."""

    def describe(value: object) -> str:
        if type(value) is not Tensor:  # a subclass could put off its work until it is read
            return f"a {type(value).__name__}"
        if value.layout != torch.strided:
            return f"a {value.layout} tensor"
        return f"a {value.dtype} tensor of shape {tuple(value.shape)} on {value.device}"

    if describe(c) == describe(like):
        return None
    return Finding(
        f"it returned {describe(c)}, not {describe(like)}",
        "It must return an M×N tensor of its operands' type, on their device.",
    )


def _trespass(given: dict[str, Guarded]) -> Finding | None:
    for name, guarded in given.items():
        if guarded.is_reshaped:
            return Finding(f"it changed the shape or strides of {name}", _ONLY_READ)
        inside, around = guarded.changes()
        if inside and name != "out":
            return Finding(f"it changed {inside} elements of {name}", _ONLY_READ)
        if around:
            return Finding(
                f"it changed {around} elements outside {name}",
                "It writes out of bounds: test each store's row against M and its column against "
                "N, and step from row to row by ldc.",
            )
    return None
