"""Work on many rungs, in which one that fails or cannot run here does not stop the others."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

import torch

from ladder._build.arch import Arch
from ladder._build.card import Card, current_card
from ladder._build.declaration import DTYPE_NAMES
from ladder._build.toolchain import find_host_compiler, find_nvcc
from ladder._check.report import CheckFailed
from ladder._cli.arguments import parse_dtypes
from ladder._cli.output import Status, complain, note, progress
from ladder._errors import BuildError, KernelFault, Unsupported
from ladder._run import building
from ladder._run.cuda_kernel import CudaKernel
from ladder._run.rung import Rung, kernel_of

T = TypeVar("T")
U = TypeVar("U")


@dataclass(frozen=True)
class Job:
    """One rung in one type, for this machine's GPU unless `arch` names another."""

    rung: Rung
    dtype: torch.dtype
    arch: Arch | None = None

    def __str__(self) -> str:
        parts = (self.rung.number, self.rung.name, DTYPE_NAMES[self.dtype], self.arch)
        return " ".join(str(part) for part in parts if part is not None)


@dataclass(frozen=True)
class Outcome(Generic[T]):
    """A job has a value, or was skipped, or failed."""

    job: Job
    value: T | None = None
    skipped: str | None = None
    failed: str | None = None

    @property
    def succeeded(self) -> bool:
        return not (self.skipped or self.failed)

    def then(self, work: Callable[[Job], U]) -> "Outcome[U]":
        """Go on to `work`, unless the job has already been skipped or has failed."""
        if self.succeeded:
            return attempt(self.job, work)
        return Outcome(self.job, skipped=self.skipped, failed=self.failed)

    def report_trouble(self) -> None:
        if self.skipped:
            note(f"{self.job} skipped: {self.skipped}")
        if self.failed:
            complain(self.failed)

    def as_json(self) -> dict[str, object]:
        """The fields that every command's JSON starts with."""
        return {
            "rung": self.job.rung.number,
            "name": self.job.rung.name,
            "dtype": DTYPE_NAMES[self.job.dtype],
            "skipped": self.skipped,
            "failed": self.failed,
        }


def jobs_for(rungs: Sequence[Rung], dtypes: Sequence[str] | None) -> list[Job]:
    """Each rung in those of `dtypes` that it multiplies. With no `dtypes`, in its first type."""
    if not dtypes:
        return [Job(rung, rung.dtypes[0]) for rung in rungs]
    wanted = parse_dtypes(dtypes)
    jobs = [Job(rung, dtype) for rung in rungs for dtype in rung.dtypes if dtype in wanted]
    if left_out := [rung.name for rung in rungs if all(job.rung is not rung for job in jobs)]:
        reason = f"no {' or '.join(dtypes)} in {', '.join(left_out)}"
        if not jobs:
            raise TypeError(f"there is {reason}")
        note(f"Left out: there is {reason}")
    return jobs


def attempt(job: Job, work: Callable[[Job], T]) -> Outcome[T]:
    try:
        return Outcome(job, value=work(job))
    except (Unsupported, torch.OutOfMemoryError) as reason:
        return Outcome(job, skipped=str(reason))
    except (BuildError, KernelFault, CheckFailed) as error:
        return Outcome(job, failed=str(error))
    except torch.AcceleratorError as error:
        cause = str(error).splitlines()[0]
        return Outcome(job, failed=f"{job}: {cause}. The fault may be an earlier rung's.")


def require_compilers(rungs: Iterable[Rung]) -> None:
    """A missing tool is one message, not one for each rung."""
    if any(isinstance(kernel_of(rung), CudaKernel) for rung in rungs):
        find_nvcc()
        find_host_compiler()


def build_all(jobs: Sequence[Job], *, simulated: bool = False) -> list[Outcome[None]]:
    """Compile the jobs, for a GPU or for the simulator."""
    if not simulated:
        require_compilers(job.rung for job in jobs)
    orders = [building.Order(kernel_of(job.rung), job.dtype, job.arch) for job in jobs]
    with progress("Building") as update:
        errors = building.build_all(
            orders, simulated=simulated, progress=lambda n, of: update(completed=n, total=of)
        )
    return [
        Outcome(job, skipped=str(error))
        if isinstance(error, Unsupported)
        else Outcome(job, failed=str(error) if error else None)
        for job, error in zip(jobs, errors, strict=True)
    ]


def buildable(jobs: Sequence[Job]) -> tuple[list[Job], Status]:
    """Compile the jobs, and report those that cannot be. Returns the others."""
    outcomes = build_all(jobs)
    for outcome in outcomes:
        outcome.report_trouble()
    return [outcome.job for outcome in outcomes if outcome.succeeded], status_of(outcomes)


def require_gpu(command: str, *, instead: str) -> Card:
    if card := current_card():
        return card
    raise Unsupported(f"{command} needs a CUDA GPU (`ladder doctor` says more). {instead}.")


def status_of(outcomes: Sequence[Outcome[T]]) -> Status:
    """A rung that this machine cannot run is an error only if no other ran."""
    if any(outcome.failed for outcome in outcomes):
        return Status.FAILED
    if outcomes and all(outcome.skipped for outcome in outcomes):
        return Status.UNSUPPORTED
    return Status.OK
