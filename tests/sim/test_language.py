"""The CUDA that a learner may write, beyond what the rungs use, and what is refused."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

import ladder
from ladder._sim.limits import MAX_PRODUCT, MAX_TRACED
from tests.sim.snippets import Snippets, edited

LANES = torch.arange(32.0)
FILE = Snippets("#include <cuda_bf16.h>\n#include <cuda_fp16.h>")

THREE_DIMENSIONS = FILE.add(
    "const int block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;\n"
    "const int i = ((block * blockDim.z + threadIdx.z) * blockDim.y + threadIdx.y) * 2 + t;\n"
    "p.c[i] += p.b[i];",
    launch="dim3(4, 3, 2), dim3(2, 3, 5)",
)


def test_grids_and_blocks_in_three_dimensions():
    assert torch.equal(THREE_DIMENSIONS(count=720), torch.arange(720.0))


RIGHT = {
    "shuffles and votes": (
        FILE.add(
            "float acc = p.b[t];\n"
            "for (int step = 16; step; step /= 2) acc += __shfl_xor_sync(~0u, acc, step);\n"
            "p.c[t] = acc + __popc(__ballot_sync(~0u, t < 5)) + __syncthreads_count(t % 2);\n"
            "if (t >= 8) return;\n"
            "p.c[t] += __all_sync(~0u, t < 8);"
        ),
        496 + 5 + 16 + (LANES < 8).float(),
    ),
    "one shuffle from both arms of a branch": (
        FILE.add(
            "if (t % 2) p.c[t] = __shfl_xor_sync(~0u, p.b[t], 1);\n"
            "else atomicAdd(&p.c[t], __shfl_xor_sync(~0u, 100.f, 1));"
        ),
        torch.where(LANES % 2 == 1, 100, LANES + 1),
    ),
    "every way to declare shared memory": (
        FILE.add(
            "static __shared__ __align__(16) float first[4 * (3 + 5)], second[2][16];\n"
            "volatile __shared__ int third[32];\n"
            "extern __shared__ __align__(128) unsigned char fourth[];\n"
            "first[t] = second[t / 16][t % 16] = third[t] = fourth[t] = outside[t] = t;\n"
            "__syncthreads();\n"
            "const int i = 31 - t;\n"
            "p.c[i] = first[i] + second[i / 16][i % 16] + third[i] + fourth[i] + outside[i];",
            before="__shared__ float outside[32];",
            launch="1, 32, 32",
        ),
        5 * LANES,
    ),
    "every way to launch": (
        FILE.add(
            "p.c[t] *= 2;",
            before="template <int BY, class T>\n"
            "__global__ void add(T* to) { to[threadIdx.x] += BY; }",
            host='add<1, float><<<1, 32>>>(p.c); const char* text = "<<<";\n'
            "add<2> << <dim3(64 >> 6), 32, 0, p.stream>> > (p.c);\n"
            "float* c = p.c; void* arguments[] = {&c};\n"
            "cudaLaunchKernel(add<4, float>, 1, 32, arguments);",
        ),
        14 + 0 * LANES,
    ),
    "calls, recursion and pointers to functions": (
        FILE.add(
            "int own[4] = {1, 2, 3, 4}; p.c[t] = table[t % 2](t % 8, own + t % 4).y;",
            before="__device__ __noinline__ float2 fibonacci(int n, int* x) {\n"
            "  return {0, n < 2 ? n : fibonacci(n - 1, x).y + fibonacci(n - 2, x).y}; }\n"
            "__device__ __noinline__ float2 pointee(int, int* x) { return {0, float(*x)}; }\n"
            "__device__ float2 (*table[])(int, int*) = {fibonacci, pointee};",
        ),
        torch.tensor([0.0, 2, 1, 4, 3, 2, 8, 4]).repeat(4),
    ),
    "variables on the device": (
        FILE.add(
            "p.c[t] = weights[t % 2] * offsets[t % 2];",
            before="__constant__ float weights[2]; __device__ int offsets[2] = {3, 5};",
            host="const float given[] = {2, 4}; cudaMemcpyToSymbol(weights, given, sizeof given);",
        ),
        torch.tensor([6.0, 20]).repeat(16),
    ),
    "inline PTX with scopes, labels and expressions": (
        FILE.add(
            'for (int i = 0; i < 2; ++i) asm volatile("{ .reg.pred p; .reg .f32 x; .reg .u32 n;\\n"\n'
            '" mov.u32 n, 0; AGAIN: ld.global.L1::no_allocate.L2::128B.f32 x, [%0 + 4 * (1 - 1)];"\n'
            '" add.f32 x, x, 1.5; st.global.f32 [%0], x; add.u32 n, n, 1; /* twice */"\n'
            '" setp.lt.u32 p, n, 1 << 1; @p bra AGAIN; }" :: "l"(p.c + t) : "memory");'
        ),
        6 + 0 * LANES,
    ),
    "cp.async with a size or a predicate": (
        FILE.add(
            "__shared__ float4 s[32][2];\n"
            'asm volatile("cp.async.cg.shared.global.L2::128B [%0], [%1], 16, %2;"\n'
            '  "{ .reg .pred no; setp.eq.u32 no, %2, 0; cp.async.ca.shared.global [%0 + 16], [%1], 16, no; }"\n'
            '  "cp.async.wait_all;" :: "r"(shared_address(s[t])), "l"(p.b), "r"(t % 4 * 4) : "memory");\n'
            "p.c[t] = s[t][0].y + s[t][0].z + s[t][1].w;"
        ),
        torch.tensor([0.0, 3, 4, 6]).repeat(8),
    ),
    "named barriers": (
        FILE.add(
            "__shared__ float s[32];\n"
            "for (int i = 0; i < 3; ++i) {\n"
            '  if (t < 32) { asm volatile("bar.sync 1, 64;" ::: "memory"); p.c[t] += s[31 - t];\n'
            '    asm volatile("bar.arrive 2, 64;" ::: "memory"); continue; }\n'
            '  s[63 - t] = (t - 32) * i; asm volatile("bar.arrive 1, 64; bar.sync 2, 64;" ::: "memory");\n'
            "}",
            launch="1, 64",
        ),
        3 * LANES,
    ),
    "a switch": (
        FILE.add(
            "switch (t % 8) { case 0: p.c[t] = 1; break; case 1: p.c[t] = p.b[7]; break;\n"
            "case 2: atomicAdd(p.c + t, 3); case 3: p.c[t] += 2; break; case 5: p.c[t] = p.k; }"
        ),
        torch.tensor([1.0, 7, 5, 2, 0, 64, 0, 0]).repeat(4),
    ),
    "what is never reached": (
        FILE.add(
            'if (t > 99) asm("{ .reg .b32 x; vadd.s32.s32.s32 x, 1, 2; }"); p.c[t] = t;',
            host="if (p.m < 0) cudaDeviceReset();",
        ),
        LANES,
    ),
}


@pytest.mark.parametrize("what", RIGHT)
def test_it_runs(what):
    snippet, expected = RIGHT[what]
    assert torch.equal(snippet(), expected)


ATOMICS = FILE.add(
    "__shared__ int most;\n"
    "if (t == 0) most = 0;\n"
    "__syncthreads();\n"
    "atomicMax(&most, t);\n"
    "atomicAdd(&p.c[0], 1);\n"
    "atomicCAS((int*)&p.c[1], 0, __float_as_int(1));\n"
    "__syncthreads();\n"
    "if (t == 0) atomicAdd(&p.c[2], most);",
    launch="3, 64",
)


def test_atomics_in_shared_and_global_memory():
    assert ATOMICS(count=3).tolist() == [192, 1, 3 * 63]
    assert ATOMICS.trace(3, 1).select(space="global", op="atomic").lanes == 2 * 192 + 3


SPINS = FILE.add(
    "if (t == 0) while (atomicAdd(&p.c[1], 0) == 0) continue;\n"
    "if (t == 0 || t == 40) atomicAdd(&p.c[t / 40], 1);",
    launch="1, 64",
)


def test_a_thread_may_spin_until_another_warp_lets_it_go():
    assert SPINS(count=2).tolist() == [1, 1]


FUNCTIONS = FILE.add(
    "const float x = p.b[t] / 8;\n"
    "p.c[t] = expf(x) + tanhf(x) + erff(x) + sinf(1e6f * t) + logf(x + 1) + rsqrtf(x + 1) + powf(x, x);"
)


def test_the_math_library():
    x = LANES.double() / 8
    exact = x.exp() + x.tanh() + x.erf() + (8e6 * x).sin() + x.log1p() + (x + 1).rsqrt() + x**x
    torch.testing.assert_close(FUNCTIONS(), exact.float())


ROUNDS = {
    dtype: FILE.add(
        f"for (int i = t; i < p.n; i += 32) p.c[i] = __{name}2float(__float2{name}(p.b[i]));"
    )
    for name, dtype in [("half", torch.half), ("bfloat16", torch.bfloat16)]
}


@pytest.mark.parametrize("dtype", ROUNDS)
def test_rounding_to_16_bits_is_torchs(dtype):
    every = torch.arange(-(2**15), 2**15, dtype=torch.int16).view(dtype).float()
    ties = every[1:] / 2 + every[:-1] / 2
    values = torch.cat([every, ties, ties * (1 + 2**-23), torch.tensor([65520, 3.4e38, 1e-45])])
    expected = values.to(dtype).float()
    torch.testing.assert_close(ROUNDS[dtype](values), expected, rtol=0, atol=0, equal_nan=True)


PRINTS = FILE.add(
    'if (t == 3) printf("%d|%5.2f|%s|%lld|%x|100%%\\n", t, p.b[t], "b", -1ll << 40, 255);'
)


def test_printf_reaches_python(capsys):
    PRINTS()
    assert capsys.readouterr().out == "3| 3.00|b|-1099511627776|ff|100%\n"


LACKING = FILE.add('int x; asm("vadd.s32.s32.s32 %0, %1, %1;" : "=r"(x) : "r"(t)); p.c[t] = x;')
LACKING_ON_HOST = FILE.add("", host="cudaDeviceReset();")


def test_what_the_simulator_lacks_is_refused_by_name():
    with pytest.raises(
        ladder.Unsupported, match=f"lacks vadd.s32.s32.s32 at {LACKING.place('vadd')}"
    ):
        LACKING()
    with pytest.raises(ladder.Unsupported, match="lacks cudaDeviceReset, which snippet.cu calls"):
        LACKING_ON_HOST()


def test_what_nvcc_refuses_is_a_build_error_at_its_own_line():
    rung = edited(1, ("float acc = 0;", "float acc = atomicMax(p.c, 1.f);"))
    with pytest.raises(ladder.BuildError, match=r"edited.cu\(\d+\): error: .*atomicMax"):
        rung(torch.ones(1, 1), torch.ones(1, 1))


def test_a_file_with_no_entry_point():
    with pytest.raises(ladder.BuildError, match="must define `void gemm"):
        edited(1, ("void gemm", "void other"))(torch.ones(1, 1), torch.ones(1, 1))


def test_a_large_product_is_refused_before_anything_is_built(empty_cache):
    a = torch.ones(1, 1).expand(1024, 1024)
    with pytest.raises(ValueError, match="too large.*Move the tensors to a GPU"):
        ladder.rung(1)(a, torch.ones(1, 1).expand(1024, MAX_PRODUCT // 2**20 + 1))
    with pytest.raises(ValueError, match="too large"):
        ladder.rung(1).trace(512, 512, MAX_TRACED // 2**18 + 1)
    assert not empty_cache.exists()


def test_python_threads_may_simulate_at_once():
    def product(size):
        return ladder.rung(2 + size % 2)(torch.ones(40, size), torch.ones(size, 40))

    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(product, range(30, 46)))
    assert [each.unique().item() for each in results] == list(range(30, 46))
