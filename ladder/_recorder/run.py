"""The run behind `make ladder`: build, check and time every rung, and gather the record."""

import contextlib
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from ladder._build import nvcc
from ladder._build.card import card
from ladder._build.ninja import CORES
from ladder._check.baseline import cublas_kernels, reduced_precision_reduction
from ladder._check.subject import HEADLINE, Subject, the_gpu
from ladder._errors import Unsupported
from ladder._measure.bench import bench_cublas
from ladder._measure.roofs import PROBES, measure_roofs
from ladder._measure.space import is_tunable, kernel_with, search_space
from ladder._measure.suite import run_suite, suite_builds
from ladder._measure.tune import kept_tuning, tune
from ladder._measure.workers import rehearse, waiters
from ladder._profile.profile import Target, profile
from ladder._record.library import library_digest
from ladder._record.measurements import Family, baseline_family
from ladder._record.record import Baseline, Method, Record, Result
from ladder._recorder.machine import clocks_under_load, describe_machine
from ladder._recorder.one_rung import add_shapes, measure_rung
from ladder._recorder.plan import FULL_PLAN, Plan
from ladder._run import catalogue
from ladder._run.building import Order, build_all
from ladder._run.rung import Rung, kernel_of


def run_ladder(
    *,
    plan: Plan = FULL_PLAN,
    rungs: Sequence[Rung] | None = None,
    on_stage: Callable[[str], None] = lambda text: None,
    on_result: Callable[[Result], None] = lambda result: None,
) -> Record:
    """Measure the whole ladder and the suite on the current GPU, or else only `rungs`.

    `on_stage` hears what is about to be done, and `on_result` of each rung and type as soon as it
    has been checked and timed.
    """
    chosen = catalogue.rungs(fp8=True) if rungs is None else list(rungs)
    with_suite = chosen == catalogue.rungs(fp8=True)
    run = _Run(plan, chosen, on_stage)
    with waiters(CORES) as pool:
        run.build(pool)
        if with_suite:
            pool.submit(nvcc.make, suite_builds(named_only=plan.named_only))
        run.climb(on_result)
    run.time_baselines()
    run.time_other_shapes()
    run.measure_card()
    if with_suite:
        run.time_suite()
    run.read_counters()
    run.name_cublas_kernels()  # last, since torch's profiler slows later launches
    return run.record


