"""Versioned JSON files: run records and tuning results."""

import json
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from ladder._files import write_atomically

T = TypeVar("T")


def convert(content: object, kind: type[T]) -> T:
    """Parsed JSON as the dataclass that it was written from. A ValueError names the field."""
    import msgspec  # not before it is needed: running a kernel reads no such file

    try:
        return msgspec.convert(content, kind)
    except msgspec.ValidationError as error:
        raise ValueError(str(error)) from None


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(f"a number cannot be {text}")
    return number


@dataclass(frozen=True)
class Format:
    """One kind of file, and the newest version of it that this release knows."""

    kind: str
    version: int

    def read(self, path: Path) -> dict[str, Any]:
        """The file's content. Raises ValueError, naming the file, if it cannot be trusted."""
        try:
            content = json.loads(path.read_bytes(), parse_float=_finite, parse_constant=_finite)
        except OSError as error:
            raise ValueError(f"{path}: cannot read the {self.kind}: {error.strerror}") from None
        except (ValueError, RecursionError) as error:
            raise ValueError(f"{path}: the {self.kind} is truncated or damaged ({error})") from None
        if not isinstance(content, dict) or content.pop("format", None) != self.kind:
            raise ValueError(f"{path}: not a {self.kind}")
        version = content.pop("version", None)
        if not isinstance(version, int) or version < 1:
            raise ValueError(f"{path}: the {self.kind} has no valid format version")
        if version > self.version:
            raise ValueError(
                f"{path}: the {self.kind} is from a newer format (version {version}, and this "
                f"release reads up to {self.version}). Upgrade gemm-ladder to open it."
            )
        return content

    def write(self, path: Path, content: dict[str, Any]) -> None:
        """Write atomically. A file already there is replaced only if this release can read it."""
        if path.exists():
            self.read(path)
        whole = {"format": self.kind, "version": self.version, **content}
        write_atomically(path, json.dumps(whole, indent=1, allow_nan=False) + "\n")
