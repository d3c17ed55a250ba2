"""`make notebooks`."""

import dataclasses
import json

import pytest

from ladder._files import PACKAGE
from ladder._record.measurements import Experiment
from ladder._record.record import load_record
from tests.course.records import bare_record

pytest.importorskip("nbconvert")
import nbformat  # noqa: E402

from ladder.course._runner import __main__ as runner  # noqa: E402


def notebook(path, *sources):
    path.parent.mkdir(parents=True, exist_ok=True)
    cells = [nbformat.v4.new_code_cell(source) for source in sources]
    nbformat.write(nbformat.v4.new_notebook(cells=cells), path)
    return path


def outputs(path):
    return [output for cell in nbformat.read(path, 4).cells for output in cell.outputs]


def test_one_failure_stops_nothing_else_and_is_not_stored(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(runner, "SHIPPED", tmp_path / "shipped.json")
    old = Experiment(card="Card", sources={}, value=1)
    dataclasses.replace(bare_record(), experiments={"old": old}).save(runner.SHIPPED)
    posted = json.dumps({"card": "Card", "sources": {}, "value": 2})
    bad = notebook(tmp_path / "notebooks/part/a.ipynb", "1 / 0", "print('went on')")
    good = notebook(
        tmp_path / "notebooks/part/b.ipynb",
        "import os, pathlib, sys; outbox = pathlib.Path(os.environ['LADDER_EXPERIMENTS'])",
        f"outbox.mkdir(); _ = (outbox / 'new.json').write_text({posted!r})",
        f"print('10%\\r100%'); print('noise', file=sys.stderr); print({str(PACKAGE / 'x.py')!r})",
    )
    (tmp_path / "notebooks/part/damaged.ipynb").write_text("{")

    assert runner.main(["--store"]) == 1
    said = capsys.readouterr().out
    assert "ZeroDivisionError" in said
    assert "1 of 3 notebooks" in said
    assert outputs(bad) == []
    assert outputs(tmp_path / "runs/notebooks/part/a.ipynb")[-1].text == "went on\n"
    assert [output.text for output in outputs(good)] == ["100%\nladder/x.py\n"]
    stored = load_record(runner.SHIPPED).experiments
    assert {name: each.value for name, each in stored.items()} == {"new": 2, "old": 1}


def test_without_store_the_notebook_is_left_as_it_was(tmp_path):
    path = notebook(tmp_path / "part/a.ipynb", "6 * 7")
    before = path.read_bytes()
    assert runner.main([str(path), "--out", str(tmp_path / "out")]) == 0
    assert path.read_bytes() == before
    assert outputs(tmp_path / "out/part/a.ipynb")[0].data["text/plain"] == "42"


def test_a_path_with_no_notebook_is_refused(tmp_path, capsys):
    with pytest.raises(SystemExit):
        runner.main([str(tmp_path / "typo")])
    assert "no notebook at" in capsys.readouterr().err
