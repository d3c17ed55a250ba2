"""`ladder build`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated

import typer

from ladder._build.arch import Arch
from ladder._cli.arguments import DtypesOption, RungsArgument, SetOption, parse_rungs
from ladder._cli.jobs import Job, build_all, jobs_for, status_of
from ladder._cli.output import Status, say
from ladder._run.cuda_kernel import CudaKernel
from ladder._run.rung import kernel_of


def build(
    rungs: RungsArgument = None,
    *,
    dtypes: DtypesOption = None,
    archs: Annotated[
        list[str] | None,
        typer.Option(
            "--arch", help="Such as sm_86. Repeatable.", show_default="this GPU's, or sm_90"
        ),
    ] = None,
    settings: SetOption = None,
) -> None:
    """Compile rungs for a GPU. None is needed to do it."""
    jobs = jobs_for(parse_rungs(rungs, settings=settings), dtypes)
    if archs:
        jobs = [replace(job, arch=Arch.parse(arch)) for job in jobs for arch in archs]
    raise typer.Exit(build_and_report(jobs))


def build_and_report(jobs: Sequence[Job]) -> Status:
    outcomes = []
    for outcome in build_all(jobs):
        outcomes.append(outcome)
        if not outcome.succeeded:
            outcome.report_trouble()
        elif isinstance(kernel_of(outcome.job.rung), CudaKernel):
            say(f"built  {outcome.job}")
        else:
            say(f"ready  {outcome.job} (it compiles on its first call)")
    return status_of(outcomes)
