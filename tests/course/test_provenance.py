"""A chapter measures what it can, shows the record for the rest, and always says which."""

import hashlib
import inspect
from dataclasses import replace

import pytest
import torch

import ladder
from ladder import course
from ladder._draw.style import Figure
from ladder._record.library import library_digest
from ladder._record.measurements import Experiment
from ladder.course import _counters, _results
from ladder.course._experiment import read_outbox
from ladder.course._fingerprint import fingerprint
from tests.course.records import bare_record, full_record, result


def test_with_no_gpu_a_rung_is_checked_in_the_simulator_and_its_record_is_labelled(shipped):
    said = str(course.run(2))
    assert "**Check passed** on the CPU" in said
    assert "| 20.0 | 2.00× |" in said
    assert "no GPU here. This was recorded on Recorded Card" in said


def test_on_another_card_nothing_comes_from_the_record(pretend_gpu):
    calls = pretend_gpu("Other Card")
    said, figure = str(course.run(3)), course.roofline(3)
    assert "| 77.0 | 1.00× |" in said
    assert "Measured on Other Card" in said
    assert "Recorded Card" not in said + figure.get_supxlabel()
    assert sorted(calls.timed) == ["coalesced", "shared_memory"]


def test_on_the_recorded_card_only_the_chapters_own_rung_is_timed_again(pretend_gpu):
    calls = pretend_gpu("Recorded Card")
    assert "except for coalesced" in str(course.run(3))
    assert "from this same source" in str(course.counters(2, 3, "cuBLAS fp32"))
    assert isinstance(course.roofline(3), Figure)
    assert (calls.timed, calls.profiled) == (["shared_memory"], [])


def test_a_triton_rungs_result_is_reused_too(pretend_gpu):
    calls = pretend_gpu("Recorded Card")
    assert "from this same source" in str(course.speeds(19, 20))
    assert calls.timed == []


@pytest.mark.parametrize("change", [{"digest": "old"}, {"config": {"TILE": 8}}])
def test_a_result_of_other_source_or_sizes_is_not_reused(change, shipped, pretend_gpu):
    record = full_record()
    shipped(replace(record, results=tuple(replace(r, **change) for r in record.results)))
    calls = pretend_gpu("Recorded Card")
    assert "| 77.0 |" in str(course.speeds(2))
    assert "| 77 |" in str(course.counters(2))
    assert (len(calls.timed), len(calls.profiled)) == (1, 1)


def test_an_older_card_gives_its_reason_and_the_chapter_goes_on(pretend_gpu):
    pretend_gpu("Old Card", arch="sm_75")
    said = str(course.run(14))
    assert "tma_wgmma is too new. This was recorded on Recorded Card" in said
    assert "Check passed** on the CPU" in said
    assert "Recorded Card" in course.roofline(14).get_supxlabel()
    assert "9 double_buffered: cannot run here" in str(course.speeds(8, 9))
    assert not course.record(8, 9).live


def test_a_rung_that_fails_here_gets_no_speed_from_anywhere(pretend_gpu, monkeypatch):
    pretend_gpu("Recorded Card")
    failed = result(ladder.rung(1), 1, headline=None, failed="it wrote NaN")
    monkeypatch.setattr(_results, "measure_rung", lambda rung, dtype: failed)
    said = str(course.run(1))
    assert "Check failed" in said
    assert "it wrote NaN" in said
    assert "10.0" not in said
    assert course.record(1).value is None


def test_the_readers_latest_run_is_found_from_a_folder_below(pretend_gpu, tmp_path, monkeypatch):
    calls = pretend_gpu("Other Card")
    monkeypatch.delenv("LADDER_RECORD")
    monkeypatch.setattr("ladder._record.saved.SHIPPED", tmp_path / "shipped.json")
    bare_record(result(ladder.rung(1), 55), card="Other Card").save(tmp_path / "runs/a/record.json")
    (tmp_path / "runs/b").mkdir()
    (tmp_path / "runs/b/record.json").write_text("{")
    monkeypatch.chdir(tmp_path / "runs/b")
    assert "| 55.0 |" in str(course.speeds(1))
    assert calls.timed == []


@pytest.mark.parametrize(("card", "percent"), [("First Card", 55), ("Second Card", 66)])
def test_a_shipped_record_is_chosen_by_card(pretend_gpu, tmp_path, monkeypatch, card, percent):
    calls, folder = pretend_gpu(card), tmp_path / "records"
    monkeypatch.delenv("LADDER_RECORD")
    monkeypatch.setattr("ladder._record.saved.SHIPPED", folder / "main.json")
    monkeypatch.chdir(tmp_path)
    bare_record(result(ladder.rung(1), 55), card="First Card").save(folder / "main.json")
    bare_record(result(ladder.rung(1), 66), card="Second Card").save(folder / "another.json")
    assert f"| {percent}.0 |" in str(course.speeds(1))
    assert calls.timed == []


def test_a_record_never_stands_in_for_a_configured_rung(shipped):
    small = ladder.rung(2).configure(TILE=8)
    with pytest.raises(ValueError, match="time it with ladder.bench"):
        course.speeds(small)
    assert "None are recorded for 2 coalesced TILE=8" in str(course.counters(2, small))


