"""Rung 19: the ladder in Triton.

A Triton program is a thread block, and its values are whole tiles. It says which tiles to multiply.
The compiler decides what each thread does: it coalesces and vectorises the loads, stages them in
swizzled shared memory, overlaps them with the math and picks the tensor cores' instruction.
"""

import triton
import triton.language as tl
from torch import Tensor

from ladder._triton.configs import as_configs

ARCH = "sm_80"
ALIGN = None  # it takes both strides of A and B, so it reads any view where it lies
TILES = [  # the last is for products too small to be worth a search, and fits every card
    {"BM": 128, "BN": 256, "BK": 64, "WARPS": 8, "STAGES": 3},
    {"BM": 128, "BN": 256, "BK": 64, "WARPS": 8, "STAGES": 4},
    {"BM": 128, "BN": 128, "BK": 64, "WARPS": 4, "STAGES": 3},
    {"BM": 64, "BN": 64, "BK": 64, "WARPS": 4, "STAGES": 3},
]


@triton.autotune(as_configs(TILES), key=["m", "n", "k"], cache_results=True)
@triton.jit
def triton_blocked(
    a, b, c, m, n, k, alpha, beta,
    a_row_stride, a_col_stride, b_row_stride, b_col_stride, c_row_stride,
    READS_C: tl.constexpr, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr,
):  # fmt: skip
    # This program's rows and columns of C. They have 64 bits, because row * stride may need them.
    tiles_across = tl.cdiv(n, BN)
    rows = (tl.program_id(0) // tiles_across * BM + tl.arange(0, BM)).to(tl.int64)[:, None]
    cols = (tl.program_id(0) % tiles_across * BN + tl.arange(0, BN)).to(tl.int64)[None, :]
    steps = tl.arange(0, BK)

    # One pointer for each element of the first tiles.
    a_pointers = a + rows * a_row_stride + steps.to(tl.int64)[None, :] * a_col_stride  # BM x BK
    b_pointers = b + steps.to(tl.int64)[:, None] * b_row_stride + cols * b_col_stride  # BK x BN

    acc = tl.zeros((BM, BN), dtype=tl.float32)
    for k0 in range(0, k, BK):
        # Past an edge the mask gives zero, which adds nothing to a sum.
        a_tile = tl.load(a_pointers, mask=(rows < m) & (steps[None, :] < k - k0), other=0.0)
        b_tile = tl.load(b_pointers, mask=(steps[:, None] < k - k0) & (cols < n), other=0.0)
        acc = tl.dot(a_tile, b_tile, acc)
        a_pointers += tl.cast(a_col_stride, tl.int64) * BK
        b_pointers += tl.cast(b_row_stride, tl.int64) * BK

    c_pointers = c + rows * c_row_stride + cols
    inside = (rows < m) & (cols < n)
    result = alpha * acc
    if READS_C:  # with beta = 0, C may hold NaN, and 0 * NaN is NaN
        result += beta * tl.load(c_pointers, mask=inside).to(tl.float32)
    tl.store(c_pointers, result.to(c.dtype.element_ty), mask=inside)


def gemm(
    kernel: triton.KernelInterface, a: Tensor, b: Tensor, c: Tensor, alpha: float, beta: float
) -> None:
    """`kernel` is the one above: autotuned, or held to one tile."""
    (m, k), n = a.shape, b.shape[1]

    def grid(tile: dict[str, int]) -> tuple[int]:
        return (triton.cdiv(m, tile["BM"]) * triton.cdiv(n, tile["BN"]),)

    strides = (*a.stride(), *b.stride(), c.stride(0))
    kernel[grid](a, b, c, m, n, k, alpha, beta, *strides, READS_C=beta != 0)