class _Run:
    """A record that grows. Only the climb is essential: any other part that fails leaves a note."""

    def __init__(self, plan: Plan, rungs: Sequence[Rung], on_stage: Callable[[str], None]) -> None:
        self._plan, self._rungs, self._on_stage = plan, rungs, on_stage
        self._device = the_gpu("Measuring the ladder")
        self._entries = [(rung, dtype) for rung in rungs for dtype in rung.dtypes]
        self._searches: dict[Rung, Future[object] | None] = {}
        self._limit = plan.candidates_per_core * CORES
        self.record = Record(
            created=datetime.now(UTC).isoformat(timespec="seconds"),
            machine=describe_machine(self._device),
            method=Method(
                plan=plan.name,
                timer=str(plan.effort),
                brief_timer=str(plan.brief_effort),
                reduced_precision_reduction=reduced_precision_reduction(),
            ),
            shape=HEADLINE,
            results=(),
        )

    def _set(self, **fields: Any) -> None:
        self.record = replace(self.record, **fields)

    @contextlib.contextmanager
    def _stage(self, part: str, text: str) -> Iterator[None]:
        self._on_stage(text)
        started, durations = time.perf_counter(), self.record.durations
        try:
            yield
        finally:
            durations[part] = round(durations.get(part, 0) + time.perf_counter() - started, 2)

    @contextlib.contextmanager
    def _optional(self, part: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            reason = str(error) if isinstance(error, Unsupported | ValueError) else repr(error)
            self.record.notes[part] = reason

    def build(self, pool: ThreadPoolExecutor) -> None:
        """A failure is left for the step that needs the build, which meets it again."""
        with self._stage("build", "Building"):
            triton = [entry for entry in self._entries if kernel_of(entry[0]).language == "Triton"]
            rehearsals = [pool.submit(rehearse, *entry, self._device) for entry in triton]
            orders = [Order(kernel_of(rung), dtype) for rung, dtype in self._entries]
            build_all([*orders, *(Order(probe.kernel, probe.dtype) for probe in PROBES.values())])
            # These go on compiling while the rungs below them are timed.
            self._searches = {rung: self._start_search(rung, pool) for rung in self._rungs}
            wait(rehearsals)

    def climb(self, on_result: Callable[[Result], None]) -> None:
        for rung, dtype in self._entries:
            if builds := self._searches.pop(rung, None):
                self._finish_search(rung, builds)
            family = Subject.of(rung, dtype).family
            with self._stage("headline", f"Checking and timing {rung.name} in {family}"):
                result = measure_rung(rung, dtype=dtype, plan=self._plan)
            self._set(results=(*self.record.results, result))
            on_result(result)

    def _start_search(self, rung: Rung, pool: ThreadPoolExecutor) -> Future[object] | None:
        """The build of its candidates. There is none if the card has kept as good a search."""
        with self._optional(f"tuning of {rung.name}"):
            if not is_tunable(rung) or kernel_of(rung).settings:
                return None
            configs = search_space(rung, arch=card(self._device.index).arch).sample(self._limit)
            kept = kept_tuning(rung)
            if not kept or (kept.shape == HEADLINE and len(kept.candidates) < len(configs)):
                return pool.submit(
                    build_all, [Order(kernel_with(rung, c), rung.dtypes[0]) for c in configs]
                )
            self._set(tunings=(*self.record.tunings, kept))
        return None

    def _finish_search(self, rung: Rung, builds: Future[object]) -> None:
        text = f"Tuning {rung.name}"
        with self._stage("tuning", text), self._optional(f"tuning of {rung.name}"):
            wait([builds])
            tuning = tune(rung, limit=self._limit, effort=self._plan.effort)
            self._set(tunings=(*self.record.tunings, tuning))

    def time_baselines(self) -> None:
        timed = [result for result in self.record.results if result.headline]
        for family in dict.fromkeys(baseline_family(result.family) for result in timed):
            text = f"Timing {family} cuBLAS against itself"
            with self._stage("baselines", text), self._optional(f"{family} baseline"):
                timing = bench_cublas(family=family, effort=self._plan.effort)
                self._set(
                    baselines=(*self.record.baselines, Baseline(family=family, timing=timing))
                )

    def time_other_shapes(self) -> None:
        results = list(self.record.results)
        for index, (rung, _) in enumerate(self._entries):
            text = f"Timing {rung.name} at other shapes"
            with self._stage("shapes", text), self._optional(f"other shapes for {rung.name}"):
                results[index] = add_shapes(results[index], rung, self._plan)
        self._set(results=tuple(results))

    def measure_card(self) -> None:
        with self._stage("roofs", "Measuring the roofs"), self._optional("roofs"):
            roofs, notes = measure_roofs()
            self._set(roofs=roofs)
            self.record.notes.update(notes)
        with self._stage("clocks", "Reading the clocks under load"), self._optional("clocks"):
            loads: tuple[Family, ...] = ("fp32", "fp16")
            clocks = [clocks_under_load(f, self._plan.load_seconds, self._device) for f in loads]
            self._set(machine=replace(self.record.machine, clocks=tuple(clocks)))

    def time_suite(self) -> None:
        with self._stage("suite", "Timing the suite"), self._optional("suite"):
            suite = run_suite(effort=self._plan.brief_effort, named_only=self._plan.named_only)
            self._set(suite=tuple(suite), library=library_digest())

    def read_counters(self) -> None:
        results, baselines = list(self.record.results), self.record.baselines
        chosen = {
            index: rung
            for index, (rung, dtype) in enumerate(self._entries)
            if results[index].headline and dtype == rung.dtypes[0]
        }
        targets: list[Target] = [*chosen.values(), *(each.family for each in baselines)]
        with self._stage("counters", "Reading the counters"), self._optional("counters"):
            counters = iter(profile(targets))
            for index in chosen:
                results[index] = replace(results[index], counters=next(counters))
            self._set(
                results=tuple(results),
                baselines=tuple(replace(each, counters=next(counters)) for each in baselines),
            )

    def name_cublas_kernels(self) -> None:
        with self._stage("baselines", "Listing cuBLAS's kernels"), self._optional("kernel names"):
            named = [replace(each, kernels=_kernels(each)) for each in self.record.baselines]
            self._set(baselines=tuple(named))


def _kernels(baseline: Baseline) -> tuple[str, ...]:
    """torch's profiler takes seconds to start, so it is asked only if Nsight Compute was not."""
    if baseline.counters:
        return baseline.counters.kernels
    return cublas_kernels(baseline.timing.shape, baseline.family)
