"""What Python knows of a file is what the compiler would read."""

import pytest
import torch

import ladder
from ladder._build.arch import HOPPER, Arch
from ladder._build.source import read_source

DECLARATION = "LADDER_RUNG(types = fp32, arch = sm_75, after = 1);"


@pytest.fixture
def source_with(kernel_file):
    return lambda code: read_source(kernel_file((DECLARATION, code)))


def test_a_declaration_is_read_and_what_is_switched_off_is_not(source_with):
    declared = source_with("""// LADDER_RUNG(types = int8);
/*
LADDER_RUNG(arch = sm_120);
*/
#if 0
LADDER_RUNG(types = fp16);
#endif
const char* note = "LADDER_RUNG(align = 3);";
#define TYPES bf16 | fp32
LADDER_RUNG(types = TYPES, precision = tf32,  // the menu
            arch = sm_90a, align = 16, after = 17);""").declared
    assert declared[:5] == ((torch.bfloat16, torch.float32), "tf32", Arch(90, True), 16, 17)


def test_a_file_that_declares_nothing_is_plain_fp32(source_with):
    assert source_with("").declared[:5] == ((torch.float32,), "fma", Arch(75), 1, None)


def test_a_files_own_declaration_wins_over_an_included_one(tmp_path):
    path = tmp_path / "mine.cu"
    path.write_text(f'#include "{ladder.rung(13).path}"\nLADDER_RUNG(types = bf16);')
    assert ladder.load(path).dtypes == (torch.bfloat16,)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ("type = fp32", "no field 'type'"),
        ("types = int8", "types cannot be 'int8'"),
        ("precision = double", "precision cannot be 'double'"),
        ("arch = hopper", "'hopper' is not an architecture"),
        ("align = 3", "align cannot be '3'"),
        ("multiples = 128x0x8", "Write it like 128x128x8"),
        ("multiples = 8192x1x1", "at most 4096"),
        ("operands = bias, rows = packed, align = 16", "both packed and aligned"),
        ("rows = dense", "rows cannot be 'dense'"),
        ("accumulate = fp16", "needs types = fp16"),
        ("flags = -O2", "flags cannot be"),
        ("after = naive", "after cannot be 'naive'"),
    ],
)
def test_a_wrong_declaration_names_the_file_and_the_field(kernel_file, fields, message):
    with pytest.raises(ladder.BuildError, match=f"mine.cu: .*{message}"):
        _ = ladder.load(kernel_file((DECLARATION, f"LADDER_RUNG({fields});"))).dtypes


@pytest.mark.parametrize(
    ("code", "value"),
    [
        ("constexpr int X = 7 / 2 * 2 + 7 % 4;", 9),
        ("constexpr int X = (1 - 8) / 2;", -3),
        ("constexpr bool X = BM > 32 && BM < 128;", 1),
        ("constexpr int X = BM == 32 ? 1 : BM == 64 ? 2 : 3;", 2),
        ("static constexpr unsigned X{BM >> 1 | 0x100};", 288),
        ("const int Y = 010, X = Y + 1'000;", 1008),
        ("constexpr int X = ceil_div(BM, WARP_SIZE - 1) * sizeof(Element);", 12),
        ("namespace {\nenum { Y = 5 };\nconstexpr int X = Y; }", 5),
        ("constexpr int twice(int x) { return 2 * x; }\nconstexpr int X = twice(BM);", 128),
        ("#if 0\nconstexpr int X = 1;\n#else\nconstexpr int X = 2;\n#endif", 2),
        ('const char* s = R"x(")\n{(")x";\nconstexpr int X = 3;', 3),
        ("#define HEADER <mma.h>\n#include HEADER\nconstexpr int X = 4;", 4),
        ("#if __CUDACC_VER_MAJOR__ >= 12 && CUDART_VERSION >= 12000\nconst int X = 5;\n#endif", 5),
        ("void f() {\nconstexpr int X = 1;\n}", None),
        ("struct S { dim3 d; int i; };\nconstexpr int X = sizeof(S);", None),
        ("constexpr int X = BM / 0;", None),
    ],
)
def test_constants_are_the_compilers_or_left_alone(source_with, code, value):
    source = source_with(f'constexpr int BM = tunable("BM", 32);\n{code}')
    assert source.constants((("BM", 64),), HOPPER).values.get("X") == value


def test_the_values_to_search_are_expressions(source_with):
    source = source_with("""
constexpr int BM = tunable("BM", 1 << 4, {1 << 4, 64 >> 1, 2 * WARP_SIZE});
#if 0
constexpr int BN = tunable("BN", 8, {8, 16});
#endif""")
    assert source.tunables == {"BM": [16, 32, 64], "TILE": []}


def test_the_first_broken_rule_is_reported(kernel_file):
    rules = """constexpr int BK = tunable("BK", 8), STEPS = 64 / BK;
static_assert(sizeof(dim3) * BK < 4, "only nvcc can tell");
static_assert(BK % 4 == 0, "whole " "vectors");
static_assert(BK <= 1 << 4);
#if 0
static_assert(BK > 8, "switched off");
#endif"""
    rung = ladder.load(kernel_file((DECLARATION, rules)))
    assert rung.configure(BK=8).config["BK"] == 8
    for size, rule in (
        (19, "whole vectors"),
        (32, "BK <= 1 << 4 is false"),
        (0, "divides by zero"),
    ):
        with pytest.raises(ValueError, match=rule):
            rung.configure(BK=size)


def test_a_compiler_that_dies_gives_an_error_and_no_answer(kernel_file, empty_cache, monkeypatch):
    path = kernel_file(("fp32", "bf16"))
    with monkeypatch.context() as patch, pytest.raises(ladder.BuildError, match="stopped"):
        patch.setenv("CXX", "false")
        _ = read_source(path).declared
    assert read_source(path).declared.dtypes == (torch.bfloat16,)


def test_answers_are_kept_for_other_processes(kernel_file, empty_cache, monkeypatch):
    path = kernel_file()
    first = read_source(path).constants((), HOPPER)
    monkeypatch.setenv("CXX", "no-such-compiler")
    assert read_source(path).constants((), HOPPER) == first
    with pytest.raises(ladder.Unsupported, match="no-such-compiler"):
        read_source(kernel_file(("32", "16"))).constants((), HOPPER)
