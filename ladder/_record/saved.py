"""The records on this machine: the shipped ones, and those that `make ladder` has left."""

import functools
import os
from pathlib import Path

from ladder._build.card import Card
from ladder._record.record import SHIPPED, Record, load_record

CHOSEN = "LADDER_RECORD"  # names a record to use in place of any other


@functools.cache
def _load(path: Path, modified: int) -> Record:
    return load_record(path)


def read(path: Path) -> Record:
    return _load(path, path.stat().st_mtime_ns if path.exists() else 0)


def shipped() -> list[Record]:
    """One for each card. The manual's figures and the chapters' experiments are the first's."""
    others = sorted(set(SHIPPED.parent.glob("*.json")) - {SHIPPED})
    return [read(path) for path in (SHIPPED, *others)]


def recorded() -> Record:
    """The record to show for whatever cannot be measured here."""
    return read(Path(os.environ.get(CHOSEN) or SHIPPED).expanduser())


def _runs() -> list[Path]:
    """The records that `make ladder` has left in this folder or one above it, newest first."""
    if os.environ.get(CHOSEN):
        return []
    found = [p for up in (Path.cwd(), *Path.cwd().parents) for p in up.glob("runs/*/record.json")]
    return sorted(found, key=lambda path: path.stat().st_mtime, reverse=True)


def of_card(card: Card | None) -> list[Record]:
    """The records made on a GPU of this model, the reader's own first."""
    if card is None:
        return []
    records = []
    for path in _runs():
        try:
            records.append(read(path))
        except ValueError:  # nobody asked for this run, so its damage need not stop a chapter
            continue
    records += [recorded()] if os.environ.get(CHOSEN) else shipped()
    this = card.name, str(card.arch)
    return [r for r in records if (r.machine.card, r.machine.arch) == this]
