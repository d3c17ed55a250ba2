"""Every tile of the library, in every layout and with K split, whether or not a shape picks it."""

import pytest
import torch

import ladder
from ladder._build import nvcc
from ladder._build.arch import Arch
from ladder._build.card import card_of
from ladder._files import CSRC
from ladder._matmul.choice import variant_for
from ladder._matmul.tiles import FMA, MMA, SPLIT, WGMMA
from ladder._product.batch import View, as_products
from ladder._run.launch import Launch
from ladder._sim.program import Conditions, under
from tests.matmul.helpers import assert_exact, integers
from tests.sim.snippets import kept

DEVICES = ("cpu", "cuda")


def case(tile, dtype, device, arch="sm_80"):
    name = "-".join(map(str, (tile.file, tile.rows, tile.cols, *tile.cluster, dtype, device)))
    marks = [pytest.mark.gpu(arch)] if device == "cuda" else []
    if device == "cpu" and tile in (*WGMMA[2:6], *FMA[1:4]):
        marks.append(pytest.mark.thorough)
    return pytest.param(tile, dtype, device, id=name, marks=marks)


def launch(tile, a, b, splits, arch=None):
    c = a.new_full((*a.shape[:-1], b.shape[-1]), torch.nan)
    products = as_products(*map(View.of, (a, b, c)))
    variant = variant_for(products, tile, a.dtype, arch or card_of(a.device).arch)
    with under(Conditions(sm_count=2)):  # so that a simulated block takes several tiles
        Launch(variant, products, a.device, splits)(a, b, c)
    return c


@pytest.mark.parametrize("transposed", [False, True], ids=["plain", "transposed"])
@pytest.mark.parametrize(
    "tile, dtype, device",
    [
        *(case(tile, torch.float32, device) for tile in FMA for device in DEVICES),
        *(case(tile, torch.float16, device) for tile in MMA for device in DEVICES),
        *(case(MMA[0], torch.float32, device) for device in DEVICES),
        *(case(tile, torch.bfloat16, device, "sm_90a") for tile in WGMMA for device in DEVICES),
        *(case(SPLIT, torch.float32, device, "sm_90a") for device in DEVICES),
    ],
)
def test_a_tile(tile, dtype, device, transposed):
    def operand(*shape):
        if transposed:
            return integers(*shape[:-2], shape[-1], shape[-2], dtype=dtype, device=device).mT
        return integers(*shape, dtype=dtype, device=device)

    shapes = [(2, tile.rows + 8, tile.cols + 8, 200), (1, 5, 24, 131)]
    if device == "cuda":  # many work tiles for each block, and a C that TMA cannot write
        shapes += [(150, 264, 264, 72), (1, 2056, 2052 if tile.file == "fma" else 2051, 136)]
    for count, m, n, k in shapes:
        a, b = operand(count, 2, m, k), operand(count, 1, k, n)
        for splits in (1,) if tile is SPLIT else (1, 3):
            if tile is SPLIT:
                a, b = a[:2], b[:2]
            assert_exact(launch(tile, a, b, splits), a, b)


@pytest.mark.parametrize("file", ["fma", "mma"])
def test_the_output_can_have_a_type_of_its_own(file):
    declaration = "LADDER_RUNG(types = fp16, output = fp32);"
    rung = kept({"wide.cu": f'#include "{CSRC / "library" / file}.cu"\n{declaration}'})
    a, b = (33 * integers(*shape, dtype=torch.half) for shape in ((72, 200), (200, 68)))
    c = rung(a, b)
    assert torch.equal(c, a.float() @ b.float()) and not torch.equal(c, c.half().float())


@pytest.mark.parametrize("tile, dtype", [(FMA[0], torch.float32), (MMA[0], torch.float16)])
def test_turing_copies_without_cp_async(tile, dtype):
    a, b = integers(2, 40, 264, dtype=dtype), integers(2, 264, 24, dtype=dtype)
    assert_exact(launch(tile, a, b, 1, Arch(75)), a, b)


@pytest.mark.parametrize(
    "file, device",
    [
        ("fma", "cpu"),
        ("mma", "cpu"),
        ("wgmma", "cpu"),
        pytest.param("wgmma", "cuda", marks=pytest.mark.gpu("sm_90a")),
    ],
)
def test_a_library_file_is_also_a_rung(file, device):
    assert ladder.check(ladder.load(CSRC / "library" / f"{file}.cu"), device=device).passed


@pytest.mark.parametrize(
    "tile, dtype, arch",
    [
        (FMA[0], torch.float32, 75),
        (MMA[0], torch.float16, 75),
        (MMA[0], torch.bfloat16, 86),
        (WGMMA[0], torch.bfloat16, 90),
        (SPLIT, torch.float32, 90),
    ],
    ids=lambda value: getattr(value, "file", str(value)),
)
def test_it_compiles_for_a_gpu_without_warnings(tile, dtype, arch):
    matrix = View.of(torch.empty(256, 256, dtype=dtype))
    variant = variant_for(as_products(matrix, matrix, matrix), tile, dtype, Arch(arch))
    log = nvcc.made(nvcc.for_gpu(variant)).log.read_text()
    assert "registers" in log and "warning" not in log and "Performance Loss" not in log
