"""Source, tables and exercises, as a cell shows them."""

import pytest

import ladder
from ladder import course
from ladder.course.exercises import Code, PythonExercise, agrees


def code_of(text):
    return str(text).split("```")[1].partition("\n")[2]


def test_the_source_shown_is_the_file_that_is_built():
    assert code_of(course.source("naive")) == ladder.rung(1).path.read_text()
    assert "#pragma once" in code_of(course.source("ring.cuh"))  # a header of the first release


def test_an_excerpt_is_a_whole_definition_with_its_comment(tmp_path):
    wanted = "// Twice {.\ntemplate <class T>\nT twice(T x,\n        T y) {\n  { x += y; }\n}\n"
    path = tmp_path / "mine.cu"
    path.write_text(f"int before;\n\n{wanted}\nint after;\n")
    assert code_of(course.source(ladder.load(path), start="T twice(")) == wanted
    assert code_of(course.source(ladder.load(path), start="x += y")) == "{ x += y; }\n"


def test_an_excerpt_that_stops_early_closes_its_braces(tmp_path):
    path = tmp_path / "mine.cu"
    path.write_text("void f(int a,\n int b) {\n  for (;;) {\n    one();\n    two();\n  }\n}\n")
    shown = course.source(ladder.load(path), start="void f", end="one")
    assert code_of(shown).endswith("  for (;;) {\n    one();\n    // ...\n  }\n}\n")


def test_a_listing_links_to_its_whole_file():
    assert "](../../csrc/01_naive.cu), lines " in str(course.source(1, start="void gemm"))


def test_a_saved_figure_says_where_it_went(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    course.figure("sweep", rungs=[2], save="out")
    (saved,) = (tmp_path / "out").iterdir()
    assert capsys.readouterr().out == f"Saved as {saved}\n"


def test_an_excerpt_of_python_ends_with_its_statement():
    loop = code_of(course.source("_formats.py", start="if version > self.version"))
    assert loop.startswith("if version") and loop.endswith("    )\n")


def test_the_diff_is_from_the_rung_before():
    assert "\n-__global__ void naive(" in str(course.diff(2))
    assert "\n+__global__ void coalesced(" in str(course.diff(2))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: course.source(1, start="no such text"), "no line of csrc/01_naive.cu"),
        (lambda: course.source("missing.cuh"), "no file missing.cuh"),
        (lambda: course.diff(1), "no rung comes before"),
        (lambda: course.counters(1, topics=["cheese"]), "no topic 'cheese'"),
        (lambda: course.figure("pie"), "no figure 'pie'"),
        (lambda: course.exercise("nothing"), "no exercise 'nothing'"),
        (lambda: Code(1).replace("TILE", "T").text(), "times, not once"),
    ],
)
def test_a_wrong_name_is_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_findings_together_keep_each_note_once_and_need_every_value():
    one, two = course.Finding(1, "A."), course.Finding(0, "A.")
    none = course.Finding(None, "A. B.")
    assert course.together(one, two) == course.Finding((1, 0), "A.")
    assert course.together(one, none) == course.Finding(None, "A. B.")


def test_a_table_fills_gaps_and_escapes_bars():
    shown = course.table({"a|b": {"x": 1234, "y": 0.12345}, "c": {"y": "text"}}, corner="name")
    assert str(shown).splitlines() == [
        "| name | x | y |",
        "| :-- | --: | :-- |",
        "| a\\|b | 1,234 | 0.123 |",
        "| c | – | text |",
    ]


def test_machine_code_is_the_main_loops():
    listed = code_of(course.sass(2, only=["FFMA"], limit=3)).splitlines()
    assert len(listed) == 3
    assert all(" FFMA " in line for line in listed)


def test_writing_a_starter_keeps_the_readers_work(tmp_path):
    exercise = course.exercise("flat_block")
    path = exercise.write(folder=tmp_path)
    path.write_text("my work")
    assert exercise.write(folder=tmp_path).read_text() == "my work"


def test_a_compile_error_is_part_of_the_grade(tmp_path):
    path = course.exercise("flat_block").write(folder=tmp_path)
    path.write_text(path.read_text().replace("float acc = 0;", "float acc = nought;"))
    grade = course.exercise("flat_block").grade(path)
    assert not grade.passed
    assert "nought" in str(grade)


def test_a_python_answer_is_told_its_first_wrong_case_or_its_exception():
    def judge(answer):
        yield agrees("doubles", answer, lambda x: 2 * x, [(2,), (3,)])

    texts = {"name": "double", "task": "", "hints": (), "explanation": ""}
    exercise = PythonExercise(starter=abs, solution=abs, judge=judge, **texts)
    assert exercise.grade(lambda x: x + x).passed
    assert "(3) gives 9, not 6" in str(exercise.grade(lambda x: x * x))
    assert "ZeroDivisionError" in str(exercise.grade(lambda x: x / 0))
