"""A figure can be read, by eye or aloud."""

import re

import pytest

from ladder._charts.climb import speedups_figure
from ladder._charts.limits import limits_figure
from ladder._charts.suite import suite_figure
from ladder._draw import kit, plots
from ladder._record.record import load_record
from ladder.course.pictures.stream_k import WorkTile, schedules


def alt_text(figure):
    return figure._repr_png_()[1]["alt"]


def test_alt_text_gives_each_bar_its_own_value():
    values = {"old": {"small": 1.5, "large": None}, "new": {"small": 3, "large": 4000}}
    assert alt_text(plots.bars(values, title="Speed", unit="GB/s", note="On a card.", mark=2)) == (
        "Speed. GB/s. Bars: small, old: 1.5; small, new: 3; large, new: 4,000. On a card."
    )


def test_alt_text_gives_where_a_bar_ends_if_it_does_not_start_at_zero():
    record = load_record()
    first = re.search(r"Bars: [^;]*: (\d+);", alt_text(suite_figure(record)))
    assert int(first[1]) == round(record.suite[0].timing.percent)
    naive, coalesced = (each.headline.percent for each in record.results[:2])
    said = f"1 naive: {naive:.3g}; 2 coalesced: {coalesced:.3g};"
    assert said in alt_text(speedups_figure(record))


def test_alt_text_gives_a_share_of_a_roof_once_as_the_percentage_that_is_drawn():
    figure = limits_figure(load_record())
    said = re.search(r"Bars: 1 naive: ([\d.]+); 2 coalesced", alt_text(figure))
    assert float(said[1]) == pytest.approx(
        int(figure.axes[0].texts[0].get_text().rstrip("◀")), abs=1
    )


def test_alt_text_reads_no_span_of_a_timeline_as_a_value():
    work = [WorkTile(0, 0, 0, 3, "a whole tile"), WorkTile(1, 1, 2, 5, "a whole tile")]
    said = alt_text(schedules({"Plain": work}, workers=2, title="Two workers"))
    assert "Plain: 5 steps" in said
    assert "Bars" not in said


@pytest.mark.parametrize(("name", "said"), [("", ""), ("ours", "ours, ")])
def test_alt_text_says_where_a_line_starts_and_ends(name, said):
    figure = plots.lines({name: {1: 8, 2: 9, 4: 24}}, title="Cost", x="warps", y="cycles", mark=9)
    assert alt_text(figure) == f"Cost. cycles against warps. Lines: {said}8 at 1 to 24 at 4."


def test_alt_text_reads_a_pictures_words_once_and_not_its_grid_of_numbers():
    figure, axes = kit.canvas("A tile", 10, 10)
    kit.matrix(axes, (0, 0), 8, 8).number(lambda row, col: row * 8 + col)
    for text in ("shared\nmemory", "registers", "registers"):
        kit.box(axes, (0, 0), (1, 1), text=text)
    assert alt_text(figure) == "A tile. Labels: shared memory; registers."


@pytest.mark.parametrize("longest", [99, 104, 300])
def test_the_marked_line_crosses_no_number(longest):
    values = {value: value for value in (80, 88, 92.5, 95.8, 99.9, longest)}
    figure = plots.bars(values, title="Steps", unit="%", mark=100)
    figure.draw_without_rendering()
    (axes,) = figure.axes
    line, _ = axes.transData.transform((100, 0))
    assert not any(number.get_window_extent().containsx(line) for number in axes.texts)
