"""Reading nvdisasm's output, on listings small enough to follow by eye."""

import itertools

from ladder._profile.listing import main_loop, parse


def listing(*rows):
    addresses = itertools.count(0, 16)
    lines = [
        row if row.startswith((".", "\t")) else f"  /*{next(addresses):04x}*/   {row} ;"
        for row in rows
    ]
    return parse("\n".join([".text.kernel:", *lines]), "mine.cu")["kernel"]


def opcodes(instructions):
    return [each.opcode for each in instructions]


def test_a_pattern_matches_a_whole_name_and_some_of_its_modifiers():
    code = listing("@!P0 LDG.E.128.CONSTANT R4, [R2]", "LDG.E R1, [R2]", "LDGSTS.E.128 [R1], [R2]")
    assert [code.count(each) for each in ("LDG", "LDG.128", "LDGSTS", "LD")] == [2, 1, 1, 0]
    assert str(code[:1]).startswith("0000  @!P0 LDG.E.128.CONSTANT R4, [R2]")


def test_an_instruction_gets_the_innermost_line_of_the_rungs_own_file():
    code = listing(
        '\t//## File "/a/window.cuh", line 16 inlined at "/a/mine.cu", line 61',
        '\t//## File "/a/mine.cu", line 61 inlined at "/a/mine.cu", line 83',
        '\t//## File "/a/mine.cu", line 83',
        "LDG.E R1, [R2]",
        "LDG.E R3, [R4]",
        '\t//## File "/a/mine.cu", line 90',
        "EXIT",
    )
    assert [each.line for each in code] == [61, 61, 90]


def test_the_main_loop_is_the_k_loop_and_not_the_tile_loop_or_a_barriers_wait():
    code = listing(
        "MOV R0, RZ",
        ".L_tile:",
        "MOV R1, RZ",
        ".L_k:",
        "@!P0 BRA `(.L_wait)",
        ".L_ready:",
        "HGMMA.64x256x16.F32 R24, gdesc[UR4], R24",
        "@P1 BRA `(.L_k)",
        *["FFMA R1, R2, R3, R4"] * 8,
        "@P2 BRA `(.L_tile)",
        "EXIT",
        ".L_wait:",
        "SYNCS.TRYWAIT P0, [UR4], R0",
        "@!P0 BRA `(.L_wait)",
        "BRA `(.L_ready)",
    )
    loop = main_loop(code)
    assert opcodes(loop) == ["BRA", "HGMMA.64x256x16.F32", "BRA", "SYNCS.TRYWAIT", "BRA", "BRA"]
    assert loop.instructions[2].text == "@P1 BRA 0x20"


def test_an_unrolled_loop_outranks_its_remainder():
    fma = "FFMA R1, R2, R3, R1"
    code = listing(
        "NOP", ".L_4:", *[fma] * 4, "@P0 BRA `(.L_4)", ".L_1:", fma, "@P0 BRA `(.L_1)", "EXIT"
    )
    assert main_loop(code).mix() == {"FFMA": 4, "BRA": 1}


def test_a_kernel_with_no_maths_in_a_loop_has_no_main_loop():
    assert len(main_loop(listing("FFMA R1, R2, R3, R1", "EXIT", ".L_end:", "BRA `(.L_end)"))) == 0
