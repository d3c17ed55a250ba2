"""Fit the prices in ladder/_matmul/costs.json.

    python scripts/fit_costs.py time SEED FILE    on Hopper: time the options for drawn problems
    python scripts/fit_costs.py fit FILE...       anywhere: fit the prices to such times

The record's problems come from another seed, and its decoding and batched shapes are never fitted.
"""

import json
import random
import statistics
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import torch

from ladder._build import nvcc
from ladder._build.card import SIMULATED_CARD, card
from ladder._build.declaration import DTYPES
from ladder._build.variant import Variant
from ladder._matmul import cost, tiles
from ladder._matmul.choice import Choice, layouts, options, variant_of
from ladder._measure.suite_shapes import Problem, drawn
from ladder._measure.timer import Staged, Stopwatch
from ladder._product.batch import Products, View, as_products
from ladder._run.launch import Launch, Schedule

FAMILIES = {
    "bf16": ("bf16", (*tiles.WGMMA, *tiles.SMALL_FMA[-1:])),
    "e4m3": ("e4m3", tiles.SCALED),
    "tf32": ("fp32", tiles.TF32),
    "split": ("fp32", tiles.SPLIT),
    "fma": ("fp32", tiles.FMA),
    "mma": ("bf16", tiles.MMA),
}
LIKELY, OTHERS = 24, 8  # options timed for a problem: the best by today's prices, and any others


class Case(NamedTuple):
    family: str
    problem: Problem

    @property
    def dtype(self) -> torch.dtype:
        return DTYPES[FAMILIES[self.family][0]]

    def products(self) -> Products:
        a, b = self.problem.operands(self.dtype, torch.device("meta"))
        c = a.new_empty(*a.shape[:-1], b.shape[-1])
        products = as_products(View.of(a), View.of(b), View.of(c))
        assert products is not None
        return products


