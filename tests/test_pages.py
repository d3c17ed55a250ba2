"""The README and the results page say what the shipped record says, and their links work."""

import re

import pytest

from ladder._record.record import load_record
from scripts import pages
from tests.cli.samples import record, result

SUMMARY = "Before.\n<!-- begin summary -->\nold text\n<!-- end summary -->\nAfter.\n"


@pytest.mark.parametrize("page", pages.PAGES, ids=lambda path: path.name)
def test_the_generated_parts_are_current(page):
    text = page.read_text(encoding="utf-8")
    assert "<!-- begin" in text
    assert text == pages.filled(text, load_record()), "run `make figures`"


def test_a_block_is_replaced_and_an_edited_rung_is_marked():
    measured = record(result(1, 1.0), result(2, 10.0, digest="older"), result(18, 400.0, "split"))
    page = pages.filled(SUMMARY, measured)
    assert page.startswith("Before.\n") and page.endswith("After.\n") and "old text" not in page
    assert "| 2 coalesced † | 1.00 ms | 2.00 | 10.0 | 0.5 | 10.00× | 3.0e-07 |" in page
    assert "† Its source has changed" in page
    assert page.index("coalesced") < page.index("**emulated fp32") < page.index("split_fp32")
    assert pages.filled(page, measured) == page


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
