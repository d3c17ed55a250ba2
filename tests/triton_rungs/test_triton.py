"""The Triton rungs: under the interpreter everywhere, and compiled where there is a GPU."""

import importlib.util
import os
import subprocess
import sys

import pytest
import torch

import ladder
from ladder._build.arch import Arch
from ladder._run.rung import kernel_of

needs_triton = pytest.mark.skipif(
    not importlib.util.find_spec("triton") and not os.environ.get("CI"),
    reason="needs Triton: pip install triton",
)
KINDS = {
    "blocked": ladder.rung(19),
    "tma-host": ladder.rung(20),
    "tma-device": ladder.rung(20).configure(descriptors="device"),
}
each_kind = pytest.mark.parametrize("rung", KINDS.values(), ids=KINDS)
each_device = pytest.mark.parametrize(
    "device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu("sm_90"))]
)


def integers(*shape, device="cpu", dtype=torch.float16):
    """Small enough that every sum is exact."""
    return torch.randint(-2, 3, shape, device=device).to(dtype)


def product(a, b):
    return (a.double() @ b.double()).to(a.dtype)


@needs_triton
@each_device
@each_kind
@pytest.mark.parametrize(
    "m, n, k", [(1, 1, 1), (33, 32, 32), (3, 3, 431), (5, 7, 0), (600, 136, 72)]
)
def test_any_shape(rung, device, m, n, k):
    a, b = integers(m, k, device=device), integers(k, n, device=device)
    assert torch.equal(rung(a, b), product(a, b))


@needs_triton
@each_device
@each_kind
def test_views_alpha_and_beta_leave_the_neighbours_alone(rung, device):
    a = integers(70 * 50 + 1, device=device)[1:].view(70, 50)
    b = integers(37, 50, device=device).T
    whole = integers(80, 48, device=device)
    expected = whole.clone()
    expected[4:74, 8:45] = 2 * product(a, b) - whole[4:74, 8:45]
    rung(a, b, out=whole[4:74, 8:45], alpha=2, beta=-1)
    assert torch.equal(whole, expected)


@needs_triton
@each_device
@each_kind
def test_nan_comes_from_the_operands_and_never_from_out(rung, device):
    a, b = integers(33, 32, device=device), integers(32, 32, device=device)
    a[3, 5], b[7, 9] = torch.nan, torch.inf
    out = rung(a, b, out=torch.full_like(a, torch.nan))
    torch.testing.assert_close(out, product(a, b), rtol=0, atol=0, equal_nan=True)


@needs_triton
@each_device
@pytest.mark.parametrize("name", ["relu", "gelu", "silu"])
def test_a_fused_activation_and_its_gradients(name, device):
    rung, activation = (
        ladder.rung(20).configure(activation=name),
        getattr(torch.nn.functional, name),
    )
    a, b = integers(40, 24, device=device) / 2, integers(24, 16, device=device) / 2
    torch.testing.assert_close(rung(a, b), activation(a.double() @ b.double()).half())

    a.requires_grad_(), b.requires_grad_()
    ours = torch.autograd.grad(rung(a, b).sum(), (a, b))
    expected = torch.autograd.grad(activation(a.double() @ b.double()).sum(), (a, b))
    torch.testing.assert_close(ours, expected, rtol=2e-3, atol=1e-2)


@needs_triton
@each_device
def test_the_short_gelu_is_right_for_every_fp16_value(device):
    every = torch.arange(-(2**15), 2**15, dtype=torch.int16, device=device).view(torch.float16)
    x, one = every[every.isfinite()][:, None], torch.ones(1, 1, dtype=torch.float16, device=device)
    expected = torch.nn.functional.gelu(x.double()).half()
    found = ladder.rung(20).configure(activation="gelu")(x, one)
    torch.testing.assert_close(found, expected, rtol=2**-10, atol=2**-21)


