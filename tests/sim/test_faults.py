"""One planted bug for each fault that any card can have, mostly in a copy of a real rung."""

import re
import signal
import subprocess
import sys

import pytest
import torch

import ladder
from tests.sim.snippets import Snippets, edited, fault_of, kept, place

FIRST_BARRIER = "__syncthreads();  // nobody reads"
SECOND_BARRIER = "__syncthreads();  // nobody overwrites"

FILE = Snippets("#include <cstdlib>\n#include <ptx/mma.cuh>")


def names(message, *places):
    return all(re.search(rf"at {each}\b", message) for each in places)


def test_a_read_past_an_operand_names_line_block_thread_and_element():
    rung = edited(2, ("row >= p.m || col >= p.n", "col >= p.n"))
    headline, explanation, quote = fault_of(rung).splitlines()
    assert headline == (
        f"out-of-bounds read of global memory at {place(rung, 'p.a[')}, "
        "in kernel coalesced, block (0, 1, 0), thread (0, 8, 0)."
    )
    assert "row 40, column 0 of A, which has 40 rows and 70 columns" in explanation
    assert quote.endswith("| const float a = p.a[row * p.lda + k];")
    assert (rung(torch.ones(32, 5), torch.ones(5, 2)) == 5).all()  # the next call works


def test_a_read_between_the_rows_of_a_view_is_out_of_bounds():
    rung = edited(2, ("row * p.lda + k]", "row * p.lda + k + 1]"))
    with pytest.raises(ladder.KernelFault, match="row 0, column 8 of A"):
        rung(torch.ones(8, 16)[:, :8], torch.ones(8, 8))


def test_a_fault_inside_a_helper_names_the_line_of_the_rung_and_quotes_the_helpers():
    rung = edited(4, ("window_on_b(p).from(", "Window{p.b, int(p.ldb), 999, 999}.from("))
    message = fault_of(rung)
    assert names(message, place(rung, "b.read("))
    assert re.search(r"window.cuh:\d+ \| .*reinterpret_cast", message)


def test_a_kernel_in_a_header_has_its_own_lines():
    header = "__global__ void k(Problem p) {\n  store(p, 0, 0, p.a[p.k - 8]);\n}\n"
    file = (
        '#include "ladder.cuh"\n#include "k.cuh"\nvoid gemm(const Problem& p) { k<<<1, 1>>>(p); }'
    )
    rung = kept({"outer.cu": file, "k.cuh": header})
    assert names(fault_of(rung, k=7), "k.cuh:2")
    assert {(each.file, each.line) for each in rung.trace(8, 8, 8).accesses} == {("k.cuh", 2)}


# The compiler removes what cannot matter, so each of these puts something into C.
ON_ONE_LINE = {
    "p.c[p.m * p.ldc] = 1;": "out-of-bounds write to global memory",
    "p.c[-1] = 1;": "4 bytes before the start of C",
    "p.c[0] = p.a[1ll << 40];": "nowhere near A, B, C",
    "const_cast<float*>(p.b)[0] = 1;": "writes to B, which a rung may only read",
    "((float4*)p.c)[0] = *(const float4*)(p.a + 1);": "must be a multiple of 16, but is 4 past one",
    "__shared__ int s[32], u[32]; s[t + 1] = u[t] = t; *p.c = s[t] + *u;": "128 of s, which has 128",
    "__shared__ float s[32]; s[t] = 1; p.c[t] = s[t - 1];": "out-of-bounds read of shared memory",
    "extern __shared__ float s[]; s[t] = 1;": "third argument of <<< >>>",
    "__shared__ float2 s[99]; *(float2*)(&s->x + t) = *(float2*)p.a; *p.c = s[p.k].x;": "misaligned",
    "__shared__ short s[33]; s[t] = 1; p.c[t] = s[p.k / 2];": "uninitialised shared memory",
    "__shared__ int s; p.c[t] = atomicAdd(&s, 1);": "uninitialised shared memory",
    "__shared__ int s[2]; s[t / 16] = t; p.c[t] = s[0];": "race in shared memory",
    "volatile __shared__ float s[32]; s[t] = t; p.c[t] = s[t ^ 1];": "race in shared memory",
    "float own[8]; for (int i = 0; i < p.k; ++i) own[i] = i; p.c[t] = own[t % 8];": "local memory",
    "if (t < 16) __syncwarp(); __syncthreads();": "divergent warp",
    "p.c[t] = __shfl_sync(0xffff, t, 0);": "mask leaves it out",
    "uint32_t r[4]; ldmatrix(r, p.a);": "ldmatrix reads only shared memory",
    'while (p.k) asm volatile("");': "endless loop",
    "p.c[t] = t / (t - int(p.k) + 61);": "integer division by zero",
    "assert(t < 31);": "`t < 31` is false",
    "__trap();": "executes a trap",
}  # fmt: skip


