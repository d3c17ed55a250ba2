"""A rung among the rest of torch and Python: autograd, compiling, pickling and threads."""

import copy
import pickle
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from torch.autograd import forward_ad

import ladder
from ladder._run.dispatch import library


@pytest.fixture
def rung():
    return ladder.rung("coalesced")


def integers(*shape):
    """Small enough for every product to be exact."""
    return torch.randint(-3, 4, shape, generator=torch.Generator().manual_seed(sum(shape))).float()


def negated_view(values):
    """Equal to `values`, over memory that holds their negatives."""
    view = torch.complex(values, -values).conj().imag
    assert view.is_neg()
    return view


@pytest.mark.parametrize("shape", [(9, 5), (1, 1)])  # only a single value is also row-major
def test_views_that_are_negated_lazily(rung, shape):
    a, b, old = integers(shape[0], 1) + 4, integers(1, shape[1]) + 4, integers(*shape) + 4
    assert torch.equal(rung(negated_view(a), b), a @ b)
    assert torch.equal(rung(a, negated_view(b)), a @ b)
    out = negated_view(old)
    assert rung(a, b, out=out, beta=2) is out
    assert torch.equal(out, a @ b + 2 * old)


def test_the_operator_itself_refuses_matrices_that_do_not_fit(rung):
    a, b, out = integers(9, 7), integers(7, 5), torch.zeros(9, 5)
    with pytest.raises(ValueError, match="K differs"):
        torch.ops.ladder.coalesced(a, b[:3], out, 1.0, 0.0)
    with pytest.raises(TypeError, match="use one type"):
        torch.ops.ladder.coalesced(a, b.half(), out, 1.0, 0.0)
    assert not out.any()


@pytest.mark.parametrize("compiled", [False, True])
def test_gradients_are_those_of_the_product(rung, compiled):
    a, b, grad = integers(9, 7).requires_grad_(), integers(7, 5).requires_grad_(), integers(9, 5)
    multiply = torch.compile(rung, backend="aot_eager", fullgraph=True) if compiled else rung
    multiply(a, b, alpha=2).backward(grad)
    assert torch.equal(a.grad, 2 * grad @ b.T)
    assert torch.equal(b.grad, 2 * a.T @ grad)


def test_a_gradient_has_a_gradient(rung):
    def second_order(multiply):
        a, b = integers(9, 7).requires_grad_(), integers(7, 5).requires_grad_()
        (first,) = torch.autograd.grad(multiply(a, b).square().sum(), a, create_graph=True)
        return torch.autograd.grad(first.sum(), b)[0]

    assert torch.equal(second_order(rung), second_order(torch.mm))


@pytest.mark.filterwarnings("ignore:.*torch.jit.script")
def test_tangents_and_function_transforms_go_through(rung):
    a, b = integers(9, 7), integers(7, 5)
    assert torch.equal(torch.func.jvp(lambda x: rung(x, b), (a,), (2 * a,))[1], 2 * a @ b)
    assert torch.equal(torch.func.grad(lambda x: rung(x, b).sum())(a), torch.ones(9, 5) @ b.T)
    with forward_ad.dual_level():
        assert torch.equal(rung(a, b), a @ b)
        product = rung(a, forward_ad.make_dual(b, 3 * b), alpha=2)
        assert torch.equal(forward_ad.unpack_dual(product).tangent, 6 * a @ b)


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda rung: pickle.loads(pickle.dumps(rung))])
def test_a_copy_is_the_same_kernel(clone, rung, kernel_file):
    assert clone(rung) is rung
    fused = ladder.rung("triton_tma").configure(activation="relu")
    for original in (rung.configure(TILE=16), ladder.load(kernel_file()), fused):
        twin = clone(original)
        assert (repr(twin), twin.path) == (repr(original), original.path)


def test_threads_may_make_the_same_rung_at_once(kernel_file, monkeypatch):
    define, together = library.define, threading.Barrier(2)
    monkeypatch.setattr(library, "define", lambda schema: time.sleep(0.05) or define(schema))

    def load(path):
        together.wait()
        return ladder.load(path)

    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(load, [kernel_file()] * 2)
    assert first._operator is second._operator


@pytest.mark.parametrize("rung", ladder.rungs(fp8=True), ids=lambda rung: rung.name)
def test_a_tile_size_of_zero_is_refused(rung):
    for name in rung.config.keys() & {"BM", "BN", "BK", "WM", "WN", "TM", "TN", "STAGES"}:
        with pytest.raises(ValueError, match=name):
            rung.configure(**{name: 0})


@pytest.mark.parametrize("multiply", [ladder.rung(2), ladder.rung(19), ladder.matmul])
def test_a_huge_product_on_the_cpu_is_refused_before_its_result_is_allocated(multiply):
    a = torch.ones(2**24, 1, dtype=getattr(multiply, "dtypes", [torch.half])[0])
    with pytest.raises(ValueError, match="too large for the simulator"):
        multiply(a, a.T)  # whose result no machine could hold
