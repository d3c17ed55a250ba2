"""`ladder new`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from ladder._cli.arguments import parse_rung
from ladder._cli.output import say
from ladder._run.cuda_kernel import CudaKernel
from ladder._run.rung import kernel_of


def new(
    name: Annotated[str, typer.Argument(help="The file to create. .cu is added if it is missing.")],
    *,
    start: Annotated[
        str,
        typer.Option("--from", metavar="RUNG", help="The rung to copy: a number, name or path."),
    ] = "1",
) -> None:
    """Start a kernel of your own from a copy of a rung."""
    rung = parse_rung(start)
    if not isinstance(kernel_of(rung), CudaKernel):
        raise ValueError(f"{rung.name} is written in {kernel_of(rung).language}: copy a CUDA rung")
    if Path(name).name in ("", "..", ".cu") or name.endswith("/"):
        raise ValueError(f"{name!r} is not a name for a file")
    path = Path(name if name.endswith(".cu") else f"{name}.cu").expanduser()
    code = rung.path.read_bytes()
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with path.open("xb") as file:
            file.write(code)
    except FileExistsError:
        raise ValueError(
            f"{path} exists already, and is left as it is: choose another name"
        ) from None
    say(f"Copied {rung.path.name} to {path}. Edit it, and then:")
    for command, purpose in (
        ("check", "is it right?"),
        ("trace", "what does it do to memory?"),
        ("estimate", "how fast would it be, and why?"),
        ("bench", "how fast is it? (needs a GPU)"),
    ):
        say(f"  ladder {command} {shlex.quote(str(path))}   # {purpose}")
