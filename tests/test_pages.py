"""The README and the results page say what the shipped record says, and their links work."""

import re
from dataclasses import replace

import pytest

from ladder._record.library import library_digest
from ladder._record.record import load_record
from scripts import pages
from tests.cli.samples import record, result, suite_result

LADDER = "Before.\n<!-- begin ladder -->\nold text\n<!-- end ladder -->\nAfter.\n"
SUMMARY = "Before.\n<!-- begin summary -->\nold text\n<!-- end summary -->\nAfter.\n"


@pytest.mark.parametrize("page", pages.PAGES, ids=lambda path: path.name)
def test_the_generated_parts_are_current(page):
    text = page.read_text(encoding="utf-8")
    assert "<!-- begin" in text
    assert text == pages.filled(text, load_record()), "run `make figures`"


def test_a_block_is_replaced_and_an_edited_rung_is_marked():
    measured = record(result(1, 1.0), result(2, 10.0, digest="older"), result(18, 400.0, "split"))
    page = pages.filled(LADDER, measured)
    assert page.startswith("Before.\n") and page.endswith("After.\n") and "old text" not in page
    assert "| 2 coalesced † | 1.00 ms | 2.00 | 10.0 | 0.5 | 10.00× | 3.0e-07 |" in page
    assert "† Its source has changed" in page
    assert page.index("coalesced") < page.index("**emulated fp32") < page.index("split_fp32")
    assert pages.filled(page, measured) == page


def test_the_operators_figures_are_marked_if_the_library_changed():
    measured = record(result(1, 1.0), suite=(suite_result(80, "bf16"),))
    assert "has changed" in pages.filled(SUMMARY, replace(measured, library="older"))
    assert "has changed" not in pages.filled(SUMMARY, replace(measured, library=library_digest()))


def test_no_rung_or_operator_is_set_against_anothers_baseline():
    fused = result(22, 150.0, "bf16")
    fused = replace(fused, headline=replace(fused.headline, baseline="its rival"))
    layer = {"name": "linear", "group": "linear with a bias", "baseline": "F.linear"}
    suite = (suite_result(80, "bf16"), *(suite_result(p, "bf16", **layer) for p in (50, 200)))
    measured = record(result(14, 70.0, "bf16"), result(17, 100.0, "bf16"), fused, suite=suite)
    page = pages.filled(SUMMARY, measured)
    assert "| bf16 | 17 clusters | 20.0 | 100.0 | bf16 cuBLAS |" in page
    assert "| bf16 named, aligned | 1 | 80.0 | 80.0 | 80.0 | 100% |" in page
    assert "| `ladder.linear` | 100 (50) with a bias |" in page
    plain, own = pages.filled(LADDER, measured).split("**bf16 against its rival")
    assert "fused" not in plain and "cuBLAS" not in own and "×" not in own


@pytest.mark.parametrize(
    "page", [pages.PAGES[0], *sorted(pages.ROOT.glob("docs/*.md"))], ids=lambda path: path.name
)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\(([^)#:]+)(?:#[^)]*)?\)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_readmes_python_runs():
    (example,) = re.findall(r"```python\n(.*?)```", pages.PAGES[0].read_text("utf-8"), re.S)
    names = {}
    exec(example, names)
    assert names["c"].allclose(names["a"] @ names["b"], atol=1e-4)
