"""`ladder.scaled_mm`: an FP8 product, scaled by tensor, by row and column, or by block."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from ladder._build.declaration import FLOATS, FP8
from ladder._layers.common import check_sides, flops, hopper, written
from ladder._matmul.choice import choose, variant_of
from ladder._matmul.tiles import SCALED
from ladder._product.batch import View
from ladder._product.layout import one_product
from ladder._run.arguments import check_dense, has_derivative
from ladder._run.dispatch import TorchOperator
from ladder._run.launch import Launch
from ladder._run.operands import block_shapes, check_operand

_TYPES = {FP8: "e4m3", torch.float8_e5m2: "e5m2"}
_SCALES_DELAY = 0.4  # µs for a load of block scales, which are fetched only one step ahead


def scaled_mm(
    a: Tensor,
    b: Tensor,
    scale_a: Tensor,
    scale_b: Tensor,
    *,
    bias: Tensor | None = None,
    out_dtype: torch.dtype = torch.bfloat16,
    out: Tensor | None = None,
) -> Tensor:
    """`(a * scale_a) @ (b * scale_b) + bias` for FP8 matrices, as `torch._scaled_mm`. Hopper only.

    The scales are fp32, and their shapes say what they are for: one value each; (M, 1) and (1, N);
    or (M, K / 128) and (K / 128, N / 128), rounded up. A is best row-major and B column-major: any
    other layout is copied. It has no derivative.
    """
    operands = {"a": a, "b": b, "scale_a": scale_a, "scale_b": scale_b, "bias": bias}
    for name, tensor in operands.items():
        if tensor is not None or name != "bias":
            check_dense(name, tensor)
    _check_no_derivative(*operands.values())
    if a.dtype not in _TYPES or b.dtype not in _TYPES:
        raise TypeError(
            f"a and b must be {' or '.join(map(str, _TYPES))}, not {a.dtype} and {b.dtype}"
        )
    if out_dtype not in FLOATS:
        raise TypeError(f"out_dtype must be {', '.join(map(str, FLOATS))}, not {out_dtype!r}")
    if a.dim() != 2 or b.dim() != 2 or a.shape[1] != b.shape[0]:
        raise ValueError(f"a must be M×K and b K×N, not {tuple(a.shape)} and {tuple(b.shape)}")
    (m, k), n = a.shape, b.shape[1]
    check_sides((m, n, k), a.device)
    check_operand("b", b, [b.shape], b.dtype, a.device)
    for name, scale in (("scale_a", scale_a), ("scale_b", scale_b)):
        check_operand(name, scale, [scale.shape], torch.float32, a.device)
    if bias is not None:
        check_operand("bias", bias, [(n,)], out_dtype, a.device)
    arguments = *operands.values(), _scaling((m, n, k), scale_a, scale_b)
    if out is not None:
        return written(lambda c: _INTO.call(*arguments, c), (m, n), out_dtype, operands, out)
    product: Tensor = _FRESH.call(*arguments, out_dtype)
    return product


scaled_mm.__module__ = "ladder"


def _scaling(shape: tuple[int, int, int], scale_a: Tensor, scale_b: Tensor) -> str:
    (m, n, _), given = shape, (tuple(scale_a.shape), tuple(scale_b.shape))
    of_a, (deep, wide) = blocks = block_shapes(shape)
    if scale_a.numel() == 1 and scale_b.numel() == 1:
        return "tensor"
    if given == ((m, 1), (1, n)):
        return "row"
    if given == blocks or given == (of_a, (deep + -deep % 4, wide)):  # cuBLAS pads B's to 16 bytes
        return "block"
    raise ValueError(
        f"the scales have shapes {given[0]} and {given[1]}. They must hold one value each, or be "
        f"{(m, 1)} and {(1, n)} for rows and columns, or {blocks[0]} and {blocks[1]} for blocks"
    )


def _check_no_derivative(*operands: Tensor | None) -> None:
    for name, tensor in zip(("a", "b", "scale_a", "scale_b", "bias"), operands, strict=True):
        if tensor is not None and has_derivative(tensor):
            raise ValueError(f"scaled_mm has no derivative, but {name} requires one: detach it")


def _refusing(compute: Callable[..., Tensor], *arguments: Any) -> Tensor:
    """For a derivative that vmap or an exported graph hid from `scaled_mm`."""
    _check_no_derivative(*arguments[:5])
    return compute(*arguments)


def _empty(a: Tensor, b: Tensor, *others: Any) -> Tensor:
    return a.new_empty((a.shape[0], b.shape[1]), dtype=others[-1])


def _run(*arguments: Any) -> Tensor:
    _run_into(*arguments[:-1], c := _empty(*arguments))  # type: ignore[call-arg]
    return c


def _run_into(
    a: Tensor,
    b: Tensor,
    scale_a: Tensor,
    scale_b: Tensor,
    bias: Tensor | None,
    scaling: str,
    c: Tensor,
) -> None:
    if c.numel() == 0 or a.shape[1] == 0:
        c[:] = 0 if bias is None else bias
        return
    if scaling == "row":
        scale_a, scale_b = scale_a.contiguous(), scale_b.contiguous()
    others = {} if bias is None else {"bias": bias.contiguous()}
    launch = _launch(View.of(a), View.of(b), View.of(c), scaling, bias is not None)
    launch(a, b, c, 1, 0, scale_a=scale_a, scale_b=scale_b, **others)


@functools.lru_cache(maxsize=4096)
def _launch(a: View, b: View, c: View, scaling: str, has_bias: bool) -> Launch:
    gpu, product, blocks = hopper("scaled_mm", a.device), one_product(a, b, c), scaling == "block"
    tiles = [each for each in SCALED if not blocks or 256 % each.cols == 0]
    tile, schedule = choose(product, tiles, 1, gpu, least_step=_SCALES_DELAY * blocks)
    fused = [f"{scaling.upper()}_SCALES"] * (not blocks) + ["BIAS"] * has_bias
    if (a.dtype, b.dtype) != (FP8, FP8):
        fused.append(f'FP8_TYPES ".{_TYPES[a.dtype]}.{_TYPES[b.dtype]}"')
    variant = variant_of(tile, {"BLOCKS": blocks}, FP8, gpu.arch, tuple(fused), c.dtype)
    return Launch(variant, product, a.device, schedule)


_SCHEMA = "Tensor a, Tensor b, Tensor scale_a, Tensor scale_b, Tensor? bias, str scaling"
_FRESH = TorchOperator(
    f"scaled_mm({_SCHEMA}, ScalarType out_dtype) -> Tensor", _run, _empty, flops, _refusing
)
_INTO = TorchOperator(
    f"scaled_mm_out({_SCHEMA}, Tensor(a!) out) -> ()", _run_into, lambda *_: None, flops
)
