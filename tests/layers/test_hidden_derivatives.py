"""Export, compile and vmap hide from a function that a gradient is wanted. None may be lost."""

import pytest
import torch
import torch.nn.functional as F

import ladder
from ladder._matmul.tiles import FMA, SCALED
from tests.layers import reference
from tests.layers.helpers import integers
from tests.subjects import assert_same

WEIGHT, EXPERTS, BIAS = integers(8, 8), integers(2, 8, 8), integers(8)
OFFS = torch.tensor([3, 6], dtype=torch.int32)
FP8, ONE = integers(8, 8, dtype=torch.float8_e4m3fn), torch.ones(1, 1)


class Block(torch.nn.Module):
    """The sum has a gradient even if the layer's is lost."""

    def __init__(self, layer):
        super().__init__()
        self.layer = layer

    def forward(self, x):
        return self.layer(x) + x


def gradient(function, x):
    return torch.autograd.grad(function(leaf := x.clone().requires_grad_()).sum(), leaf)[0]


def exported(block, x):
    return gradient(torch.export.export(block, (x,)).module(), x)


def mapped(block, x):
    return gradient(lambda y: torch.vmap(block)(torch.stack([0 * y, y]))[1], x)


def compiled(block, x):
    torch.compiler.reset()
    return gradient(torch.compile(block, fullgraph=True, backend="aot_eager"), x)


def compiled_grad(block, x):
    torch.compiler.reset()
    grad = torch.func.grad(lambda y: block(y).sum())
    return torch.compile(grad, fullgraph=True, backend="aot_eager")(x)


@pytest.mark.parametrize("way", [exported, mapped, compiled, compiled_grad])
@pytest.mark.parametrize(
    ("ours", "torchs"),
    [
        (lambda x: ladder.linear(x, x, residual=x), lambda x: F.linear(x, x) + x),
        (
            lambda x: ladder.linear(x, WEIGHT, BIAS, activation="relu"),
            lambda x: F.linear(x, WEIGHT, BIAS).relu(),
        ),
        (
            lambda x: ladder.grouped_mm(x, EXPERTS, OFFS),
            lambda x: reference.grouped_mm(x, EXPERTS, OFFS),
        ),
    ],
    ids=["one tensor thrice", "an activation", "grouped_mm"],
)
def test_the_gradient_is_torchs(way, ours, torchs, only):
    only(FMA[-1])
    x = integers(8, 8)
    assert_same(way(Block(ours), x), gradient(Block(torchs), x))


@pytest.mark.parametrize(
    ("way", "number", "call"),
    [
        (exported, 22, lambda rung, x: rung(x, WEIGHT, bias=BIAS)),
        (exported, 25, lambda rung, x: rung(x, EXPERTS, offs=OFFS)),
        (mapped, 25, lambda rung, x: rung(x, EXPERTS, offs=OFFS)),
        (exported, 23, lambda _, x: ladder.scaled_mm(FP8, FP8, ONE, ONE, bias=x[0])),
        (mapped, 23, lambda _, x: ladder.scaled_mm(FP8, FP8, ONE, ONE, bias=x[0])),
    ],
)
def test_a_gradient_that_cannot_be_had_is_refused(way, number, call, only):
    only(SCALED[0])
    rung = ladder.rung(number)
    with pytest.raises(ValueError, match="no derivative"):
        way(Block(lambda x: call(rung, x)), integers(8, 8))


def test_vmap_gives_each_product_its_own_rows_of_the_further_operands():
    rung, a, offs = ladder.rung(25), integers(2, 8, 8), torch.stack([OFFS, OFFS + 2])
    expected = [reference.grouped_mm(x, EXPERTS, ends) for x, ends in zip(a, offs, strict=True)]
    ours = torch.vmap(lambda x, ends: rung(x, EXPERTS, offs=ends))(a, offs)
    assert_same(ours, torch.stack(expected))
