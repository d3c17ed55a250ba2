"""Make an executed notebook fit to commit: nothing of the machine or the moment that ran it."""

import re
import sys
import tempfile
from pathlib import Path

from nbformat import NotebookNode, from_dict

from ladder._files import PACKAGE, cache_dir

_METADATA = {
    "kernelspec": {"display_name": "Python 3", "language": "python", "name": "python3"},
    "language_info": {"name": "python", "pygments_lexer": "ipython3"},
}
_KEPT_CELL_METADATA = ("starter", "tags")
_ESCAPE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_OVERWRITTEN = re.compile(r"^.*\r(?!\n)", re.M)  # by a progress bar's carriage return


def _tidy(text: str) -> str:
    places = {
        str(cache_dir()): "~/.cache/gemm-ladder/",
        str(PACKAGE.parent): "",
        sys.prefix: ".venv/",
        str(Path.home()): "~/",
        tempfile.gettempdir(): "$TMPDIR/",
    }
    for place in sorted(places, key=len, reverse=True):
        text = re.sub(rf"(?<![\w.]){re.escape(place)}/", places[place], text)
    return _OVERWRITTEN.sub("", _ESCAPE.sub("", text))


def _scrubbed(outputs: list[NotebookNode]) -> list[NotebookNode]:
    kept: list[NotebookNode] = []
    for output in outputs:
        if output.output_type != "stream":
            kept.append(output)
        elif output.name == "stdout" and kept and kept[-1].output_type == "stream":
            kept[-1].text += output.text
        elif output.name == "stdout":
            kept.append(output)
    for output in kept:
        if "text" in output:
            output.text = _tidy(output.text)
        if "data" in output:
            copies = {"text/plain"} if "text/markdown" in output.data else set()
            output.data = {
                kind: _tidy(content) if kind.startswith("text/") else content
                for kind, content in output.data.items()
                if kind.startswith(("text/", "image/")) and kind not in copies
            }
    return kept


def scrub(notebook: NotebookNode) -> None:
    notebook.metadata = from_dict(_METADATA)
    for cell in notebook.cells:
        cell.metadata = {k: v for k, v in cell.metadata.items() if k in _KEPT_CELL_METADATA}
        if cell.cell_type == "code":
            cell.outputs = _scrubbed(cell.outputs)
