"""`ladder run`, the command behind `make ladder` and `make record`."""

import contextlib
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import Annotated

import torch
import typer
from rich.console import Console, ConsoleOptions, Group
from rich.live import Live
from rich.padding import Padding
from rich.segment import SegmentLines
from rich.spinner import Spinner
from rich.text import Text

from ladder._build.card import current_card
from ladder._cli.arguments import RungsArgument, parse_rungs
from ladder._cli.build import build_and_report
from ladder._cli.check import check_all
from ladder._cli.figures import RECORD_NAME, draw
from ladder._cli.jobs import jobs_for, require_compilers, require_gpu, status_of
from ladder._cli.output import Status, complain, console, note, say, show
from ladder._cli.sheets import label, ladder_sheets, machine_text, suite_summaries
from ladder._errors import Unsupported
from ladder._files import LIBRARY
from ladder._record.record import SHIPPED, STALE_NOTE, Record, Result, load_record
from ladder._recorder.plan import FULL_PLAN, QUICK_PLAN
from ladder._recorder.run import run_ladder
from ladder._run.catalogue import load
from ladder._run.rung import Rung


def run(
    rungs: RungsArgument = None,
    *,
    quick: Annotated[
        bool, typer.Option("--quick", help="Measure less, and finish sooner.")
    ] = False,
    out: Annotated[Path, typer.Option(help="Where each run gets a folder.")] = Path("runs"),
    ship: Annotated[
        bool, typer.Option("--ship", help="Also make the record the one that the package ships.")
    ] = False,
) -> None:
    """Build, check and time the ladder, then save the record and draw it.

    With no GPU: build it, check it in the simulator, and show the shipped record.
    """
    chosen = parse_rungs(rungs)
    if ship:
        if rungs or quick:
            raise ValueError("--ship needs a whole run: name no rungs, and leave out --quick")
        require_gpu("--ship", instead="The shipped record is unchanged")
    # Whatever can be refused is refused now, and not after minutes of measuring.
    experiments = load_record(SHIPPED).experiments if ship and SHIPPED.exists() else {}
    folder = _new_folder(out.expanduser())
    if current_card() is None:
        raise typer.Exit(_without_gpu(chosen if rungs else [*chosen, *_library()], folder))

    require_compilers(chosen)
    record = _measure(chosen, quick=quick)
    record.save(folder / RECORD_NAME)
    _show(record)
    say(f"wrote  {folder / RECORD_NAME}")
    draw(record, folder)
    if not record.passed:
        failed = dict.fromkeys(result.name for result in record.results if result.failed)
        unchanged = ". The shipped record is unchanged." if ship else ""
        complain(f"{', '.join(failed)} failed{unchanged}")
        raise typer.Exit(Status.FAILED)
    if not any(result.headline for result in record.results):
        raise Unsupported("none of these rungs can run on this machine")
    if ship:
        replace(record, experiments=experiments).save(SHIPPED)
        say(f"wrote  {SHIPPED}. `make figures` redraws the figures and tables from it.")


def _library() -> list[Rung]:
    """The operators' kernels that are also rungs: SwiGLU is no product, and groups take no beta."""
    paths = sorted(LIBRARY.glob("*.cu"))
    return [load(path) for path in paths if path.stem not in ("swiglu", "grouped")]


def _new_folder(parent: Path) -> Path:
    stamp = f"{datetime.now():%Y-%m-%d_%H-%M-%S}"
    parent.mkdir(parents=True, exist_ok=True)
    for suffix in itertools.count(1):
        folder = parent / (stamp if suffix == 1 else f"{stamp}_{suffix}")
        with contextlib.suppress(FileExistsError):
            folder.mkdir()
            break
    return folder


def _without_gpu(rungs: Sequence[Rung], folder: Path) -> Status:
    say("There is no GPU here, so nothing is timed (`ladder doctor` says more).", style="bold")
    jobs = jobs_for(rungs, None)
    try:
        built = build_and_report(jobs)
    except Unsupported as lack:  # pip's nvcc may be too new for a driver, and still serve here
        complain(lack)
        built = Status.UNSUPPORTED
    checked = status_of(check_all(jobs, torch.device("cpu")))

    record = load_record(SHIPPED)
    say(f"\nThe shipped record, measured on {record.machine.card} and not here", style="bold")
    _show(record)
    draw(record, folder)
    return Status.FAILED if Status.FAILED in (built, checked) else built


@dataclass
class _Climb:
    """The tables so far, above what is being done now. A short terminal shows their end."""

    results: list[Result] = field(default_factory=list)
    spinner: Spinner = field(default_factory=lambda: Spinner("dots"))
    tables: Group = field(default_factory=Group)

    def begin(self, stage: str) -> None:
        self.spinner.update(text=Text(stage))
        if not console.is_terminal:
            note(stage)

    def add(self, result: Result) -> None:
        self.results.append(result)
        self.tables = Group(*(Padding(each, (0, 0, 1, 0)) for each in ladder_sheets(self.results)))
        if not console.is_terminal:
            verdict = "FAILED" if result.failed else "skipped"
            note(f"{result.headline or f'{label(result)} {verdict}'}")

    def __rich_console__(self, screen: Console, options: ConsoleOptions) -> Iterator[SegmentLines]:
        lines = screen.render_lines(Group(self.tables, self.spinner), options, pad=False)
        yield SegmentLines(lines[1 - screen.height :], new_lines=True)


def _measure(rungs: Sequence[Rung], *, quick: bool) -> Record:
    climb = _Climb()
    # Drawing takes the interpreter from the thread that launches kernels, so it is done seldom.
    live = Live(climb, console=console, transient=True, refresh_per_second=2)
    with live if console.is_terminal else contextlib.nullcontext():
        return run_ladder(
            plan=QUICK_PLAN if quick else FULL_PLAN,
            rungs=rungs,
            on_stage=climb.begin,
            on_result=climb.add,
        )


def _show(record: Record) -> None:
    say(machine_text(record))
    show(*ladder_sheets(record.results))
    if record.suite:
        show(*suite_summaries(record.suite))
    say("\ngain: over the rung that it follows. error: relative, against float64.", style="dim")
    if any(result.is_stale for result in record.results):
        say(STALE_NOTE)
    if caveat := record.suite_caveat:
        say(caveat)
    for name, why in {label(r): r.skipped for r in record.results if r.skipped}.items():
        say(f"{name} skipped: {why}", style="dim")
    for part, why in record.notes.items():
        say(f"Left out, {part}: {why}", style="dim")
    for result in record.results:
        if result.failed:
            say(f"\nFAILED {label(result)}", style="bold red")
            say(result.failed)
