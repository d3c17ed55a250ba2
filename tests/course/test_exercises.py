"""Every exercise can be solved, and only by doing what it asks."""

import contextlib
from types import SimpleNamespace

import pytest
import torch

import ladder
from ladder._build.arch import Arch
from ladder._build.card import Card
from ladder._check.cases import Case
from ladder._check.running import run_cases
from ladder._check.subject import Subject
from ladder._run.magic import rung_from_cell
from ladder.course import _blank_exercise, _gpu
from ladder.course._exercise import all_exercises
from ladder.course._kernel_exercise import BUILDS
from ladder.course.exercises import BlankExercise, KernelExercise
from tests.course import cheats

EXERCISES = all_exercises()
RULED_OUT = [n for n, e in EXERCISES.items() if isinstance(e, KernelExercise) and e.previous]


@pytest.fixture(autouse=True)
def _no_gpu(request, monkeypatch):
    """So that a target for speed is judged by the estimate, and no test is timed."""
    if not request.node.get_closest_marker("gpu"):
        monkeypatch.setattr(_gpu, "card", lambda: None)


def saved(exercise, text, folder):
    path = folder / f"{exercise.name}{exercise.suffix}"
    path.write_text(text, encoding="utf-8")
    return path


def missed(verdicts):
    return " | ".join(each.requirement for each in verdicts if not each.met)


@pytest.mark.parametrize("name", EXERCISES)
def test_the_solution_passes(name, tmp_path):
    exercise = EXERCISES[name]
    grade = exercise.grade(saved(exercise, exercise.solution_text(), tmp_path))
    assert grade.passed, grade


@pytest.mark.parametrize("name", EXERCISES)
def test_the_starter_fails_though_it_compiles(name, tmp_path):
    exercise = EXERCISES[name]
    magic, _, cell = exercise.cell().partition("\n")
    if magic.startswith("%%kernel"):  # as its chapter does, so that one build serves both
        grade = exercise.grade(rung_from_cell(name, f"{cell}\n"))
    else:
        grade = exercise.grade(exercise.write(folder=tmp_path))
    assert not grade.passed
    assert BUILDS not in [verdict.requirement for verdict in grade.verdicts], grade


@pytest.mark.parametrize("name", RULED_OUT)
def test_the_previous_rung_misses_a_goal(name):
    exercise = EXERCISES[name]
    rung = ladder.rung(exercise.previous)
    if exercise.dtype in rung.dtypes:
        assert missed(exercise.merits(rung))
    else:
        assert missed(exercise.grade(rung).verdicts).startswith("multiplies")


@pytest.mark.thorough
@pytest.mark.parametrize("cheat", cheats.KERNELS.values(), ids=cheats.KERNELS)
def test_a_right_kernel_without_the_idea_misses_a_goal(cheat, tmp_path):
    exercise = EXERCISES[cheat.exercise]
    rung = ladder.load(saved(exercise, cheat.text(), tmp_path))
    case = Case("integer", exercise.shape, sm_count=exercise.sm_count)
    report = run_cases(Subject.of(rung, exercise.dtype), [case], torch.device("cpu"))
    assert report.passed, report
    assert cheat.caught_by in missed(exercise.merits(rung))


@pytest.mark.parametrize("cheat", cheats.OTHERS.values(), ids=cheats.OTHERS)
def test_a_cheat_is_caught(cheat, tmp_path):
    exercise = EXERCISES[cheat.exercise]
    grade = exercise.grade(saved(exercise, cheat.text(), tmp_path))
    assert cheat.caught_by in missed(grade.verdicts), grade


@pytest.mark.parametrize(
    ("name", "number", "passes"),
    [
        ("own_fp32", 4, False),
        ("own_fp32", 9, True),
        ("own_fp16", 14, True),
        ("past_the_roof", 9, False),
    ],
)
def test_any_design_passes_if_it_is_fast_enough(name, number, passes):
    (speed,) = EXERCISES[name].merits(ladder.rung(number))
    assert speed.met == passes, speed
    assert "estimated for" in speed.found


def test_the_exercise_of_chapter_24_is_too_slow_for_the_blank_file(tmp_path):
    simple = EXERCISES["block_scales"]
    rung = ladder.load(saved(simple, simple.solution_text(), tmp_path))
    (speed,) = EXERCISES["own_fp8"].merits(rung)
    assert not speed.met and "estimated for" in speed.found, speed


@pytest.mark.parametrize(
    ("arch", "ms", "found"),
    [
        ("sm_89", 1, "✓ 100%: 137.4 TFLOP/s against 137.4, both measured on Card"),
        ("sm_89", 1.251, "✗ 79%"),  # 79.9%, which must not read as the 80% that it misses
        ("sm_89", 2, "✗ 50%: 68.7 TFLOP/s against 137.4, both measured"),
        ("sm_75", 2, "✓ estimated"),
    ],
)
def test_a_gpu_measures_what_it_can_run(monkeypatch, arch, ms, found):
    times = iter((ms / 1e3, 1e-3))
    monkeypatch.setattr(_gpu, "card", lambda: Card("Card", Arch.parse(arch), 40))
    monkeypatch.setattr(_gpu, "turn", lambda builds: contextlib.nullcontext())
    monkeypatch.setattr(
        _blank_exercise, "quick_bench", lambda *_, **__: SimpleNamespace(seconds=next(times))
    )
    (speed,) = EXERCISES["own_fp16"].merits(ladder.rung(13))
    assert speed.met == (found[0] == "✓")
    assert found[2:] in speed.found


@pytest.mark.gpu("sm_90a")
def test_a_kernel_from_a_blank_file_is_measured_on_a_gpu(tmp_path):
    exercise = EXERCISES["past_the_roof"]
    grade = exercise.grade(saved(exercise, exercise.solution_text(), tmp_path))
    assert "measured on" in grade.verdicts[-1].found, grade


def test_every_exercise_has_met_a_cheat():
    tried = {cheat.exercise for cheat in (*cheats.KERNELS.values(), *cheats.OTHERS.values())}
    assert {n for n, e in EXERCISES.items() if not isinstance(e, BlankExercise)} <= tried
