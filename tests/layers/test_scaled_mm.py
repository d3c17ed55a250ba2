"""`ladder.scaled_mm`, and rungs 23 and 24."""

import pytest
import torch
from torch.autograd import forward_ad

import ladder
from ladder._build.arch import Arch
from ladder._build.card import Card
from ladder._layers import common
from ladder._matmul.tiles import SCALED
from tests.layers import reference
from tests.layers.helpers import (
    assert_as_accurate,
    draws,
    each_device,
    integers,
    on_hopper,
    replayed,
    viewed,
)
from tests.subjects import assert_same

FP8 = torch.float8_e4m3fn
each_scaling = pytest.mark.parametrize("scaling", ["tensor", "row", "block"])


def operands(m, n, k, scaling, device="cpu"):
    """Small integers, and powers of two laid out as torch wants them."""
    deep, wide = -(-k // 128), -(-n // 128)
    sizes = {"tensor": [(), ()], "row": [(m, 1), (1, n)], "block": [(deep, m), (wide, deep)]}
    scales = (2.0 ** integers(*size, dtype=torch.float32, device=device) for size in sizes[scaling])
    a, b = (integers(side, k, dtype=FP8, device=device) for side in (m, n))
    return a, b.T, *(x.T if scaling == "block" else x for x in scales)


@each_device
@each_scaling
def test_any_shape_view_and_scale(scaling, device, only):
    only(SCALED[0])
    most = 140 if device == "cpu" else 2000
    for draw in draws(8):
        m, n = draw.choice([1, draw.randint(2, most)]), draw.randint(130, 2 * most)
        a, b, *scales = operands(m, n, draw.randint(1, 600), scaling, device)
        a, b = viewed(draw, a), draw.choice([viewed(draw, b.T).T, viewed(draw, b)])
        scales = [viewed(draw, x) if x.dim() else x for x in scales]
        bias = viewed(draw, integers(n, device=device)) if scaling == "row" else None
        out = draw.choice([None, viewed(draw, integers(m, n, device=device))])
        c = ladder.scaled_mm(a, b, *scales, bias=bias, out=out)
        assert out is None or c is out
        assert_same(c, reference.scaled_mm(a, b, *scales, bias))


@each_device
@each_scaling
def test_a_nan_in_an_operand_or_a_scale_reaches_only_its_own_outputs(scaling, device, only):
    only(SCALED[0])
    bias = integers(264, device=device) if scaling == "row" else None
    for place in range(4):
        given = operands(37, 264, 300, scaling, device)
        given[place][(-1,) * given[place].dim()] = torch.nan
        c = ladder.scaled_mm(*given, bias=bias)
        assert_same(c, reference.scaled_mm(*given, bias))
        assert c.isnan().any()


@each_device
def test_e5m2_with_a_result_in_fp32(device, only):
    only(SCALED[-1])
    a, b, *scales = operands(9, 20, 140, "tensor", device)
    a = (a.float() * 1024).to(torch.float8_e5m2)  # beyond e4m3
    c = ladder.scaled_mm(a, b, *scales, out_dtype=torch.float32)
    assert_same(c, reference.scaled_mm(a, b, *scales, out_dtype=torch.float32))


@pytest.mark.parametrize("shape", [(0, 4, 4), (4, 0, 4), (4, 4, 0)])
def test_a_side_of_zero(shape):
    given, bias = operands(*shape, "row"), integers(shape[1])
    assert_same(ladder.scaled_mm(*given, bias=bias), reference.scaled_mm(*given, bias))


@each_device
def test_it_compiles_whole_and_passes_opcheck(device, only):
    only(SCALED[0])
    backend = "aot_eager" if device == "cpu" else "inductor"
    compiled = torch.compile(ladder.scaled_mm, fullgraph=True, dynamic=True, backend=backend)
    for m in (5, 9):
        given = operands(m, 136, 200, "block", device)
        out = integers(m, 136, device=device)
        assert_same(compiled(*given), reference.scaled_mm(*given))
    assert_same(compiled(*given, out=out), out)
    assert_same(out, reference.scaled_mm(*given))
    checks = ("test_faketensor", "test_aot_dispatch_dynamic")  # the others cannot compare FP8
    ops = torch.ops.ladder
    for operator, last in ((ops.scaled_mm, out.dtype), (ops.scaled_mm_out, out)):
        torch.library.opcheck(operator, (*given, None, "block", last), test_utils=checks)


ones = torch.ones


@pytest.mark.parametrize(
    "changes, error, message",
    [
        ({"a": ones(4, 16)}, TypeError, "float8_e4m3fn"),
        ({"b": ones(8, 8).to(FP8)}, ValueError, "M×K and b K×N"),
        ({"b": ones(16, 8, device="meta").to(FP8)}, ValueError, "b is on meta"),
        ({"scale_a": 1.0}, TypeError, "scale_a must be a torch.Tensor"),
        ({"scale_a": ones(4, 1).half()}, TypeError, "float32"),
        ({"scale_b": ones(8)}, ValueError, r"\(4, 1\) and \(1, 8\) for rows"),
        ({"scale_b": ones(1, 8, requires_grad=True)}, ValueError, "no derivative"),
        ({"bias": ones(8)}, TypeError, "bias must be torch.bfloat16"),
        ({"out_dtype": FP8}, TypeError, "out_dtype"),
        ({"out": ones(8, 4).bfloat16()}, ValueError, r"out must have shape \(4, 8\)"),
        ({"out": ones(8).bfloat16().expand(4, 8)}, ValueError, "itself"),
    ],
)
def test_a_wrong_call_is_refused(changes, error, message):
    given = dict(zip(("a", "b", "scale_a", "scale_b"), operands(4, 8, 16, "row"), strict=True))
    with pytest.raises(error, match=message):
        ladder.scaled_mm(**given | changes)


def test_the_derivative_of_a_scale_is_refused_and_not_lost():
    a, b, scale_a, scale_b = operands(4, 8, 16, "block")
    with forward_ad.dual_level(), pytest.raises(ValueError, match="no derivative"):
        ladder.scaled_mm(a, b, forward_ad.make_dual(scale_a, scale_a), scale_b)
    with pytest.raises(ValueError, match="no derivative"):
        ladder.rung(24)(a, b, scale_a=scale_a.requires_grad_())


def test_another_card_is_told_what_would_run_it(monkeypatch, only):
    only(SCALED[0])
    monkeypatch.setattr(common, "card_of", lambda _: Card("RTX 4090", Arch(89), 128))
    with pytest.raises(ladder.Unsupported, match="RTX 4090.*needs an H100"):
        ladder.scaled_mm(*operands(4, 8, 16, "row"))


@each_device
@pytest.mark.parametrize("number", [23, 24])
def test_the_fp8_rungs_pass_their_check(number, device):
    report = ladder.check(ladder.rung(number), device=device)
    assert report.passed, report


@on_hopper
@each_scaling
def test_a_large_product_is_as_accurate_as_torchs_and_can_be_captured(scaling):
    a, b, *scales = operands(1024, 2048, 4096, scaling, "cuda")

    def change():
        for each in (a, b):
            each.copy_(torch.randn(each.shape, device="cuda"))
        for each in scales:
            each.uniform_(0.5, 2)

    c = replayed(lambda: ladder.scaled_mm(a, b, *scales), change)
    exact = reference.scaled_mm(a, b, *scales, out_dtype=torch.float64)
    assert_as_accurate(c, torch._scaled_mm(a, b, *scales, out_dtype=torch.bfloat16), exact)
