"""One mutant of a pipelined rung for each kind of fault. tests/sim/mutants.py tries them all."""

import pytest
import torch

import ladder
from tests.sim.mutants import HARMLESS, mutants_of
from tests.sim.snippets import Snippets, fault_of, place

# The rung, its statement and the edit. Then the fault, with other words and lines that it names.
CAUGHT = [
    (13, "cp_async_wait<", "one more pending", "cp.async destination used before its wait", [], []),
    (14, "mbarrier_wait", "removed", "stage read before it has landed", [], ["tma_load", "wgmma(acc"]),
    (14, "wgmma_fence", "removed", "missing wgmma.fence", [], ["wgmma(acc"]),
    (14, "_expecting", "too few bytes", "wrong byte count", ["32768 bytes"], ["_expecting"]),
    (14, "_expecting", "too many bytes", "deadlock", ["1 of 1 arrivals and 40960 of 40976 bytes"], ["mbarrier_wait"]),
    (15, "wgmma_wait", "removed", "stage refilled while wgmma may still read it", [], ["tma_load", ".multiply("]),
    (15, "wait(shared.empty", "removed", "stage refilled while", ["wgmma"], ["tma_load"]),
    (15, "mbarrier_arrive(", "removed", "deadlock", ["warps 0 to 7", "warp 8 (lane 0)", "phase 1 (parity 1)", "0 of 8 arrivals"], ["wait(shared.empty", "wait(shared.full"]),
    (15, "grow_", "more registers", "too many registers", ["240 registers", "started with 168"], ["grow_"]),
    (16, "fence_proxy_async();\n", "removed", "missing proxy fence", ["store_by_tma.cuh"], ["store_by_tma(p"]),
    (16, "tma_store_wait<0>", "removed", "block leaves with a store in flight", [], ["store_by_tma(p"]),
    (17, "cluster_sync();  // no block signals", "one block's only", "neighbour may not have started", [], []),
    (17, "stay for the neighbour", "removed", "block leaves before its neighbour", [], ["arrive_in"]),
]  # fmt: skip


@pytest.mark.parametrize(
    ("number", "statement", "edit", "title", "words", "lines"),
    CAUGHT,
    ids=[row[3] for row in CAUGHT],
)
def test_a_mutant_is_caught(number, statement, edit, title, words, lines):
    *_, mutant = (
        each
        for each in mutants_of(number)
        if each.edit == edit and statement in each.lines[each.line - 1] + "\n"
    )
    rung = mutant.rung()
    message = fault_of(rung, 40, 40, 5 * 64)
    assert message.startswith(title), message
    assert all(each in message for each in words), message
    assert all(f"at {place(rung, each)}" in message for each in lines), message


def test_rung_14_needs_its_last_barrier_once_it_has_two_warpgroups():
    (mutant,) = (
        each for each in mutants_of(14) if "nobody overwrites" in each.lines[each.line - 1]
    )
    message = fault_of(mutant.rung().configure(BM=128, BLOCKS_PER_SM=1), k=128)
    assert message.startswith("stage refilled while"), message


def test_each_excuse_is_for_a_mutant_that_exists():
    mutants = [each for number in range(9, 19) for each in mutants_of(number)]
    assert {key for key in HARMLESS if any(each.matches(key) for each in mutants)} == set(HARMLESS)


FILE = Snippets(
    "#include <ptx/cluster.cuh>\n#include <ptx/cp_async_bulk.cuh>\n#include <ptx/wgmma.cuh>\n"
    "LADDER_RUNG(arch = sm_90a);\n"
    "__device__ void bulk(void* to, const void* from, int bytes, Mbarrier& full) {\n"
    '  asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes"\n'
    '    " [%0], [%1], %2, [%3];" :: "r"(shared_address(to)), "l"(from), "r"(bytes),\n'
    '    "r"(shared_address(&full)) : "memory"); }'
)
TILE = "__shared__ struct { alignas(1024) float tile[1024]; Mbarrier full; } s;\n"
START = f"{TILE}if (t == 0) mbarrier_init(s.full, 1), fence_proxy_async(); __syncthreads();\n"
MULTIPLY = (
    "float acc[8][4] = {}; const uint64_t tile = matrix_descriptor(s.tile, 0, 0);\n"
    "wgmma_fence(); wgmma(acc, tile, tile); wgmma_commit();\n"
)
CLEAR = f"{TILE}for (int i = t; i < 1024; i += 128) s.tile[i] = 0;\n"
FINISH = "wgmma_wait<0>(acc); if (t < 32) p.c[t] = acc[0][0] + 1;"
WRONG = {
    "accumulators read before their wait": FILE.add(
        f"{CLEAR}fence_proxy_async(); __syncthreads(); {MULTIPLY} p.c[t % 32] = acc[0][0];",
        launch="1, 128",
    ),
    "missing proxy fence": FILE.add(f"{CLEAR}__syncthreads(); {MULTIPLY}{FINISH}", launch="1, 128"),
    "divergent warpgroup": FILE.add(
        f"{CLEAR}fence_proxy_async(); __syncthreads(); if (t >= 96) return; {MULTIPLY}{FINISH}",
        launch="1, 128",
    ),
    "block leaves with a load in flight": FILE.add(
        f"{START}if (t == 0) mbarrier_arrive_expecting(s.full, 16), bulk(s.tile, p.b, 16, s.full);"
    ),
    "mbarrier overwritten": FILE.add(
        f"{START}if (t == 0) s.tile[960 + p.k] = 0, mbarrier_arrive(s.full);"
    ),
    "barrier reused too soon": FILE.add('asm volatile("bar.sync 1, 64;");', launch="1, 128"),
    "neighbour has left": FILE.add(
        f"{START}cluster_sync(); if (blockIdx.x == 1 && t == 0) {{\n"
        "for (int i = 0; i < p.k; ++i) __nanosleep(9); mbarrier_arrive_in(0, s.full); }",
        launch="2, 32",
        bounds="__cluster_dims__(2)",
    ),
}
FENCED = FILE.add(
    f"{CLEAR}fence_proxy_async(); __syncthreads(); {MULTIPLY}{FINISH}", launch="1, 128"
)
UNFENCED_INIT = FILE.add(
    f"{TILE}if (t == 0) mbarrier_init(s.full, 1); __syncthreads();\n"
    "if (t == 0) mbarrier_arrive_expecting(s.full, 128), bulk(s.tile, p.b, 128, s.full);\n"
    "mbarrier_wait(s.full, 0); p.c[t] = s.tile[t];"
)


@pytest.mark.parametrize("title", WRONG)
def test_a_fault_that_no_mutant_has(title):
    assert fault_of(WRONG[title]).startswith(title)


def test_their_right_versions_run():
    assert (FENCED() == 1).all()
    assert torch.equal(UNFENCED_INIT(), torch.arange(32.0))


def test_a_missing_fence_after_mbarrier_init_is_a_warning():
    (mutant,) = (each for each in mutants_of(14) if each.statement == "fence_proxy_async();")
    report = ladder.check(mutant.rung(), device="cpu")
    assert report.passed and "no proxy fence after the mbarrier.init" in str(report)