@pytest.mark.parametrize(
    ("snippet", "body"), [(FILE.add(body), body) for body in ON_ONE_LINE], ids=ON_ONE_LINE.values()
)
def test_a_fault_on_one_line(snippet, body):
    message = fault_of(snippet)
    assert ON_ONE_LINE[body] in message
    assert names(message, snippet.place(body))
    assert re.search(r"block \(0, 0, 0\), thread \(\d+, 0, 0\)", message)


UNDEFINED = {
    "shuffle": "if (t >= 4) return; float x = __shfl_down_sync(15, p.a[t], 4);",
    "variable": "float x; for (int k = 0; k < p.k; ++k) x += p.a[k];",
    "local array": "float own[64]; for (int i = 1; i < p.k; ++i) own[i] = i; float x = own[t];",
    "workspace": "float x = p.a[t];",
}
TO_A_WORKSPACE = "Problem q = p; q.a = p.workspace<float>(32); kernel<<<1, 32>>>(q); return;"


@pytest.mark.parametrize(
    ("source", "snippet"),
    [
        (
            source,
            FILE.add(f"{text}\np.c[t] = 2 * x;", host=TO_A_WORKSPACE * (source == "workspace")),
        )
        for source, text in UNDEFINED.items()
    ],
)
def test_an_undefined_value_that_reaches_c_names_where_it_came_from(source, snippet):
    message = fault_of(snippet)
    assert message.startswith(f"undefined value written to C at {snippet.place('2 * x')}")
    assert source in message and names(message, snippet.place(UNDEFINED[source]))


UNUSED = FILE.add(
    "if (t >= 4) return; float x = __shfl_down_sync(15, p.b[t], 2); if (t < 2) p.c[t] = x;"
)


def test_an_undefined_value_that_is_never_used_does_no_harm():
    assert UNUSED()[:3].tolist() == [2, 3, 0]


def test_a_tile_that_is_not_filled_past_the_edge():
    rung = edited(3, ("b_tile[y][x] =", "if (k0 + y < p.k) b_tile[y][x] ="))
    message = fault_of(rung, k=20)
    assert "read of uninitialised shared memory" in message
    assert names(message, place(rung, "b_tile[k][x]"))


NEXT_BLOCK = FILE.add(
    "__shared__ float s[32]; if (!blockIdx.x) s[t] = p.a[0];\n"
    "__syncthreads(); p.c[32 * blockIdx.x + t] = s[31 - t];",
    launch="2, 32",
)


def test_what_one_block_wrote_is_unwritten_in_the_next():
    assert re.search(r"uninitialised.*block \(1, 0, 0\)", fault_of(NEXT_BLOCK))


@pytest.mark.parametrize("barrier", [FIRST_BARRIER, SECOND_BARRIER])
def test_a_missing_barrier_is_a_race_that_names_both_lines(barrier):
    rung = edited(3, (barrier, "//"))
    message = fault_of(rung)
    assert message.startswith("race in shared memory")
    assert names(message, place(rung, "a_tile[y][x] ="), place(rung, "a_tile[y][k]")) or names(
        message, place(rung, "b_tile[y][x] ="), place(rung, "b_tile[k][x]")
    )


