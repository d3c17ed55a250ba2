"""The verdict of a check, written for someone who has to find the bug."""

import textwrap
from dataclasses import dataclass

from ladder._check.cases import SQUARE, Case
from ladder._check.diagnose import Finding
from ladder._check.subject import Subject
from ladder._record.measurements import FAMILY_LABELS, Accuracy, Family, baseline_family

_FAILURES_SHOWN = 5
_DEEP = 1024  # a K


@dataclass(frozen=True, kw_only=True)
class Report:
    """What `ladder.check` found. It is true if it `passed`; print it to see why not."""

    name: str
    family: Family
    device: str
    cases: tuple[Case, ...]  # those that ran: a fault ends the check
    failures: tuple[tuple[Case, Finding], ...]
    accuracy: Accuracy | None = None  # on the first case, if its result was finite
    warnings: tuple[str, ...] = ()  # from the simulator: what is right here, and may not stay so
    faulted: bool = False  # whether its last failure stopped the kernel
    advice: str | None = None  # on limits that a file could declare
    wrong_term: str | None = None  # what one wrong sum lacks or repeats, and the lines that load it

    @classmethod
    def of_one(
        cls, subject: Subject, device: object, case: Case, finding: Finding, faulted: bool = False
    ) -> "Report":
        return cls(
            name=subject.name,
            family=subject.family,
            device=str(device),
            cases=(case,),
            failures=((case, finding),),
            faulted=faulted,
        )

    @property
    def passed(self) -> bool:
        return not self.failures

    def __bool__(self) -> bool:
        return self.passed

    @property
    def error(self) -> float | None:
        return self.accuracy.error if self.accuracy else None

    @property
    def baseline_error(self) -> float | None:
        return self.accuracy.baseline_error if self.accuracy else None

    @property
    def diagnosis(self) -> str | None:
        """The likely cause: that of the plainest failure, or else what the failures share."""
        if self.passed:
            return None
        if len(self.cases) > 1 and all(case.side_stream for case, _ in self.failures):
            return "Only a call on another stream fails: launch every kernel and copy on p.stream."
        if all(case.later_call for case, _ in self.failures):
            return (
                "Only a call after others fails. Look at what they leave behind: a __device__ "
                "counter or flag that is not reset, or a static that holds an address or a size."
            )
        if all(case.only_a_and_b for case, _ in self.failures):
            return (
                "Only a call with no further operands fails. Then p.bias and p.offs are null, and "
                "the scales are a single 1 with strides of 0."
            )
        if SQUARE in self.cases and all(case.has_views for case, _ in self.failures):
            return "Only views fail: step from row to row by lda, ldb and ldc, not by a size."
        if not self.faulted and all(c.inputs in ("tiny", "far-apart") for c, _ in self.failures):
            return "Only very large or very small values fail: something has too narrow a range."
        return self.failures[0][1].cause or self._pattern()

    def _pattern(self) -> str:
        failed = [case for case, _ in self.failures]
        inexact = any(case.inputs == "integer" for case in failed)
        if SQUARE in self.cases and SQUARE not in failed:
            if all(case.sm_count for case in failed):
                return (
                    "Only many tiles on few SMs fail. Look at how tiles are numbered, and at what "
                    "a block carries from one to its next: accumulators, the stage and the phase."
                )
            if all(case.shape[2] > _DEEP for case in failed) and inexact:
                return (
                    "Only a deep K fails. If K is split there, see that each part is added once, "
                    "and that beta * C is too."
                )
            if self.family == "fp8" and all(case.inputs == "uniform" for case in failed):
                return (
                    "Only long sums of positive values fail. Tensor cores keep few bits of an FP8 "
                    "sum: promote it to fp32 registers after every stage."
                )
            if all(case.inputs in ("uniform", "cancelling") for case in failed):
                return (
                    "Only long sums that need rounding fail. Look for accumulators with too few "
                    "bits, such as sums that are kept in the output's type between tiles of K."
                )
            if all(case.is_scaled for case in failed):
                return "Only calls with alpha or beta fail: C is alpha * A @ B + beta * C."
            if inexact and all(len(set(case.shape)) > 1 for case in failed):
                return (
                    "The square product is right and others are not. Look at the tiles on the "
                    "edges, at the second tile along each of M, N and K, and for one of those "
                    "three used in place of another."
                )
        if inexact:
            return "This is a bug, not rounding: on small integers the answer is exact."
        causes = (finding.cause for _, finding in self.failures)
        return next(filter(None, causes), "The error is larger than rounding can explain.")

    def __repr__(self) -> str:
        total, failed = len(self.cases), len(self.failures)
        verdict = f"FAILED {failed} of {total} cases" if failed else f"passed all {total} cases"
        lines = [f"{self.name}, {FAMILY_LABELS[self.family]}, on {self.device}: {verdict}"]
        for case, finding in self.failures[:_FAILURES_SHOWN]:
            lines.append(textwrap.indent(f"{case}: {finding.symptom}", "  "))
        if failed > _FAILURES_SHOWN:
            lines.append(f"  and {failed - _FAILURES_SHOWN} more")
        if self.accuracy:
            lines.append(
                f"Relative error against float64: {self.error:.1e}. "
                f"torch's {baseline_family(self.family)} gives {self.baseline_error:.1e}."
            )
        warnings = (f"Warning: {each}" for each in self.warnings)
        causes = (self.diagnosis, self.wrong_term, self.advice)
        return "\n".join(filter(None, [*lines, *causes, *warnings]))


class CheckFailed(ValueError):
    """A kernel that is wrong has no speed."""

    def __init__(self, report: Report) -> None:
        super().__init__(f"{report.name} gets no speed, because it is not right.\n{report!r}")
        self.report = report

    def __reduce__(self) -> tuple[type, tuple[Report]]:
        return type(self), (self.report,)
