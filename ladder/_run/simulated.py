"""Run or trace a CUDA kernel on CPU tensors, through the entry point that a GPU would use."""

import functools
from numbers import Integral

import torch
from torch import Tensor

from ladder._build.variant import Variant
from ladder._run.extension import Problem, describe
from ladder._run.kernel import Launch
from ladder._run.layout import padded_cols, readable, row_stride
from ladder._shapes import Shape
from ladder._sim.limits import check_size
from ladder._sim.program import Extent, Program, current_conditions
from ladder._sim.report import make_trace
from ladder._sim.trace import Trace

_program = functools.cache(Program)


def _extent(matrix: Tensor, align: int) -> Extent:
    """A rung that asks for aligned rows may read the zeros that fill out each one's last vector."""
    return Extent(matrix.shape[0], padded_cols(matrix, align), row_stride(matrix))


def _job(
    variant: Variant, a: Tensor, b: Tensor, c: Tensor, alpha: float, beta: float
) -> tuple[Problem, Shape, list[Extent]]:
    conditions, align = current_conditions(), variant.source.align
    problem = describe(a, b, c, alpha, beta, conditions.sm_count)
    extents = [_extent(a, align), _extent(b, align), _extent(c, 1)]
    if stride := conditions.row_stride:
        problem.lda = problem.ldb = problem.ldc = stride
        extents = [extent._replace(simulated_stride=stride) for extent in extents]
    return problem, (problem.m, problem.n, problem.k), extents


def launcher(variant: Variant) -> Launch:
    def launch(a: Tensor, b: Tensor, c: Tensor, alpha: float, beta: float) -> None:
        check_size((a.shape[0], b.shape[1], a.shape[1]), traced=False)
        a, b = readable(a, variant.source.align), readable(b, variant.source.align)
        _program(variant).run(*_job(variant, a, b, c, alpha, beta))

    return launch


def trace(variant: Variant, name: str, shape: Shape) -> Trace:
    for side, size in zip("mnk", shape, strict=True):
        if isinstance(size, bool) or not isinstance(size, Integral):
            raise TypeError(f"{side} must be an integer, not {type(size).__name__}")
        if size < 1:
            raise ValueError(f"{side} must be at least 1 for there to be anything to trace")
    m, n, k = map(int, shape)
    check_size((m, n, k), traced=True)
    ones = functools.partial(torch.ones, dtype=variant.dtype, device="cpu")
    a, b = (readable(matrix, variant.source.align) for matrix in (ones(m, k), ones(k, n)))
    c = ones(m, n)
    traced = _program(variant).trace(*_job(variant, a, b, c, 1.0, 0.0))
    defaults = variant.source.sizes({}, variant.arch)
    changes = (f" {key}={value}" for key, value in variant.settings if value != defaults.get(key))
    return make_trace(name + "".join(changes), (m, n, k), variant.dtype, traced)
