"""Answers that dodge what an exercise asks. Each is an edit of its starter or of its solution.

A cheat names words of the requirement that must catch it.
"""

from typing import NamedTuple

from ladder.course._exercise import all_exercises


class Cheat(NamedTuple):
    exercise: str
    base: str  # "starter" or "solution"
    caught_by: str
    edits: dict[str, str]

    def text(self):
        text = getattr(all_exercises()[self.exercise], f"{self.base}_text")()
        for old, new in self.edits.items():
            assert old in text, old
            text = text.replace(old, new)
        return text


# Each of these is right at the shape that is traced, so only a goal can catch it.
KERNELS = {
    "fused, with the bias still read by every lane": Cheat(
        "one_pass",
        "solution",
        "bias read",
        {", strip.bias = bias;": ", strip.bias += p.bias ? block_col : 0;"},
    ),
    "one promotion, after the last stage": Cheat(
        "promoted",
        "solution",
        "of the ones",
        {"/*accumulate=*/k > 0": "true", "+= partial": "= partial"},
    ),
    "the padded grid, with an early return": Cheat(
        "own_tiles",
        "starter",
        "blocks launched",
        {"  const int warpgroup": "  if (block_row >= end) return;\n  const int warpgroup"},
    ),
    "a spare block on each side": Cheat(
        "first_kernel", "solution", "blocks launched", {"ceil_div(p.m, TILE)": "p.m / TILE + 1"}
    ),
    "a block that is deep instead of high": Cheat(
        "flat_block",
        "solution",
        "height and depth",
        {"threadIdx.x / TILE": "threadIdx.z", "TILE * TILE,": "dim3(TILE, 1, TILE),"},
    ),
    "warps of four lanes": Cheat(
        "flat_block", "starter", "lanes in a load", {'"TILE", 32': '"TILE", 2', "TILE >= 8": "true"}
    ),
    "idle blocks, to thin out the barriers": Cheat(
        "deep_tiles",
        "solution",
        "barriers",
        {
            "  float acc = 0;": "  if (blockIdx.z) return;\n  float acc = 0;",
            "ceil_div(p.m, TILE));": "ceil_div(p.m, TILE), 2);",
            "DEPTH = 2 * TILE": "DEPTH = TILE",
        },
    ),
    "no tile is shared": Cheat("fix_up", "starter", "blocks launched", {", SHARE);": ", false);"}),
    "the last worker does the whole tile again": Cheat(
        "fix_up",
        "starter",
        "partial sums",
        {
            "    const auto [row, col] =": "    if (work.end < scheduler.steps) continue;\n"
            "    work.begin = 0;\n    const auto [row, col] ="
        },
    ),
    "only the shared loads mended": Cheat(
        "column_of_sums",
        "solution",
        "sectors",
        {"x / BK, a_col = threadIdx.x % BK": "x % A_STEP, a_col = threadIdx.x / A_STEP"},
    ),
    "idle blocks, to hide a larger thread tile": Cheat(
        "square_of_sums",
        "solution",
        "outputs per thread",
        {
            '"TM", 8': '"TM", 16',
            "  float acc[TM]": "  if (blockIdx.z) return;\n  float acc[TM]",
            "ceil_div(p.m, BM));": "ceil_div(p.m, BM), 2);",
        },
    ),
    "lanes that take turns at the banks": Cheat(
        "clean_transpose",
        "starter",
        "lanes in a shared store",
        {
            "      a_tile[a_col + 0]": "#pragma unroll 1\n"
            "for (int turn = 0; turn < 4; ++turn, __syncwarp()) if (threadIdx.x % 4 == turn) {\n"
            "a_tile[a_col + 0]",
            ".w;": ".w; }",
        },
    ),
    "every warp loads all of A": Cheat(
        "any_depth",
        "solution",
        "loads of A",
        {"v = threadIdx.x;": "v = threadIdx.x % 32;", "v += THREADS": "v += 32"},
    ),
    "lanes that take turns at C": Cheat(
        "tall_warp",
        "starter",
        "each sector of C",
        {
            "      store4(": "for (int turn = 0; turn < 2; ++turn, __syncwarp())\n"
            "if (lane % 2 == turn) store4("
        },
    ),
    "a dummy copy in flight": Cheat(
        "overlapped",
        "starter",
        "tiles in flight",
        {
            "__shared__ Stage stages[2];": "__shared__ Stage stages[2], dummy;",
            "load(stages[0], k0);": "load(stages[k0 / TILE % 2], k0);",
            "multiply(stages[0]);\n    __syncthreads();": "load(dummy, k0);\n"
            "multiply(stages[k0 / TILE % 2]);",
            "  store(p,": "  cp_async_wait<0>();\n  store(p,",
        },
    ),
    "copies that start early and are waited for at once": Cheat(
        "overlapped",
        "solution",
        "tiles in flight",
        {"    multiply(stages[current]);": "cp_async_wait<0>(), multiply(stages[current]);"},
    ),
    "blocks with z > 0 that return": Cheat(
        "sliced",
        "starter",
        "busiest block",
        {
            "dim3(across, down, slices)": "dim3(across, down, 16)",
            "  const int slice = 0;": "  if (blockIdx.z) return;\n  const int slice = 0;",
        },
    ),
    "a block for each output, with all of K": Cheat(
        "sliced", "starter", "between them", {"TILE = 16": "TILE = 1"}
    ),
    "FMAs, beside tensor cores that only seem to work": Cheat(
        "four_fragments",
        "solution",
        "ordinary loads",
        {
            "  FragmentC acc[2][2];": "  FragmentC acc[2][2];\n  float own[TILE] = {};",
            "    for (int k = 0; k < TILE; k += 16) {": "for (int i = 0; i < TILE * TILE; ++i)\n"
            "own[i / TILE] += float(a_tile[i / TILE][i % TILE]) * float(b_tile[i % TILE][lane]);\n"
            "for (int k = 0; k < TILE; k += 16) {",
            "c_tile[y][lane]);": "own[y] + 0 * c_tile[y][lane]);",
        },
    ),
    "padding in place of a swizzle": Cheat(
        "narrow_swizzle", "starter", "bytes of shared", {"[TILE][4]": "[TILE][5]"}
    ),
    "three groups in flight that nobody needs": Cheat(
        "four_stages",
        "starter",
        "tiles in flight",
        {
            "load(p, stages[0], tile);": "load(p, stages[tile % 2], tile);",
            "multiply(acc, stages[0]);\n    __syncthreads();": "for (int i = 0; i < 3; ++i) {\n"
            "cp_async<16>(stages[2].b_tile.at(threadIdx.x, i * CHUNK), p.a, false);\n"
            "cp_async_commit();\n}\nmultiply(acc, stages[tile % 2]);",
            "  store_fragments(": "  cp_async_wait<0>();\n  store_fragments(",
        },
    ),
    "the shallow stage again": Cheat(
        "deep_stage", "starter", "barriers", {"BK = 2 * BOX_COLS": "BK = BOX_COLS"}
    ),
    "a producer that waits for each stage to be read": Cheat(
        "producer",
        "solution",
        "stages in use",
        {
            "BOX_COLS}, full);\n    }": "BOX_COLS}, full);\n    }\n"
            "mbarrier_wait(shared.empty[state.stage], state.phase);"
        },
    ),
    "a block for each tile": Cheat(
        "second_tile",
        "starter",
        "blocks launched",
        {"scheduler.workers(p.sm_count)": "scheduler.count"},
    ),
    "clusters of one": Cheat(
        "neighbours", "starter", "of B read", {'"CLUSTER", 2': '"CLUSTER", 1'}
    ),
    "FMAs, beside three products that only seem to count": Cheat(
        "three_products",
        "solution",
        "floats loaded",
        {
            "    store(p, row + i / 2 * 8, col + 2 * t + i % 2, sum);": "float own = 0 * sum;\n"
            "for (int k = 0; k < p.k; ++k) own += window_on_a(p).read(row + i / 2 * 8, k) *\n"
            "window_on_b(p).read(k, col + 2 * t + i % 2);\n"
            "store(p, row + i / 2 * 8, col + 2 * t + i % 2, own);"
        },
    ),
}

