"""A kernel's file: what it declares about itself, and everything that it includes."""

import hashlib
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

import torch

from ladder._build.arch import Arch
from ladder._build.constants import Constants
from ladder._errors import BuildError
from ladder._files import INCLUDE

DTYPES = {"fp32": torch.float32, "fp16": torch.float16, "bf16": torch.bfloat16}
DTYPE_NAMES = {dtype: name for name, dtype in DTYPES.items()}
PRECISIONS = ("fma", "tf32", "split")
ENTRY = INCLUDE / "entry.cuh"

_COMMENT_OR_STRING = re.compile(r'//[^\n]*|/\*.*?\*/|("(?:\\.|[^"\\\n])*"|\'\\?.\')', re.S)
_SPACE_OR_STRING = re.compile(r'("(?:\\.|[^"\\\n])*")|\s+')
_INCLUDE = re.compile(r'^\s*#\s*include\s*(["<])([^">]+)[">]', re.M)
_DECLARATION = re.compile(r"^\s*LADDER_RUNG\(([^)]*)\)", re.M)
_DEFAULTS = {"types": "fp32", "precision": "fma", "arch": "sm_75", "align": "1"}

Stamp = tuple[int, int, int] | None


@dataclass(frozen=True, eq=False)
class Source:
    """A file as it was when read. `is_stale` tells when to read it again."""

    path: Path
    dtypes: tuple[torch.dtype, ...]
    precision: str  # how it multiplies fp32 operands
    arch: Arch  # the least architecture
    align: int  # the rows of A and B start and end on a multiple of this many bytes
    constants: Constants
    # Of the file and its headers, wherever they are installed.
    digest: str  # the code, which is all that a measurement depends on
    text_digest: str  # comments and layout too, which move the lines that a build names
    stamps: dict[str, Stamp]  # by path, for the file and its headers

    def is_stale(self) -> bool:
        return any(_stamp(path) != stamp for path, stamp in self.stamps.items())

    def sizes(self, settings: Mapping[str, int], arch: Arch) -> dict[str, int]:
        """The value of each constant of the file in a build for `arch`."""
        values = self.constants.values({**_built_in(arch), **settings})
        return {name: values[name] for name in self.constants.definitions if name in values}

    def broken_rule(self, settings: Mapping[str, int], arch: Arch) -> str | None:
        """Why the file would refuse these settings in a build for `arch`, if it would."""
        return self.constants.broken_rule({**_built_in(arch), **settings})


def _built_in(arch: Arch) -> dict[str, int]:
    return {"MAX_SHARED_BYTES": arch.shared_bytes}


def _stamp(path: str) -> Stamp:
    try:
        status = os.stat(path)  # noqa: PTH116 (every call of a rung comes here, and pathlib is slow)
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size, status.st_ino


def _code(content: bytes) -> str:
    """The text without its comments."""
    return _COMMENT_OR_STRING.sub(lambda m: m[1] or " ", content.decode("utf-8-sig", "replace"))


def _bare(code: str) -> str:
    """Without blank lines, indentation or alignment. A line's end can matter to a macro."""
    return _SPACE_OR_STRING.sub(lambda m: m[1] or ("\n" if "\n" in m[0] else " "), code).strip()


def digest_of(texts: Iterable[bytes]) -> str:
    return hashlib.sha256(b"\0".join(texts)).hexdigest()[:16]


def _read_with_headers(path: Path, found: dict[Path, tuple[Stamp, bytes]]) -> None:
    if path in found:
        return
    found[path] = _stamp(str(path)), path.read_bytes().replace(b"\r\n", b"\n")
    for bracket, name in _INCLUDE.findall(_code(found[path][1])):
        beside = path.parent / name
        if header := next(filter(Path.is_file, (beside, INCLUDE / name)), None):
            _read_with_headers(header.resolve(), found)
        elif bracket == '"':
            found[beside] = _stamp(str(beside)), b""  # writing it later counts as an edit


def _declared(code: str) -> dict[str, str]:
    fields = dict(_DEFAULTS)
    declaration = _DECLARATION.search(code)
    for item in declaration[1].split(",") if declaration and declaration[1].strip() else []:
        key, _, value = (part.strip() for part in item.partition("="))
        if key not in fields:
            raise ValueError(f"LADDER_RUNG has no field {key!r}. It has {', '.join(fields)}")
        fields[key] = value
    return fields


def _one_of(value: str, allowed: tuple[str, ...], field: str) -> str:
    if value not in allowed:
        raise ValueError(f"LADDER_RUNG's {field} cannot be {value!r}. Use {', '.join(allowed)}")
    return value


def read_source(path: Path) -> Source:
    """Read a kernel's file. No compiler is needed."""
    files: dict[Path, tuple[Stamp, bytes]] = {}
    try:
        _read_with_headers(path, files)
        _read_with_headers(ENTRY, files)
        code = _code(files[path][1])
        fields = _declared(code)
        types = [_one_of(t.strip(), tuple(DTYPES), "types") for t in fields["types"].split("|")]
        return Source(
            path=path,
            dtypes=tuple(DTYPES[name] for name in types),
            precision=_one_of(fields["precision"], PRECISIONS, "precision"),
            arch=Arch.parse(fields["arch"]),
            align=int(_one_of(fields["align"], ("1", "2", "4", "8", "16"), "align")),
            constants=Constants.parse(code),
            digest=digest_of(_bare(_code(text)).encode() for _, text in files.values()),
            text_digest=digest_of(text for _, text in files.values()),
            stamps={str(file): stamp for file, (stamp, _) in files.items()},
        )
    except OSError as error:
        raise BuildError(f"{error.filename}: {error.strerror}") from None
    except ValueError as error:
        raise BuildError(f"{path}: {error}") from None