NEAR, FAR = (
    FILE.add(f"__shared__ int s[64]; s[t] = t; __syncwarp(); p.c[t] = s[t ^ {by}];", launch="1, 64")
    for by in (1, 32)
)


def test_syncwarp_orders_one_warp_and_not_two():
    assert NEAR(count=64)[40] == 41
    assert "race in shared memory" in fault_of(FAR)


ONLY_WAITS = FILE.add(
    "__shared__ float s[32]; cp_async<4>(&s[t], &p.a[t]); cp_async_commit();\n"
    "cp_async_wait<0>(); p.c[t] = s[t ? t - 1 : 0];"
)


def test_a_wait_does_not_stand_for_a_barrier():
    message = fault_of(ONLY_WAITS)
    assert "race in shared memory" in message
    assert names(message, ONLY_WAITS.place("cp_async<4>"), ONLY_WAITS.place("p.c[t] ="))


BY_LANE, BY_WARP = (
    FILE.add(
        f"if (t < {split}) {{ p.c[t] = 1; __syncthreads(); atomicAdd(&p.c[63 - t], 2); }}\n"
        "else { atomicAdd(&p.c[t], 1); __syncthreads(); p.c[63 - t] += 2; }",
        launch="1, 64",
    )
    for split in (16, 32)
)


def test_lanes_must_reach_one_barrier_but_whole_warps_may_reach_two():
    message = fault_of(BY_LANE)
    assert "divergent barrier" in message
    assert names(message, BY_LANE.place("if (t <"), BY_LANE.place("else {"))
    assert (BY_WARP(count=64) == 3).all()


GOES_ROUND = FILE.add("if (t < 16) __syncthreads();\np.c[t] = 1;")
RETURNS = FILE.add("if (t >= 16) return;\n__syncthreads();\np.c[t] = 1;")


def test_to_go_round_a_barrier_is_a_fault_but_to_return_first_is_not():
    assert "Only 16 of the block's 32 threads reach" in fault_of(GOES_ROUND)
    assert (RETURNS(count=16) == 1).all()


LANE_MISSING = FILE.add(
    "uint32_t a[4] = {}; float acc[4] = {}; if (t != 9) mma(acc, a, t, t); p.c[t] = acc[0];",
)


def test_mma_with_a_lane_missing():
    assert re.search("divergent warp.*\n.*mma.sync waits for lane 9", fault_of(LANE_MISSING))


def test_a_loop_that_never_advances_past_its_barriers():
    assert "endless loop" in fault_of(edited(3, ("k0 += TILE", "k0 += TILE * (p.k - 1)")), k=1)


GREEDY = (
    "float x[96]; for (int i = 0; i < 96; ++i) x[i] = p.a[t + i];\n"
    "for (int k = 0; k < p.k; ++k) for (int i = 0; i < 96; ++i) x[i] = x[i] * x[95 - i] + k;\n"
    "for (int i = 0; i < 96; ++i) p.c[t + i] = x[i];"
)
REFUSED = {
    "2048 threads": {"launch": "1, dim3(64, 32)"},
    "at most (1024, 1024, 64)": {"launch": "1, dim3(1, 1, 65)"},
    "The grid of kernel is (0, 1, 1)": {"launch": "p.m / 640, 32"},
    "65535": {"launch": "dim3(1, 65536), 32"},
    "allow_shared_bytes": {"launch": "1, 32, 50000"},
    "may have 50000": {"launch": "1, 32, 60000", "host": "allow_shared_bytes(kernel, 50000);"},
    "the most that this GPU": {"host": "allow_shared_bytes(kernel, MAX_SHARED_BYTES + 1);"},
    "__launch_bounds__ promises at most": {"launch": "1, 64", "bounds": "__launch_bounds__(32)"},
    "whole number of clusters": {"launch": "3, 32", "bounds": "__cluster_dims__(2)"},
    "too many registers": {"launch": "1, 1024", "body": GREEDY},
}


