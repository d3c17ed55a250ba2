"""A table of text, for a terminal, for Markdown or for HTML."""

import io
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from html import escape

from rich import box
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text


@dataclass(frozen=True)
class Table:
    title: str
    columns: Sequence[str]  # one named like ">time" is aligned right
    rows: Sequence[Sequence[str]]  # a short one is filled out with empty cells

    @property
    def _sides(self) -> list[str]:
        return ["right" if column.startswith(">") else "left" for column in self.columns]

    @property
    def _cells(self) -> list[list[str]]:
        """The headings, and then each row."""
        heads = [column.removeprefix(">") for column in self.columns]
        return [[*row, *[""] * (len(heads) - len(row))] for row in (heads, *self.rows)]

    def __rich__(self) -> RichTable:
        heads, *rows = self._cells
        table = RichTable(title=Text(self.title, "bold"), title_justify="left", box=box.SIMPLE_HEAD)
        table.show_edge = table.pad_edge = False
        table.collapse_padding, table.min_width = True, len(self.title)
        for head, side in zip(heads, self._sides, strict=True):
            table.add_column(
                Text(head), justify="right" if side == "right" else "left", overflow="fold"
            )
        for row in rows:
            table.add_row(*map(Text, row))
        return table

    def text(self) -> str:
        """As a terminal shows it, but with no colour and no limit to its width."""
        printed = io.StringIO()
        Console(file=printed, width=1000, color_system=None, force_jupyter=False).print(self)
        return "\n".join(line.rstrip() for line in printed.getvalue().splitlines())

    def markdown(self) -> str:
        heads, *rows = ([cell.replace("|", "\\|") for cell in row] for row in self._cells)
        rules = ["--:" if side == "right" else ":--" for side in self._sides]
        lines = [f"| {' | '.join(row)} |" for row in (heads, rules, *rows)]
        return "\n".join([f"**{self.title}**", "", *lines] if self.title else lines)

    def html(self, *, marked: Collection[tuple[int, int]] = (), code: int | None = None) -> str:
        """`marked` has the row and column of each cell to highlight. Column `code` is source."""

        def cell(row: int, column: int, text: str) -> str:
            tag, style = (
                "th" if row < 0 else "td",
                f"text-align:{self._sides[column]};padding:2px 8px",
            )
            style += ";font-weight:bold;background:rgba(213,94,0,.25)" * ((row, column) in marked)
            content = (
                f"<code>{escape(text)}</code>" if row >= 0 and column == code else escape(text)
            )
            return f'<{tag} style="{style}">{content}</{tag}>'

        head, *rows = (
            f"<tr>{''.join(cell(row, *each) for each in enumerate(cells))}</tr>"
            for row, cells in enumerate(self._cells, -1)
        )
        body = f"<table><thead>{head}</thead><tbody>{''.join(rows)}</tbody></table>"
        return f"<p><b>{escape(self.title)}</b></p>{body}"
