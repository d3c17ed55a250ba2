"""Chapter 20: cut a tile up in a language that cannot slice one."""

from collections.abc import Iterator
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from ladder.course.exercises import Function, PythonExercise, Verdict


class _Watch(TorchFunctionMode):
    """Notes each operation that Triton would not have."""

    def __init__(self) -> None:
        super().__init__()
        self.forbidden: set[str] = set()

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **kwargs or {})
        if func.__name__ == "unbind":
            if len(result) != 2 or not torch.equal(torch.stack(result, -1), args[0]):
                self.forbidden.add("unbind of anything but a last axis of 2")
        elif func.__name__ not in ("__get__", "reshape", "permute"):
            self.forbidden.add(func.__name__)
        return result


def _starter(tile: torch.Tensor) -> list[torch.Tensor]:
    """The tile's four quarters, from left to right."""

    def halves(part: torch.Tensor) -> tuple[torch.Tensor, ...]:
        rows, cols = part.shape
        return part.reshape(rows, cols // 2, 2).unbind(-1)  # TODO: which columns are these?

    return [quarter for half in halves(tile) for quarter in halves(half)]


def _solution(tile: torch.Tensor) -> list[torch.Tensor]:
    """The tile's four quarters, from left to right."""

    def halves(part: torch.Tensor) -> tuple[torch.Tensor, ...]:
        rows, cols = part.shape
        return part.reshape(rows, 2, cols // 2).permute(0, 2, 1).unbind(-1)

    return [quarter for half in halves(tile) for quarter in halves(half)]


def _judge(answer: Function) -> Iterator[Verdict]:
    tile = torch.arange(16 * 64).view(16, 64)
    with _Watch() as watch:
        found = answer(tile)
    right = len(found) == 4 and all(map(torch.equal, found, tile.chunk(4, dim=1)))
    start = f"the first starts {found[0].flatten()[:3].tolist()}" if found else "none"
    yield Verdict("the quarters of a 16 × 64 tile", right, start)
    others = ", ".join(sorted(watch.forbidden))
    yield Verdict("only operations that Triton has", not others, others or "no others")


quarters = PythonExercise(
    name="quarters",
    task="Cut a tile into four blocks of columns, so that it could leave a quarter at a time. Use "
    "only what Triton has: `shape`, `reshape`, `permute`, and `unbind(-1)` on a last axis of size "
    "2, which is Triton's `split`.",
    starter=_starter,
    solution=_solution,
    judge=_judge,
    hints=(
        "After `reshape(rows, cols // 2, 2)`, the last axis tells even columns from odd ones. You "
        "want the axis that tells left from right, and that is the slower one.",
        "Reshape to `(rows, 2, cols // 2)`, move the 2 to the end, and unbind it.",
    ),
    explanation="On the GPU these steps move no data. Each thread holds accumulators from every "
    "quarter, so the compiler only has to name different registers.",
)
