"""A file builds as it came, wherever it lies, and a damaged cache mends itself."""

import ctypes
import shutil

import pytest
import torch

import ladder
from ladder._build import nvcc
from ladder._run.rung import kernel_of
from ladder._sim.build import for_simulator
from tests.sim.snippets import edited

ONES = torch.ones(2, 2)
STORE, INCLUDE = "store(p, row, col, acc);", '#include "ladder.cuh"'


def variant(rung):
    return kernel_of(rung).variant(rung.dtypes[0])


def test_flags_and_folders_can_be_declared(kernel_file, tmp_path):
    (tmp_path / "common things").mkdir()
    path = kernel_file(
        (INCLUDE, f"{INCLUDE}\n#include <scale.cuh>"),
        ("after = 1", 'flags = "-DTWO=2 -Xcompiler=-O2,-g", include = "nowhere:../common things"'),
        (STORE, "store(p, row, col, TWO * SCALE * acc);"),
        name='a "quoted" folder/"mine".cu',
    )
    for scale in (3, 5):
        (tmp_path / "common things" / "scale.cuh").write_text(f"constexpr int SCALE = {scale};")
        assert (ladder.load(path)(ONES, ONES) == 4 * scale).all()
    assert "p.a[row" in ladder.load(path).trace(8, 8, 8).accesses[0].code


def test_unused_host_code_may_call_what_is_not_linked_and_used_code_may_not():
    extra = f"{INCLUDE}\nvoid elsewhere();\nint main() {{ elsewhere(); }}"
    built = nvcc.made(nvcc.for_gpu(variant(edited(2, (INCLUDE, extra)))))
    assert ctypes.CDLL(str(built.library)).ladder_gemm
    assert (
        built.cubin.read_bytes()[:4] == b"\x7fELF" and b".nv_fatbin" in built.library.read_bytes()
    )
    used = edited(2, (INCLUDE, extra), ("const dim3 grid", "elsewhere();\nconst dim3 grid"))
    with pytest.raises(ladder.BuildError, match="elsewhere"):
        nvcc.made(nvcc.for_gpu(variant(used)))


def test_a_librarys_header_need_not_be_installed_and_the_real_one_wins(tmp_path, monkeypatch):
    (tmp_path / "curand_real.h").write_text("constexpr int SCALE = 3;")
    monkeypatch.setenv("CPATH", str(tmp_path), prepend=":")
    headers = f"#include <cublas_absent.h>\n#include <curand_real.h>\n{INCLUDE}"
    rung = edited(2, (INCLUDE, headers), (STORE, "store(p, row, col, SCALE * acc);"))
    assert (rung(ONES, ONES) == 6).all()
    used = edited(2, (INCLUDE, f"#include <cublas_absent.h>\ncublasAbsent_t handle;\n{INCLUDE}"))
    with pytest.raises(ladder.BuildError, match="pip install nvidia-cublas"):
        used(ONES, ONES)


def test_a_name_that_the_course_has_taken_gets_one_line_of_advice():
    rung = edited(2, (INCLUDE, f"constexpr int WARP_SIZE = 32;\n{INCLUDE}"))
    with pytest.raises(ladder.BuildError, match="ladder.cuh defines WARP_SIZE too: delete yours"):
        rung(ONES, ONES)


def test_macros_named_min_and_max_do_no_harm():
    macros = "#define min(a, b) ((a) < (b) ? (a) : (b))\n#define max(a, b) (-min(-(a), -(b)))"
    rung = edited(2, (INCLUDE, f"{INCLUDE}\n{macros}"), (STORE, "store(p, row, col, max(acc, 5));"))
    assert (rung(ONES, ONES) == 5).all()


def test_ptxas_is_heard_when_it_serialises_wgmma():
    rung = edited(14, ("wgmma(acc, a, b);", "wgmma(acc, a, b);\nacc[0][0] *= p.beta;"))
    with pytest.warns(UserWarning, match="edited.cu: Potential Performance Loss"):
        nvcc.made(nvcc.for_gpu(variant(rung)))


@pytest.mark.parametrize("damage", ["empty", "cut short", "deleted"])
def test_a_damaged_build_is_made_again_under_a_live_process(kernel_file, damage):
    rung = ladder.load(kernel_file())
    lines = [access.line for access in rung.trace(8, 8, 8).accesses]
    built = for_simulator(variant(rung))
    if damage == "deleted":
        shutil.rmtree(built.folder)
    else:
        built.library.write_bytes(built.library.read_bytes()[: 0 if damage == "empty" else 5000])
    assert [access.line for access in rung.trace(8, 8, 8).accesses] == lines
