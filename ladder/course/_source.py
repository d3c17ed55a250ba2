"""Show the very files that are built and timed."""

import ast
import difflib
import itertools
import re
import textwrap
from pathlib import Path

from ladder._files import CSRC, PACKAGE, SEARCH_PATH
from ladder._run.catalogue import rung
from ladder._run.rung import Rung
from ladder.course._text import Text, fenced, folded

Which = int | str | Rung  # a rung, or its number or name

_LEAD_IN = re.compile(r"\s*(//|template\b|#pragma unroll|# |@)")


def rung_of(which: Which) -> Rung:
    return which if isinstance(which, Rung) else rung(which)


def label_of(subject: Rung) -> str:
    """Its number and name, and the settings in which it differs from the ladder's own."""
    if subject.number is None:
        return subject.name
    default = rung(subject.number).config
    changed = (
        f"{key}={value}" for key, value in subject.config.items() if value != default.get(key)
    )
    return " ".join([str(subject.number), subject.name, *changed])


def _path(which: Which) -> Path:
    if not isinstance(which, str) or "." not in which:
        return rung_of(which).path
    for folder in (*SEARCH_PATH, CSRC, PACKAGE):
        if (folder / which).is_file():
            return folder / which
    raise ValueError(f"there is no file {which} in csrc/include/, csrc/ or the package")


def _shown_name(path: Path) -> str:
    for folder in (CSRC, PACKAGE):
        if path.is_relative_to(folder):
            return path.relative_to(folder.parent).as_posix()
    return path.name


def _link(path: Path) -> str:
    """Its name, which leads to the whole file from a chapter in notebooks/."""
    name = _shown_name(path)
    return f"`{name}`" if name == path.name else f"[`{name}`](../../{name})"


def _find(lines: list[str], text: str, first: int, path: Path) -> int:
    for index in range(first, len(lines)):
        if text in lines[index]:
            return index
    raise ValueError(f"no line of {_shown_name(path)} contains {text!r}")


def _end_of_cuda(lines: list[str], first: int) -> int:
    """The line that closes the statement, block or definition which starts on line `first`."""
    depth = 0
    for index in range(first, len(lines)):
        code = lines[index].partition("//")[0].rstrip()
        depth += sum(map(code.count, "({")) - sum(map(code.count, ")}"))
        if depth <= 0 and code.endswith((";", "}")):
            return index
    return len(lines) - 1


def _end_of_python(lines: list[str], first: int) -> int:
    nodes = ast.walk(ast.parse("\n".join(lines)))
    statements = [node for node in nodes if isinstance(node, ast.stmt) and node.lineno > first]
    return (min(statements, key=lambda node: node.lineno).end_lineno or len(lines)) - 1


def _closings(lines: list[str], first: int, last: int) -> list[str]:
    """The ends of the blocks that an excerpt leaves open, with a mark for what it leaves out."""
    code = (line.partition("//")[0] for line in lines)
    depths = [0, *itertools.accumulate(line.count("{") - line.count("}") for line in code)]
    shown: list[str] = []
    for depth in reversed(range(min(depths[first : last + 2]), depths[last + 1])):
        end = next((i for i in range(last + 1, len(lines)) if depths[i + 1] <= depth), None)
        if end is not None:
            indent = " " * (len(lines[end]) - len(lines[end].lstrip()) + 2)
            shown += [*[f"{indent}// ..."] * (end > last + 1), lines[end]]
            last = end
    return shown


def source(which: Which, *, start: str | None = None, end: str | None = None) -> Text:
    """A rung's file, or a header such as "ptx/cp_async.cuh", highlighted.

    `start` picks an excerpt: the statement, loop or function that begins on the first line with
    that text, and the comment above it. With `end`, it runs to the next line with that text.
    """
    path = _path(which)
    lines = path.read_text(encoding="utf-8").splitlines()
    is_python = path.suffix == ".py"
    first = 0 if start is None else _find(lines, start, 0, path)
    if end is not None:
        last = _find(lines, end, first, path)
    elif start is not None:
        last = (_end_of_python if is_python else _end_of_cuda)(lines, first)
    else:
        last = len(lines) - 1
    while first > 0 and _LEAD_IN.match(lines[first - 1]):
        first -= 1
    where = "" if start is None and end is None else f", lines {first + 1}–{last + 1}"
    closings = [] if is_python else _closings(lines, first, last)
    code = textwrap.dedent("\n".join([*lines[first : last + 1], *closings]))
    return Text(_link(path) + where, fenced(code, "python" if is_python else "cpp"))


def changes(before: str, after: str, *, context: int) -> str:
    """A unified diff with no file names, as Markdown."""
    lines = difflib.unified_diff(before.splitlines(), after.splitlines(), n=context, lineterm="")
    return fenced("\n".join(list(lines)[2:]), "diff")


def diff(which: Which, *, since: Which | None = None, context: int = 2, fold: bool = False) -> Text:
    """What a rung changes in the one that it follows, or in `since`. `fold` hides it at first."""
    after = rung_of(which)
    before = after.after if since is None else since
    if before is None and (after.number or 0) > 1:  # it starts again, so any rung is as good
        before = (after.number or 0) - 1
    if before is None:
        raise ValueError(f"no rung comes before {after.name}: name one with since=")
    paths = _path(before), after.path
    old, new = (path.read_text(encoding="utf-8") for path in paths)
    names = " → ".join(map(_link, paths))
    shown = Text(names, changes(old, new, context=context))
    return Text(folded("Show the diff", shown.markdown)) if fold else shown
