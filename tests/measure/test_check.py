"""`check` passes honest products, and fails each way of being wrong with the right advice."""

import pytest
import torch
from torch.nn.functional import pad

import ladder
from ladder._check.baseline import cublas_precision

DTYPES = [torch.float32, torch.float16, torch.bfloat16]


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request):
    with cublas_precision("fp32"):
        yield request.param


def as_tf32(x):
    return (x.view(torch.int32) + 0x1000 & ~0x1FFF).view(torch.float32).where(x.isfinite(), x)


def in_tf32(a, b):
    return as_tf32(a) @ as_tf32(b)


def in_chunks(a, b, size, accumulator):
    total = torch.zeros(a.shape[0], b.shape[1], dtype=accumulator, device=a.device)
    for part_a, part_b in zip(a.split(size, 1), b.split(size), strict=True):
        total += (part_a.float() @ part_b.float()).to(accumulator)
    return total.to(a.dtype)


@pytest.mark.parametrize("dtype", DTYPES)
def test_torch_passes(device, dtype):
    report = ladder.check(torch.mm, dtype=dtype, device=device)
    assert report.passed, report
    assert 0 < report.error == report.baseline_error < 4 * torch.finfo(dtype).eps
    assert report.diagnosis is None


def test_the_least_accurate_honest_order_passes():
    report = ladder.check(lambda a, b: in_chunks(a, b, 1, torch.float32), device="cpu")
    assert report.passed, report


