"""`ladder sass`."""

import contextlib
from dataclasses import asdict, replace
from typing import Annotated

import typer

from ladder._build.arch import Arch
from ladder._build.toolchain import find_disassembler
from ladder._cli.arguments import DtypesOption, JsonOption, RungsArgument, SetOption, parse_rungs
from ladder._cli.jobs import Job, Outcome, attempt, build_all, jobs_for, status_of
from ladder._cli.output import console, print_json, say, show
from ladder._errors import Unsupported
from ladder._profile import sass as compiled
from ladder._profile.listing import MMA, Listing
from ladder._tables import Table

_KINDS = {
    "FMA": ("FFMA", "FFMA2"),
    "MMA": MMA,
    "LDS": ("LDS", "LDSM"),
    "LDG": ("LDG", "LDGSTS"),
    "LD": ("LD",),
}
_LEGEND = (
    "regs: per thread. shared: static bytes. spills: bytes.\n"
    "loop: the main loop's instructions. LDS, LDG, LD: its shared, global and generic loads."
)


def sass(
    rungs: RungsArgument = None,
    *,
    dtypes: DtypesOption = None,
    arch: Annotated[
        str | None, typer.Option(help="Such as sm_86.", show_default="this GPU's, or sm_90")
    ] = None,
    settings: SetOption = None,
    listing: Annotated[
        bool, typer.Option("--listing", help="Print the main loop's instructions too.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Show registers, shared memory, spills and the main loop's instructions. Needs no GPU."""
    jobs = jobs_for(parse_rungs(rungs, settings=settings), dtypes)
    jobs = [replace(job, arch=Arch.parse(arch) if arch else None) for job in jobs]
    find_disassembler()  # a missing tool is one message, not one for each rung
    with contextlib.suppress(Unsupported):  # each build is asked for again, by any nvcc
        build_all(jobs)
    outcomes = [attempt(job, _disassemble) for job in jobs]
    for outcome in outcomes:
        outcome.report_trouble()
    if as_json:
        print_json([_json(outcome, listing=listing) for outcome in outcomes])
    elif found := {outcome.job: outcome.value for outcome in outcomes if outcome.value}:
        _show(found, listing=listing)
    raise typer.Exit(status_of(outcomes))


def _disassemble(job: Job) -> compiled.Sass:
    return compiled.sass(job.rung, dtype=job.dtype, arch=job.arch)


def _json(outcome: Outcome[compiled.Sass], *, listing: bool) -> dict[str, object]:
    if outcome.value is None:
        return outcome.as_json()
    kernels = [
        {
            "name": kernel.name,
            "registers": kernel.registers,
            "shared_bytes": kernel.shared_bytes,
            "spill_bytes": kernel.spill_bytes,
            "main_loop_mix": kernel.main_loop.mix(),
            **({"main_loop": [asdict(each) for each in kernel.main_loop]} if listing else {}),
        }
        for kernel in outcome.value.kernels
    ]
    return outcome.as_json() | {"arch": str(outcome.value.arch), "kernels": kernels}


def _show(found: dict[Job, compiled.Sass], *, listing: bool) -> None:
    columns = ("rung", ">regs", ">shared", ">spills", ">loop", *(f">{k}" for k in _KINDS))
    rows: list[tuple[str, ...]] = []
    for job, result in found.items():
        name, alone = str(replace(job, arch=None)), len(result.kernels) == 1
        if not alone:
            rows.append((name,))
        for kernel in result.kernels:
            rows.append(
                (
                    name if alone else f"  {kernel.name}",
                    *map(str, (kernel.registers, kernel.shared_bytes, kernel.spill_bytes)),
                    str(len(kernel.main_loop) or "none"),
                    *(str(kernel.main_loop.count(*opcodes) or "") for opcodes in _KINDS.values()),
                )
            )
    console.print(Table(f"Built for {next(iter(found.values())).arch}", columns, rows))
    say(_LEGEND, style="dim")
    for result in found.values():
        if result.main.main_loop and (listing or len(found) == 1):
            _show_loop(result.main.name, result.main.main_loop, listing=listing)


def _show_loop(name: str, loop: Listing, *, listing: bool) -> None:
    rows = [(name, str(count), f"{count / len(loop):.1%}") for name, count in loop.mix().items()]
    show(Table(f"The main loop of {name}", ("opcode", ">count", ">share"), rows))
    if listing:
        say(f"\n{loop}")
