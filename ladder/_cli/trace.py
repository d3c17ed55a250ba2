"""`ladder trace`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from ladder._build.declaration import DTYPE_NAMES
from ladder._cli.arguments import (
    DtypeOption,
    JsonOption,
    SetOption,
    parse_dtype,
    parse_rungs,
    parse_shape,
)
from ladder._cli.output import note, print_json, say
from ladder._trace.trace import Trace

_TOTALS = (
    "flops",
    "global_bytes",
    "shared_bytes",
    "global_loads_per_fma",
    "shared_loads_per_fma",
    "blocks",
    "barriers",
    "tensor_instructions",
    "wgmma_instructions",
    "tma_copies",
    "groups_in_flight",
    "copies_in_flight",
)


def trace(
    rungs: Annotated[
        list[str],
        typer.Argument(metavar="RUNG...", help="Numbers, names, or paths of .cu files."),
    ],
    *,
    shape: Annotated[str, typer.Option(metavar="MxNxK", help="Or one size for a cube.")] = "128",
    dtype: DtypeOption = None,
    settings: SetOption = None,
    out: Annotated[
        Path | None, typer.Option(help="Also draw the rungs, side by side, into this folder.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Count each source line's sectors and wavefronts, in the simulator. Needs no GPU."""
    sizes, chosen = parse_shape(shape), parse_dtype(dtype)
    traces = [rung.trace(*sizes, dtype=chosen) for rung in parse_rungs(rungs, settings=settings)]
    if as_json:
        print_json(list(map(_json, traces)))
    else:
        say("\n\n".join(map(str, traces)))
    if out is not None:
        from ladder._draw.trace import overview  # matplotlib is slow to import

        for name, figure in overview(traces).items():
            note(f"wrote {figure.save(out / f'{name}.png')}")


def _json(trace: Trace) -> dict[str, object]:
    return {
        "name": trace.name,
        "shape": trace.shape,
        "dtype": DTYPE_NAMES[trace.dtype],
        **{name: getattr(trace, name) for name in _TOTALS},
        "launches": [launch._asdict() for launch in trace.launches],
        "accesses": list(map(asdict, trace.accesses)),
        "merged_shared_loads": list(map(asdict, trace.merged_shared_loads.accesses)),
        "pipeline": [hold._asdict() | {"warps": list(hold.warps)} for hold in trace.pipeline],
    }
