"""The tuning file: the tile sizes that `ladder tune` found best, one file per kind of card."""

import functools
import re
import warnings
from pathlib import Path
from typing import Any

import torch

from ladder._build.card import Card
from ladder._build.declaration import DTYPE_NAMES
from ladder._build.source import Settings, Source
from ladder._files import cache_dir
from ladder._formats import Format

_FORMAT = Format("tuning file", version=1)


def tuning_path(card: Card) -> Path:
    return cache_dir() / "tuning" / f"{re.sub(r'[^A-Za-z0-9]+', '-', card.name)}-{card.arch}.json"


def _key(source: Source, dtype: torch.dtype, digest: str) -> str:
    return f"{source.path.stem} {DTYPE_NAMES[dtype]} {digest}"


def read_tuning(card: Card) -> dict[str, dict[str, Any]]:
    """Every result kept for `card`. Raises ValueError if its file cannot be read."""
    path = tuning_path(card)
    results = _FORMAT.read(path).get("results") if path.exists() else {}
    if not isinstance(results, dict) or not all(map(_has_sizes, results.values())):
        raise ValueError(f"{path}: the tuning file is damaged (a result has no tile sizes)")
    return results


def _has_sizes(result: object) -> bool:
    best = result.get("best") if isinstance(result, dict) else None
    return isinstance(best, dict) and all(
        name.isidentifier() and isinstance(size, int) for name, size in best.items()
    )


def tuning_result(source: Source, dtype: torch.dtype, card: Card) -> dict[str, Any] | None:
    """The result for this very source: an edited kernel starts again from its defaults."""
    return read_tuning(card).get(_key(source, dtype, source.digest))


def save_tuning(source: Source, dtype: torch.dtype, card: Card, result: dict[str, Any]) -> None:
    """Keep `result`, whose "best" holds the tile sizes that the rung uses from now on."""
    results = read_tuning(card) | {_key(source, dtype, source.digest): result}
    _FORMAT.write(tuning_path(card), {"card": card.name, "results": results})
    tuned_settings.cache_clear()


@functools.cache
def tuned_settings(source: Source, dtype: torch.dtype, card: Card) -> Settings:
    if not source.is_tunable:
        return ()
    try:
        return _best_sizes(source, dtype, card)
    except ValueError as error:
        warnings.warn(f"{error}\nUsing the default tile sizes.", stacklevel=2)
        return ()


def _best_sizes(source: Source, dtype: torch.dtype, card: Card) -> Settings:
    result = tuning_result(source, dtype, card)
    if result is None:
        if any(key.startswith(_key(source, dtype, "")) for key in read_tuning(card)):
            raise ValueError(
                f"{source.path.stem} has changed since it was tuned. The result stays in "
                f"{tuning_path(card)}, and `ladder tune` searches again."
            )
        return ()
    best = tuple(sorted(result["best"].items()))
    if rule := source.constants(best, card.arch, dtype).broken_rule:
        raise ValueError(
            f"{tuning_path(card)}: the tuning file has sizes that {source.path.stem} cannot use "
            f"({rule})"
        )
    return best
