"""A highlighted page for each source file that the book links to, in place of a download."""

import re
from collections.abc import Iterator
from pathlib import Path

from docutils import nodes
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import CudaLexer, PythonLexer
from sphinx import addnodes
from sphinx.application import Sphinx

_LINES = re.compile(r", lines (\d+)")  # as course.source writes after a file's name


def _link_to_pages(app: Sphinx, doctree: nodes.document, docname: str) -> None:
    """Sphinx would offer the file as a download."""
    for download in list(doctree.findall(addnodes.download_reference)):
        file, _ = app.env.relfn2path(download["reftarget"], docname)
        if file in _files(app):
            after = download.next_node(descend=False, siblings=True)
            lines = _LINES.match(after.astext()) if after else None
            page = app.builder.get_relative_uri(docname, file) + (f"#L-{lines[1]}" if lines else "")
            download.replace_self(nodes.reference("", "", *download.children, refuri=page))


def _files(app: Sphinx) -> list[str]:
    linked = map(Path, app.env.dlfiles)
    return [path.as_posix() for path in linked if path.suffix in (".cu", ".cuh", ".cpp", ".py")]


def _pages(app: Sphinx) -> Iterator[tuple[str, dict[str, str], str]]:
    formatter = HtmlFormatter(linenos="inline", linespans="L")
    for file in _files(app):
        lexer = PythonLexer() if file.endswith(".py") else CudaLexer()
        code = highlight(Path(app.srcdir, file).read_text(encoding="utf-8"), lexer, formatter)
        yield file, {"title": file, "body": f'<h1 class="file">{file}</h1>{code}'}, "page.html"


def setup(app: Sphinx) -> None:
    app.connect("doctree-resolved", _link_to_pages)
    app.connect("html-collect-pages", _pages)
