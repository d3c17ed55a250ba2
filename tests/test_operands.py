"""Operands that break GEMM code, for every CUDA rung and type, in the simulator and on a GPU."""

import itertools

import pytest
import torch
from filelock import FileLock

import ladder
from ladder._measure.space import is_tunable, search_space
from tests.subjects import CUDA_RUNGS, Subject, assert_same, everywhere, on_a_gpu, subjects

NAN, INF = torch.nan, torch.inf


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


@everywhere
def test_ragged_and_lopsided_shapes(s):
    for shape in [
        (33, 32, 32),
        (3, 3, 431),
        (129, 257, 65),
        *itertools.permutations((256, 128, 64)),
    ]:
        s.expect_product(*s.operands(*shape))


@everywhere
def test_sizes_of_zero_and_one(s):
    for m, n, k in itertools.product((0, 1, 9), repeat=3):
        s.expect_product(*s.operands(m, n, k), out=s.integers(m, n), beta=2)


@everywhere
def test_views(s):
    wide, b = s.integers(40, 100), s.integers(64, 48)
    s.expect_product(wide[:, :64], b)
    s.expect_product(wide[:, :64], s.integers(48, 64).T)
    s.expect_product(s.integers(64, 80).T[::2], s.integers(128, 96)[::2, ::2])
    s.expect_product(s.integers(1, 64).expand(40, 64), s.integers(64, 1).expand(64, 48))
    s.expect_product(s.integers(104).unfold(0, 64, 1), b)  # rows that overlap
    s.expect_product(wide[:, :40], wide[:, :40].T)


@everywhere
def test_what_lies_beside_an_operand_is_not_used(s):
    for start, k in [(0, 29), (8, 32), (3, 8)]:
        a, b = (s.integers(48, 64).fill_(NAN) for _ in range(2))
        a, b = a[:35, start : start + k], b[:k, start : start + 21]
        s.expect_product(a.copy_(s.integers(35, k)), b.copy_(s.integers(k, 21)))


@everywhere
def test_contiguous_but_misaligned(s):
    a, b, out = (s.integers(128 * 128 + 1)[1:].view(128, 128) for _ in range(3))
    s.expect_product(a, b, out=out)


@everywhere
def test_rows_of_511(s):
    s.expect_product(*s.operands(17, 24, 511))


@everywhere
def test_out_is_a_slice_and_its_neighbours_are_untouched(s):
    slices = [lambda c: c[2:35, 8:48], lambda c: c[2:35, 8:45], lambda c: c[1:34, 3:40]]
    slices += [lambda c: c[:66:2, :74:2], lambda c: c.T[5:38, :37]]
    for part, beta in itertools.product(slices, (0, 1)):
        whole = s.integers(72, 80)
        expected, out = whole.clone(), part(whole)
        s.expect_product(*s.operands(*out.shape, 16), out=out, beta=beta)
        part(expected).copy_(out)
        assert_same(whole, expected)


@everywhere
def test_out_is_not_read_when_beta_is_zero(s):
    for m, n, k in [(33, 37, 40), (64, 64, 16), (5, 5, 0)]:
        s.expect_product(*s.operands(m, n, k), out=s.integers(m, n).fill_(NAN), alpha=0.5)


@everywhere
def test_nans_and_infinities_reach_only_their_own_rows_and_columns(s):
    a, b = s.operands(37, 43, 51)
    a[3, 50], a[10, 0], a[36, 7], a[20, 1], a[20, 2] = NAN, INF, -INF, INF, -INF
    b[50, 42], b[0, 5], b[9, 11] = INF, -INF, NAN
    s.expect_product(a, b)


@everywhere
def test_real_numbers_are_as_accurate_as_the_rung_declares(s):
    a, b = s.normal(45, 200), s.normal(200, 70)
    exact, scale = a.double() @ b.double(), a.double().abs() @ b.double().abs()
    in_tf32 = s.dtype == torch.float32 and s.rung.precision == "tf32"
    bound = scale * (2**-10 if in_tf32 else 2**-20) + exact.abs() * torch.finfo(s.dtype).eps
    assert ((s.rung(a, b).double() - exact).abs() <= bound).all()