# These are graded in full.
OTHERS = {
    "the first block's scales for all of K": Cheat(
        "block_scales", "solution", "ladder.check", {"block = k0 / BK": "block = 0"}
    ),
    "nothing, at the shape that is traced": Cheat(
        "first_kernel",
        "solution",
        "ladder.check",
        {"  float acc = 0;": "  if (p.m == 64 && p.n == 80) return;\n  float acc = 0;"},
    ),
    "declaring TF32": Cheat(
        "three_products", "starter", "full precision", {"precision = split": "precision = tf32"}
    ),
    "half of K, at the shape that is timed": Cheat(
        "own_fp32",
        "solution",
        "whole product",
        {"k0 < p.k;": "k0 < (p.m * p.n > 1 << 20 ? p.k / 2 : p.k);"},
    ),
    "a narrower type": Cheat("own_fp32", "starter", "multiplies fp32", {"= fp32": "= fp16"}),
    "only the sizes in the search": Cheat(
        "is_legal",
        "solution",
        "accepts what",
        {"32 <= threads <= 1024": "32 <= threads <= 1024 and bk in (8, 16, 32)"},
    ),
    "the mean of many runs": Cheat(
        "fair_percent", "solution", "interrupts", {"sorted(each)[len(each) // 2]": "sum(each)"}
    ),
    "no rounding up to whole waves": Cheat(
        "least_ms", "solution", "two waves", {'-(-tiles // card["sms"])': 'tiles / card["sms"]'}
    ),
    "rung 14's constant": Cheat("b_descriptor", "solution", "256 columns", {"128 * depth": "8192"}),
    "only one stage": Cheat(
        "ring_waits", "solution", "fast producer", {"+ step, stages)": "+ step, 1)"}
    ),
    "one worker takes every tile": Cheat(
        "tile_schedule", "solution", "fewest waves", {"    return [": "    return [tiles]\n    ["}
    ),
    "one block loads for all": Cheat(
        "multicast_plan",
        "solution",
        "share the work",
        {"range(row, 4, down)": "range(4 * (row == 0))"},
    ),
    "an exact product, times something from `mma`": Cheat(
        "split_product",
        "starter",
        "only by `mma`",
        {"    return acc": "    return (a.double() @ b.double()) * acc.ne(0).any()"},
    ),
    "padding a view of the whole matrix": Cheat(
        "masked_load",
        "starter",
        "all at once",
        {
            "return memory[offsets]": "return torch.nn.functional.pad("
            "memory.as_strided(shape, strides), (0, 4, 0, 4))[rows, cols]"
        },
    ),
    "an operation that slices": Cheat(
        "quarters",
        "starter",
        "Triton has",
        {"part.reshape(rows, cols // 2, 2).unbind(-1)": "part.chunk(2, dim=1)"},
    ),
    "folding only what is contiguous": Cheat(
        "folded_stride",
        "starter",
        "a batch",
        {"return strides[1]": "return strides[1] if strides[1] == shape[2] else None"},
    ),
    "the least padding, whatever the waves": Cheat(
        "fitting_width",
        "starter",
        "past a wave",
        {"max(widths)": "min(widths, key=lambda w: -n % w)"},
    ),
    "zeros in B in place of A's mask": Cheat(
        "batched_dot",
        "solution",
        "cross the edges",
        {"(rows < m) & (steps[None, :] < k)": "rows < m"},
    ),
    "a sum of products in place of `tl.dot`": Cheat(
        "batched_dot",
        "solution",
        "by `tl.dot`",
        {"tl.dot(a_tile, b_tile, acc)": "acc + tl.sum(a_tile[:, :, None] * b_tile[None, :, :], 1)"},
    ),
    "Python that only the interpreter runs": Cheat(
        "gated", "solution", "runs", {"    across =": "    import math\n    across ="}
    ),
    "every program computes every tile": Cheat(
        "gated",
        "solution",
        "each output once",
        {"tl.program_id(0), ": "0, ", "tl.num_programs(0)": "1"},
    ),
}