@needs_triton
@each_kind
def test_a_configured_tile(rung):
    small = rung.configure(BM=16, BN=32, BK=16)
    a, b = integers(150, 20), integers(20, 40)
    assert small.config["BM"] == 16 and small.config["WARPS"] == rung.config["WARPS"]
    assert torch.equal(small(a, b), product(a, b))


@needs_triton
def test_the_interpreter_is_off_again_after_a_call():
    import triton.language as tl
    from triton.runtime.jit import JITFunction

    def state():
        return [dict(vars(each)) for each in (JITFunction, tl.tensor)], tl.dot, tl.core.full

    before = state()
    ladder.rung(20)(integers(8, 8), integers(8, 8))
    after = state()
    assert before[1:] == after[1:] and before[0][0] == after[0][0]
    assert all(after[0][1][name] is member for name, member in before[0][1].items())


@pytest.mark.parametrize(
    "settings, error, message",
    [
        ({"BM": 100}, ValueError, "BM cannot be 100"),
        ({"BM": "big"}, TypeError, "integer"),
        ({"activation": "tanh"}, ValueError, "relu, gelu, silu"),
        ({"TM": 8}, ValueError, "no setting TM"),
    ],
)
def test_wrong_settings_are_refused(settings, error, message):
    with pytest.raises(error, match=message):
        ladder.rung(20).configure(**settings)


def test_what_cannot_run_says_why():
    with pytest.raises(ladder.Unsupported, match="use fp16"):
        ladder.rung(19)(*[integers(4, 4, dtype=torch.bfloat16)] * 2)
    with pytest.raises(ladder.Unsupported, match="sm_90 or later"):
        kernel_of(ladder.rung(20)).prepare(torch.float16, Arch(86))
    with pytest.raises(ladder.Unsupported, match="Triton"):
        ladder.rung(19).trace(64, 64, 64)
    with pytest.raises(TypeError, match="fp16 or bf16"):
        ladder.rung(19)(torch.ones(4, 4), torch.ones(4, 4))


@needs_triton
@pytest.mark.parametrize(
    "kind, arch, instructions",
    [
        ("blocked", 80, ["cp.async.cg", "ldmatrix", "mma.sync"]),
        ("blocked", 90, ["cp.async.cg", "wgmma.mma_async"]),
        ("tma-host", 90, ["cp.async.bulk.tensor", "wgmma.mma_async"]),
        ("tma-device", 90, ["cp.async.bulk.tensor", "tensormap.replace"]),
    ],
)
def test_it_compiles_to_the_instructions_that_it_is_about(kind, arch, instructions):
    ptx = kernel_of(KINDS[kind]).ptx(torch.bfloat16, Arch(arch))
    assert [name for name in instructions if name not in ptx] == []


def test_without_triton_they_are_listed_and_unsupported():
    script = """
import sys; sys.modules["triton"] = None
import ladder, torch
rung = ladder.rung("triton_tma").configure(activation="relu")
try: rung(*[torch.ones(4, 4, dtype=rung.dtypes[0])] * 2)
except ladder.Unsupported as error: print(error)
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "pip install triton" in result.stdout, result.stderr


@needs_triton
@pytest.mark.gpu("sm_90")
@each_kind
def test_the_search_leaves_out_alone_and_the_bits_repeat(rung):
    a, b, out = (
        integers(*shape, device="cuda") for shape in [(1024, 1032), (1032, 1040), (1024, 1040)]
    )
    expected = product(a, b) + 2 * out
    assert torch.equal(rung(a, b, out=out, beta=2), expected)
    a, b = torch.randn_like(a), torch.randn_like(b)
    assert torch.equal(rung(a, b), rung(a, b))


@needs_triton
@pytest.mark.gpu("sm_90")
@each_kind
def test_a_graph_can_capture_a_shape_that_was_never_tuned(rung):
    a, b = integers(1088, 1024, device="cuda"), integers(1024, 1024, device="cuda")
    rung(a[:64], b)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        out = rung(a, b)
    a.copy_(integers(1088, 1024, device="cuda"))
    graph.replay()
    assert torch.equal(out, product(a, b))
