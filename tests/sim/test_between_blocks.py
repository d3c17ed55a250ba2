"""Blocks that pass data to each other. Each verdict must hold whichever of them runs first."""

import re

import pytest

import ladder
from tests.sim.snippets import Snippets, edited, fault_of

FILE = Snippets(
    '#define ACQUIRE(p) ({ int v; asm volatile("ld.acquire.gpu.b32 %0, [%1];"'
    ' : "=r"(v) : "l"(p) : "memory"); v; })\n'
    '#define RELEASE(p) asm volatile("st.release.gpu.b32 [%0], 1;" :: "l"(p) : "memory")'
)
# The kernel finds a cleared workspace in place of A: a flag, and then room for data.
WORKSPACE = (
    "Problem q = p; float* w = p.workspace<float>(4096); cudaMemsetAsync(w, 0, 4); q.a = w;\n"
    "kernel<<<%s>>>(q);"
)
NAMES = "int* flag = (int*)p.a; float* slots = (float*)p.a + 1;\n"


def with_workspace(body, launch, cleared=True):
    host = WORKSPACE if cleared else WORKSPACE.replace("cudaMemsetAsync(w, 0, 4);", "")
    return FILE.add(NAMES + body, host=host % launch, launch="")


def handshake(
    before="",
    raises="atomicExch(flag, 1)",
    reads="atomicAdd(flag, 0)",
    after="",
    load="slots[t]",
    cleared=True,
):
    """Two kernels: in one the first block waits for the second, and in the other the reverse."""
    return [
        with_workspace(
            f"if (blockIdx.x == {writer}) {{\nslots[t] = t + 1;\n"
            f"{before} __syncthreads(); if (t == 0) {raises};\n"
            f"}} else {{ if (t == 0) while ({reads} == 0) {{}}\n"
            f"{after} __syncthreads();\np.c[t] = {load}; }}",
            "2, 64",
            cleared,
        )
        for writer in (0, 1)
    ]


FENCE, VOLATILE = "__threadfence();", "*(volatile int*)flag"
SOUND = {
    "fences": handshake(FENCE, after=FENCE),
    "one thread's fence": handshake(
        raises=f"{{ {FENCE} {VOLATILE} = 1; }}", reads=VOLATILE, after=FENCE
    ),
    "release and acquire": handshake(raises="RELEASE(flag)", reads="ACQUIRE(flag)"),
    "a read past L1": handshake(FENCE, load="*(volatile float*)&slots[t]"),
}
SOUND["volatile data"] = [
    with_workspace(
        f"if (blockIdx.x == 0) {{ ((volatile float*)slots)[t] = t + 1; {FENCE} __syncthreads();\n"
        f"if (t == 0) atomicExch(flag, 1); }} else {{ while ({VOLATILE} == 0) {{}}\n"
        "p.c[t] = ((volatile float*)slots)[t]; }",
        "2, 64",
    )
]
NEVER_CLEARED = [
    *handshake(FENCE, after=FENCE, cleared=False),
    *handshake(raises="RELEASE(flag)", reads="ACQUIRE(flag)", cleared=False),
]
RACY = {
    "no fence": handshake(load="*(volatile float*)&slots[t]"),
    "none before": handshake(after=FENCE),
    "none after": handshake(FENCE),
    "the block's fence": handshake("__threadfence_block();", after=FENCE),
    "a fence too late": handshake(raises=f"{{ atomicExch(flag, 1); {FENCE} }}", after=FENCE),
}


@pytest.mark.parametrize("way", SOUND)
def test_a_block_may_wait_for_another(way):
    for snippet in SOUND[way]:
        assert snippet(count=64).tolist() == list(range(1, 65))


@pytest.mark.parametrize("way", RACY)
def test_a_flag_without_its_fences_is_a_race_with_both_lines(way):
    for snippet in RACY[way]:
        message = fault_of(snippet)
        assert message.startswith("race in global memory")
        assert f"at {snippet.place('slots[t] =')}" in message
        assert f"at {snippet.place('p.c[t] =')}" in message


