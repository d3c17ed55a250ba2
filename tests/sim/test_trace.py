"""Counts that can be worked out by hand, and the table that shows them."""

import json

import numpy as np
import pytest
import torch

import ladder
from tests.sim.snippets import Snippets

FILE = Snippets()


def test_coalescing_is_the_difference_between_rungs_1_and_2():
    naive, coalesced = (ladder.rung(number).trace(64, 64, 32) for number in (1, 2))
    assert [access.sectors_per_request for access in naive.accesses] == [32, 1, 32]
    assert [access.sectors_per_request for access in coalesced.accesses] == [1, 4, 4]
    for trace in (naive, coalesced):
        assert [access.action for access in trace.accesses] == ["load A", "load B", "store C"]
        assert trace.global_loads.requests == 2 * 64 * 64 * 32 / 32
        assert trace.global_bytes == 4 * (2 * 64 * 64 * 32 + 64 * 64)
        assert (trace.flops, trace.global_loads_per_fma, trace.blocks) == (2 * 64 * 64 * 32, 2, 4)
    assert np.array_equal(coalesced.owners.thread[:32, :32], np.arange(1024).reshape(32, 32))
    assert np.array_equal(naive.owners.thread, coalesced.owners.thread.T)
    assert coalesced.owners.block[::32, ::32].tolist() == [[0, 1], [2, 3]]


def test_shared_memory_divides_global_loads_by_the_tile():
    trace = ladder.rung(3).configure(TILE=16).trace(32, 32, 64)
    assert trace.name == "shared_memory TILE=16"
    assert (trace.global_loads_per_fma, trace.shared_loads_per_fma) == (2 / 16, 2)
    assert trace.barriers == 4 * 4 * 2
    assert trace.launches == (("shared_memory", (2, 2, 1), (16, 16, 1), 2 * 16 * 16 * 4),)
    one_line = trace.select(line="a_tile[y][x] =")
    assert [access.action for access in one_line.accesses] == ["load A", "store a_tile"]
    assert trace.select(line=one_line.accesses[0].line) == one_line


def test_a_vector_is_one_access_on_the_line_of_the_rung():
    trace = ladder.rung("vectorized").trace(128, 128, 16)
    for traffic in (trace.global_loads, trace.shared_loads, trace.global_stores):
        assert {access.width for access in traffic.accesses} == {16}
    assert {access.file for access in trace.accesses} == {"06_vectorized.cu"}
    assert trace.global_stores.lanes == 128 * 128 / 4


def test_padding_and_swizzling_remove_conflicts():
    padded, swizzled = ladder.rung("vectorized"), ladder.rung("mma_swizzled")
    stores = [rung.trace(64, 64, 32).shared_stores for rung in (padded.configure(PAD=0), padded)]
    assert stores[0].conflicts > stores[1].conflicts
    assert stores[0].ideal_wavefronts == stores[1].ideal_wavefronts
    assert swizzled.trace(64, 64, 64).select(space="shared").conflicts == 0
    plain = swizzled.configure(SWIZZLE=0).trace(64, 64, 64).shared_loads
    assert (plain.wavefronts_per_request, plain.ideal_wavefronts) == (32, 4 * plain.requests)


@pytest.mark.parametrize(("number", "dtype", "depth"), [(11, torch.half, 16), (13, torch.float, 8)])
def test_tensor_instructions_cover_the_product(number, dtype, depth):
    trace = ladder.rung(number).trace(256, 256, 64, dtype=dtype)
    assert trace.tensor_instructions * 16 * 8 * depth == 256 * 256 * 64


PARTING = FILE.add(
    "float acc = 0;\n"
    "auto read = [&](int i) { return p.b[i]; };\n"
    "for (int i = 0; i < 4; ++i) {\n"
    "  if (t % 4 == i) acc += p.a[t];\n"
    "#pragma unroll 1\n"
    "  for (int j = 0; j < t % 3; ++j) acc += read(t + j * p.ldb);\n"
    "  p.c[t] = acc;\n"
    "}"
)


def test_lanes_part_at_a_branch_and_meet_again():
    trace = PARTING.trace(32, 32)
    a, b, c = (trace.select(array=name) for name in "ABC")
    assert (a.requests, a.lanes) == (4, 32)
    assert (b.requests, b.lanes) == (4 * 2, 4 * sum(t % 3 for t in range(32)))
    assert (c.requests, c.lanes) == (4, 4 * 32)
    assert a.accesses[0].addresses[:5] == (0, None, None, None, 16)


COPYING = [
    FILE.add(
        "__shared__ float s[6][32];\n"
        "for (int i = 0; i < 6; ++i) {\n"
        "  cp_async<4>(&s[i][t], p.a); if (i % 2) cp_async_commit(); }\n"
        f"cp_async_wait<{pending}>();\n"
        "p.c[t] = s[0][t];"
    )
    for pending in range(3)
]