@pytest.mark.parametrize(
    ("words", "snippet"),
    [(words, FILE.add(**{"body": ""} | how)) for words, how in REFUSED.items()],
)
def test_a_launch_that_a_gpu_would_refuse(words, snippet):
    message = fault_of(snippet)
    assert message.startswith("launch refused")
    assert words in message
    assert names(message, snippet.place("MAX_SHARED" if "this GPU" in words else "<<<"))


IN_HOST_CODE = {
    "p.c[0] = 1;": "outside a kernel",
    "if (p.m) throw 3;": "throws something",
    "*(volatile int*)p.k = 1;": "crash",
    "if (p.m) exit(0);": "calls exit()",
    "assert(p.k < 9);": "`p.k < 9` is false",
    "while (p.m) kernel<<<1, 1>>>(p);": "endless loop",
    "cudaMemsetAsync(p.workspace<float>(31), 0, 128);": "a workspace of 124 bytes",
}


@pytest.mark.parametrize(
    ("host", "snippet"), [(host, FILE.add("", host=host)) for host in IN_HOST_CODE]
)
def test_python_survives_what_host_code_does(host, snippet):
    message = fault_of(snippet)
    assert IN_HOST_CODE[host] in message
    assert names(message, snippet.place(host))


RECURSES = FILE.add(
    "p.c[0] = endless(p.c, t);",
    before="__device__ __noinline__ int endless(float* c, int x) {\n"
    "  return x < 0 ? 0 : c[1] * endless(c, x + 1) + c[2]; }",
)
PRINTS = FILE.add('while (p.k) printf("thread %d is here again\\n", t);')


def test_endless_recursion_is_a_crash():
    assert fault_of(RECURSES).startswith("crash")


def test_an_endless_loop_that_prints_stops_printing(capsys):
    assert fault_of(PRINTS).startswith("endless loop")
    printed = capsys.readouterr().out
    assert len(printed) < 2**20 + 100 and printed.endswith("buffer is full]\n")


def test_a_trace_and_a_check_find_faults_too():
    rung = edited(3, (SECOND_BARRIER, "//"))
    with pytest.raises(ladder.KernelFault, match="race in shared memory"):
        rung.trace(32, 32, 64)
    report = ladder.check(rung, device="cpu")
    assert not report.passed and "race in shared memory" in str(report)


def test_an_offset_held_in_32_bits_is_a_warning():
    narrow = edited(2, ("row * p.lda", "row * int(p.lda)"))
    report = ladder.check(narrow, device="cpu")
    assert report.passed
    assert re.search(rf"Warning: .*32 bits.*\n.*at {place(narrow, 'p.a[')}", str(report))
    assert ladder.check(ladder.rung(2), device="cpu").warnings == ()


LONG = FILE.add('if (blockIdx.x + t == 0) printf("running\\n");', launch="1 << 30, 32")


def test_ctrl_c_stops_a_simulation():
    script = (
        "import ladder, signal, torch; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        f"rung = ladder.load({str(FILE.rung.path)!r})\n"
        f"try: rung(torch.ones({LONG.number + 1}, 1), torch.ones(1, 1))\n"
        "except KeyboardInterrupt: print(ladder.rung(1)(torch.ones(1, 3), torch.ones(3, 1)).item())"
    )
    with subprocess.Popen(
        [sys.executable, "-c", script], stdout=subprocess.PIPE, text=True
    ) as child:
        try:
            assert child.stdout.readline() == "running\n"
            child.send_signal(signal.SIGINT)
            assert child.communicate(timeout=120)[0] == "3.0\n"
        finally:
            child.kill()
