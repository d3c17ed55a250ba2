"""The end of each part: a kernel from a blank file."""

from pathlib import Path

import torch

from ladder.course.exercises import BlankExercise, Code

own_fp32 = BlankExercise(
    name="own_fp32",
    task="Write an fp32 kernel of your own design, without looking at the rungs. Any header may be "
    "included.",
    declaration="types = fp32, align = 16",
    rival=8,
    percent=90,
    solution=Code(8, name="own_fp32"),
    hints=(
        "Get a naive kernel through the check first, and keep it right as you change one thing at "
        "a time. `own_fp32.estimate(4096, 4096, 4096)` names what binds, and on which line.",
        "Choose the sizes on paper. A thread tile of 8 × 8 makes four FMAs for each float that it "
        "loads, and 256 such threads cover 128 × 128.",
        "Store A's tile transposed, so that both operands come from shared memory as `float4`. "
        "`align = 16` lets the loads from global memory be `float4` too.",
        "What is left is in the sizes and the layout: `print(own_fp32.trace(128, 128, 32))` shows "
        "bank conflicts, and `__launch_bounds__` sets how many blocks share an SM. If the estimate "
        "shows bytes spilled, ask for fewer. The order of the FMAs is worth a few percent too: "
        "`add_outer_product` has a good one.",
    ),
    explanation="This is rung 8, which is one design among many. Well-chosen sizes can stand in "
    "for its warp tiles, and so can a pipeline.",
)

own_fp16 = BlankExercise(
    name="own_fp16",
    task="Write an fp16 kernel of your own design, with fp32 accumulators, without looking at the "
    "rungs. Use `mma.sync`, or declare `arch = sm_90a` and use `wgmma`. Any header may be "
    "included.",
    declaration="types = fp16, arch = sm_80, align = 16",
    dtype=torch.float16,
    rival=13,
    percent=80,
    solution=Code(13, name="own_fp16"),
    hints=(
        "Start with one warp, one stage and one fragment, and pass the check. When a sum is wrong, "
        "the report names the term and the lines that loaded it.",
        "With `mma.sync` you need three things: a warp tile of about 64 × 64, a layout with no "
        "bank conflicts, and copies that run ahead. With `arch = sm_90a`, TMA and `wgmma` give the "
        "first two for less code.",
    ),
    explanation="This is rung 13, which runs on any card since Ampere. On Hopper, rung 14 passes "
    "too, and is shorter.",
)

past_the_roof = BlankExercise(
    name="past_the_roof",
    task="Write a kernel with fp32's accuracy that is faster than any made of FFMAs could be. Any "
    "header may be included, and `p.workspace<T>(count)` gives memory for a first pass.",
    declaration="types = fp32, precision = split, arch = sm_90a",
    rival=9,
    percent=150,
    solution=Code(Path(__file__).with_name("past_the_roof.cu")),
    hints=(
        "Count first. Three fp16 products at the `wgmma` roof take what share of the time of one "
        "fp32 product at the FFMA roof? What is left is your budget for all the rest.",
        "Split in a pass of its own, into matrices that TMA can read. Scale each row of A and each "
        "column of B by a power of two, found from its largest finite value.",
        "A stage holds four tiles. Start the high product from zeros in each stage, and give the "
        "cross terms accumulators of their own.",
    ),
    explanation="This is about the least that reaches the target. Rung 18 adds a producer warp, "
    "persistent blocks and clusters. It also has a fallback for a row whose values span more than "
    "fp16 can hold, on which this kernel loses the smallest.",
)

own_fp8 = BlankExercise(
    name="own_fp8",
    task="Write an FP8 kernel with block scales, of your own design, without looking at the "
    "rungs. Any header may be included. `p.b` is N × K, and the scales are as in chapter 24's "
    "exercise.",
    declaration="types = e4m3, arch = sm_90a, align = 16, b = column_major, operands = scales",
    dtype=torch.float8_e4m3fn,
    rival=24,
    percent=60,
    solution=Code(24, name="own_fp8"),
    hints=(
        "Get one warpgroup and one stage through the check first. A stage that is 128 deep has "
        "one scale for each row of A, and one for each 128 columns of B.",
        "Count registers before you choose a tile: a thread needs its accumulators and the partial "
        "sums of one `wgmma` at once. A tile of 128 × 128 asks too much of L2, and one of "
        "128 × 256 fits if its halves take turns with the partial sums.",
        "While one warpgroup promotes, the tensor cores need another's work. Give the block two "
        "consumers, and a producer that runs several stages ahead.",
    ),
    explanation="This is rung 24. Its clusters, its stores by TMA and fetching its scales a stage "
    "ahead each add a little, so start without them.",
)
