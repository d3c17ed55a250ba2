"""`ladder.check`."""

from collections.abc import Sequence
from dataclasses import replace

import torch

from ladder._build.declaration import Limits
from ladder._check.cases import Case
from ladder._check.limits import advice_on_limits
from ladder._check.report import Report
from ladder._check.running import full_check
from ladder._check.subject import Function, Subject, as_device, as_shape
from ladder._check.wrong_index import with_wrong_term
from ladder._sim.limits import check_size


def check(
    rung: Function,
    *,
    dtype: torch.dtype | None = None,
    device: torch.device | str | None = None,
    shape: int | Sequence[int] | None = None,
) -> Report:
    """Test a Rung, or any function `(a, b) -> c`, against the float64 product.

    `dtype` defaults to the rung's first type, and to fp32 for a function. `device` defaults to the
    GPU if there is one; on the CPU a Rung runs in the simulator. `shape` adds cases of that size.
    The report has `.passed`, and prints what went wrong with its likely cause.
    """
    subject, where, extra = Subject.of(rung, dtype), as_device(device), []
    if shape is not None:
        extra = [Case("integer", as_shape(shape)), Case("normal", as_shape(shape))]
        if subject.is_rung and where.type == "cpu":
            check_size(subject.limits.padded(as_shape(shape)), traced=False)
    report = with_wrong_term(subject, full_check(subject, where, extra))
    # Further operands cannot be padded, so a file that takes them has no multiples to declare.
    is_plain = subject.limits == Limits() and subject.operands == "none"
    if not report.passed and subject.is_own_file and is_plain:
        return replace(report, advice=advice_on_limits(subject, report))
    return report