def cases(seed: int) -> Iterator[Case]:
    draw = random.Random(seed)

    def side(low: float, high: float, multiple: int) -> int:
        return max(round(2 ** draw.uniform(low, high) / multiple), 1) * multiple

    def decoding(count: int, tokens: tuple[int, int, int] = (0, 8, 1)) -> list[Problem]:
        return [
            Problem((side(*tokens), side(10, 15, 128), side(10, 14.5, 128)), "NT")
            for _ in range(count)
        ]

    def batches(count: int) -> Iterator[Problem]:
        for _ in range(count):
            m, n, k = (side(4, draw.choice((7, 11)), draw.choice((1, 16, 16))) for _ in range(3))
            size = min(side(22, 26, 1) // (m * k + k * n + m * n), 2**34 // (m * n * k))
            yield Problem((m, n, k), draw.choice(("NN", "NT")), max(size, 2))

    problems = {
        "bf16": [*drawn(seed, 130, 64), *drawn(seed, 130, 8), *decoding(50), *batches(50)],
        "e4m3": [
            each._replace(layout="NT")
            for each in (*drawn(seed, 110, 128), *decoding(30), *decoding(70, (6, 9, 16)))
        ],
        "tf32": [*drawn(seed, 80, 64, 4e11), *batches(10)],
        "split": [*drawn(seed, 80, 4, 2e11), *batches(50), *decoding(8)],
        "fma": [*drawn(seed, 70, 4, 6e10), *batches(25), *decoding(10)],
        "mma": [each._replace(layout="NT") for each in (*drawn(seed, 20, 64, 1e11), *decoding(8))],
    }
    return (Case(family, each) for family in problems for each in problems[family])


def _tried(case: Case, draw: random.Random) -> list[tuple[Choice, Variant]]:
    products, size, gpu = case.products(), case.dtype.itemsize, card(0)
    times = {
        each: cost.estimate(
            cost.amounts(products, *each, size, gpu.sm_count), cost.prices(each.tile)
        )
        for each in options(products, FAMILIES[case.family][1], size, gpu.sm_count)
    }
    ranked = sorted(times, key=times.__getitem__)
    others = [each for each in ranked[LIKELY:] if times[each] < 2.5 * times[ranked[0]]]
    return [
        (each, variant_of(each.tile, layouts(products, each.tile, size), case.dtype, gpu.arch))
        for each in (*ranked[:LIKELY], *draw.sample(others, min(OTHERS, len(others))))
    ]


def time_options(seed: int, path: Path) -> None:
    draw, device, watch = random.Random(seed), torch.device("cuda", 0), Stopwatch()
    tried = {case: _tried(case, draw) for case in cases(seed)}
    variants = list({variant for some in tried.values() for _, variant in some})
    errors = dict(zip(variants, nvcc.make(list(map(nvcc.for_gpu, variants))), strict=True))
    print(*filter(None, errors.values()), sep="\n", file=sys.stderr)
    tried = {case: [x for x in some if not errors[x[1]]] for case, some in tried.items()}
    with path.open("w") as file:
        for case, some in tried.items():
            (a, b), products = case.problem.operands(case.dtype, device), case.products()
            c = a.new_empty(*a.shape[:-1], b.shape[-1], dtype=some[0][1].output)
            draw.shuffle(some)
            launches = [Launch(variant, products, device, each.schedule) for each, variant in some]
            calls = [lambda launch=launch, a=a, b=b, c=c: launch(a, b, c) for launch in launches]
            # Each follows a call of its own, as in a model, so that its code is in the caches.
            warm = [Staged(call, call, id) for call in calls]
            rounds = [watch.time(warm, flushes=1)[0] for _ in range(3)]
            times = [
                (each.tile.name, each.schedule, round(1e6 * statistics.median(seconds), 2))
                for (each, _), *seconds in zip(some, *rounds, strict=True)
            ]
            print(json.dumps([case.family, case.problem, times]), file=file, flush=True)


def _fit_file(rows: Sequence[tuple[str, cost.Amounts, int, float, float]], before: Any) -> Any:
    """Least squares on the logarithm of the time, with most weight on options that nearly won."""
    names, shared = list(before)[1:], list(before["all"])
    x = cost.Amounts(*torch.tensor([row[1] for row in rows], dtype=torch.float64).T)
    which = torch.tensor([names.index(row[0]) for row in rows])
    problem = torch.tensor([row[2] for row in rows])
    measured, best = torch.tensor([row[3:] for row in rows]).T
    weight = ((best / measured) ** 3).double()
    starts = (
        torch.tensor([[before[name][each] for each in cost.OWN_PRICES] for name in names]).log(),
        torch.tensor([before["all"][each] for each in shared]).log(),
    )
    own, common = (each.clone().requires_grad_() for each in starts)
    optimiser = torch.optim.Adam([own, common], lr=0.08)
    slowing = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, steps := 600)
    for _ in range(steps):
        price = dict(
            zip((*cost.OWN_PRICES, *shared), (*own.exp()[which].T, *common.exp()), strict=True)
        )
        error = (cost.estimate(x, price) / measured).log()
        # An error that all of a problem's options share changes no choice, so it counts for less.
        shared_error = (problem.bincount(weight * error.detach()) / problem.bincount(weight))[
            problem
        ]
        misfit = (weight * ((error - 0.8 * shared_error) ** 2 + 1e-3).sqrt()).sum()
        drift = ((own - starts[0]) ** 2).sum() + ((common - starts[1]) ** 2).sum()
        optimiser.zero_grad()
        (misfit + 0.003 * drift).backward()  # a price that no timing bears on stays where it was
        optimiser.step()
        slowing.step()
    print(f"{names[0].split()[0]}: {len(rows)} times, median error {error.abs().median():.1%}")

    def named(keys: Sequence[str], logs: torch.Tensor) -> dict[str, float]:
        return {key: float(f"{x:.4g}") for key, x in zip(keys, logs.exp().tolist(), strict=True)}

    return {"all": named(shared, common)} | {
        name: named(cost.OWN_PRICES, own[i]) for i, name in enumerate(names)
    }


def fit(paths: Sequence[Path]) -> None:
    by_name = {tile.name: tile for _, some in FAMILIES.values() for tile in some}
    rows = defaultdict(list)
    lines = (line for path in paths for line in path.read_text().splitlines())
    for number, line in enumerate(lines):
        family, (shape, *others), times = json.loads(line)
        case = Case(family, Problem(tuple(shape), *others))
        products, best = case.products(), min([each[2] for each in times])
        for name, schedule, time in times:
            tile, size = by_name[name], case.dtype.itemsize
            amounts = cost.amounts(
                products, tile, Schedule(*schedule), size, SIMULATED_CARD.sm_count
            )
            rows[tile.file].append((name, amounts, number, time, best))
    fitted = json.loads(cost.COSTS.read_bytes())
    fitted |= {file: _fit_file(some, fitted[file]) for file, some in rows.items()}
    texts = {
        file: ",\n".join(
            f"  {json.dumps(k, ensure_ascii=False)}: {json.dumps(v)}" for k, v in some.items()
        )
        for file, some in fitted.items()
    }
    cost.COSTS.write_text(
        "{\n" + ",\n".join(f' "{file}": {{\n{text}\n }}' for file, text in texts.items()) + "\n}\n",
        "utf-8",
    )


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["time", seed, file] if seed.isdigit():
            time_options(int(seed), Path(file))
        case ["fit", *files] if files:
            fit(list(map(Path, files)))
        case _:
            sys.exit(__doc__)
