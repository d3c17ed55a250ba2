"""Write the generated parts of README.md and docs/results.md. `make figures` runs this.

A page holds pairs of markers, and only the text between them is replaced:

    <!-- begin ladder -->
    <!-- end ladder -->
"""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from statistics import geometric_mean

from ladder._cli import sheets
from ladder._cli.sheets import by_baseline, by_family, figure, label
from ladder._files import write_atomically
from ladder._record.measurements import FAMILY_LABELS, Timing
from ladder._record.record import STALE, STALE_NOTE, Record, Result, load_record
from ladder._shapes import shape_text
from ladder._tables import Table

ROOT = Path(__file__).resolve().parent.parent
PAGES = (ROOT / "README.md", ROOT / "docs" / "results.md")

_PARTS = {
    "1_fp32": "FP32",
    "2_tensor_cores": "Tensor cores",
    "3_beyond": "Beyond the library",
    "4_layers": "Layers",
    "5_onward": "Onward",
}
_BLOCK = re.compile(r"<!-- begin (\w+) -->\n.*?<!-- end \1 -->", re.S)

Parts = Iterable[Table | str]


def in_first_types(record: Record) -> list[Result]:
    return [result for result in record.results if record.result(result.name) is result]


def _families(record: Record) -> Table:
    """Each family's climb, among the rungs that have its first rung's baseline."""
    rows = []
    for family, results in by_family(each for each in record.results if each.headline).items():
        baseline = results[0].baseline
        timed = [(label(r), r.headline) for r in results if r.headline and r.baseline == baseline]
        name, best = max(timed, key=lambda each: each[1].percent)
        speed = figure(best.tflops), f"{best.percent:.1f}"
        rows.append([FAMILY_LABELS[family], name, *speed, sheets.baseline_name(family, baseline)])
    columns = ("type", "fastest rung", ">TFLOP/s", ">%", "of")
    return Table(f"The rungs at {shape_text(record.shape)}", columns, rows)


def _operators(record: Record) -> Table:
    lines: dict[str, list[str]] = {}
    for kind, members in sheets.suite_groups(record.suite).items():
        if (first := members[0].timing).name != "matmul":
            percents = [each.timing.percent for each in members]
            speed = f"{geometric_mean(percents):.0f} ({min(percents):.0f})"
            lines.setdefault(first.name, []).append(speed + kind.removeprefix(first.name))
    rows = [[f"`ladder.{name}`", ", ".join(cases)] for name, cases in lines.items()]
    title = "Layers of public models, as % of [torch's own](docs/results.md#the-suite)"
    return Table(title, ("operator", "geometric mean (worst)"), rows)


def summary(record: Record) -> Parts:
    yield f"Measured on {sheets.machine_text(record)}."
    named_or_drawn = (each for each in record.suite if not each.group or "drawn" in each.group)
    yield from (_families(record), sheets.matmul_summary(named_or_drawn), _operators(record))
    yield record.suite_caveat


def machine(record: Record) -> Parts:
    card, method = record.machine, record.method
    reduced = [name for name, allowed in method.reduced_precision_reduction.items() if allowed]
    facts = {
        "Card": f"{card.card}, {card.arch}, {card.sm_count} SMs",
        "Memory": f"{card.memory_bytes / 2**30:.0f} GiB, and {card.l2_bytes / 2**20:.0f} MiB of L2",
        "Driver": card.driver,
        "nvcc": card.toolkit,
        "torch": card.torch,
        "Triton": card.triton,
        "Date": record.created[:10],
        "Timer": method.timer,
        "Timer for the sweep and the suite": method.brief_timer,
        "cuBLAS may reduce in low precision for": ", ".join(reduced) or "no type",
    }
    for clocks in card.clocks:
        readings = {"MHz": clocks.sm_mhz, "MHz memory": clocks.memory_mhz, "W": clocks.watts}
        facts[f"Under {clocks.load} cuBLAS"] = ", ".join(
            f"{value:.0f} {unit}" for unit, value in readings.items() if value
        )
    facts |= {f"Left out: {part}": " ".join(why.split()) for part, why in record.notes.items()}
    yield Table("The run", ("what", "value"), [(k, v) for k, v in facts.items() if v])


def baselines(record: Record) -> Parts:
    rows = [
        [each.family, *sheets.timing_cells(each.timing), ", ".join(f"`{k}`" for k in each.kernels)]
        for each in record.baselines
    ]
    title = f"cuBLAS against itself, {shape_text(record.shape)}"
    yield Table(title, ("type", *sheets.timing_columns(), "kernels"), rows)


def ladder(record: Record) -> Parts:
    return sheets.ladder_sheets(record.results)


def _at_shapes(record: Record, timings: Callable[[Result], Iterable[Timing]]) -> Iterator[Table]:
    for key, results in by_baseline(filter(timings, record.results)).items():
        shapes = sorted({each.shape for result in results for each in timings(result)})
        rows = []
        for result in results:
            percents = {each.shape: f"{each.percent:.1f}" for each in timings(result)}
            rows.append([label(result), *(percents.get(shape, "") for shape in shapes)])
        columns = ("rung", *(f">{shape_text(shape)}" for shape in shapes))
        yield Table(f"{sheets.versus(*key)}, in %", columns, rows)


