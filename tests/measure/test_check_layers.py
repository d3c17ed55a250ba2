"""A check finds the mistakes of stream-K, of FP8, and of kernels that take further operands."""

import pytest

import ladder
from tests.sim.snippets import edited

STORE = "store(p, row, col, acc);"
MISTAKES = {
    "flags not cleared": (21, ("cudaMemsetAsync(flags, 0, slots * sizeof(int), p.stream);", "")),
    "a share keeps the last sums": (21, ("k0 > work.begin * BK", "k0 > 0")),
    "a short K leaves a store": (22, ("deferred.send_all();", "")),
    "clusters overlap": (25, ("own / down * CLUSTER", "own / down")),
}


@pytest.mark.thorough
@pytest.mark.parametrize("name", MISTAKES)
def test_a_mistake_that_few_shapes_reach_fails(name):
    assert not ladder.check(edited(*MISTAKES[name]), device="cpu").passed


def test_fp8_sums_that_are_not_promoted_fail():
    report = ladder.check(ladder.rung(23).configure(PROMOTE=0), device="cpu")
    assert "promote it" in report.diagnosis


def test_a_bias_may_go_with_an_output_that_torch_lacks():
    fields = ("after = 1", "types = fp16, output = fp32, operands = bias")
    report = ladder.check(edited(2, fields), device="cpu")
    assert report.passed and max(report.error, report.baseline_error) < 1e-6


def test_a_stack_of_bs_has_gaps_between_its_rows_too():
    group = "int g = 0;\nwhile (p.offs && row >= p.offs[g]) ++g;\nfloat acc = 0;"
    edits = [("after = 1", "operands = offs"), ("float acc = 0;", group)]
    rung = edited(2, *edits, ("k * p.ldb", "g * p.group_stride + k * p.n"))
    report = ladder.check(rung, device="cpu")
    assert "Only views fail" in report.diagnosis and report.advice is None
