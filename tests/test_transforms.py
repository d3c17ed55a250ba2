"""The operators under torch's transforms, compiler and counters behave as torch's own do."""

import pytest
import torch
from torch.autograd import forward_ad
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.flop_counter import FlopCounterMode

import ladder
from tests.matmul.helpers import integers

RUNG = ladder.rung("coalesced")
each_product = pytest.mark.parametrize("multiply", [RUNG, ladder.matmul], ids=["rung", "matmul"])
pytestmark = pytest.mark.filterwarnings("error:There is a performance drop")


def by_func(multiply):
    return lambda x, v, w: torch.func.jvp(lambda y: y + multiply(y, w), (x,), (v,))[1]


def by_duals(multiply):
    def tangent(x, v, w):
        with forward_ad.dual_level():
            y = forward_ad.make_dual(x, v)
            return forward_ad.unpack_dual(y + multiply(y, forward_ad.make_dual(w, w))).tangent

    return tangent


@each_product
@pytest.mark.parametrize("compiled", [False, True], ids=["eager", "compiled"])
@pytest.mark.parametrize("style", [by_func, by_duals])
def test_a_tangent_is_never_lost(multiply, style, compiled):
    operands = integers(3, 4), integers(3, 4), integers(4, 4)
    torch.compiler.reset()
    ours = torch.compile(style(multiply), backend="aot_eager") if compiled else style(multiply)
    assert torch.equal(ours(*operands), style(torch.mm)(*operands))


@each_product
@pytest.mark.parametrize(
    "transform",
    [
        lambda f: torch.vmap(torch.func.grad(f)),
        lambda f: torch.func.grad(lambda batch: torch.vmap(f)(batch).sum()),
        lambda f: lambda batch: torch.func.hessian(f)(batch[0]),
        lambda f: torch.func.jacrev(torch.func.grad(f)),
        lambda f: torch.func.grad(lambda x: x.sum() * torch.no_grad()(f)(x)),
        lambda f: torch.compile(torch.func.grad(f), fullgraph=True, backend="aot_eager"),
        lambda f: lambda x: torch.autograd.functional.hessian(f, x[0], vectorize=True),
        lambda f: lambda batch: torch.vmap(f)(batch[:0]),
        torch.func.functionalize,
    ],
    ids=[
        "vmap of grad",
        "grad of vmap",
        "hessian",
        "grad of grad",
        "no_grad in grad",
        "compiled grad",
        "vectorised hessian",
        "empty vmap",
        "functionalize",
    ],
)
def test_nested_transforms(multiply, transform):
    batch, b = integers(2, 1, 3), integers(3, 5)
    torch.compiler.reset()
    ours = transform(lambda x: multiply(x.flatten(0, -2), b).square().sum())(batch)
    assert torch.equal(ours, transform(lambda x: (x @ b).square().sum())(batch))


@each_product
def test_a_tangent_of_a_tangent(multiply):
    def second(product):
        return torch.func.jacfwd(torch.func.jacfwd(lambda x: product(x, x)))

    x = integers(2, 2)
    assert torch.equal(second(multiply)(x), second(torch.mm)(x))


@pytest.mark.parametrize("axes", [(0, None), (None, 1), (1, 0)], ids=str)
@pytest.mark.parametrize(
    ("multiply", "a", "b"),
    [
        (RUNG, (2, 4), (4, 5)),
        (ladder.matmul, (2, 4), (4, 5)),
        (ladder.matmul, (4,), (4,)),
        (ladder.matmul, (4,), (2, 4, 5)),
        (ladder.matmul, (6, 1, 2, 4), (2, 4, 5)),
        (ladder.matmul, (2, 2, 4), (4,)),
    ],
)
def test_vmap(multiply, a, b, axes):
    operands = [
        integers(*shape) if axis is None else integers(3, *shape).movedim(0, axis)
        for shape, axis in zip((a, b), axes, strict=True)
    ]
    assert torch.equal(*(torch.vmap(f, axes)(*operands) for f in (multiply, torch.matmul)))


@each_product
def test_flops_are_counted(multiply):
    a, b = integers(8, 16).requires_grad_(), integers(16, 4)
    with FlopCounterMode(display=False) as counter:
        multiply(a, b).sum().backward()
        multiply(a.detach(), b, out=torch.empty(8, 4))
    assert counter.get_total_flops() == 3 * 2 * 8 * 16 * 4


def test_opcheck():
    a, b, out = integers(3, 4), integers(4, 5), integers(3, 5)
    ops, leaf = torch.ops.ladder, a.clone().requires_grad_()
    torch.library.opcheck(ops.matmul, (leaf, b))
    torch.library.opcheck(ops.matmul_out, (a, b, out))
    torch.library.opcheck(ops.coalesced_product, (leaf, b, 2.0))
    torch.library.opcheck(ops.coalesced, (a, b, out, 2.0, 1.0))


@pytest.mark.parametrize("b_shape", [(1, 1, 64, 64), (2, 1, 64, 64), (8, 64, 64)])
def test_a_broadcast_operands_gradient_is_never_larger_than_it(b_shape):
    class Largest(TorchDispatchMode):
        size = 0

        def __torch_dispatch__(self, function, types, arguments=(), options=None):
            result = function(*arguments, **options or {})
            self.size = max(self.size, result.numel() if torch.is_tensor(result) else 0)
            return result

    a, b = integers(2, 8, 2, 64), integers(*b_shape).requires_grad_()
    loss = ladder.matmul(a, b).sum()
    with Largest() as largest:
        (ours,) = torch.autograd.grad(loss, b)
    assert torch.equal(ours, *torch.autograd.grad((a @ b).sum(), b)) and largest.size == b.numel()


def test_compiled_autograd_takes_the_backward_pass():
    a, b = torch.ones(2, 3, requires_grad=True), torch.ones(3, 4)
    with torch._dynamo.compiled_autograd._enable(torch.compile(backend="eager")):
        ladder.matmul(a, b).sum().backward()
    assert (a.grad == 4).all()
