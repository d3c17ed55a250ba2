"""Kernels written with cooperative groups and libcu++."""

import pytest
import torch

from tests.sim.snippets import Snippets, fault_of

LANES = torch.arange(32.0)
FILE = Snippets(
    """
#include <cooperative_groups.h>
#include <cooperative_groups/memcpy_async.h>
#include <cooperative_groups/reduce.h>
#include <cuda/barrier>
#include <cuda/pipeline>
#pragma nv_diag_suppress static_var_with_dynamic_init
namespace cg = cooperative_groups;
"""
)
BLOCK = "auto block = cg::this_thread_block();\n"


def pipeline(wait):
    return FILE.add(
        f"{BLOCK}__shared__ float s[2][32];\n"
        "__shared__ cuda::pipeline_shared_state<cuda::thread_scope_block, 2> state;\n"
        "auto pipe = cuda::make_pipeline(block, &state);\n"
        "for (int k = 0, fetched = 0; k < 5; ++k) {\n"
        "  for (; fetched < min(k + 2, 5); ++fetched) { pipe.producer_acquire();\n"
        "    cuda::memcpy_async(block, s[fetched % 2], p.b + fetched * p.ldb, 128, pipe);\n"
        "    pipe.producer_commit(); }\n"
        "  if (t < 32 && !WAITS_FIRST) p.c[t] += s[k % 2][31 - t];\n"
        "  pipe.consumer_wait();\n"
        "  if (t < 32 && WAITS_FIRST) p.c[t] += s[k % 2][31 - t];\n"
        "  pipe.consumer_release(); }",
        before=f"constexpr bool WAITS_FIRST = {wait};",
        launch="1, 64",
    )


def neighbours(first, last):
    return FILE.add(
        "auto cluster = cg::this_cluster(); __shared__ float s[32];\n"
        f"s[t] = 10 * cluster.block_rank(); {first}\n"
        "const float theirs = cluster.map_shared_rank(s, (cluster.block_rank() + 1) % 4)[31 - t];\n"
        f"if (t == 0) p.c[blockIdx.x] = theirs; {last}",
        bounds="__cluster_dims__(4)",
        launch="32, 32",
    )


GRID_SYNC = (
    "if (t == 0) p.c[blockIdx.x] = blockIdx.x; cg::this_grid().sync();\n"
    "const float theirs = p.c[31 - blockIdx.x]; cg::this_grid().sync();\n"
    "if (t == 0) p.c[blockIdx.x] = theirs;"
)
RIGHT = {
    "tiles": (
        FILE.add(
            f"{BLOCK}const float half = cg::reduce(cg::tiled_partition<16>(block), t, cg::plus<int>());\n"
            "const float pair = cg::reduce(cg::tiled_partition<64>(block), 1.f, cg::plus<float>());\n"
            "if (t < 32) p.c[t] = half + pair;",
            launch="1, 128",
        ),
        torch.where(LANES < 16, 120.0, 376) + 64,
    ),
    "coalesced threads": (
        FILE.add("if (t % 4 == 1) p.c[t] = cg::coalesced_threads().shfl(t, 2);"),
        9.0 * (LANES % 4 == 1),
    ),
    "memcpy_async and wait": (
        FILE.add(
            f"{BLOCK}__shared__ alignas(16) float s[32];\n"
            "cg::memcpy_async(block, s, p.b, sizeof s); cg::wait(block); p.c[t] = s[31 - t];"
        ),
        31 - LANES,
    ),
    "a barrier with a bulk copy": (
        FILE.add(
            f"{BLOCK}__shared__ alignas(16) float s[32];\n"
            "__shared__ cuda::barrier<cuda::thread_scope_block> barrier;\n"
            "if (t == 0) init(&barrier, 64); block.sync();\n"
            "for (int k = 0; k < 3; ++k) {\n"
            "  cuda::memcpy_async(block, s, p.b + k * p.ldb, cuda::aligned_size_t<16>(128), barrier);\n"
            "  barrier.arrive_and_wait(); if (t >= 32) p.c[t - 32] += s[63 - t];\n"
            "  barrier.wait(barrier.arrive()); }",
            launch="1, 64",
        ),
        3 * (31 - LANES),
    ),
    "a pipeline": (pipeline(1), 5 * (31 - LANES)),
    "a thread's own pipeline": (
        FILE.add(
            "__shared__ float s[32]; auto pipe = cuda::make_pipeline(); pipe.producer_acquire();\n"
            "cuda::memcpy_async(&s[t], &p.b[t], 4, pipe); pipe.producer_commit();\n"
            "pipe.consumer_wait(); p.c[t] = s[t]; pipe.consumer_release();"
        ),
        LANES,
    ),
    "a neighbour's shared memory": (neighbours(*["cluster.sync();"] * 2), (LANES + 1) % 4 * 10),
    "a grid's barrier": (
        FILE.add(
            GRID_SYNC,
            launch="",
            host="void* arguments[] = {(void*)&p};\n"
            "cudaLaunchCooperativeKernel((void*)kernel, 32, 64, arguments);",
        ),
        31 - LANES,
    ),
}
WRONG = {
    "used before its wait|race in shared": pipeline(0),
    "neighbour may not have started": neighbours("__syncthreads();", "cluster.sync();"),
    "neighbour has left|before its neighbour is done": neighbours("cluster.sync();", ""),
    "not cooperative": FILE.add(GRID_SYNC, launch="32, 64"),
}


@pytest.mark.parametrize("what", RIGHT)
def test_it_runs(what):
    snippet, expected = RIGHT[what]
    assert torch.equal(snippet(), expected)


@pytest.mark.parametrize("fault", WRONG)
def test_it_is_caught(fault):
    message = fault_of(WRONG[fault])
    assert any(words in message for words in fault.split("|")), message
