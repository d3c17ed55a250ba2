"""The library's tiles, with clusters and shares of K, whether or not a shape picks them.

A GPU runs every tile, and the simulator one of each kind. The layouts take turns.
"""

import pytest
import torch

import ladder
from ladder._build import nvcc
from ladder._build.arch import Arch
from ladder._cli.run import _library
from ladder._files import CSRC
from ladder._matmul.tiles import FMA, MMA, SPLIT, TF32, WGMMA
from ladder._run.launch import Schedule
from tests.matmul.helpers import assert_exact, integers, launch, variant_for
from tests.sim.snippets import kept

FAMILIES = {FMA: torch.float32, MMA: torch.half, WGMMA: torch.bfloat16}
FAMILIES |= dict.fromkeys((TF32, SPLIT), torch.float32)
SIMULATED = {*FMA[::3], *MMA[::2], *WGMMA[::6], WGMMA[13], WGMMA[-3], *TF32[:2], *SPLIT[:3]}


def cases():
    for tiles, dtype in FAMILIES.items():
        for index, tile in enumerate(tiles):
            layout = ("NN", "NT", "TN", "TT", "NT")[index % 5 if tiles is not WGMMA else index % 4]
            gpu = pytest.mark.gpu("sm_90a" if tile.uses_tma else "sm_80")
            for device, marks in [("cuda", [gpu]), *[("cpu", [])] * (tile in SIMULATED)]:
                name = f"{device}-{tile.name}-{layout}".replace("×", "x")
                yield pytest.param(tile, dtype, layout, device, id=name, marks=marks)
    yield pytest.param(MMA[0], torch.float32, "NT", "cpu", id="cpu-mma in tf32")


@pytest.mark.parametrize("tile, dtype, layout, device", list(cases()))
def test_a_tile(tile, dtype, layout, device):
    def operand(how, *shape):
        if how == "T":
            return integers(*shape[:-2], shape[-1], shape[-2], dtype=dtype, device=device).mT
        return integers(*shape, dtype=dtype, device=device)

    shapes = [(2, tile.rows + 8, tile.cols + 8, 200), (1, 5, 24, 131)]
    if device == "cuda":  # many work tiles for each block, and a C that TMA cannot write
        shapes += [(150, 264, 264, 72), (1, 2056, 2052 if tile.file == "fma" else 2051, 136)]
    schedules = [Schedule(), Schedule(3, 5)]
    if tile.uses_tma and tile.resident == 1:
        schedules += [Schedule(1, 2, down=2), Schedule(across=2)]
    for count, m, n, k in shapes:
        a, b = operand(layout[0], count, 2, m, k), operand(layout[1], count, 1, k, n)
        if tile.file == "split_fp16":  # it leaves batches to split_tf32
            a, b = a[0, 0], b[0, 0]
        for schedule in schedules:
            assert_exact(launch(tile, a, b, schedule), a, b)


@pytest.mark.parametrize("file", ["fma", "mma"])
def test_the_output_can_have_a_type_of_its_own(file):
    declaration = "LADDER_RUNG(types = fp16, output = fp32);"
    rung = kept({"wide.cu": f'#include "{CSRC / "library" / file}.cu"\n{declaration}'})
    a, b = (33 * integers(*shape, dtype=torch.half) for shape in ((72, 200), (200, 68)))
    c = rung(a, b)
    assert torch.equal(c, a.float() @ b.float()) and not torch.equal(c, c.half().float())


@pytest.mark.parametrize("tile, dtype", [(FMA[1], torch.float32), (MMA[0], torch.float16)])
def test_turing_copies_without_cp_async(tile, dtype):
    a, b = integers(2, 40, 264, dtype=dtype), integers(2, 264, 24, dtype=dtype)
    assert_exact(launch(tile, a, b, arch=Arch(75)), a, b)


@pytest.mark.parametrize(
    "file, device",
    [
        *((rung.name, "cpu") for rung in _library()),  # `make ladder` checks these
        pytest.param("wgmma", "cuda", marks=pytest.mark.gpu("sm_90a")),
    ],
)
def test_a_library_file_is_also_a_rung(file, device):
    assert ladder.check(ladder.load(CSRC / "library" / f"{file}.cu"), device=device).passed


@pytest.mark.parametrize(
    "tile, dtype, arch",
    [
        (FMA[1], torch.float32, 75),
        (MMA[0], torch.float16, 75),
        (MMA[0], torch.bfloat16, 86),
        (WGMMA[0], torch.bfloat16, 90),
        (SPLIT[0], torch.float32, 90),
    ],
    ids=lambda value: getattr(value, "file", str(value)),
)
def test_it_compiles_for_a_gpu_without_warnings(tile, dtype, arch):
    matrix = torch.empty(256, 256, dtype=dtype)
    variant = variant_for(tile, matrix, matrix, matrix, Arch(arch))
    log = nvcc.made(nvcc.for_gpu(variant)).log.read_text()
    assert "registers" in log and "warning" not in log and "Performance Loss" not in log


@pytest.mark.parametrize("width", [256, 80])
def test_tma_loads_no_line_that_a_tile_lacks(width):
    """Zeros past an edge cost more than real rows, and the rest of a narrow tile's box is waste."""
    kernel = ladder.load(CSRC / "library" / "wgmma.cu").configure(BN=width)
    accesses = kernel.trace(128 + 8, width + 24, 64).accesses
    loads = [
        each
        for each in accesses
        if (each.instruction, each.op, each.space) == ("tma", "store", "shared")
    ]
    lines = 2 * (128 + 8) + 2 * (width + 24)  # of two rows of tiles, and two columns
    assert sum(each.bytes for each in loads) == 128 * lines