@pytest.mark.parametrize("pending", range(3))
def test_copies_count_as_in_flight_only_while_the_thread_computes(pending):
    trace = COPYING[pending].trace(32, 1)
    assert (trace.groups_in_flight, trace.copies_in_flight) == (pending, 2 * pending)


REPEATS = FILE.add("p.c[t] = p.b[t] * p.b[t] + p.b[t];")


def test_a_load_that_the_compiler_has_removed_is_not_counted():
    assert REPEATS.trace(32, 1).global_loads.requests == 1


def test_ptxas_merges_a_row_of_the_tile_and_not_a_column():
    trace = ladder.rung(3).trace(32, 32, 32)
    merged = {
        each.array: (each.width, each.requests) for each in trace.merged_shared_loads.accesses
    }
    assert merged == {"a_tile": (16, 32 * 8), "b_tile": (4, 32 * 32)}


def test_tma_and_wgmma_are_counted_by_the_tile():
    alone, paired = (ladder.rung(number).trace(256, 256, 128) for number in (16, 17))
    for trace in (alone, paired):
        assert trace.wgmma_instructions * 64 * 256 * 16 == 256 * 256 * 128
        assert trace.select(array="A").bytes == 256 * 128 * 2
        assert trace.select(array="C").bytes == 256 * 256 * 2
        assert trace.shared_stores.bytes == 2 * (128 + 256) * 128 * 2 + 256 * 256 * 2
    assert alone.select(array="B").bytes == 2 * paired.select(array="B").bytes == 2 * 128 * 256 * 2
    assert alone.tma_copies - paired.tma_copies == 2 * 4  # each of B's boxes is fetched once
    assert "tma from A" in str(paired) and "32 wgmmas" in str(paired)


def test_a_stage_is_held_by_its_producer_and_then_by_each_consumer():
    holds = ladder.rung(15).trace(128, 256, 6 * 64).pipeline
    fills = [[hold for hold in holds if hold.fill == fill] for fill in range(6)]
    for fill, (producer, *consumers) in enumerate(fills):
        assert (producer.role, producer.warps, producer.stage) == (
            "producer",
            range(8, 9),
            fill % 4,
        )
        assert {each.warps for each in consumers} == {range(4), range(4, 8)}
        assert all(producer.end <= each.start < each.end for each in consumers)
    assert fills[3][0].start < fills[1][1].start  # the producer runs ahead,
    assert fills[4][0].start > max(hold.end for hold in fills[0])  # but only to a free stage


def test_the_table_has_a_row_for_each_access():
    trace = ladder.rung(1).trace(32, 32, 8)
    load = trace.accesses[0]
    row = next(line for line in str(trace).splitlines() if "load A" in line)
    assert row.split()[:7] == [str(load.line), "load", "A", "4", "256", "32", "4"]
    assert row.endswith(load.code)
    assert "16,384 FLOPs" in str(trace)


@pytest.mark.parametrize(
    ("attempt", "error", "words"),
    [
        (lambda rung: rung.trace(0, 8, 8), ValueError, "m must be at least 1"),
        (lambda rung: rung.trace(8, 8.0, 8), TypeError, "n must be an integer"),
        (lambda rung: rung.trace(8, 8, 8, dtype=torch.half), TypeError, "multiplies fp32"),
        (lambda rung: rung.trace(8, 8, 8).select(op="read"), ValueError, "load or store"),
        (lambda rung: ladder.rung(19).trace(8, 8, 8), ladder.Unsupported, "Triton"),
    ],
)
def test_wrong_arguments(attempt, error, words):
    with pytest.raises(error, match=words):
        attempt(ladder.rung(1))


def test_the_command_prints_tables_or_json_and_draws(cli, kernel_file, tmp_path):
    result = cli("trace", 1, kernel_file(), "--shape", "32x32x8", "--out", tmp_path / "figures")
    assert result.status == 0
    assert str(ladder.rung(1).trace(32, 32, 8)) in result.out
    assert "mine, 32×32×8 in fp32" in result.out
    assert {path.name for path in (tmp_path / "figures").iterdir()} == {"lanes.png", "owners.png"}

    (report,) = json.loads(cli("trace", 3, "--shape", 16, "--set", "TILE=8", "--json").out)
    assert (report["blocks"], report["shared_loads_per_fma"]) == (4, 2)
    assert report["accesses"][0]["array"] == "A"


def test_the_command_reports_a_fault(cli, kernel_file):
    result = cli("trace", kernel_file(("k < p.k", "k <= p.k")), "--shape", 8)
    assert result.status == 1
    assert "out-of-bounds read" in result.err
