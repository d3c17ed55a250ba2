"""`ladder profile`."""

from dataclasses import asdict
from typing import Annotated

import typer

from ladder._check.subject import HEADLINE, Subject
from ladder._cli import arguments
from ladder._cli.arguments import DtypesOption, JsonOption, RungsArgument, SetOption, ShapeOption
from ladder._cli.jobs import buildable, jobs_for, require_gpu
from ladder._cli.output import note, print_json, show
from ladder._cli.sheets import counter_sheets
from ladder._profile import profile as profiler
from ladder._record.measurements import Counters, Family, baseline_family


def profile(
    rungs: RungsArgument = None,
    *,
    dtypes: DtypesOption = None,
    shape: ShapeOption = None,
    settings: SetOption = None,
    cublas: Annotated[bool, typer.Option("--cublas", help="Profile cuBLAS beside them.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Count memory traffic, bank conflicts, occupancy and stalls, with Nsight Compute."""
    jobs = jobs_for(arguments.parse_rungs(rungs, settings=settings), dtypes)
    sizes = arguments.parse_shape(shape) if shape else HEADLINE
    card = require_gpu("profile", instead="`ladder trace` counts accesses in the simulator")
    jobs, status = buildable(jobs)
    if not jobs:
        raise typer.Exit(status)

    labels = [(Subject.of(job.rung, job.dtype).family, job.rung.name) for job in jobs]
    baselines = list(dict.fromkeys(baseline_family(family) for family, _ in labels if cublas))
    labels += [(family, "cuBLAS") for family in baselines]
    note(f"Profiling on {card.name}")
    counted = profiler.profile([*((job.rung, job.dtype) for job in jobs), *baselines], shape=sizes)

    families: dict[Family, dict[str, Counters]] = {}
    rows = list(zip(labels, counted, strict=True))
    for (family, name), counters in rows:
        families.setdefault(family, {})[name] = counters
    if as_json:
        listed = [{"name": name, "family": f, **asdict(counters)} for (f, name), counters in rows]
        print_json({"card": card.name, "rungs": listed})
    else:
        for family, named in families.items():
            show(*counter_sheets(named, family, sizes))
    raise typer.Exit(status)
