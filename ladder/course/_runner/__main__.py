"""Execute notebooks side by side. Where there is a GPU, a lock gives it to one at a time."""

import argparse
import dataclasses
import os
import shutil
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import nbformat

from ladder._files import PACKAGE, write_atomically
from ladder._record.record import SHIPPED, load_record
from ladder.course._experiment import OUTBOX, read_outbox
from ladder.course._gpu import STORING
from ladder.course._records import CHOSEN
from ladder.course._runner.execute import errors, execute, refresh_starters
from ladder.course._runner.scrub import scrub

_ALL = Path("notebooks")
_MOST_JOBS = 8  # each holds a CUDA context, and a copy of torch


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python -m ladder.course._runner", description=__doc__)
    parser.add_argument("paths", nargs="*", type=Path, default=[_ALL], help="notebooks or folders")
    parser.add_argument("--out", type=Path, default=Path("runs/notebooks"))
    parser.add_argument("--jobs", type=int, default=min(os.cpu_count() or 1, _MOST_JOBS))
    parser.add_argument(
        "--store",
        action="store_true",
        help="keep the outputs in the notebooks, and their experiments in the shipped record",
    )
    return parser


def _notebooks(path: Path) -> list[Path]:
    if path.is_file():
        return [path]
    return sorted(p for p in path.rglob("*.ipynb") if ".ipynb_checkpoints" not in p.parts)


def _run(path: Path, out: Path, environment: dict[str, str], *, store: bool) -> bool:
    """Execute one notebook into `out`, and say how it went. One that fails is never stored."""
    started = time.monotonic()
    copy = out / path.resolve().parent.name / path.name
    copy.parent.mkdir(parents=True, exist_ok=True)
    try:
        notebook = nbformat.read(path, as_version=4)
        refresh_starters(notebook)
        execute(notebook, copy.parent, environment)
        problems = errors(notebook)
        write_atomically(copy, nbformat.writes(notebook) + "\n")
        if store and not problems:
            scrub(notebook)
            write_atomically(path, nbformat.writes(notebook) + "\n")
    except Exception as error:  # a damaged file or a dead kernel must not stop the others
        problems = [f"{type(error).__name__}: {error}"]
    status = f"{'FAILED' if problems else 'ok':6} {time.monotonic() - started:5.1f} s  {path}"
    print("\n    ".join([status, *problems]), flush=True)
    return not problems


def _store_experiments(outbox: Path, *, complete: bool) -> None:
    """After a complete run, experiments that no chapter has any longer are dropped."""
    if found := read_outbox(outbox):
        record = load_record(SHIPPED)
        experiments = found if complete else record.experiments | found
        dataclasses.replace(record, experiments=dict(sorted(experiments.items()))).save(SHIPPED)
        print(f"Stored {len(found)} experiments in {SHIPPED}")


def main(arguments: list[str]) -> int:
    parser = _parser()
    options = parser.parse_args(arguments)
    if empty := [str(path) for path in options.paths if not _notebooks(path)]:
        parser.error(f"no notebook at {', '.join(empty)}")
    if options.jobs < 1:
        parser.error("--jobs must be at least 1")
    paths = list(dict.fromkeys(found for path in options.paths for found in _notebooks(path)))
    out = options.out.resolve()
    outbox = out / "experiments"
    shutil.rmtree(outbox, ignore_errors=True)
    search_path = [str(PACKAGE.parent), *filter(None, [os.environ.get("PYTHONPATH")])]
    environment = {
        OUTBOX: str(outbox),
        "PYTHONPATH": os.pathsep.join(search_path),  # a checkout need not be installed
        "OMP_NUM_THREADS": str(max((os.cpu_count() or 1) // options.jobs, 1)),
    }
    if options.store:
        environment[STORING] = "1"
    if chosen := os.environ.get(CHOSEN, SHIPPED if options.store else None):
        environment[CHOSEN] = str(Path(chosen).resolve())

    with ThreadPoolExecutor(options.jobs) as pool:
        passed = list(pool.map(lambda p: _run(p, out, environment, store=options.store), paths))
    if options.store:
        _store_experiments(outbox, complete=all(passed) and options.paths == [_ALL])
    print(f"{sum(passed)} of {len(passed)} notebooks ran without an error. They are in {out}")
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
