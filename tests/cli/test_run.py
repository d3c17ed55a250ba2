"""`make ladder` and `make record`: what is shown, what is saved, and the exit status."""

import io

import pytest
from rich.console import Console

from ladder._record.measurements import Experiment
from ladder._record.record import load_record
from tests.cli import samples
from tests.cli.samples import record, result

GOOD = record(
    result(1, 1.0),
    result(2, 12.5),
    result(11, 25.0, "fp16"),
    result(14, family="bf16", skipped="it needs sm_90a"),
    result(18, 400.0, "split"),
    notes={"counters": "ncu is missing"},
)
BAD = record(result(1, 1.0), result(2, failed="it writes NaN"), result(3, 20.0))
EXPERIMENTS = {"clocks": Experiment(card="An older card", sources={}, value=1)}


@pytest.fixture
def shipped(tmp_path, patch, monkeypatch):
    """Stands in for the shipped record. Its rung 2 has been edited since."""
    path = tmp_path / "shipped.json"
    record(result(1, 2.0), result(2, 10.0, digest="older"), experiments=EXPERIMENTS).save(path)
    patch("run", SHIPPED=path)
    monkeypatch.chdir(tmp_path)
    return path


@pytest.fixture
def measuring(pretend_gpu, patch):
    def finds(measured):
        def run_ladder(*, plan, rungs, on_stage, on_result):
            on_stage("Building")
            for each in measured.results:
                on_result(each)
            return measured

        patch("run", run_ladder=run_ladder)

    return finds


def test_a_run_is_shown_saved_and_drawn(cli, measuring, shipped, tmp_path):
    measuring(GOOD)
    before = shipped.read_bytes()
    run = cli("run")
    shown = samples.rows(run.out)
    assert run.status == 0
    assert "2 coalesced 800 µs 2.50 12.5 0.5 12.50× 3.0e-07" in shown
    assert "18 split_fp32 25.0 µs 80.0 400.0 0.5 3.0e-07" in shown  # no gain across baselines
    assert "14 tma_wgmma skipped: it needs sm_90a" in shown
    assert "ncu is missing" in run.out

    (folder,) = (tmp_path / "runs").iterdir()
    assert load_record(folder / "record.json") == GOOD
    assert (folder / "ladder.png").is_file()
    assert shipped.read_bytes() == before


def test_the_tables_fill_as_results_arrive(cli, measuring, shipped, patch):
    screen = Console(
        file=io.StringIO(), force_terminal=True, width=80, height=12, color_system=None
    )
    frames = []

    def run_ladder(*, plan, rungs, on_stage, on_result):
        for each in GOOD.results:
            on_result(each)
            on_stage(f"after {each.name}")
            with screen.capture() as frame:
                screen.print("")
            frames.append(frame.get())
        return GOOD

    patch("run", console=screen, run_ladder=run_ladder, draw=lambda record, folder: None)
    assert cli("run").status == 0
    assert "1 naive" in frames[0] and "coalesced" not in frames[0]
    assert "18 split_fp32" in frames[-1] and "after split_fp32" in frames[-1]


def test_a_failed_rung_has_no_speed_and_is_not_shipped(cli, measuring, shipped, tmp_path):
    measuring(BAD)
    before = shipped.read_bytes()
    run = cli("run", "--ship")
    assert run.status == 1
    assert "2 coalesced FAILED" in samples.rows(run.out) and "it writes NaN" in run.out
    assert shipped.read_bytes() == before
    assert [load_record(path) for path in tmp_path.glob("runs/*/record.json")] == [BAD]


def test_shipping_keeps_the_chapters_experiments(cli, measuring, shipped):
    measuring(GOOD)
    assert cli("run", "--ship").status == 0
    assert load_record(shipped).results == GOOD.results
    assert load_record(shipped).experiments == EXPERIMENTS


def test_a_damaged_shipped_record_is_refused_before_measuring(cli, measuring, shipped, tmp_path):
    measuring(None)
    shipped.write_text("{")
    run = cli("run", "--ship")
    assert run.status == 2 and "shipped.json: the run record is truncated" in run.err
    assert shipped.read_text() == "{" and not (tmp_path / "runs").exists()


def test_two_runs_in_one_second_get_two_folders(cli, measuring, shipped, patch, tmp_path):
    measuring(GOOD)
    patch("run", draw=lambda record, folder: None)
    assert [cli("run").status for _ in range(3)] == [0, 0, 0]
    assert len(list(tmp_path.glob("runs/*/record.json"))) == 3


def test_with_no_gpu_it_builds_checks_and_shows_the_shipped_record(cli, no_gpu, shipped, tmp_path):
    run = cli("run", 2)
    shown = samples.rows(run.out)
    assert run.status == 0
    assert "built 2 coalesced fp32" in shown
    assert any(row.startswith("passed 2 coalesced fp32") for row in shown)
    assert "The shipped record, measured on Pretend GPU and not here" in shown
    assert [row.split(" 1")[0] for row in shown if "†" in row] == [
        "2 coalesced †",
        "† Its source has changed since it was measured.",
    ]
    assert len(list(tmp_path.glob("runs/*/ladder.png"))) == 1


def test_with_no_gpu_a_wrong_kernel_still_fails_the_run(cli, no_gpu, shipped, kernel_file):
    assert cli("run", kernel_file(("int k = 0", "int k = 1"))).status == 1
