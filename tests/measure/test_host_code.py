"""A check judges what `gemm` does around its kernels: its streams, and what it keeps."""

import pytest

import ladder
from tests.sim.snippets import edited

GRID, KERNEL, LAUNCH = "const dim3 grid", "__global__", ", 0, p.stream>>>(p);"
STORE = "store(p, row, col, acc);"


@pytest.mark.parametrize(
    "edit",
    [
        (LAUNCH, ">>>(p);"),
        (GRID, f"cudaMemset(p.workspace<int>(1), 0, 4);\n{GRID}"),
        (LAUNCH, ", 0, p.beta == 0 ? p.stream : 0>>>(p);"),
        (LAUNCH, ", 0, p.n % 4 == 0 ? p.stream : 0>>>(p);"),
    ],
    ids=["launch", "memset", "only with beta", "only when ragged"],
)
def test_work_on_another_stream_fails(edit):
    report = ladder.check(edited(2, edit), device="cpu")
    ((case, finding),) = report.failures
    assert case.side_stream and "wrong stream at edited.cu" in finding.symptom
    assert "p.stream" in report.diagnosis and not report.warnings


@pytest.mark.gpu
@pytest.mark.parametrize("stream", ["0", "p.beta == 0 ? p.stream : 0"])
def test_work_on_another_stream_fails_on_a_gpu(stream):
    report = ladder.check(edited(2, (LAUNCH, f", 0, {stream}>>>(p);")), device="cuda")
    assert report.failures and all(case.side_stream for case, _ in report.failures)


def counting(reset):
    """It writes C only while a counter that each call raises is 0."""
    count = f"__device__ int calls;\n__global__ void count() {{ calls = {reset}; }}\n{KERNEL}"
    return edited(
        2,
        (KERNEL, count),
        (STORE, f"if (calls == 0) {STORE}"),
        (LAUNCH, f"{LAUNCH}\ncount<<<1, 1, 0, p.stream>>>();"),
    )


def test_a_counter_that_is_not_reset_fails_the_second_call():
    assert ladder.check(counting("0"), device="cpu").passed
    report = ladder.check(counting("calls + 1"), device="cpu")
    assert [case.later_call for case, _ in report.failures] == [True] * 7
    assert "not reset" in report.diagnosis


def test_an_address_that_is_kept_fails_the_second_call():
    kept = edited(2, (GRID, f"static const Problem first = p;\n{GRID}"), (">>>(p)", ">>>(first)"))
    report = ladder.check(kept, device="cpu")
    assert "has been freed" in report.failures[0][1].symptom and "static" in report.diagnosis


def test_a_size_that_is_kept_fails_a_larger_call():
    report = ladder.check(edited(2, (GRID, f"static {GRID}")), device="cpu")
    assert [case.shape for case, _ in report.failures] == [(264, 40, 8), (264, 264, 8)]
    assert "static" in report.diagnosis


@pytest.mark.parametrize("forgotten", [None, *"abcmnk"])
def test_a_cache_must_be_keyed_on_every_address_and_size(forgotten, monkeypatch):
    """The file reads the field to forget from the environment, so that one build serves all."""
    changed = " || ".join(f"(p.{x} != last.{x} && *skip != '{x}')" for x in "abcmnk")
    cache = f"""static Problem last;
      const char* skip = getenv("FORGOTTEN");
      if ({changed}) last = p;
      {GRID}"""
    monkeypatch.setenv("FORGOTTEN", forgotten or "-")
    report = ladder.check(edited(2, (GRID, cache), (">>>(p)", ">>>(last)")), device="cpu")
    if forgotten:
        assert report.failures[0][0].in_place and "static" in report.diagnosis
    else:
        assert report.passed, report


def test_a_function_may_call_several_rungs():
    def both(a, b):
        ladder.rung(11)(a[:1].half(), b[:, :1].half())
        return ladder.rung(2)(a, b)

    assert ladder.check(both, device="cpu").passed