@everywhere
def test_refusals_name_the_cause_and_change_nothing(s):
    a, b, out = (s.integers(8, 8) for _ in range(3))
    originals = a.clone(), b.clone(), out.clone()
    elsewhere = "cpu" if s.device == "cuda" else "meta"
    for error, words, operands, options in [
        (TypeError, "one type", (a, b.double()), {"out": out}),
        (TypeError, "one type", (a, b), {"out": out.double()}),
        (TypeError, "int32", (a.int(), b.int()), {}),
        (ValueError, "one device", (a, b.to(elsewhere)), {"out": out}),
        (ValueError, "K differs", (a, b[:7]), {"out": out}),
        (ValueError, "out must be 8×8", (a, b), {"out": out[:7]}),
        (ValueError, "needs out", (a, b), {"beta": 1}),
        (ValueError, "overlaps a", (a, b), {"out": a}),
        (ValueError, "overlaps b", (a, b), {"out": b.T}),
        (ValueError, "overlaps itself", (a, b), {"out": out[:1].expand(8, 8)}),
        (ValueError, "autograd", (a.clone().requires_grad_(), b), {"out": out}),
    ]:
        with pytest.raises(error, match=words):
            s.rung(*operands, **options)
    assert_same((a, b, out), originals)
    s.expect_product(a, b)


def each_size_on_offer(rung):
    """Enough legal configurations that every listed value of every size is in one of them."""
    legal = search_space(rung).legal
    untried = {size for config in legal for size in config.items()}
    while untried:
        config = max(legal, key=lambda config: len(config.items() & untried))
        untried -= config.items()
        yield rung.configure(**config)


VARIANTS = [each for rung in filter(is_tunable, CUDA_RUNGS) for each in each_size_on_offer(rung)]
VARIANTS += [ladder.rung("split_k").configure(TILE=tile, SLICES=3) for tile in (1, 2)]


@pytest.mark.parametrize("s", [*subjects("cpu", "cuda", rungs=VARIANTS), *subjects("cuda")])
def test_the_same_call_twice_gives_the_same_bits(s):
    try:
        s.rung(*s.operands(1, 1, 1))
    except ladder.Unsupported as reason:
        pytest.skip(f"not on offer on this GPU: {reason}")
    m, n, k = (1100, 900, 1300) if s.device == "cuda" else (70, 70, 150)
    s.expect_product(*s.operands(m, n, k))
    a, b = s.normal(m, k), s.normal(k, n)
    assert torch.equal(s.rung(a, b), s.rung(a, b))


@pytest.fixture
def whole_gpu(tmp_path_factory):
    """Tests that run in parallel take turns at using most of the GPU's memory."""
    with FileLock(tmp_path_factory.getbasetemp().parent / "gpu-memory.lock"):
        yield
        torch.cuda.empty_cache()


@on_a_gpu
def test_offsets_past_two_to_the_31(s, whole_gpu):
    m, n, k = 65537, 32768, 16
    if torch.cuda.mem_get_info()[0] < (needed := m * n * s.dtype.itemsize + 2**31):
        pytest.skip(f"needs {needed / 2**30:.0f} GiB of free GPU memory")
    a, b = s.operands(m, n, k)
    out = s.rung(a, b, out=a.new_full((m, n), NAN))
    for rows, result in zip(a.split(4096), out.split(4096), strict=True):
        assert torch.equal(result, rows @ b)  # sums up to 256 are exact in every type


@on_a_gpu
def test_more_rows_or_columns_than_a_grid_can_number(s):
    s.expect_product(*s.operands(3_000_000, 8, 8))
    s.expect_product(*s.operands(8, 3_000_000, 8))


def test_the_simulator_also_cuts_a_tall_product_into_panels():
    s = Subject(ladder.rung("naive").configure(TILE=8), torch.float32, "cpu")
    s.expect_product(*s.operands(2**18 + 3, 1, 1))


@on_a_gpu
def test_a_side_stream(s):
    (a, b), late = s.operands(200, 136, 75), s.integers(200, 75)
    s.rung(a, b)  # built and loaded, so that the next call is queued while the stream still sleeps
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(10_000_000)
        result = s.rung(a.copy_(late), b)
    torch.cuda.synchronize()
    assert_same(result, (late.double() @ b.double()).to(s.dtype))


@on_a_gpu
def test_a_graph_replayed_after_a_changed(s):
    for shape in [(256, 256, 128), (33, 70, 1001)]:  # as they are, and repacked
        a, b = s.operands(*shape)
        s.rung(a, b)
        with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
            result = s.rung(a, b)
        a.copy_(s.integers(*a.shape))
        graph.replay()
        assert_same(result, (a.double() @ b.double()).to(s.dtype))


@on_a_gpu
def test_a_second_gpu(s):
    if torch.cuda.device_count() < 2:
        pytest.skip("needs two GPUs")
    a, b = s.operands(200, 136, 72)
    s.expect_product(a, b)
    s.expect_product(a.to("cuda:1"), b.to("cuda:1"))
    assert torch.cuda.current_device() == 0
    with pytest.raises(ValueError, match="one device"):
        s.rung(a, b.to("cuda:1"))
