"""Chapter 7: say which tile sizes are legal, as rung 7's own static_asserts do."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import product

from ladder._build.arch import HOPPER
from ladder._measure.space import tunable_kernel
from ladder._run.catalogue import rung
from ladder.course.exercises import Function, PythonExercise, Verdict, agrees

_SIDES = (32, 64, 96, 128, 256)
_SIZES = {"BM": _SIDES, "BN": _SIDES, "BK": (8, 16, 24, 64), "TM": (2, 4, 12, 16), "TN": (4, 6, 8)}


def _starter(bm: int, bn: int, bk: int, tm: int, tn: int) -> bool:
    if bk % 4 or tm % 4 or tn % 4:  # sizes are whole vectors
        return False
    threads = (bm // tm) * (bn // tn)
    # The threads' tiles fill the block's tile exactly.
    # In each pass, every thread loads one vector. A pass covers whole rows of A's tile (bm × bk),
    # and a whole number of passes covers the tile. The same goes for B's (bk × bn).
    # A thread needs a register for each accumulator and 64 more. An SM has 65,536.
    # Both tiles fit 48 KiB, with 4 floats of padding on each row of A's transposed tile.
    return 32 <= threads <= 1024


def _solution(bm: int, bn: int, bk: int, tm: int, tn: int) -> bool:
    if bk % 4 or tm % 4 or tn % 4 or bm % tm or bn % tn:
        return False
    threads = (bm // tm) * (bn // tn)

    def shared_evenly(rows: int, cols: int) -> bool:
        rows_in_a_pass, left_over = divmod(threads, cols // 4)
        return left_over == 0 and rows % rows_in_a_pass == 0

    return (
        32 <= threads <= 1024
        and shared_evenly(bm, bk)
        and shared_evenly(bk, bn)
        and threads * (tm * tn + 64) <= 65536
        and (bm + 4 + bn) * bk * 4 <= 48 * 1024
    )


def _judge(answer: Function) -> Iterator[Verdict]:
    source = tunable_kernel(rung(7)).source
    by_rule = defaultdict(list)
    cases = list(product(*_SIZES.values()))
    found = source.constants_of((tuple(zip(_SIZES, each, strict=True)) for each in cases), HOPPER)
    for sizes, constants in zip(cases, found, strict=True):
        by_rule[constants.broken_rule].append(sizes)
    yield agrees("accepts what rung 7 accepts", answer, lambda *_: True, by_rule.pop(None))
    for rule, cases in by_rule.items():
        yield agrees(f"knows that {rule}", answer, lambda *_: False, cases)


is_legal = PythonExercise(
    name="is_legal",
    task="Finish `is_legal`, so that it returns `True` for exactly the sizes that rung 7 can run. "
    "Work from the comments rather than from the kernel's file. It is tried on many more sizes "
    "than the search uses, and not all of them are powers of two.",
    starter=_starter,
    solution=_solution,
    judge=_judge,
    hints=(
        "Add one rule at a time. Each row of the grade gives sizes that your function gets wrong, "
        "in the order of its arguments.",
        "A row of A's tile is `bk // 4` vectors. If that divides `threads`, one pass covers "
        "`threads // (bk // 4)` rows, and that number must divide `bm`.",
    ),
    explanation="It is tempting to ask only that the threads divide the number of vectors in a "
    "tile. But each thread keeps its column from pass to pass, so a pass must cover whole rows. "
    "The two rules can differ once a size is not a power of two, such as `bk = 24`.",
)