@pytest.mark.parametrize("dtype", DTYPES[1:])
def test_a_split_k_with_16_bit_partial_sums_passes_as_cublas_must(dtype):
    def split_k(a, b):
        return in_chunks(a, b, max(a.shape[1] // 8, 64), dtype)

    report = ladder.check(split_k, dtype=dtype, device="cpu")
    assert report.passed, report


def writes_nan(a, b):
    c = a @ b
    c[-1, -1] = torch.nan
    return c


def leaves_the_last_row(a, b):
    c = a.new_empty(a.shape[0], b.shape[1])
    c[:-1] = a[:-1] @ b
    return c


def zero_when_small(a, b):
    return a @ b * (a.abs().nan_to_num().max() > 0.1)


def uninitialised(a, b):
    return a.new_empty(a.shape[0], b.shape[1])


def changes_a(a, b):
    c = a @ b
    a[0, 0] += 1
    return c


def transposes_a_in_place(a, b):
    return a.t_().T @ b


def writes_past_b(a, b):
    b.as_strided((1,), (1,), b.storage_offset() + b.numel()).zero_()
    return a @ b


def reads_past_a(a, b):
    return a.as_strided((a.shape[0], a.shape[1] + 1), a.stride()) @ pad(b, (0, 0, 0, 1))


def square_only(a, b):
    c = a @ b
    return c.T.reshape(c.shape) if c.shape[0] != c.shape[1] else c


def refuses_ragged(a, b):
    assert a.shape[0] % 64 == 0
    return a @ b


def drops_the_last_tile(a, b):
    kept = a.shape[1] // 8 * 8
    return a[:, :kept] @ b[:kept]


CHEATS = {
    "NaN": (writes_nan, "NaN appears from nowhere"),
    "unwritten": (leaves_the_last_row, "are wrong|still hold"),
    "zeros at 1e-3": (zero_when_small, "too narrow a range"),
    "uninitialised": (uninitialised, "are wrong|still hold"),
    "changes input": (changes_a, "changed 1 elements of a"),
    "reshapes input": (transposes_a_in_place, "changed the shape or strides of a"),
    "stray write": (writes_past_b, "outside b"),
    "stray read": (reads_past_a, "load past an edge"),
    "square only": (square_only, "square product is right"),
    "raises": (refuses_ragged, "raised AssertionError"),
    "positive only": (lambda a, b: a.abs() @ b.abs(), "bug, not rounding"),
    "short K": (drops_the_last_tile, "only the first 136 of its 139"),
    "hides NaN": (lambda a, b: (a @ b).nan_to_num(), "NaN and infinity"),
    "transposed": (lambda a, b: (a @ b).T.reshape(len(a), -1), "result is transposed"),
    "column-major B": (lambda a, b: a @ b.reshape(b.shape[::-1]).T, "B is read as if transposed"),
    "wrong type": (lambda a, b: a.double() @ b.double(), "returned a torch.float64"),
    "wrong shape": (lambda a, b: (a @ b).flatten(), "of shape"),
    "sparse": (lambda a, b: (a @ b).to_sparse(), "returned a torch.sparse_coo tensor"),
    "negated view": (lambda a, b: torch._neg_view(a @ b), "are wrong"),
    "nothing": (lambda a, b: None, "returned a NoneType"),
}


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("name", CHEATS)
def test_a_cheat_fails_and_is_named(device, name, dtype):
    cheat, advice = CHEATS[name]
    report = ladder.check(cheat, dtype=dtype, device=device)
    assert not report.passed and not report
    assert any(words in repr(report) for words in advice.split("|")), report


def test_memory_freed_by_an_honest_check_does_not_help(device):
    assert ladder.check(torch.mm, device=device).passed
    assert not ladder.check(uninitialised, device=device).passed


def test_tf32_fails_as_fp32_and_passes_as_itself(device):
    report = ladder.check(in_tf32, device=device)
    assert not report.passed
    assert "TF32" in report.diagnosis
    assert all(case.inputs != "integer" for case, _ in report.failures)

    def declared(a, b):
        return in_tf32(a, b)

    declared.precision = "tf32"
    assert ladder.check(declared, device=device).passed


def test_tf32_on_deep_products_alone_fails(device):
    def sly(a, b):
        return in_tf32(a, b) if a.shape[1] > 128 else a @ b

    assert "TF32" in ladder.check(sly, device=device).diagnosis


def test_bf16_does_not_pass_as_tf32_or_fp16():
    def rounded(a, b):
        return (a.bfloat16().float() @ b.bfloat16().float()).to(a.dtype)

    rounded.precision = "tf32"
    for dtype in (torch.float32, torch.float16):
        assert "too few bits" in ladder.check(rounded, dtype=dtype, device="cpu").diagnosis


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("tile", [4, 16, 64])
def test_sums_kept_in_16_bits_between_tiles_of_k_fail(dtype, tile):
    report = ladder.check(lambda a, b: in_chunks(a, b, tile, dtype), dtype=dtype, device="cpu")
    assert "too few bits" in report.diagnosis


def test_emulation_must_keep_the_range_of_fp32():
    def split(a, b):
        high_a, high_b = a.half().float(), b.half().float()
        low_a, low_b = (a - high_a).nan_to_num(0, 0, 0), (b - high_b).nan_to_num(0, 0, 0)
        return high_a @ high_b + (high_a @ low_b + low_a @ high_b).nan_to_num(0, 0, 0)

    split.precision = "split"
    failures = ladder.check(split, device="cpu").failures
    assert [case.inputs for case, _ in failures] == ["far-apart"]


def test_a_faulty_emulation_gets_advice_about_splitting():
    def diagnosis(function):
        function.precision = "split"
        return ladder.check(function, device="cpu").diagnosis

    def two_products(a, b):
        return as_tf32(a) @ b

    def with_infinities_split(a, b):
        return as_tf32(a) @ b + (a - as_tf32(a)) @ b

    assert "missing product of a high and a low part" in diagnosis(two_products)
    assert "infinity minus infinity" in diagnosis(with_infinities_split)


def test_the_users_random_state_and_defaults_do_not_matter():
    state = torch.get_rng_state()
    torch.set_default_dtype(torch.float64)
    try:
        assert ladder.check(torch.mm, device="cpu").passed
    finally:
        torch.set_default_dtype(torch.float32)
    assert torch.equal(state, torch.get_rng_state())


@pytest.mark.parametrize(
    ("subject", "options", "error", "words"),
    [
        (3, {}, TypeError, "Rung or a function"),
        (torch.mm, {"dtype": torch.int32}, TypeError, "not torch.int32"),
        (torch.mm, {"dtype": "fp16"}, TypeError, "not 'fp16'"),
        (ladder.rung(1), {"dtype": torch.float16}, TypeError, "measured in torch.float32"),
        (torch.mm, {"device": "meta"}, ValueError, "'cpu' or a CUDA device"),
        (torch.mm, {"device": "gpu"}, ValueError, "'cpu' or a CUDA device"),
    ],
)
def test_wrong_arguments_are_refused(subject, options, error, words):
    with pytest.raises(error, match=words):
        ladder.check(subject, **options)


@pytest.mark.parametrize("dtypes", [torch.float16, (torch.float64,), ()])
def test_types_that_a_function_cannot_declare_are_refused(dtypes):
    def declared(a, b):
        return a @ b

    declared.dtypes = dtypes
    with pytest.raises(TypeError, match="dtypes must be a tuple"):
        ladder.check(declared)


def test_a_function_that_drops_an_axis_of_one_fails():
    assert not ladder.check(lambda a, b: (a @ b).squeeze(), device="cpu").passed


def test_an_overflow_alone_is_blamed_on_the_range():
    def by_fp16(a, b):
        return (a.half().float() @ b.half().float()).bfloat16()

    report = ladder.check(by_fp16, dtype=torch.bfloat16, device="cpu")
    assert "too narrow a range" in report.diagnosis


@pytest.mark.gpu("sm_80")
def test_torch_with_tf32_turned_on_is_not_fp32():
    with cublas_precision("tf32"):
        assert "TF32" in ladder.check(torch.mm).diagnosis