def test_without_the_profiler_recorded_counters_are_shown(pretend_gpu, monkeypatch):
    def denied(targets):
        raise ladder.Unsupported("the driver denies the counters")

    pretend_gpu("Other Card")
    monkeypatch.setattr(_counters, "profile", denied)
    said = str(course.counters(1, 2))
    assert "The driver denies the counters. These counters were recorded on Recorded Card" in said


SHAPES = {"large": 4096}


def speeds():
    return {n: 2.5 for n in [1] if SHAPES}


def test_what_is_measured_on_a_gpu_is_shown_without_one(shipped, pretend_gpu, tmp_path):
    small = ladder.rung(2).configure(TILE=8)
    with pytest.MonkeyPatch.context() as patch:
        pretend_gpu("Other Card")
        patch.setenv("LADDER_EXPERIMENTS", str(tmp_path / "outbox"))
        live = course.experiment(rungs=[1])(speeds)
        course.counters(small)
    assert (live.value, live.note) == ({"1": 2.5}, "Measured on Other Card.")

    shipped(replace(full_record(), experiments=read_outbox(tmp_path / "outbox")))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("ladder.course._gpu.card", lambda: None)
        recorded = course.experiment(rungs=[1])(speeds)
        assert recorded.value == live.value
        assert recorded.note == "There is no GPU here. This was recorded on Other Card."
        other_settings = course.experiment(rungs=[ladder.rung(1).configure(TILE=8)])(speeds)
        patch.setitem(SHAPES, "large", 2048)
        for finding in (other_settings, course.experiment(rungs=[1])(speeds)):
            assert finding.value is None and "never measured" in finding.note
        assert "| 77 |" in str(course.counters(small))


def test_sizes_that_were_never_measured_get_their_estimates(monkeypatch):
    def speed_by_block_side():
        return course.quick_bench(ladder.rung(1), shape=(512, 512, 64)).tflops

    monkeypatch.setattr("ladder.course._gpu.card", lambda: None)
    finding = course.experiment(rungs=[1])(speed_by_block_side)
    assert "never measured" in finding.note and "estimates for NVIDIA" in finding.note
    assert finding.value == pytest.approx(ladder.rung(1).estimate(512, 512, 64, card="H200").tflops)


def test_a_prediction_is_a_rate_over_a_count(monkeypatch):
    monkeypatch.setattr("ladder.course._gpu.card", lambda: None)
    allowed, _, measured = course.predict(1, wavefronts=33).axes[0].patches
    assert allowed.get_width() == pytest.approx(measured.get_width(), rel=0.05)


def test_an_experiment_of_the_first_release_is_shown_and_marked_if_its_kernel_changed(shipped):
    code = hashlib.sha256("".join(inspect.getsource(speeds).split()).encode()).hexdigest()[:16]
    old = Experiment(card="Old Card", sources={"naive": "0" * 16}, value=1, code=code)
    shipped(replace(full_record(), experiments={"speeds": old}))
    finding = course.experiment(rungs=[1])(speeds)
    assert finding.value == 1 and "has changed since" in finding.note


def test_an_experiment_on_an_operator_is_marked_if_the_library_changed(shipped):
    def on_an_operator():
        return float(ladder.linear(torch.ones(1, 1).cuda(), torch.ones(1, 1).cuda()))

    def note(sources):
        code = fingerprint(on_an_operator, [])
        result = Experiment(card="Old Card", sources=sources, value=1, code=code)
        shipped(replace(full_record(), experiments={"on_an_operator": result}))
        return course.experiment()(on_an_operator).note

    assert "has changed since" in note({"library": "0" * 16})
    assert "has changed since" not in note({"library": library_digest()})


def test_a_missing_experiment_says_so_wherever_it_is_shown(shipped):
    missing = course.experiment()(speeds).then(lambda value: value["1"])
    shown = (missing, course.table(missing), course.bars(missing, title="", unit=""))
    assert all("No result of “speeds” has been recorded" in str(each) for each in shown)


def test_an_experiment_is_not_run_on_a_card_too_old_for_it(pretend_gpu):
    pretend_gpu("Old Card", arch="sm_75")
    assert "needs sm_80" in course.experiment(needs="sm_80")(lambda: 1 / 0).note


@pytest.mark.parametrize("value", [float("nan"), object()])
def test_an_experiment_must_return_what_a_record_can_hold(value, pretend_gpu):
    pretend_gpu("Other Card")
    with pytest.raises(TypeError, match="must return finite numbers"):
        course.experiment()(lambda: value)


@pytest.mark.gpu
def test_a_chapters_calls_measure_live():
    @course.experiment(rungs=[2])
    def speed_in_a_test():
        return course.quick_bench(ladder.rung(2), shape=256).tflops

    assert speed_in_a_test.live
    assert speed_in_a_test.value > 0
    assert "**Check passed** on the GPU" in str(course.run(5))
    assert isinstance(course.roofline(5), Figure)
