"""How much work the simulator takes on."""

import math
from numbers import Integral

from ladder._shapes import Shape

MAX_PRODUCT = 1024**3
MAX_TRACED = 512**3
_LEAST_SIDE = 32  # a thin product still runs whole warps over whole tiles


def check_size(shape: Shape, *, traced: bool, products: int = 1) -> None:
    """Refuse, at once, what would keep the caller waiting for minutes."""
    limit = MAX_TRACED if traced else MAX_PRODUCT
    if products * math.prod(max(side, _LEAST_SIDE) for side in shape) > limit:
        advice = "A few tiles show every pattern." if traced else "Move the tensors to a GPU."
        batch = f"a batch of {products} products of " if products > 1 else ""
        raise ValueError(
            f"{batch}{'×'.join(map(str, shape))} is too large for the simulator, which "
            f"{'traces' if traced else 'runs CPU tensors'} up to M×N×K = {round(limit ** (1 / 3))}³"
            f" (a side counts as at least {_LEAST_SIDE}). {advice}"
        )


def checked_for_tracing(shape: Shape) -> Shape:
    for side, size in zip("mnk", shape, strict=True):
        if isinstance(size, bool) or not isinstance(size, Integral):
            raise TypeError(f"{side} must be an integer, not {type(size).__name__}")
        if size < 1:
            raise ValueError(f"{side} must be at least 1 for there to be anything to trace")
    m, n, k = map(int, shape)
    check_size((m, n, k), traced=True)
    return m, n, k


def step_limit(shape: Shape) -> int:
    """The instructions that a block's threads may run, together, before it is in an endless loop.

    That is several times what it would need to compute the whole product alone, on large tiles.
    """
    m, n, k = shape
    return 96 * max(m * n, 256 * 256) * (k + 64)
