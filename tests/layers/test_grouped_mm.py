"""`ladder.grouped_mm`, and rung 25."""

import pytest
import torch
from torch.autograd import forward_ad

import ladder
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

each_way = pytest.mark.parametrize(
    "multiply",
    [ladder.grouped_mm, lambda a, b, offs, out=None: ladder.rung(25)(a, b, offs=offs, out=out)],
    ids=["grouped_mm", "rung 25"],
)


def operands(m, n, k, ends, **options):
    offs = torch.tensor(ends, dtype=torch.int32, device=options.get("device"))
    return integers(m, k, **options), integers(len(ends), k, n, **options), offs


def with_gradients(multiply, a, b, offs):
    c = multiply(a.requires_grad_(), b.requires_grad_(), offs)
    pattern = torch.arange(c.numel(), device=c.device).view(c.shape) % 5 - 2
    return c, torch.autograd.grad(c, (a, b), pattern.to(c.dtype))


@each_device
@each_way
def test_any_shape_view_and_groups(multiply, device):
    most = 200 if device == "cpu" else 4000
    for draw in draws(10):
        m, n, k = draw.randint(1, most), draw.choice([64, 264, 37]), draw.randint(2, 150)
        ends = sorted(
            draw.choice([0, m, *[draw.randint(0, m)] * 3]) for _ in range(draw.randint(1, 6))
        )
        a, b, offs = operands(m, n, k, ends, device=device)
        a, b, offs = viewed(draw, a), viewed(draw, b), offs.repeat_interleave(2)[::2]
        out = draw.choice([None, viewed(draw, a.new_full((m, n), torch.nan))])
        c = multiply(a, b, offs, out=out)
        assert out is None or c is out
        assert_same(c, reference.grouped_mm(a, b, offs))


@each_device
@each_way
def test_a_column_major_a_whose_groups_start_anywhere(multiply, device):
    a, b, offs = operands(128, 64, 64, [3, 128], device=device)
    assert_same(multiply(a.T.contiguous().T, b, offs), reference.grouped_mm(a, b, offs))


BAD_ENDS = [[30, 10, 35], [-5, 20, 2**31 - 1], [99, 99, 0], [-(2**31), -1, 0]]


@each_device
@each_way
@pytest.mark.parametrize("ends", BAD_ENDS, ids=str)
def test_ends_that_decrease_or_run_past_m_are_clamped(multiply, ends, device):
    given = operands(40, 24, 16, ends, device=device)
    assert_same(multiply(*given), reference.grouped_mm(*given))


@each_device
@pytest.mark.parametrize("ends", [[7, 7, 100, 130], [0, 64, 64, 90], *BAD_ENDS], ids=str)
def test_gradients_are_torchs_and_a_nan_stays_in_its_group(ends, device):
    a, b, offs = operands(130, 24, 40, ends, device=device)
    a[6, 3] = a[-1, -1] = b[2, 5, 5] = torch.nan
    assert_same(*(with_gradients(f, a, b, offs) for f in (ladder.grouped_mm, reference.grouped_mm)))


def test_second_derivatives():
    a, b, offs = operands(9, 8, 8, [2, 2, 9])

    def second(multiply):
        grads = torch.autograd.grad(multiply(a, b, offs).sum(), (a, b), create_graph=True)
        return torch.autograd.grad((grads[0] * a).sum() + (grads[1] * b).sum(), (a, b))

    a.requires_grad_(), b.requires_grad_()
    assert_same(second(ladder.grouped_mm), second(reference.grouped_mm))


@pytest.mark.parametrize("shape", [(0, 4, 4), (4, 0, 4), (4, 4, 0)])
def test_a_side_of_zero(shape):
    given = operands(*shape, [1, 4])
    assert_same(*(with_gradients(f, *given) for f in (ladder.grouped_mm, reference.grouped_mm)))


@each_device
def test_it_compiles_whole_under_autocast_and_passes_opcheck(device):
    def mixed(a, b, offs):
        with torch.autocast(device, dtype=torch.bfloat16):
            return ladder.grouped_mm(a, b, offs)

    backend = "aot_eager" if device == "cpu" else "inductor"
    compiled = torch.compile(mixed, fullgraph=True, dynamic=True, backend=backend)
    a, b, offs = operands(20, 24, 16, [3, 3, 18], dtype=torch.float32, device=device)
    c, grads = with_gradients(compiled, a, b, offs)
    assert c.dtype == torch.bfloat16
    assert_same((c.float(), grads), with_gradients(reference.grouped_mm, a, b, offs))
    a, b, c = (x.detach().bfloat16() for x in (a, b, c))
    torch.library.opcheck(torch.ops.ladder.grouped_mm_out, (a, b, offs, c))
    torch.library.opcheck(torch.ops.ladder.grouped_mm, (a.requires_grad_(), b, offs))


ones = torch.ones


@each_way
@pytest.mark.parametrize(
    "changes, error, message",
    [
        ({"a": ones(4, 16), "b": ones(2, 16, 8)}, TypeError, "bf16 or fp16"),
        ({"b": ones(2, 16, 8).half()}, TypeError, "float16"),
        ({"b": ones(2, 8, 8).bfloat16()}, ValueError, "K"),
        ({"offs": [1, 4]}, TypeError, "torch.Tensor"),
        ({"offs": torch.tensor([1, 4])}, TypeError, "int32"),
        ({"offs": ones(3).int()}, ValueError, r"offs must have shape \(2,\)"),
        ({"offs": ones(2, device="meta").int()}, ValueError, "offs is on meta"),
        ({"out": ones(8, 4).bfloat16()}, ValueError, "out must"),
        ({"out": ones(4, 8).bfloat16().requires_grad_()}, ValueError, "autograd"),
    ],
)
def test_a_wrong_call_is_refused(multiply, changes, error, message):
    given = dict(zip(("a", "b", "offs"), operands(4, 8, 16, [1, 4]), strict=True))
    with pytest.raises(error, match=message):
        multiply(**given | changes)


def test_a_tangent_and_an_out_that_overlaps_are_refused():
    a, b, offs = operands(4, 16, 16, [1, 4])
    with forward_ad.dual_level(), pytest.raises(ValueError, match="forward-mode"):
        ladder.grouped_mm(forward_ad.make_dual(a, a), b, offs)
    with pytest.raises(ValueError, match="out overlaps a"):
        ladder.grouped_mm(a, b, offs, out=torch.nn.Parameter(a, requires_grad=False))


@on_hopper
@pytest.mark.parametrize("m, experts", [(64, 8), (256, 128), (8192, 16)])
def test_a_captured_graph_follows_new_routing_as_accurately_as_torch(m, experts):
    a, b, offs = operands(m, 1536, 1024, [m] * experts, device="cuda")
    a, b = a.normal_(), b.mT.contiguous().normal_().mT
    routing = torch.randint(m, (experts - 1,), device="cuda").sort().values
    c = replayed(lambda: ladder.grouped_mm(a, b, offs), lambda: offs[:-1].copy_(routing))
    assert_as_accurate(c, torch._grouped_mm(a, b, offs), reference.grouped_mm(a.double(), b, offs))
