"""`ladder.linear`: its values, its derivatives and its refusals."""

import copy
import functools

import pytest
import torch
import torch.nn.functional as F
from torch.utils.flop_counter import FlopCounterMode

import ladder
from ladder._matmul.tiles import FMA, WGMMA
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

ANY_LAYOUT = FMA[-1]  # in 16 bits, one build of it reads every layout


def layer(leading, n, k, **options):
    return [integers(*shape, **options) for shape in ((*leading, k), (n, k), (n,), (*leading, n))]


@each_device
@pytest.mark.parametrize("activation", ["relu", "swiglu"])
def test_any_shape_and_view(activation, device, only):
    only(WGMMA[0])
    most = 150 if device == "cpu" else 1500
    for draw in draws(8):
        leading = draw.choice([(), (draw.randint(2, most),), (3, draw.randint(2, most // 3))])
        n, k = draw.choice([8, 136, draw.randint(2, 2 * most)]), draw.randint(2, 4 * most)
        x, weight, bias, _ = layer(leading, n * (1 + (activation == "swiglu")), k, device=device)
        residual = integers(*draw.choice([leading, leading[-1:], ()]), n, device=device)
        x, weight, bias, residual = (viewed(draw, each) for each in (x, weight, bias, residual))
        y = ladder.linear(x, weight, bias, activation=activation, residual=residual)
        expected = reference.linear(x, weight, bias, activation, residual)
        tolerance = 0 if activation == "relu" else 2**-7
        torch.testing.assert_close(y, expected, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize(
    "activation, dtype",
    [("gelu", torch.half), ("gelu_tanh", torch.half), ("swiglu", torch.float32)],
)
def test_the_other_activations(activation, dtype, only):
    """In fp32, swiglu is two launches, of which the first applies silu."""
    only(ANY_LAYOUT)
    x, weight, bias, _ = layer((2, 9), 22, 13, dtype=dtype)
    y = ladder.linear(x / 2, weight, bias, activation=activation)
    tolerance = 1e-3 if dtype == torch.half else 1e-5
    expected = reference.linear(x / 2, weight, bias, activation)
    torch.testing.assert_close(y, expected, rtol=tolerance, atol=tolerance)


@each_device
def test_a_nan_reaches_only_its_own_outputs(device, only):
    only(WGMMA[0])
    x, weight, bias, residual = layer((40,), 72, 75, device=device)
    x[3, -1] = weight[5, 0] = bias[70] = residual[39, 71] = torch.nan
    y = ladder.linear(x, weight, bias, activation="relu", residual=residual)
    assert_same(y, reference.linear(x, weight, bias, "relu", residual))


def test_sides_of_zero_and_one_and_rows_that_are_unevenly_spaced(only):
    only(ANY_LAYOUT)
    shapes = [((0,), 4, 4), ((2, 0), 4, 4), ((3,), 0, 4), ((2, 3), 4, 0), ((1, 1), 1, 1)]
    x, weight, bias, residual = layer((3, 4), 6, 5)
    uneven = (x[:, 1:], weight, bias, residual[:, 1:]), (x.transpose(0, 1), weight, bias, bias)
    for x, weight, bias, residual in (*(layer(*each) for each in shapes), *uneven):
        y = ladder.linear(x, weight, bias, residual=residual)
        assert_same(y, reference.linear(x, weight, bias, None, residual))


def derivatives(linear, operands, activation):
    x, weight, bias, residual = operands
    y = linear(x, weight, bias, activation=activation, residual=residual)
    wanted = [each for each in operands if each.requires_grad]
    return y, torch.autograd.grad(y, wanted, torch.ones_like(y).cumsum(-1) % 3 - 1)


@each_device
@pytest.mark.parametrize("compiled", [False, True], ids=["eager", "compiled"])
@pytest.mark.parametrize("activation", [None, "relu"])
def test_gradients_are_torchs(activation, compiled, device, only):
    only(ANY_LAYOUT)
    linear, wanted = ladder.linear, [(0, 1, 2, 3), (0,), (1,), (2,), (3,)]
    if compiled:
        backend = "aot_eager" if device == "cpu" else "inductor"
        linear, wanted = torch.compile(linear, fullgraph=True, backend=backend), wanted[:1]
    for places in wanted:
        operands = [*layer((2, 5), 6, 7, device=device)[:3], integers(5, 1, device=device)]
        for place in places:
            operands[place].requires_grad_()
        assert_same(*(derivatives(f, operands, activation) for f in (linear, reference.linear)))


def test_second_derivatives_tangents_and_vmap(only):
    only(ANY_LAYOUT)
    x, weight, bias, _ = (each.requires_grad_() for each in layer((3,), 4, 2))

    def transformed(linear):
        (grad,) = torch.autograd.grad(linear(x, weight, bias).square().sum(), x, create_graph=True)
        fused = functools.partial(linear, activation="relu")
        return (
            torch.autograd.grad(grad.sum(), (weight, bias)),
            torch.func.jvp(fused, (x, weight, bias), (x, weight, bias)),
            torch.vmap(fused, (0, None, None))(x, weight, bias),
        )

    assert_same(transformed(ladder.linear), transformed(reference.linear))


@each_device
def test_autocast(device, only):
    only(ANY_LAYOUT)
    x, weight, bias, residual = layer((5,), 6, 7, dtype=torch.float32, device=device)
    weight.requires_grad_()
    with torch.autocast(device, dtype=torch.bfloat16):
        ours = ladder.linear(x, weight, bias, precision="fma")
        assert_same(ours, theirs := F.linear(x, weight, bias))
        assert_same(ladder.linear(x, weight, bias, residual=residual), theirs + residual)
        with pytest.raises(ValueError, match="residual must broadcast"):
            ladder.linear(x, weight, bias, residual=residual[None])
    assert_same(*(torch.autograd.grad(y.sum(), weight) for y in (ours, theirs)))


def test_it_is_one_operator_whose_work_is_counted(only):
    only(ANY_LAYOUT)
    x, weight, bias, residual = layer((2, 5), 6, 7)
    arguments = (x.requires_grad_(), weight, bias, None, residual, None)
    torch.library.opcheck(torch.ops.ladder.linear, arguments)
    with FlopCounterMode(display=False) as counter:
        ladder.linear(x, weight, bias, residual=residual)
    assert counter.get_flop_counts()["Global"] == {torch.ops.ladder.linear: 2 * 10 * 6 * 7}


ones = torch.ones


@pytest.mark.parametrize("needs_grad", [False, True])
@pytest.mark.parametrize(
    "changes, error, message",
    [
        ({"x": [1.0]}, TypeError, "x must be a torch.Tensor"),
        ({"x": ones(())}, ValueError, "x must have shape"),
        ({"x": ones(2, 4)}, ValueError, r"weight \(N, K\)"),
        ({"x": ones(2, 3).half()}, TypeError, "one type"),
        ({"x": ones(1).expand(2**22, 3)}, ValueError, "simulator"),
        ({"bias": ones(1)}, ValueError, r"bias must have shape \(5,\)"),
        ({"bias": ones(5, device="meta")}, ValueError, "one device"),
        ({"residual": ones(3, 5)}, ValueError, "broadcast"),
        ({"residual": ones(1, 2, 5), "activation": "relu"}, ValueError, "broadcast"),
        ({"activation": "tanh"}, ValueError, "swiglu"),
        ({"activation": F.relu}, ValueError, "swiglu"),
        ({"activation": "swiglu"}, ValueError, "5 rows"),
        ({"precision": "high"}, ValueError, "fma, tf32, split"),
    ],
)
def test_a_wrong_call_is_refused(changes, error, message, needs_grad):
    with pytest.raises(error, match=message):
        ladder.linear(**{"x": ones(2, 3), "weight": ones(5, 3, requires_grad=needs_grad)} | changes)


@pytest.mark.gpu("sm_80")
@pytest.mark.parametrize(
    "activation, dtype",
    [*((each, torch.bfloat16) for each in reference.ACTIVATIONS), ("gelu", torch.float32)],
)
def test_a_large_layer_is_as_accurate_as_torchs_and_can_be_captured(activation, dtype):
    shapes = ((4, 520, 1024), (3072, 1024), (3072,))
    x, weight, bias = (torch.randn(shape, dtype=dtype, device="cuda") for shape in shapes)
    weight /= 32
    y = replayed(lambda: ladder.linear(x, weight, bias, activation=activation), x.normal_)
    exact = reference.linear(x.double(), weight, bias, activation)
    assert_as_accurate(y, reference.ACTIVATIONS[activation](F.linear(x, weight, bias)), exact)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=on_hopper)])
def test_a_small_llama_has_torchs_logits_and_gradients(device, only):
    transformers = pytest.importorskip("transformers")
    only(ANY_LAYOUT if device == "cpu" else WGMMA[0])
    width, tokens = (32, 8) if device == "cpu" else (512, 200)
    sizes = {"hidden_size": width, "intermediate_size": 3 * width, "vocab_size": 2 * width}
    config = transformers.LlamaConfig(**sizes, num_hidden_layers=2, num_attention_heads=4)
    theirs = transformers.LlamaForCausalLM(config).to(device, torch.bfloat16)
    ours, exact = copy.deepcopy(theirs), copy.deepcopy(theirs).double()
    for module in ours.modules():
        if isinstance(module, torch.nn.Linear):
            module.forward = functools.partial(ladder.linear, weight=module.weight)
    ids = torch.randint(2 * width, (2, tokens), device=device)

    def step(model):
        output = model(ids, labels=ids)
        output.loss.backward()
        return output.logits, torch.cat([each.grad.flatten() for each in model.parameters()])

    for results in zip(*map(step, (ours, theirs, exact)), strict=True):
        assert_as_accurate(*results)
