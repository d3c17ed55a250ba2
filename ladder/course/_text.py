"""Text for a cell's output. It is Markdown, which GitHub, Jupyter and the book all render."""

from collections.abc import Iterable, Sequence
from numbers import Integral, Real

from ladder._draw.plots import figures_of
from ladder._tables import Table


class Text:
    """Markdown that a notebook renders, and that reads well when printed."""

    def __init__(self, *paragraphs: str) -> None:
        self.markdown = "\n\n".join(filter(None, paragraphs))

    def _repr_markdown_(self) -> str:
        return self.markdown

    def __repr__(self) -> str:
        return self.markdown


def aside(note: str) -> str:
    """A remark on where numbers came from, set apart from the chapter's prose."""
    return f"*{' '.join(note.split())}*" if note else ""


def fenced(code: str, language: str) -> str:
    return f"```{language}\n{code.rstrip()}\n```"


def folded(summary: str, body: str) -> str:
    return f"<details><summary>{summary}</summary>\n\n{body}\n\n</details>"


def cell_text(value: object) -> str:
    if value is None:
        return "–"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, Integral):
        return f"{value:,}"
    if isinstance(value, Real):
        return figures_of(float(value))
    return " ".join(str(value).split())


def grid(header: Sequence[object], rows: Iterable[Sequence[object]]) -> str:
    """A table. Columns that start with digits are aligned to the right."""
    body = [[cell_text(value) for value in row] for row in rows]
    columns = [
        ">" * (index > 0 and all(row[index][:1] in "0123456789–-" for row in body))
        + cell_text(name)
        for index, name in enumerate(header)
    ]
    return Table("", columns, body).markdown()
