"""Figures say what the record says, however little that is."""

import itertools
from dataclasses import replace
from pathlib import Path

import matplotlib
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.text import Annotation, Text
from PIL import Image

import ladder
from ladder._charts.figures import FIGURES, draw_all
from ladder._charts.roofline import modelled_bytes, roofline_figure, spread
from ladder._shapes import flops
from tests.course.records import ROOFS, bare_record, counters, full_record, result


def words(figure):
    return " ".join(" ".join(text.get_text() for text in figure.findobj(Text)).split())


@pytest.mark.parametrize("name", FIGURES)
def test_each_figure_names_its_card_and_leaves_matplotlib_alone(name):
    before = matplotlib.rcParams["axes.spines.top"]
    said = words(FIGURES[name](full_record()))
    assert "Recorded Card" in said
    assert "†" not in said
    assert matplotlib.rcParams["axes.spines.top"] == before


@pytest.mark.parametrize("name", FIGURES)
def test_dollar_signs_stay_text_and_a_tilde_is_home(name, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    record = full_record()
    figure = FIGURES[name](replace(record, machine=replace(record.machine, card="$x^$")))
    assert figure.save(Path("~/figs/one.png")) == tmp_path / "figs" / "one.png"
    assert "$x^$" in words(figure) and "mathdefault" not in words(figure)


@pytest.mark.parametrize("name", ["ladder", "roofline", "sweep", "speedups", "tuning"])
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
    record, rung = full_record(), result(ladder.rung(9), 90)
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


def test_the_roofline_says_which_traffic_is_measured():
    naive = result(ladder.rung(1), 10)
    modelled = FIGURES["roofline"](replace(bare_record(naive), roofs=ROOFS))
    assert "model" in words(modelled)
    assert "Nsight" not in words(modelled)

    record = replace(bare_record(replace(naive, counters=counters(dram_bytes=2**33))), roofs=ROOFS)
    measured = FIGURES["roofline"](record)
    assert "model" not in words(measured)
    point = [flops(record.shape) / 2**33, naive.headline.tflops]
    assert [point] in [line.get_xydata().tolist() for line in measured.axes[0].lines]


def test_modelled_traffic_lies_between_reading_once_and_sharing_nothing():
    naive = result(ladder.rung(1), 1, config={"TILE": 32})
    once = 3 * 4096**2 * 4
    assert once < modelled_bytes(bare_record(), naive) < 2 * 4096**3 * 4 / 32
    assert modelled_bytes(replace(bare_record(), shape=(64, 64, 64)), naive) == 3 * 64**2 * 4


@pytest.mark.parametrize(("percent", "arrows"), [(10.1, 0), (50, 1)])
def test_a_step_has_an_arrow_only_if_there_is_room_for_one(percent, arrows):
    record = bare_record(result(ladder.rung(1), 10), result(ladder.rung(2), percent))
    figure = roofline_figure(record, step=("naive", "coalesced"))
    assert [each.get_text() for each in figure.findobj(Annotation)].count("") == arrows


def test_the_whole_roofline_has_three_roofs_and_no_labels_that_collide():
    figure = FIGURES["roofline"](full_record())
    assert all(roof in words(figure) for roof in ("FFMA", "mma.sync", "wgmma"))
    figure.draw_without_rendering()
    labels = figure.axes[0].texts
    assert sum(isinstance(label, Annotation) for label in labels) > len(ladder.rungs())
    boxes = [Text.get_window_extent(label) for label in labels]
    assert not any(a.overlaps(b) for a, b in itertools.combinations(boxes, 2))


@given(st.lists(st.floats(0, 1), max_size=25).map(sorted))
def test_spread_labels_keep_their_order_their_distance_and_their_bounds(wanted):
    placed = spread(wanted, 0.04)
    assert len(placed) == len(wanted)
    assert all(b - a > 0.04 - 1e-9 for a, b in itertools.pairwise(placed))
    assert all(-1e-9 < position < 1 + 1e-9 for position in placed)


def test_the_suite_shows_losses_and_averages_unaligned_shapes_apart():
    figure = FIGURES["suite"](full_record())
    assert "bf16, aligned: geometric mean 100%" in words(figure)
    assert "bf16, unaligned: geometric mean 300%" in words(figure)
    assert -50 in [bar.get_width() for axes in figure.axes for bar in axes.patches]


def test_the_heat_map_leaves_a_gap_for_a_dropped_configuration():
    (image,) = FIGURES["tuning"](full_record()).axes[0].images
    assert image.get_array().tolist() == [[None, 48], [72, 80]]
