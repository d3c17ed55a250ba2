"""Figures say what the record says, however little that is."""

import itertools
from dataclasses import replace
from pathlib import Path

import matplotlib
import pytest
from matplotlib.text import Annotation, Text
from PIL import Image

import ladder
from ladder._charts.figures import FIGURES, draw_all
from ladder._charts.limits import limits_figure
from ladder._charts.naming import GROUPS
from ladder._charts.roofline import roofline_figure
from ladder._charts.usage import simulated, usages
from ladder._draw.alt_text import alt_text
from ladder._draw.plots import bar_panels
from ladder._record.library import library_digest
from ladder._record.record import load_record
from ladder._shapes import flops
from tests.course.records import ROOFS, bare_record, counters, full_record, result


def words(figure):
    return " ".join(" ".join(text.get_text() for text in figure.findobj(Text)).split())


@pytest.mark.parametrize("name", FIGURES)
def test_each_figure_names_its_card_and_leaves_matplotlib_alone(name):
    before = matplotlib.rcParams["axes.spines.top"]
    said = words(figure := FIGURES[name](full_record()))
    assert "Recorded Card" in said and "Recorded Card" in alt_text(figure)
    assert "†" not in said and "shipped" not in said
    assert matplotlib.rcParams["axes.spines.top"] == before


