"""Kernels that take only some products: declared, worked around, and found out by `check`."""

from pathlib import Path

import pytest
import torch

import ladder
from ladder import course
from tests.sim.snippets import edited, kept

TEXT = (Path(__file__).parent / "data" / "textbook.cu").read_text()
LIMITS = "multiples = 16x16x8, rows = packed, alpha_beta = ignored"
CUT_BITS = (
    "store(p, row, col, acc);",
    "store(p, row, col, __uint_as_float(__float_as_uint(acc) & ~0xfffu));",
)
each_device = pytest.mark.parametrize(
    "device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]
)


def textbook(fields="", *, accumulator="float", **settings):
    text = TEXT.replace("// DECLARATION", f"LADDER_RUNG({fields});")
    rung = kept(
        {"textbook.cu": text.replace("Accumulator = float", f"Accumulator = {accumulator}")}
    )
    return rung.configure(**settings) if settings else rung


@each_device
@pytest.mark.parametrize(
    ("settings", "fields"),
    [
        ({}, LIMITS),
        ({"B_TRANSPOSED": 1, "BLENDS": 1}, LIMITS.replace("ignored", "reads_c, b = column_major")),
        ({"ROUNDS_DOWN": 1, "BLENDS": 1}, LIMITS.replace("ignored", "reads_c")),
    ],
    ids=["plain", "transposed and blending", "a grid that rounds down"],
)
def test_check_prints_the_line_to_add_and_then_it_passes(settings, fields, device):
    report = ladder.check(textbook(**settings), device="cpu")
    assert not report.passed and f"LADDER_RUNG({fields});" in repr(report)
    report = ladder.check(textbook(fields, **settings), device=device)
    assert report.passed, report
    assert {(16, 32, 24), (16, 16, 72)} <= {case.shape for case in report.cases}


@pytest.mark.parametrize("fields", ["", LIMITS])
def test_a_missing_barrier_is_found_with_or_without_the_declaration(fields):
    report = repr(ladder.check(textbook(fields, BARRIER=0), device="cpu"))
    assert "race in shared memory" in report and "LADDER_RUNG(" not in report


def test_a_kernel_that_needs_two_tiles_of_k_is_told_so():
    rung = kept({"textbook.cu": TEXT.replace("k0 < k;", "k0 < max(k, 2 * DEPTH);")})
    assert LIMITS.replace("x8", "x16") in ladder.check(rung, device="cpu").advice


def test_swapped_axes_are_a_bug_and_no_limit():
    advice = ladder.check(textbook(AXES_SWAPPED=1), device="cpu").advice
    assert "swapped axes" in advice and "multiples" not in advice


@pytest.mark.parametrize("loosened", [("x8", "x4"), (" rows = packed,", "")])
def test_limits_that_are_too_loose_fail(loosened):
    assert not ladder.check(textbook(LIMITS.replace(*loosened)), device="cpu").passed


def test_one_stride_in_place_of_another_is_no_limit_of_sizes():
    report = ladder.check(edited(2, ("k * p.ldb", "k * p.ldc")), device="cpu")
    assert "Only views fail" in report.diagnosis and report.advice is None


def test_alpha_and_beta_that_are_ignored_are_the_cause():
    plain = edited(2, ("store(p, row, col, acc);", "p.c[row * p.ldc + col] = acc;"))
    assert "A @ B alone" in ladder.check(plain, device="cpu").diagnosis


@pytest.mark.parametrize(
    "edits",
    [
        [("k * p.ldb", "k * int(p.ldb)")],
        [("row * p.lda", "row * int(p.lda)"), ("after = 1", "multiples = 16x16x16")],
    ],
    ids=["in an unrolled loop's remainder", "inside limits"],
)
def test_an_offset_in_an_int_gets_a_warning(edits):
    report = ladder.check(edited(2, *edits), device="cpu")
    assert report.passed and "32 bits" in report.warnings[0]


@each_device
def test_an_fp32_output_keeps_what_fp16_would_round(device):
    rung = textbook(f"types = fp16, output = fp32, {LIMITS}")
    a = torch.full((3, 5), 301.0, dtype=torch.half, device=device, requires_grad=True)
    c = rung(a, a.detach().T)
    assert c.dtype == torch.float32 and (c == 5 * 301**2).all()
    c.sum().backward()
    assert (a.grad == 3 * 301).all()
    with pytest.raises(TypeError, match="writes torch.float32"), torch.no_grad():
        rung(a, a.T, out=a.new_empty(3, 3))
    assert ladder.check(rung, device=device).passed


def test_fp16_accumulators_must_be_declared():
    undeclared = textbook(f"types = fp16, {LIMITS}", accumulator="__half")
    assert "too few bits" in repr(ladder.check(undeclared, device="cpu"))
    declared = textbook(f"types = fp16, accumulate = fp16, {LIMITS}", accumulator="__half")
    report = ladder.check(declared, device="cpu")
    assert report.passed and "fp16 accumulators" in repr(report), report


def test_the_line_to_add_names_a_lower_precision():
    halves = textbook("types = fp16", accumulator="__half")
    assert f"LADDER_RUNG({LIMITS}, accumulate = fp16);" in repr(ladder.check(halves, device="cpu"))
    report = ladder.check(edited(2, CUT_BITS), device="cpu")
    assert not report.passed and "LADDER_RUNG(precision = tf32);" in repr(report)


def test_a_trace_is_of_the_padded_product():
    assert textbook(LIMITS).trace(17, 1, 9).shape == (32, 16, 16)


def test_an_exercise_cannot_be_passed_by_declaring_its_edges_away():
    grade = course.exercise("first_kernel").grade(textbook(LIMITS))
    assert [each.requirement for each in grade.verdicts if not each.met][:1] == [
        "declares no limits"
    ]


def test_check_tries_a_shape_that_it_is_given(cli):
    rung = edited(2, ("store(p, row, col, acc);", "store(p, row, col, acc + (p.k == 77));"))
    assert cli("check", rung.path, "--device", "cpu").status == 0
    run = cli("check", rung.path, "--device", "cpu", "--shape", "5x6x77")
    assert run.status == 1 and "5×6×77" in run.out
    with pytest.raises(ValueError, match="too large"):
        ladder.check(rung, device="cpu", shape=4096)


def test_limits_are_found_in_spite_of_a_wrong_stream():
    rung = kept({"textbook.cu": TEXT.replace(", 0, p.stream>>>", ">>>")})
    advice = ladder.check(rung, device="cpu").advice
    assert LIMITS in advice and "wrong stream" in advice and "p.stream" in advice.splitlines()[-1]


def test_a_lower_precision_is_found_in_spite_of_a_wrong_stream():
    rung = edited(2, CUT_BITS, (", 0, p.stream>>>", ">>>"))
    advice = ladder.check(rung, device="cpu").advice
    assert "It needs `precision = tf32`" in advice and "wrong stream" in advice


def test_a_path_that_only_whole_tiles_take_is_tried():
    wrong = "store(p, row, col, acc + (p.m % 256 + p.n % 256 + p.k % 64 == 0));"
    report = ladder.check(edited(2, ("store(p, row, col, acc);", wrong)), device="cpu")
    assert [case.shape for case, _ in report.failures] == [(256, 256, 64)]


def test_a_kernel_that_needs_its_tiles_in_pairs_is_told_so():
    wrong = "store(p, row, col, acc + p.n / 128 % 2);"
    report = ladder.check(edited(2, ("store(p, row, col, acc);", wrong)), device="cpu")
    assert "LADDER_RUNG(multiples = 1x256x1);" in report.advice
