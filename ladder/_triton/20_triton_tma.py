"""Rung 20: tensor descriptors.

A descriptor hands a tile's addresses and edges to TMA, so the pointers and masks of rung 19 are
gone. Three further steps each have a setting. `schedule` makes the programs persistent, and GROUP
orders their tiles, both as in rung 16. `activation` runs while the accumulators are in registers:
a kernel of its own would read all of C back and write it again.
"""

from typing import Any

import triton
import triton.language as tl
from torch import Tensor
from triton.tools.tensor_descriptor import TensorDescriptor

from ladder._product.layout import row_stride
from ladder._triton.activations import activated
from ladder._triton.configs import as_configs, sm_count

AFTER = 19
ARCH = "sm_90"
ALIGN = 16  # TMA needs the rows of A, B and C on multiples of this many bytes
TILES = [  # the last is for products too small to be worth a search, and fits every card
    {"BM": 128, "BN": 256, "BK": 64, "GROUP": 8, "WARPS": 8, "STAGES": 4},
    {"BM": 128, "BN": 128, "BK": 64, "GROUP": 8, "WARPS": 4, "STAGES": 5},
    {"BM": 64, "BN": 128, "BK": 64, "GROUP": 8, "WARPS": 4, "STAGES": 3},
]
SWITCHES = {
    "activation": ("none", "relu", "gelu", "silu"),
    "descriptors": ("host", "device"),
    "schedule": ("persistent", "tiles"),
}


@triton.jit
def grouped_corner(tile, m, n, BM: tl.constexpr, BN: tl.constexpr, GROUP: tl.constexpr):
    """Tiles run down GROUP rows before moving right, so those in flight share A and B in L2."""
    tiles_in_group = GROUP * tl.cdiv(n, BN)
    first_row = tile // tiles_in_group * GROUP
    height = tl.minimum(GROUP, tl.cdiv(m, BM) - first_row)  # the last group may be short
    place = tile % tiles_in_group
    return (first_row + place % height) * BM, place // height * BN


@triton.jit
def epilogue(c, row, col, acc, alpha, beta, READS_C: tl.constexpr, ACTIVATION: tl.constexpr):
    result = alpha * acc
    if READS_C:
        result += beta * c.load([row, col]).to(tl.float32)
    c.store([row, col], activated(result, ACTIVATION).to(c.dtype))


def set_block_shapes(call: dict[str, Any]) -> None:
    """A descriptor made on the host holds its block's shape, which the autotuner just chose."""
    if not call["DESCRIBE"]:
        call["a"].block_shape = [call["BM"], call["BK"]]
        call["b"].block_shape = [call["BK"], call["BN"]]
        call["c"].block_shape = [call["BM"], call["BN"] // 2]


# Reading C takes shared memory too, which changes which tiles fit.
@triton.autotune(as_configs(TILES, pre_hook=set_block_shapes), key=["m", "n", "k", "READS_C"])
@triton.jit(do_not_specialize=["m", "n", "k", "lda", "ldb", "ldc"])
def triton_tma(
    a, b, c, m, n, k, alpha, beta, lda, ldb, ldc,
    READS_C: tl.constexpr, ACTIVATION: tl.constexpr, DESCRIBE: tl.constexpr,
    BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr, GROUP: tl.constexpr,
):  # fmt: skip
    if DESCRIBE:  # a, b and c are pointers, and each program writes descriptors of its own
        a = tl.make_tensor_descriptor(a, [m, k], [lda, 1], [BM, BK])
        b = tl.make_tensor_descriptor(b, [k, n], [ldb, 1], [BK, BN])
        c = tl.make_tensor_descriptor(c, [m, n], [ldc, 1], [BM, BN // 2])

    # flatten makes one pipeline of both loops: the next tile loads while this one is stored.
    tiles = tl.cdiv(m, BM) * tl.cdiv(n, BN)
    for tile in tl.range(tl.program_id(0), tiles, tl.num_programs(0), flatten=True):
        row, col = grouped_corner(tile, m, n, BM, BN, GROUP)
        acc = tl.zeros((BM, BN), dtype=tl.float32)
        for step in range(tl.cdiv(k, BK)):
            acc = tl.dot(a.load([row, step * BK]), b.load([step * BK, col]), acc)

        # C leaves through shared memory. Half a tile at a time leaves room for one more stage.
        left, right = acc.reshape(BM, 2, BN // 2).permute(0, 2, 1).split()
        epilogue(c, row, col, left, alpha, beta, READS_C, ACTIVATION)
        epilogue(c, row, col + BN // 2, right, alpha, beta, READS_C, ACTIVATION)


def gemm(
    kernel: triton.KernelInterface, a: Tensor, b: Tensor, c: Tensor, alpha: float, beta: float,
    *, activation: str, descriptors: str, schedule: str,
) -> None:  # fmt: skip
    """`kernel` is the one above: autotuned, or held to one tile."""
    (m, k), n = a.shape, b.shape[1]

    def grid(tile: dict[str, int]) -> tuple[int]:
        tiles = triton.cdiv(m, tile["BM"]) * triton.cdiv(n, tile["BN"])
        waves = triton.cdiv(tiles, sm_count(c.device)) if schedule == "persistent" else 1
        return (triton.cdiv(tiles, waves),)  # the fewest programs that finish in that many

    def operand(matrix: Tensor) -> Tensor | TensorDescriptor:
        if descriptors == "device":
            return matrix
        return TensorDescriptor(matrix, list(matrix.shape), [row_stride(matrix), 1], [8, 8])

    kernel[grid](
        *map(operand, (a, b, c)), m, n, k, alpha, beta, *map(row_stride, (a, b, c)),
        READS_C=beta != 0, ACTIVATION=activation, DESCRIBE=descriptors == "device",
    )  # fmt: skip
