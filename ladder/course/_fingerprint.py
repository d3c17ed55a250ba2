"""What an experiment's result depends on, besides the card and its kernels' source."""

import dis
import hashlib
import inspect
import re
from collections.abc import Callable, Iterator, Sequence
from types import CodeType, FunctionType

import torch

from ladder._run.rung import Rung, kernel_of

_OPERATOR = re.compile(r"ladder\.(matmul|linear|scaled_mm|grouped_mm)")


def _text_of(function: Callable[..., object]) -> str:
    try:
        return "".join(inspect.getsource(function).split())
    except OSError:  # typed at a prompt that keeps no source
        return ""


def _globals_read(code: CodeType) -> Iterator[str]:
    yield from (each.argval for each in dis.get_instructions(code) if each.opname == "LOAD_GLOBAL")
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _globals_read(inner)


def _described(value: object, module: str, seen: tuple[int, ...] = ()) -> object:
    """Settings, plain data and the notebook's own functions. Anything else counts as None."""
    if id(value) in seen:
        return None
    seen = (*seen, id(value))
    match value:
        case Rung():
            return value.name, sorted(kernel_of(value).settings)
        case dict():
            return [_described(item, module, seen) for item in value.items()]
        case list() | tuple() | range():
            return [_described(item, module, seen) for item in value]
        case FunctionType() if value.__module__ == module:
            names = sorted({*_globals_read(value.__code__)} & value.__globals__.keys())
            read = [value.__globals__[name] for name in names]
            enclosed = inspect.getclosurevars(value).nonlocals
            return _text_of(value), _described([read, enclosed], module, seen)
    return value if isinstance(value, int | float | str | torch.dtype) else None


def only_benches(function: Callable[..., object]) -> bool:
    """Whether it asks nothing of a GPU but `quick_bench`."""
    text = _text_of(function)
    return "quick_bench(" in text and "cuda" not in text


def calls_an_operator(function: Callable[[], object]) -> bool:
    return bool(_OPERATOR.search(repr(_described(function, function.__module__))))


def fingerprint(function: Callable[[], object], rungs: Sequence[Rung]) -> str:
    """A digest of its code and, after a colon, one of the settings and values that it reads."""
    parts = _text_of(function), repr(_described([rungs, function], function.__module__))
    return ":".join(hashlib.sha256(part.encode()).hexdigest()[:16] for part in parts)