@pytest.mark.parametrize("name", FIGURES)
def test_dollar_signs_stay_text_and_a_tilde_is_home(name, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    record = full_record()
    figure = FIGURES[name](replace(record, machine=replace(record.machine, card="$x^$")))
    assert figure.save(Path("~/figs/one.png")) == tmp_path / "figs" / "one.png"
    assert "$x^$" in words(figure) and "mathdefault" not in words(figure)


@pytest.mark.parametrize("name", ["ladder", "roofline", "limits", "sweep", "speedups", "tuning"])
def test_a_rung_whose_source_changed_is_marked(name):
    record = full_record()
    results = [replace(r, digest="old") if r.name == "autotuned" else r for r in record.results]
    said = words(FIGURES[name](replace(record, results=tuple(results))))
    assert "autotuned †" in said
    assert "naive †" not in said
    assert "source has changed" in said


def test_the_ladder_keeps_baselines_apart_and_draws_bars_to_scale():
    record = bare_record(*(result(ladder.rung(n), p) for n, p in [(1, 2), (11, 30), (18, 400)]))
    panels = FIGURES["ladder"](record).axes
    assert [[bar.get_width() for bar in axes.patches] for axes in panels] == [[2], [30], [400]]


def test_the_ladder_quotes_cublas_only_in_the_types_that_it_draws():
    record = full_record()
    said = words(FIGURES["ladder"](replace(record, results=record.results[:3])))
    assert "in fp32" in said
    assert "fp16" not in said


def test_the_roofline_shows_cublas_as_it_ran_beside_the_rung():
    record, rung = full_record(), result(ladder.rung(9), 90, counters=counters())
    beside = replace(rung.headline, baseline_seconds=flops(record.shape) / 77e12)
    said = words(FIGURES["roofline"](replace(record, results=(replace(rung, headline=beside),))))
    assert "cuBLAS, fp32: 77" in said


def test_a_partial_record_draws_what_it_has(tmp_path):
    record = bare_record(
        result(ladder.rung(1), 1),
        result(ladder.rung(2), 1, headline=None, failed="wrong"),
        result(ladder.rung(9), 1, headline=None, skipped="needs sm_80"),
    )
    written = draw_all(record, tmp_path)
    assert [path.name for path in written] == ["ladder.png", "roofline.png"]
    assert all(Image.open(path).width > 800 for path in written)
    assert "failed" in words(FIGURES["ladder"](record))
    assert "cannot run" in words(FIGURES["ladder"](record))
    assert "coalesced" not in words(FIGURES["roofline"](record))
    assert draw_all(bare_record(), tmp_path / "none") == []


def test_without_counters_the_simulator_counts_and_a_users_file_is_marked_as_an_estimate():
    shipped = load_record()
    record = replace(shipped, results=(replace(shipped.result(1), counters=None),), baselines=())
    ((ours,), (counted, *_)) = (usages(each)[GROUPS[0]] for each in (record, shipped))
    assert ours.busy(record)["l1"] == pytest.approx(counted.busy(shipped)["l1"], rel=0.02)
    mine = simulated(record, ladder.load(ladder.rung(2).path))
    for draw in (roofline_figure, limits_figure):
        said = words(draw(record, added=[mine]))
        assert "simulator's counts" in said and "Nsight" not in said
        assert "coalesced, an estimate" in said


def test_each_fp32_rung_reaches_two_thirds_of_a_roof_and_the_first_six_ride_that_of_l1():
    record = load_record()
    busy = [each.busy(record) for each in usages(record)[GROUPS[0]][:10]]
    assert all(2 / 3 <= max(each.values()) <= 1.02 for each in busy)
    assert [max(each, key=each.get) for each in busy] == ["l1"] * 6 + ["issue"] * 4


@pytest.mark.parametrize(("percent", "arrows"), [(10.1, 0), (50, 1)])
def test_a_step_has_an_arrow_only_if_there_is_room_for_one(percent, arrows):
    pair = (result(ladder.rung(n), p, counters=counters()) for n, p in [(1, 10), (2, percent)])
    figure = roofline_figure(bare_record(*pair), step=("naive", "coalesced"), levels=["dram"])
    assert [each.get_text() for each in figure.findobj(Annotation)].count("") == arrows


def test_no_arrow_joins_rungs_that_do_different_work():
    figure = roofline_figure(load_record(), step=("clusters", "grouped"), levels=["l2"])
    assert "" not in [each.get_text() for each in figure.findobj(Annotation)]


def test_rungs_on_one_spot_share_a_label_with_a_range():
    same = (result(ladder.rung(n), 10, counters=counters()) for n in (1, 2, 3, 5))
    assert "1–3, 5" in words(roofline_figure(bare_record(*same), levels=["l2", "dram"]))


def test_bars_in_two_panels_keep_their_numbers_inside_and_clear_of_the_legend():
    series = {"12 mma_swizzled": {"long_scoreboard": 0.00123}, "13 mma_pipelined": {"wait": 0.001}}
    figure = bar_panels({"%": series, "ms": series}, title="Why warps wait")
    figure.draw_without_rendering()
    for axes in figure.axes:
        frame = axes.get_window_extent()
        assert max(number.get_window_extent().x1 for number in axes.texts) <= frame.x1
        assert not figure.legends[0].get_window_extent().overlaps(frame)


def test_the_shipped_rooflines_have_their_roofs_and_no_labels_that_collide():
    figure = roofline_figure(load_record())
    assert all(roof in words(figure) for roof in ("FFMA", "mma.sync", "wgmma", "L2: ", "DRAM: "))
    figure.draw_without_rendering()
    labels = [label for axes in figure.axes for label in axes.texts]
    assert len(labels) > 2 * len(ladder.rungs())
    boxes = [Text.get_window_extent(label) for label in labels]
    assert not any(a.overlaps(b) for a, b in itertools.combinations(boxes, 2))


@pytest.mark.parametrize("name", FIGURES)
def test_a_figure_of_the_shipped_record_says_so(name):
    assert "From the shipped record" in words(FIGURES[name](load_record()))


def test_a_figure_says_if_some_of_its_speeds_are_shipped():
    record = bare_record(load_record().result(1), result(ladder.rung(2), 10))
    assert "In part from the shipped record" in words(FIGURES["ladder"](record))


def test_a_record_of_version_1_and_a_family_with_no_roof_still_draw():
    old = load_record(Path(__file__).parents[1] / "measure" / "data" / "record_v1.json")
    assert "DRAM" in words(roofline_figure(old)) and "DRAM" in words(limits_figure(old))
    odd = result(ladder.rung(11), 50, family="fp16acc", counters=counters())
    record = replace(bare_record(odd), roofs=ROOFS)
    assert "11 wmma" in words(roofline_figure(record)) and "11 wmma" in words(limits_figure(record))


def test_the_suite_shows_losses_and_averages_unaligned_shapes_apart():
    figure = FIGURES["suite"](full_record())
    assert "bf16, aligned: geometric mean 100%" in words(figure)
    assert "bf16, unaligned: geometric mean 300%" in words(figure)
    assert -50 in [bar.get_width() for axes in figure.axes for bar in axes.patches]


@pytest.mark.parametrize("name", ["suite", "drawn"])
def test_the_suite_of_another_library_is_marked(name):
    def said(library):
        return words(FIGURES[name](replace(full_record(), library=library)))

    assert "has changed" not in said(library_digest())
    assert "has changed" in said("old") and "has changed" in said(None)


def test_the_suite_has_no_empty_panel():
    assert all(axes.patches for axes in FIGURES["suite"](load_record()).axes if axes.get_visible())


def test_each_drawn_shape_is_a_dot():
    figure = FIGURES["drawn"](full_record())
    dots = [line.get_xdata()[0] for line in figure.axes[0].lines if line.get_marker() == "o"]
    assert dots == [40, 160] and "mean 80, worst 40" in words(figure)


def test_a_rung_with_its_own_baseline_is_drawn_beside_that():
    plain, fused = (result(ladder.rung(number), 100) for number in (17, 22))
    own = replace(fused.headline, baseline="its rival", baseline_seconds=1.0)
    record = bare_record(
        replace(plain, sweep=(plain.headline,)), replace(fused, headline=own, sweep=(own,))
    )
    for name in ("ladder", "sweep"):
        first, second = map(words, FIGURES[name](record).axes)
        assert "clusters" in first and "fused" not in first and "its rival" not in first
        assert "fused" in second and "its rival" in second and "cuBLAS" not in second


def test_the_heat_map_leaves_a_gap_for_a_dropped_configuration():
    (image,) = FIGURES["tuning"](full_record()).axes[0].images
    assert image.get_array().tolist() == [[None, 48], [72, 80]]