@pytest.mark.parametrize("snippet", NEVER_CLEARED)
def test_a_flag_that_nothing_cleared_is_undefined_even_if_it_has_been_raised(snippet):
    assert "clear it with cudaMemsetAsync" in fault_of(snippet)


CLEARS = [
    FILE.add(f"if (blockIdx.x == {who}) p.c[t] = 0;\natomicAdd(&p.c[t], 1);", launch="3, 32")
    for who in range(3)
]
RACES = [
    *CLEARS,
    FILE.add("p.c[t] += 1;", launch="2, 32"),
    BLOCK_SCOPE := FILE.add("atomicAdd_block(&p.c[t], 1);", launch="2, 32"),
    FILE.add(
        "const float x = p.c[0]; __syncthreads(); if (blockIdx.x == 9 && t == 0) p.c[0] = 1;\n"
        "if (x < 0) p.c[1] = 1;",
        launch="10, 256",
    ),
]


@pytest.mark.parametrize("snippet", RACES)
def test_blocks_that_race_in_global_memory(snippet):
    assert re.match(r"race in global memory.*\n.*of C, which thread .* of block", fault_of(snippet))


def test_only_a_race_between_two_atomics_is_blamed_on_their_scope():
    blamed = ["block scope" in fault_of(snippet) for snippet in RACES]
    assert blamed == [snippet is BLOCK_SCOPE for snippet in RACES]


SAME_VALUE = FILE.add("p.c[min(t, 9)] = p.b[min(t, 9)];", launch="2, 32")
LAST_BLOCK = with_workspace(
    "__shared__ bool is_last; slots[32 * blockIdx.x + t] = blockIdx.x;\n"
    "__threadfence(); __syncthreads();\n"
    "if (t == 0) is_last = atomicAdd(flag, 1) == gridDim.x - 1;\n"
    "__syncthreads(); if (is_last) __threadfence(), *flag = 0;\n"
    "for (int b = 0; is_last && b < gridDim.x; ++b) p.c[t] += slots[32 * b + t];",
    "100, 32",
)
LOCK = with_workspace(
    "while (atomicCAS(flag, 0, 1)) {} __threadfence();\n"
    "p.c[0] += 1; __threadfence(); atomicExch(flag, 0);",
    "3, 40",
)


def test_what_is_no_race():
    assert SAME_VALUE()[:10].tolist() == list(range(10))
    assert (LAST_BLOCK() == 4950).all()
    assert LOCK()[0] == 120


FIT, TOO_MANY = (
    with_workspace(
        "if (t == 0) { atomicAdd(flag, 1); while (atomicAdd(flag, 0) < gridDim.x) {} }\n"
        "__syncthreads(); if (t == 0) atomicAdd(&p.c[0], 1);",
        f"{blocks}, 32, (allow_shared_bytes(kernel, 200000), 200000)",
    )
    for blocks in (132, 133)
)


def test_blocks_can_wait_for_as_many_as_the_card_holds():
    assert FIT()[0] == 132
    message = fault_of(TOO_MANY)
    assert message.startswith(f"deadlock at {TOO_MANY.place('while (')}")
    assert "The card holds 132 of these blocks at once, so the other 1 cannot start" in message


EARLY, WAITS = (
    FILE.add(
        f"{wait} p.c[t] = p.a[t];",
        launch="",
        host="cudaLaunchAttribute early{cudaLaunchAttributeProgrammaticStreamSerialization};\n"
        "early.val.programmaticStreamSerializationAllowed = 1;\n"
        "cudaLaunchConfig_t config{1, 32, 0, p.stream, &early, 1};\n"
        "cudaLaunchKernelEx(&config, kernel, p);",
    )
    for wait in ("", 'asm volatile("griddepcontrol.wait;" ::: "memory");')
)


def test_a_dependent_launch_must_wait_for_the_kernel_before():
    assert "griddepcontrol.wait" in fault_of(EARLY)
    assert (WAITS() == 1).all()


def test_check_lets_a_persistent_block_meet_its_second_tile():
    forgets = edited(16, ("/*accumulate=*/k0 > 0", "k0 > 0 || tile != blockIdx.x"))
    report = ladder.check(forgets, device="cpu")
    assert {case.sm_count for case, _ in report.failures} == {4}
