"""`ladder check`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated

import torch
import typer

from ladder._check import check as checking
from ladder._check.report import Report
from ladder._check.subject import as_device
from ladder._cli.arguments import (
    DtypesOption,
    JsonOption,
    RungsArgument,
    SetOption,
    parse_rungs,
    parse_shape,
)
from ladder._cli.jobs import Job, Outcome, build_all, jobs_for, status_of
from ladder._cli.output import note, print_json, say
from ladder._shapes import Shape


def check(
    rungs: RungsArgument = None,
    *,
    dtypes: DtypesOption = None,
    device: Annotated[
        str | None,
        typer.Option(
            help="cuda, or cpu for the simulator.", show_default="the GPU if there is one"
        ),
    ] = None,
    shape: Annotated[
        str | None, typer.Option(metavar="MxNxK", help="Try this size as well.")
    ] = None,
    settings: SetOption = None,
    as_json: JsonOption = False,
) -> None:
    """Test rungs against the float64 product. With no GPU they run in the simulator."""
    jobs = jobs_for(parse_rungs(rungs, settings=settings), dtypes)
    outcomes = check_all(
        jobs, as_device(device), quiet=as_json, shape=parse_shape(shape) if shape else None
    )
    if as_json:
        print_json([_json(outcome) for outcome in outcomes])
    raise typer.Exit(status_of(outcomes))


def check_all(
    jobs: Sequence[Job], device: torch.device, *, quiet: bool = False, shape: Shape | None = None
) -> list[Outcome[Report]]:
    on_gpu = device.type == "cuda"
    note(f"Checking on {torch.cuda.get_device_name(device)}" if on_gpu else "Checking on the CPU")

    def run(job: Job) -> Report:
        return checking.check(job.rung, dtype=job.dtype, device=device, shape=shape)

    outcomes = []
    for built in build_all(jobs, simulated=not on_gpu):
        outcome = built.then(run)
        if outcome.value is not None and not outcome.value.passed:
            outcome = replace(outcome, failed=repr(outcome.value))
        outcomes.append(outcome)
        if not quiet:
            _show(outcome)
    return outcomes


def _show(outcome: Outcome[Report]) -> None:
    if (report := outcome.value) is None:
        outcome.report_trouble()
    elif report.passed:
        errors = f"error {report.error:.1e}, torch.mm's {report.baseline_error:.1e}"
        say(f"passed {outcome.job!s:26} {len(report.cases)} cases, {errors}")
        for warning in report.warnings:
            say(f"Warning: {warning}", style="yellow")
    else:
        say(f"FAILED {outcome.job}", style="bold red")
        say(report)


def _json(outcome: Outcome[Report]) -> dict[str, object]:
    report = outcome.value
    return outcome.as_json() | {
        "passed": outcome.succeeded,
        "error": None if report is None else report.error,
        "baseline_error": None if report is None else report.baseline_error,
        "warnings": [] if report is None else list(report.warnings),
    }
