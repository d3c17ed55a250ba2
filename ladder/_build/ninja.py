"""Run build steps through ninja: in parallel, and only those that are out of date.

A step works in a draft folder, and its files are then renamed into the cache. So there are no
locks: a killed build leaves only a draft that nothing reads, and builds that run at once replace
whole files by their equals.
"""

import hashlib
import os
import re
import shlex
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from ladder._build.toolchain import find_ninja
from ladder._errors import BuildError
from ladder._files import cache_dir

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1

_ABANDONED_AFTER_S = 24 * 3600
# A step's flags are in its folder's name, so ninja need not keep a log of them: that is what
# `generator` tells it. A log would need a lock.
_RULE = "rule step\n  command = cd ../$draft && sh command\n  generator = 1\n"

Progress = Callable[[int, int], None]  # hears how many steps are done, and out of how many


def cache_folder(name: str, ingredients: object) -> Path:
    digest = hashlib.sha256(repr(ingredients).encode()).hexdigest()[:16]
    return cache_dir() / "builds" / f"{re.sub('[^A-Za-z0-9]', '_', name)}-{digest}"


def from_draft(path: Path) -> str:
    """A file of the cache, as ninja and every command name it: with nothing that needs quoting."""
    return f"../../{path.parent.name}/{path.name}"


@dataclass(frozen=True)
class Step:
    """One command. What it writes as *.suffix is kept as `folder`/`name`.suffix, as is its log."""

    folder: Path
    name: str
    command: tuple[str | Path, ...]
    suffixes: tuple[str, ...]
    needs: tuple["Step", ...] = ()
    unit: str | None = None  # C++ for it to compile. The compiler then lists the headers it read

    def file(self, suffix: str) -> Path:
        return self.folder / f"{self.name}{suffix}"

    def is_whole(self) -> bool:
        """Whether its files are there, with the sizes that it wrote down when it made them."""
        try:
            rows = [row.split() for row in self.file(".done").read_text().splitlines()]
            return bool(rows) and all(
                self.file(suffix).stat().st_size == int(size) for suffix, size in rows
            )
        except (OSError, ValueError):
            return False

    def prepare(self, draft: Path) -> str:
        """Write its script into `draft`, and return its part of build.ninja."""
        draft.mkdir()
        self.folder.mkdir(exist_ok=True)
        if not self.is_whole():
            self.file(".done").unlink(missing_ok=True)
        stamp, command = from_draft(self.file(".done")), list(map(str, self.command))
        needs = " ".join(from_draft(step.file(".done")) for step in self.needs)
        edge = f"build {stamp}: step {needs}\n  draft = {draft.name}\n"
        if self.unit is not None:
            unit = self.file(".cu" if ".ptx" in self.suffixes else ".cpp")
            if not unit.exists() or unit.read_text("utf-8", "replace") != self.unit:
                (draft / "unit").write_text(self.unit, encoding="utf-8")
                (draft / "unit").rename(unit)
            command += ["-c", from_draft(unit), "-MD", "-MF", "headers.d", "-MT", stamp]
            edge += f"  depfile = {from_draft(self.file('.d'))}\n"
        script = ["set -e", f"{shlex.join(command)} > output.log 2>&1"]
        for suffix in (*self.suffixes, ".d", ".log"):
            kept = from_draft(self.file(suffix))
            keep = f'echo {suffix} $(wc -c < "$made") >> sizes; mv "$made" {kept}'
            script.append(f'for made in *{suffix}; do if [ -e "$made" ]; then {keep}; fi; done')
        (draft / "command").write_text(
            "\n".join([*script, f"mv sizes {stamp}\n"]), encoding="utf-8"
        )
        return edge


def with_needs(steps: Iterable[Step]) -> list[Step]:
    """Each step once, after those that it needs."""
    return list(dict.fromkeys(each for step in steps for each in (*with_needs(step.needs), step)))


def run(targets: Sequence[Step], progress: Progress | None = None) -> dict[Step, str]:
    """Bring the targets up to date. Returns the output of each step that failed."""
    steps, builds = with_needs(targets), cache_dir() / "builds"
    try:
        builds.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(
            prefix=".draft-", dir=builds, ignore_cleanup_errors=True
        ) as name:
            drafts = {step: Path(name, str(number)) for number, step in enumerate(steps)}
            edges = [step.prepare(draft) for step, draft in drafts.items()]
            complaint = _ninja(Path(name, "ninja"), "".join([_RULE, *edges]), progress)
            logs = {step: draft / "output.log" for step, draft in drafts.items()}
            failed = {
                s: log.read_text("utf-8", "replace") for s, log in logs.items() if log.exists()
            }
    except OSError as error:
        raise BuildError(
            f"cannot write to {builds}: {error.strerror}. Set LADDER_CACHE to a folder of yours."
        ) from None
    if complaint and not failed:
        raise BuildError(complaint)
    _remove_abandoned_drafts(builds)
    return failed


def _ninja(folder: Path, text: str, progress: Progress | None) -> str | None:
    """Returns what it printed, if it failed."""
    folder.mkdir()
    (folder / "build.ninja").write_text(text)
    command = [str(find_ninja()), "-k", "0", "-j", str(CORES)]
    environment = os.environ | {"NINJA_STATUS": "[%f/%t] "}
    printed = []
    with subprocess.Popen(
        command,
        cwd=folder,
        env=environment,
        text=True,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    ) as ninja:
        try:
            for line in ninja.stdout or ():
                printed.append(line)
                if progress and (status := re.match(r"\[(\d+)/(\d+)]", line)):
                    progress(int(status[1]), int(status[2]))
            return "".join(printed) if ninja.wait() else None
        finally:
            ninja.terminate()  # after Ctrl-C, it stops its compilers


def _remove_abandoned_drafts(builds: Path) -> None:
    for draft in builds.glob(".draft-*"):
        try:
            if time.time() - draft.stat().st_mtime > _ABANDONED_AFTER_S:
                shutil.rmtree(draft)
        except OSError:
            continue  # another process got there first
