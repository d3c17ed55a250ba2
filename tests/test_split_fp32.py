"""Rung 18 is as accurate as fp32, over the whole of fp32's range."""

import math

import pytest
import torch

import ladder
from ladder._build.card import current_card
from ladder._check.accuracy import accuracy
from ladder._check.inputs import draw
from ladder._check.reference import Reference

on_hopper = pytest.mark.gpu("sm_90a")

# Where no GPU can run the rung, the simulator does, with the same bits.
DEVICE = torch.device("cuda" if (gpu := current_card()) and gpu.arch.number == 90 else "cpu")
# Several tiles each way, and none of the last ones whole.
RAGGED = (300, 264, 200) if DEVICE.type == "cuda" else (140, 136, 200)
KINDS = ["normal", "uniform", "cancelling"]


@pytest.fixture(scope="module")
def split():
    return ladder.rung("split_fp32")


def operands(*, inputs="normal", shape=RAGGED):
    return draw(inputs, shape, torch.float32, DEVICE)


def powers_of_two(shape, reach):
    generator = torch.Generator(DEVICE).manual_seed(1)
    return 2.0 ** torch.randint(-reach, reach + 1, shape, generator=generator, device=DEVICE)


def hide_behind_a_giant(a, b):
    """Give rows of A a huge value that meets only zeros, so that the rest decide their sums."""
    a[::37, 5], b[5] = 2.0**60, 0


def assert_fp32(c, reference):
    """Every output is within fp32's rounding of float64's, with the same NaNs and infinities."""
    wrong = reference.wrong(c, "fp32")
    assert not wrong.any(), f"{int(wrong.sum())} are wrong, first {wrong.nonzero()[0].tolist()}"


@on_hopper
@pytest.mark.parametrize("inputs", KINDS)
@pytest.mark.parametrize("shape", [(4096, 4096, 4096), (16384, 768, 2048)], ids=str)
def test_its_error_is_no_larger_than_that_of_cublas(split, shape, inputs):
    found = accuracy(split, shape=shape, inputs=inputs, device=DEVICE)
    assert found.error <= found.baseline_error


@pytest.mark.parametrize("inputs", KINDS)
@pytest.mark.parametrize(
    "shape",
    [(1, 1, 2), (257, 129, 1), (3, 3, 431), (512, 512, 64)]
    + [pytest.param(shape, marks=on_hopper) for shape in [(16, 2051, 4099), (64, 64, 131072)]],
    ids=str,
)
def test_other_shapes_stay_in_the_class_of_fp32(split, shape, inputs):
    a, b = operands(inputs=inputs, shape=shape)
    assert_fp32(split(a, b), Reference.of(a, b))


@pytest.mark.parametrize(
    ("a_scale", "b_scale"),
    [
        (1e30, 1),
        (1, 1e-30),
        (1e30, 1e-30),
        (1e-30, 1e30),
        (1e18, 1e18),
        (5e37, 1e-37),
        pytest.param(1e-41, 1e30, id="subnormal A"),
        pytest.param(1e30, 1e-44, id="subnormal B"),
        pytest.param(1e-20, 1e-21, id="subnormal C"),
        pytest.param(1e-30, 1e-30, id="C underflows"),
    ],
)
def test_operands_of_any_size(split, a_scale, b_scale):
    a, b = operands()
    a, b = (a.double() * a_scale).float(), (b.double() * b_scale).float()
    assert a.any() and b.any()
    assert_fp32(split(a, b), Reference.of(a, b))


def test_a_sum_too_large_for_fp32_is_infinite(split):
    a, b = operands(inputs="uniform")
    assert (split(a * 1e30, b * -1e30) == -math.inf).all()


def test_each_row_and_column_has_its_own_scale(split):
    a, b = operands()
    m, n, _ = RAGGED
    a, b = a * powers_of_two((m, 1), 55), b * powers_of_two((1, n), 55)
    assert_fp32(split(a, b), Reference.of(a, b))


@pytest.mark.parametrize("reach", [8, 16, 24, 55])
def test_magnitudes_that_vary_within_a_row(split, reach):
    a, b = operands()
    a, b = a * powers_of_two(a.shape, reach), b * powers_of_two(b.shape, reach)
    assert_fp32(split(a, b), Reference.of(a, b))


@pytest.mark.parametrize("reach", [8, 16, 24, 100])
def test_tiny_values_that_meet_huge_ones_count_in_full(split, reach):
    a, b = operands()
    scales = powers_of_two((RAGGED[2],), reach)
    a, b = a * scales, b / scales[:, None]
    assert_fp32(split(a, b), Reference.of(a, b))


@pytest.mark.parametrize("exponent", [20, 26, 29, 32, 36, 44, 60, 120])
@pytest.mark.parametrize("side", ["A", "B"])
def test_one_tiny_value_decides_the_result(split, side, exponent):
    """From a value that the split holds whole, through one that loses bits, to one it drops."""
    a, b = operands()
    mine, other = (a, b) if side == "A" else (b.T, a.T)
    mine[131], other[7] = 0, 0
    mine[131, 7], mine[131, 150] = 1, math.pi * 2.0**-exponent
    other[150] *= 2.0**exponent
    assert_fp32(split(a, b), Reference.of(a, b))


@pytest.mark.parametrize("value", [math.inf, -math.inf, math.nan])
@pytest.mark.parametrize("side", ["A", "B"])
def test_an_infinity_or_nan_reaches_its_own_line_and_no_other(split, side, value):
    a, b = operands()
    mine, other = (a, b) if side == "A" else (b.T, a.T)
    mine[131, -1] = value
    other[:, 3] = 0  # zero times infinity is NaN, even in a line of zeros
    other[-1, 4] = 1e-30  # but a value that fp16 cannot hold is not zero
    c = split(a, b)
    assert_fp32(c, Reference.of(a, b))
    assert int((~c.isfinite()).sum()) == other.shape[1]


def test_lines_of_zeros_give_exact_zeros(split):
    a, b = operands()
    a, b = a * powers_of_two(a.shape, 40), b * powers_of_two(b.shape, 40)
    a[::3], b[:, 100:] = 0, 0
    c = split(a, b)
    assert not c[::3].any() and not c[:, 100:].any()
    assert_fp32(c, Reference.of(a, b))


def test_the_fallback_applies_alpha_and_beta_once(split):
    a, b = operands()
    hide_behind_a_giant(a, b)
    old = torch.arange(a.shape[0] * b.shape[1], device=DEVICE).view(a.shape[0], -1) % 7 - 3.0
    c = split(a, b, out=old.clone(), alpha=-0.5, beta=3)
    assert_fp32(c, Reference.of(a, b).scaled(-0.5, 3, old))


@on_hopper
def test_a_replayed_graph_falls_back_when_its_new_operands_need_it(split):
    a, b = operands()
    plain_a, plain_b = a.clone(), b.clone()
    out = split(a, b)
    first = out.clone()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        split(a, b, out=out)

    hide_behind_a_giant(a, b)
    b[0, -1] = math.inf
    graph.replay()
    assert_fp32(out, Reference.of(a, b))

    a.copy_(plain_a)
    b.copy_(plain_b)
    graph.replay()
    assert torch.equal(out, first)  # no scale or count is left over from the replay before


@on_hopper
def test_its_workspace_is_about_the_size_of_its_operands(split):
    a, b = operands(shape=(8192, 4096, 1024))  # C is much larger than both
    out = split(a, b)
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    split(a, b, out=out)
    workspace = torch.cuda.max_memory_allocated() - before
    assert 0 < workspace <= 1.1 * (a.nbytes + b.nbytes)
