"""`ladder tune`: search a rung's tile sizes on this GPU, and keep the best for this card."""

import dataclasses
from collections.abc import Callable, Sequence

import torch

from ladder._build.card import card
from ladder._check.cases import LONG, RAGGED, Case
from ladder._check.report import CheckFailed
from ladder._check.subject import Subject, as_shape, the_gpu
from ladder._errors import KernelFault
from ladder._formats import convert
from ladder._measure.bench import require_passing, time_subject
from ladder._measure.space import Config, kernel_with, search_space, tunable_kernel
from ladder._measure.timer import FULL, GLANCE, Effort
from ladder._record.measurements import Candidate, Tuning
from ladder._run.building import Order, build_all
from ladder._run.rung import Rung
from ladder._run.tuned import read_tuning, save_tuning, tuning_path, tuning_result
from ladder._shapes import Shape

_FINALISTS = 3
_MARGIN = 1.005  # a smaller gain over the default may be the timer's noise


def tune(
    rung: Rung,
    *,
    dtype: torch.dtype | None = None,
    shape: int | Sequence[int] | None = None,
    limit: int | None = None,
    effort: Effort = FULL,
    progress: Callable[[int, int, Candidate], None] | None = None,
    building: Callable[[int, int], None] | None = None,
) -> Tuning:
    """Try every legal configuration, or a sample of `limit`. The rung then uses the winner.

    `progress` is told how many are done, out of how many, and about the latest. Before that,
    `building` hears the same of the build.
    """
    source, sizes = tunable_kernel(rung).source, as_shape(shape)
    subject, gpu = Subject.of(rung, dtype), card(the_gpu("Tuning").index)
    read_tuning(gpu)  # a damaged file is better found before the search than after it
    space = search_space(rung, arch=gpu.arch)
    configs = space.sample(limit)
    kernel_with(rung, space.default).prepare(subject.dtype)  # if this fails, they all would

    def attempt(config: Config, cases: Sequence[Case] | None, effort: Effort) -> Candidate:
        configured = Rung(kernel_with(rung, config), rung.name, rung.number)
        return _attempt(Subject.of(configured, dtype), config, sizes, cases, effort)

    tried = []
    errors = build_all(
        [Order(kernel_with(rung, config), subject.dtype) for config in configs], progress=building
    )
    for config, error in zip(configs, errors, strict=True):
        if error:
            tried.append(Candidate(config=config, dropped=_build_failure(error)))
        else:
            tried.append(attempt(config, (RAGGED, LONG), GLANCE))
        if progress:
            progress(len(tried), len(configs), tried[-1])

    candidates = _fastest_first(tried)
    leaders = [each.config for each in candidates[:_FINALISTS] if each.percent]
    rivals = leaders if space.default in leaders else [*leaders, space.default]
    finalists = _fastest_first([attempt(config, None, effort) for config in rivals])
    if finalists[0].dropped:
        raise ValueError(f"{rung.name} has no sizes to keep: {finalists[0].dropped}")
    tuning = Tuning(
        name=rung.name,
        family=subject.family,
        shape=sizes,
        default=space.default,
        best=_winner(finalists, space.default),
        legal=len(space.legal),
        illegal=space.illegal,
        candidates=candidates,
        finalists=finalists,
    )
    save_tuning(source, subject.dtype, gpu, dataclasses.asdict(tuning))
    return tuning


def kept_tuning(rung: Rung, *, dtype: torch.dtype | None = None) -> Tuning | None:
    """The search that this card has kept for the rung's present source, if there is one."""
    gpu = card(the_gpu("Tuning").index)
    kept = tuning_result(tunable_kernel(rung).source, Subject.of(rung, dtype).dtype, gpu)
    try:
        return None if kept is None else convert(kept, Tuning)
    except ValueError as error:
        raise ValueError(f"{tuning_path(gpu)}: the tuning file is damaged ({error})") from None


def _attempt(
    subject: Subject, config: Config, shape: Shape, cases: Sequence[Case] | None, effort: Effort
) -> Candidate:
    try:
        require_passing(subject, cases=cases)
        return Candidate(config=config, percent=time_subject(subject, shape, effort=effort).percent)
    except CheckFailed as failure:
        case, finding = failure.report.failures[0]
        reason = f"it fails on {case}: {finding.symptom}"
    except (KernelFault, torch.AcceleratorError) as fault:
        reason = str(fault).splitlines()[0]
    _stop_if_gpu_is_lost(subject, config)
    return Candidate(config=config, dropped=reason)


def _stop_if_gpu_is_lost(subject: Subject, config: Config) -> None:
    try:
        torch.cuda.synchronize()
    except torch.AcceleratorError as error:
        raise KernelFault(
            f"{subject.name} with {config} crashed the GPU ({str(error).splitlines()[0]}), which "
            "ends the search. Mend it, or rule those sizes out with a static_assert."
        ) from None


def _build_failure(error: Exception) -> str:
    lines = str(error).splitlines()
    return next((line.strip() for line in lines if "error" in line), lines[0])


def _winner(finalists: Sequence[Candidate], default: Config) -> Config:
    speed = next(each.percent or 0 for each in finalists if each.config == default)
    return finalists[0].config if (finalists[0].percent or 0) > speed * _MARGIN else default


def _fastest_first(candidates: Sequence[Candidate]) -> tuple[Candidate, ...]:
    return tuple(sorted(candidates, key=lambda each: -(each.percent or 0)))
