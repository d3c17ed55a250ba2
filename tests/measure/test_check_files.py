"""`check` on learners' files, which have an `out`, strides, alpha and beta to get wrong."""

import pytest
import torch

import ladder
from ladder._check.report import CheckFailed

KERNEL = """
#include "ladder.cuh"

__global__ void mine(Problem p) {
  const int row = blockIdx.y * 16 + threadIdx.y, col = blockIdx.x * 16 + threadIdx.x;
  if (row >= p.m || col >= p.n) return;
  float acc = 0;
  for (int k = 0; k < p.k; ++k) acc += p.a[row * p.lda + k] * p.b[k * p.ldb + col];
  float* c = &p.c[row * p.ldc + col];
  *c = p.beta == 0 ? p.alpha * acc : p.alpha * acc + p.beta * *c;
}

void gemm(const Problem& p) {
  mine<<<dim3(ceil_div(p.n, 16), ceil_div(p.m, 16)), dim3(16, 16), 0, p.stream>>>(p);
}
"""

DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]


@pytest.fixture
def edited(tmp_path):
    def load(old="", new=""):
        assert old in KERNEL
        (tmp_path / "mine.cu").write_text(KERNEL.replace(old, new))
        return ladder.load(tmp_path / "mine.cu")

    return load


def test_a_right_file_passes_in_the_simulator(edited):
    report = ladder.check(edited(), device="cpu")
    assert report.passed, report


@pytest.mark.parametrize(
    ("old", "new", "advice"),
    [
        ("ceil_div(p.m, 16)", "p.m > 16 ? p.m / 16 : 1", "never written"),
        ("p.beta == 0 ? p.alpha * acc : ", "", "although beta is 0"),
        (" + p.beta * *c", "", "Only calls with alpha or beta fail"),
    ],
)
def test_a_mistake_is_named(edited, old, new, advice):
    report = ladder.check(edited(old, new), device="cpu")
    assert not report.passed
    assert advice in report.diagnosis, report


@pytest.mark.parametrize(
    ("operands", "old", "careless", "careful"),
    [
        (
            "bias",
            "*c = p.beta == 0 ? p.alpha * acc : p.alpha * acc + p.beta * *c;",
            "*c = p.alpha * acc + (p.beta == 0 ? 0 : p.beta * *c) + p.bias[col];",
            "store(p, row, col, acc);",
        ),
        (
            "scales",
            "acc +=",
            "acc += p.scale_a.first[k / 128 * p.m + row] * p.scale_b.at(k / 128, col / 128) *",
            "acc += p.scale_a.at(row, k / 128) * p.scale_b.at(k / 128, col / 128) *",
        ),
    ],
)
def test_a_file_must_be_right_without_its_further_operands(
    tmp_path, operands, old, careless, careful
):
    def check(name, new):
        text = KERNEL.replace("__global__", f"LADDER_RUNG(operands = {operands});\n__global__")
        (tmp_path / name).write_text(text.replace(old, new))
        return ladder.check(ladder.load(tmp_path / name), device="cpu")

    assert (report := check("careful.cu", careful)), report
    assert "no further operands" in check("careless.cu", careless).diagnosis


@pytest.mark.parametrize("device", DEVICES)
def test_ignoring_the_outputs_stride_fails_on_views_alone(edited, device):
    report = ladder.check(edited("row * p.ldc", "row * p.n"), device=device)
    assert not report.passed
    assert all(case.has_views for case, _ in report.failures)


def test_a_fault_on_views_alone_points_to_the_strides(kernel_file):
    report = ladder.check(ladder.load(kernel_file(("row * p.lda", "row * p.k"))), device="cpu")
    assert "out-of-bounds read" in repr(report)
    assert "Only views fail" in report.diagnosis


def test_a_fault_in_the_simulator_is_a_failure_with_its_line(edited):
    report = ladder.check(edited("row >= p.m || ", ""), device="cpu")
    assert not report.passed
    assert "mine.cu:8" in repr(report)


@pytest.mark.gpu
def test_on_a_gpu_the_guard_band_takes_a_stray_write(edited):
    report = ladder.check(edited("row >= p.m || ", ""))
    assert "outside out" in repr(report)
    assert ladder.check(torch.mm, dtype=torch.float16).passed


def test_a_compile_error_is_raised_and_not_reported(edited):
    with pytest.raises(ladder.BuildError, match="mine.cu"):
        ladder.check(edited("float acc = 0;", "float acc = 0"), device="cpu")


def test_a_fused_activation_is_part_of_the_reference():
    pytest.importorskip("triton")
    report = ladder.check(ladder.rung("triton_tma").configure(activation="relu"), device="cpu")
    assert report.passed, report


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("call", "old", "new", "symptom"),
    [
        (ladder.check, "mine(Problem p)", "mine(const Problem& p)", "In the simulator"),
        (ladder.check, "  mine<<<", "  *(volatile int*)8 = 0;\n  mine<<<", "ended the process"),
        (ladder.bench, "acc = 0;", "acc = 0;\nwhile (*(volatile float*)p.a != 7e7f);", "not ended"),
    ],
)
def test_a_crash_or_a_deadlock_on_a_gpu_is_a_report_and_the_process_lives(
    edited, call, old, new, symptom
):
    try:
        report = call(edited(old, new))
    except CheckFailed as refusal:
        report = refusal.report
    assert not report.passed and symptom in repr(report)
    assert ladder.check(edited()).passed
    assert ladder.rung(2)(*torch.ones(2, 8, 8, device="cuda")).eq(8).all()


@pytest.mark.parametrize("device", DEVICES)
def test_a_launch_on_the_default_stream_fails(edited, device):
    report = ladder.check(edited(", 0, p.stream", ""), device=device)
    assert not report.passed and "p.stream" in repr(report)
