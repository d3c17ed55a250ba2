"""Say what kind of mistake a wrong result looks like: a bug, a layout, or too few bits."""

from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

from ladder._check.guarded import is_poison
from ladder._check.reference import Reference
from ladder._record.measurements import Family


@dataclass(frozen=True)
class Finding:
    """What was seen, and its likely cause if the result points to one."""

    symptom: str
    cause: str | None = None


_UNWRITTEN = "Some outputs are never written: see that the grid covers all of C."
_STRAY_NAN = (
    "NaN appears from nowhere. The memory around A and B holds NaN during a check, so look for a "
    "load past an edge, or for an accumulator that does not start at zero. Or C, which holds NaN "
    "too, is read although beta is 0, and 0 * NaN is NaN."
)
_SPECIAL_VALUES = (
    "NaN and infinity do not end up where they should. Past an edge, both operands must read as "
    "zero: zero times infinity is NaN."
)
_PRODUCT_ALONE = (
    "The result is A @ B alone, so the epilogue leaves something out, such as alpha and beta: "
    "C is alpha * A @ B + beta * C."
)
_TF32 = (
    "This is lost precision, not an indexing bug: the error is the size that TF32 or fp16 operands "
    'give. Turn TF32 off, or declare precision "tf32".'
)
_SPLIT_SPECIAL_VALUES = (
    " In a split, the low part of an infinity is infinity minus infinity, which is NaN: multiply "
    "such values unsplit."
)
_SPLIT_BITS = (
    "This is lost precision, not an indexing bug. Look for a missing product of a high and a low "
    "part, for parts that leave their type's range, and for long sums inside the tensor cores."
)
_FEW_BITS = (
    "This is lost precision, not an indexing bug: operands or accumulators have too few bits."
)


def explain(
    c: Tensor, wrong: Tensor, reference: Reference, family: Family, *, exact: bool = False
) -> Finding:
    """Describe the outputs that are `wrong`. `exact` says that the inputs left nothing to round."""
    if (unwritten := wrong & is_poison(c)).any():
        return Finding(f"{_where(unwritten)} still hold the NaN put there before", _UNWRITTEN)
    row, col = (int(index) for index in wrong.nonzero()[0])
    symptom = (
        f"{_where(wrong)} are wrong: c[{row}, {col}] is {float(c[row, col]):.8g}, "
        f"not {float(reference.exact[row, col]):.8g}"
    )
    if not reference.exact.isfinite().all():
        return Finding(symptom, _SPECIAL_VALUES + _SPLIT_SPECIAL_VALUES * (family == "split"))
    if c.isnan().any():
        return Finding(symptom, _STRAY_NAN)
    if not c.any():
        return Finding(symptom, "The result is all zeros.")
    for cause, product in _mistaken_products(reference):
        if not product.wrong(c, family).any() and product.error(c) < reference.error(c) / 4:
            return Finding(symptom, cause)
    if not exact and family == "fp32" and not reference.wrong(c, "tf32").any():
        return Finding(symptom, _TF32 if reference.error(c) > 1e-5 else _FEW_BITS)
    if not exact and _is_evenly_close(c, reference):
        return Finding(symptom, _SPLIT_BITS if family == "split" else _FEW_BITS)
    return Finding(symptom)


def _where(mask: Tensor) -> str:
    count = int(mask.sum())
    if count == mask.numel():
        return f"all {count} outputs"
    rows, cols = mask.any(dim=1).nonzero(), mask.any(dim=0).nonzero()
    return (
        f"{count} of {mask.numel()} outputs (in rows {int(rows[0])} to {int(rows[-1])}, "
        f"columns {int(cols[0])} to {int(cols[-1])})"
    )


def _is_evenly_close(c: Tensor, reference: Reference) -> bool:
    """Rounding moves every output a little. A bug moves some of them a lot."""
    return bool(torch.all((c - reference.exact).abs() <= reference.magnitude / 50))


def _mistaken_products(reference: Reference) -> Iterator[tuple[str, Reference]]:
    """What common mistakes compute in place of a @ b."""
    a, b = reference.a, reference.b
    (m, k), n = a.shape, b.shape[1]
    yield _PRODUCT_ALONE, Reference.of(a, b)
    layout = "This is a layout mistake: {}. A, B and C are all row-major.".format
    column_major_a, column_major_b = a.reshape(k, m).T, b.reshape(n, k).T
    yield layout("A is read as if transposed"), Reference.of(column_major_a, b)
    yield layout("B is read as if transposed"), Reference.of(a, column_major_b)
    if m == n:
        yield layout("the result is transposed"), Reference.of(b.T, a.T)
    if m == n == k:
        yield layout("the result is b @ a, as a column-major kernel gives"), Reference.of(b, a)
    tiles = (1, 4, 8, 16, 32, 64)
    for kept in sorted({(k - 1) // tile * tile for tile in tiles} - {0}, reverse=True):
        cause = f"The loop over K stops early: only the first {kept} of its {k} terms are added."
        yield cause, Reference.of(a[:, :kept], b[:kept])