def shapes(record: Record) -> Parts:
    return _at_shapes(record, lambda result: result.extra)


def sweep(record: Record) -> Parts:
    return _at_shapes(record, lambda result: result.sweep)


def emulation(record: Record) -> Parts:
    rows = [
        [label(result), shape_text(a.shape), a.inputs, f"{a.error:.1e}", f"{a.baseline_error:.1e}"]
        for result in record.timed("split")
        for a in result.accuracy
    ]
    columns = ("rung", "shape", "inputs", ">error", ">true-fp32 cuBLAS's")
    yield Table("Relative error against float64", columns, rows)


def roofs(record: Record) -> Parts:
    measured = record.roofs
    limits = (
        ("Copy, read plus written", (measured.copy_bytes_per_second or 0) / 1e12, "TB/s"),
        ("L2", (measured.l2_bytes_per_second or 0) / 1e12, "TB/s"),
        ("L1 and shared memory", (measured.l1_bytes_per_second or 0) / 1e12, "TB/s"),
        ("An SM's clock", (measured.clock_hertz or 0) / 1e9, "GHz"),
        ("FFMA", measured.ffma_tflops, "TFLOP/s"),
        ("`mma.sync`, tf32", measured.mma_sync_tf32_tflops, "TFLOP/s"),
        ("`mma.sync`, fp16", measured.mma_sync_tflops, "TFLOP/s"),
        ("`wgmma`, fp16", measured.wgmma_tflops, "TFLOP/s"),
        ("`wgmma`, fp16, on random data", measured.wgmma_sustained_tflops, "TFLOP/s"),
        ("Latency of L1", (measured.l1_latency_seconds or 0) * 1e9, "ns"),
        ("Latency of L2", (measured.l2_latency_seconds or 0) * 1e9, "ns"),
        ("Latency of DRAM", (measured.dram_latency_seconds or 0) * 1e9, "ns"),
    )
    rows = [(name, figure(value), unit) for name, value, unit in limits if value]
    yield Table("Measured limits", ("roof", ">measured", "unit"), rows)


def counters(record: Record) -> Parts:
    for family, results in by_family(each for each in record.results if each.counters).items():
        named = {label(each): each.counters for each in results if each.counters}
        if (baseline := record.baseline(family)) and baseline.counters:
            named["cuBLAS"] = baseline.counters
        yield from sheets.counter_sheets(named, family, record.shape)


def tiles(record: Record) -> Parts:
    rows = [
        [label(result), FAMILY_LABELS[result.family], sheets.sizes(result.config)]
        for result in in_first_types(record)
    ]
    yield Table("The settings that were timed", ("rung", "type", "settings"), rows)
    yield from map(sheets.tuning_sheet, record.tunings)


def groups(record: Record) -> Parts:
    return *sheets.suite_summaries(record.suite), record.suite_caveat


def suite(record: Record) -> Parts:
    return record.suite_caveat, *sheets.suite_sheets(record.suite)


def _headings(markdown: str, level: str) -> list[str]:
    return re.findall(rf"^{level} (.+)", re.sub(r"```.*?```", "", markdown, flags=re.S), re.M)


def _link(text: str, path: Path) -> str:
    return f"[{text}]({path.relative_to(ROOT)})"


def _place(chapter: Path) -> tuple[Path, str]:
    """Chapters go by their names, but for these, which follow a numbered one."""
    return chapter.parent, {"the_gpu": "00~", "roofline": "03~"}.get(chapter.stem, chapter.stem)


def contents(_: Record) -> Parts:
    parts: dict[str, list[str]] = {}
    for path in sorted(ROOT.glob("notebooks/*/*.ipynb"), key=_place):
        opening = "".join(json.loads(path.read_bytes())["cells"][0]["source"])
        title = _headings(opening, "#")[0].partition(":")[0]
        parts.setdefault(path.parent.name, []).append(_link(title, path))
    rows = [[_PARTS[folder], " · ".join(chapters)] for folder, chapters in parts.items()]
    yield Table("The course", ("part", "chapters"), rows)

    pages = sorted(ROOT.glob("docs/*.md"))
    links = (_link(_headings(path.read_text(encoding="utf-8"), "#")[0], path) for path in pages)
    yield f"**The manual:** {' · '.join(links)}"


BLOCKS = (
    summary,
    contents,
    machine,
    baselines,
    ladder,
    shapes,
    sweep,
    emulation,
    roofs,
    counters,
    tiles,
    groups,
    suite,
)


def filled(page: str, record: Record) -> str:
    """The page, with each of its blocks written afresh."""
    writers = {block.__name__: block for block in BLOCKS}

    def block(match: re.Match[str]) -> str:
        parts = [part for part in writers[match[1]](record) if getattr(part, "rows", part)]
        text = "\n\n".join(part if isinstance(part, str) else part.markdown() for part in parts)
        if STALE in text:
            text += f"\n\n{STALE_NOTE}"
        text = text or "The record does not hold this part."
        return f"<!-- begin {match[1]} -->\n\n{text}\n\n<!-- end {match[1]} -->"

    return _BLOCK.sub(block, page)


def main() -> None:
    record = load_record()
    for page in PAGES:
        write_atomically(page, filled(page.read_text(encoding="utf-8"), record))
        print(f"wrote  {page.relative_to(ROOT)}")


if __name__ == "__main__":
    main()
