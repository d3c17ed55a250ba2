"""Each rung's machine code holds the instruction that its chapter teaches, and no spills."""

import re

import pytest
import torch

import ladder
from ladder._build.arch import HOPPER, Arch
from ladder._build.declaration import DTYPE_NAMES
from ladder._files import CSRC
from ladder._profile.listing import MMA
from ladder._profile.sass import disassembled, resources, sass
from ladder._run.rung import kernel_of

CUDA_RUNGS = [rung for rung in ladder.rungs(fp8=True) if kernel_of(rung).language == "CUDA"]


def on_hopper(number, **options):
    return sass(ladder.rung(number), arch=HOPPER, **options).main


@pytest.mark.parametrize(
    ("rung", "dtype"),
    [(rung, dtype) for rung in CUDA_RUNGS for dtype in rung.dtypes],
    ids=lambda value: DTYPE_NAMES.get(value) or value.name,
)
def test_no_rung_spills_on_hopper(rung, dtype):
    kernels = resources(rung, dtype=dtype, arch=HOPPER)
    assert {used.spill_bytes for used in kernels.values()} == {0}


@pytest.mark.parametrize(
    ("number", "instruction"),
    [
        (3, "LDS"),
        (6, "LDG.E.128"),
        (9, "LDGSTS"),
        (11, "HMMA"),
        (14, "UTMALDG"),
        (14, "HGMMA"),
        (15, "USETMAXREG"),
        (16, "UTMASTG"),
        (16, "STSM"),
        (17, "UTMALDG.MULTICAST"),
    ],
)
def test_a_rung_brings_in_its_instruction(number, instruction):
    assert on_hopper(number).instructions.count(instruction) > 0
    assert on_hopper(number - 1).instructions.count(instruction) == 0


@pytest.mark.parametrize(
    ("number", "instruction"),
    [(6, "LDS.128"), (9, "LDGSTS"), (12, "LDSM"), (12, "HMMA"), (13, "LDGSTS"), (18, "HGMMA")],
)
def test_the_instruction_is_in_the_main_loop(number, instruction):
    assert on_hopper(number).main_loop.count(instruction) > 0


@pytest.mark.parametrize(("number", "in_flight"), [(12, False), (13, True)])
def test_only_the_pipeline_leaves_copies_in_flight_when_it_waits(number, in_flight):
    waits = on_hopper(number).main_loop.only("DEPBAR.LE")  # its operand: how many may be pending
    assert any(not wait.text.endswith("0x0") for wait in waits) == in_flight


@pytest.mark.parametrize("number", [*range(14, 19), *range(21, 26)])
def test_the_wgmmas_of_a_stage_are_issued_together_and_waited_for_once(number):
    loop = on_hopper(number).main_loop.only(*MMA, "WARPGROUP.DEPBAR")
    order = "".join("w" if each.is_a("WARPGROUP") else "M" for each in loop)
    assert re.fullmatch("(M{4,}w)+", order)  # the loop may be unrolled


def test_every_load_in_the_loop_of_rung_6_is_128_bits_wide():
    loop = on_hopper(6).main_loop
    assert loop.count("LDG", "LDS") == loop.count("LDG.128", "LDS.128") > 0


@pytest.mark.parametrize("number", range(3, 9))
def test_overlap_waits_for_rung_9(number):
    assert on_hopper(number).instructions.count("LDGSTS") == 0


@pytest.mark.parametrize("number", range(1, 11))
def test_the_fp32_rungs_use_no_tensor_cores(number):
    kernels = sass(ladder.rung(number), arch=HOPPER).kernels
    assert sum(kernel.instructions.count("HMMA", "HGMMA") for kernel in kernels) == 0
    assert on_hopper(number).main_loop.count("FFMA") > 0


def test_fp32_operands_reach_the_tensor_cores_as_tf32():
    loop = on_hopper(13, dtype=torch.float32).main_loop
    assert loop.count("HMMA") == loop.count("HMMA.TF32") > 0


def test_the_main_loop_is_one_whole_k_tile():
    rung = ladder.rung("vectorized")
    kernel, sizes = on_hopper(rung.number), rung.config
    assert kernel.name == "vectorized"
    assert kernel.main_loop.count("FFMA") == sizes["BK"] * sizes["TM"] * sizes["TN"]
    assert kernel.main_loop.count("BAR") == 2
    assert kernel.shared_bytes >= 4 * sizes["BK"] * (sizes["BM"] + sizes["BN"])
    assert sizes["TM"] * sizes["TN"] < kernel.registers <= 255

    (line,) = {fma.line for fma in kernel.main_loop.only("FFMA")}
    assert "acc[i][j] +=" in rung.path.read_text().splitlines()[line - 1]


def test_a_spill_is_seen(kernel_file):
    path = kernel_file(
        ("__global__ void", "__global__ void __launch_bounds__(1024, 2)"),  # 32 registers each
        ("float acc = 0;", "float acc = 0, many[64] = {};"),
        ("acc += a * b;", "for (int i = 0; i < 64; ++i) many[i] += a * p.b[k * p.ldb + i];"),
        ("store(p,", "for (int i = 0; i < 64; ++i) acc += many[i];\n  store(p,"),
    )
    kernel = sass(ladder.load(path), arch=HOPPER).main
    assert kernel.spill_bytes > 0 and kernel.instructions.count("STL") > 0


def test_ptx_for_an_older_card_is_shown_as_that_card_would_run_it():
    assert sass(ladder.rung(1), arch=Arch.parse("compute_75")).arch == Arch(75)


def test_a_disassembler_that_never_ends_is_stopped(tmp_path, monkeypatch):
    (tool := tmp_path / "nvdisasm").write_text("#!/bin/sh\nexec sleep 60\n")
    tool.chmod(0o755)
    monkeypatch.setattr("ladder._profile.sass.find_disassembler", lambda: tool)
    monkeypatch.setattr("ladder._profile.sass._PATIENCE_S", 0.1)
    with pytest.raises(ladder.Unsupported, match="had not read mine.cu's code after 0.1 s"):
        disassembled(tmp_path / "rung.cubin", "mine.cu")


def test_what_has_no_sass_is_refused():
    with pytest.raises(ladder.Unsupported, match="Triton"):
        sass(ladder.rung("triton_blocked"))
    with pytest.raises(TypeError, match="multiplies fp32, not fp16"):
        sass(ladder.rung(1), dtype=torch.float16)


@pytest.mark.parametrize("file", ["10_split_k.cu", "library/wgmma.cu"])
def test_a_sum_of_many_partials_starts_its_loads_together(file):
    def most_in_flight(kernel):
        order = "".join(" L"[each.is_a("LDG")] for each in kernel.instructions.only("LDG", "FADD"))
        return max(map(len, order.split()))

    kernels = sass(ladder.load(CSRC / file), arch=HOPPER).kernels
    adders = [each for each in kernels if each.name.startswith(("add_partials", "fix_up"))]
    assert max(map(most_in_flight, adders)) >= 8
