"""What `ladder.matmul` chooses for a shape and a card. No GPU is needed to choose."""

import itertools

import pytest
import torch

import ladder
from ladder._build.arch import Arch
from ladder._build.card import Card
from ladder._matmul.choice import choose, layouts, tiles_for, variant_of
from ladder._matmul.cost import amounts, partial_bytes, tile_count
from ladder._matmul.tiles import SCALED
from ladder._matmul.variants import library_variants
from ladder._measure.suite_shapes import ALIGNED, BATCHES, DECODING, UNALIGNED, drawn
from ladder._product.batch import View, as_products

H100, T4 = Card("H100", Arch(90), 132), Card("T4", Arch(75), 40)
OTHERS = [
    T4,
    Card("A100", Arch(80), 108),
    Card("4090", Arch(89), 128),
    Card("5090", Arch(120), 170),
]


def meta(*shape, dtype=torch.bfloat16):
    return torch.empty(shape, dtype=dtype, device="meta")


def products_of(a, b):
    return as_products(*map(View.of, (a, b, ladder.matmul(a, b))))


def choice_for(m, n, k, *, dtype=torch.bfloat16, precision=None, card=H100):
    products = products_of(meta(m, k, dtype=dtype), meta(k, n, dtype=dtype))
    return choose(products, tiles_for(dtype, precision, card.arch), dtype.itemsize, card)


@pytest.mark.parametrize(
    "a, b, axes, rows",
    [
        (meta(16, 1024, 2048), meta(2048, 768), (1, 1), 16384),
        (meta(2, 3, 40, 128)[..., :64], meta(1, 64, 8), (1, 1), 240),
        (meta(16, 40, 64)[:, -1:], meta(64, 8), (1, 1), 16),
        (meta(16, 40, 64)[:, :-1], meta(64, 8), (1, 16), 39),
        (meta(2, 3, 40, 64), meta(2, 3, 64, 8), (1, 6), 40),
        (meta(2, 40, 3, 64).transpose(1, 2), meta(2, 3, 64, 8), (2, 3), 40),
        (meta(2, 3, 4, 40, 64), meta(2, 3, 1, 64, 8), (1, 6), 160),  # heads that share their keys
    ],
)
def test_a_batch_takes_the_fewest_axes(a, b, axes, rows):
    products = products_of(a, b)
    assert ((products.outer, products.inner), products.c.rows) == (axes, rows)


@pytest.mark.parametrize("shape", [(16, 4096, 4096), (256, 256, 131072), (1024, 1024, 1024)])
@pytest.mark.parametrize(
    "card", [H100, Card("H100 PCIe", Arch(90), 114)], ids=lambda card: card.name
)
def test_a_small_c_is_spread_over_the_card(shape, card):
    m, n, k = shape
    choice = choice_for(m, n, k, card=card)
    shared, shares, down, across = choice.schedule
    tiles = tile_count(products_of(meta(m, k), meta(k, n)), choice.tile, down, across)
    blocks = (tiles - shared + shares) * down * across
    assert card.sm_count // 3 <= blocks <= choice.tile.resident * 2 * card.sm_count


def test_a_large_product_gets_a_large_tile():
    tile = choice_for(8192, 8192, 8192).tile
    assert tile.file == "wgmma" and tile.rows * tile.cols >= 128 * 192


def test_fp32_is_emulated_only_where_that_pays_and_is_allowed():
    fp32 = {"dtype": torch.float32}
    assert choice_for(16384, 768, 2048, **fp32).tile.file == "split_fp16"
    assert choice_for(16, 16, 16, **fp32).tile.file == "fma"
    assert choice_for(16384, 768, 2048, precision="fma", **fp32).tile.file == "fma"
    assert choice_for(4096, 4096, 4096, card=T4, **fp32).tile.file == "fma"
    assert choice_for(4096, 4096, 4096, precision="tf32", **fp32).tile.file == "tf32"


@pytest.mark.parametrize("card", OTHERS, ids=lambda card: card.name)
def test_another_card_gets_only_what_it_can_run(card):
    shapes = (ALIGNED | UNALIGNED).values()
    for shape, dtype in itertools.product(shapes, (torch.float32, torch.float16)):
        tile = choice_for(*shape, dtype=dtype, card=card).tile
        needs = variant_of(tile, {}, dtype, card.arch).source.declared
        assert card.arch.provides(needs.arch)
        assert dtype != torch.float32 or needs.precision == "fma"


@pytest.mark.parametrize(
    "dtype, precision", [(torch.float16, None), (torch.float32, None), (torch.float32, "tf32")]
)
@pytest.mark.parametrize("card", [H100, OTHERS[1]], ids=lambda card: card.name)
def test_every_choice_is_built_ahead_of_time_and_keeps_to_its_workspace(card, dtype, precision):
    ahead = set(library_variants(dtype, card.arch))
    for problem in [*drawn(7, 12, 8), *drawn(8, 12, 1), *DECODING[::4], *BATCHES[::3]]:
        (m, n, k), count = problem.shape, problem.batch
        a, b = (
            meta(count, *sides[::-1], dtype=dtype).mT
            if how == "T"
            else meta(count, *sides, dtype=dtype)
            for how, sides in zip(problem.layout, [(m, k), (k, n)], strict=True)
        )
        products = products_of(a, b)
        tiles = tiles_for(dtype, precision, card.arch)
        tile, schedule = choose(products, tiles, dtype.itemsize, card)
        assert variant_of(tile, layouts(products, tile, dtype.itemsize), dtype, card.arch) in ahead
        room = a.nbytes + b.nbytes + card.sm_count * 128 * 256 * 4
        assert partial_bytes(products, tile, schedule) <= room


@pytest.mark.parametrize(
    "options",
    [
        {"dtype": torch.bfloat16},
        {"dtype": torch.float32, "precision": "tf32"},
        {"dtype": torch.float32, "precision": "split"},
    ],
)
def test_what_turing_lacks_is_refused(options):
    with pytest.raises(ladder.Unsupported, match="sm_"):
        choice_for(512, 512, 512, card=T4, **options)


def test_a_kernel_that_waits_in_every_step_gets_few_steps():
    products = products_of(meta(128, 16384), meta(7168, 16384).T)
    tile, schedule = choose(products, SCALED, 1, H100, least_step=0.4)
    assert amounts(products, tile, schedule, 1, H100.sm_count).serial_steps <= 16384 / 128 / 2
