"""A CUDA file with its settings: built on first use, and again whenever it is edited."""

import functools
import time
from collections.abc import Mapping
from numbers import Integral
from pathlib import Path
from typing import Self

import torch
from torch import Tensor

from ladder._build import nvcc
from ladder._build.arch import HOPPER, Arch
from ladder._build.source import Source, read_source
from ladder._build.variant import Settings, Variant
from ladder._files import CSRC
from ladder._run import simulated
from ladder._run.card import Card, card, current_card
from ladder._run.extension import Extension
from ladder._run.kernel import Kernel, Launch
from ladder._run.layout import readable
from ladder._run.tuned import tuned_settings
from ladder._shapes import Shape
from ladder._sim.trace import Trace

# Looking at every header for edits costs more than a launch. The course's own files, which are not
# written by programs, are looked at only a few times a second.
_TRUSTED_FOR_S = 0.2

_trusted_until: dict[Path, float] = {}
_sources: dict[Path, Source] = {}
_variant = functools.cache(Variant)  # a variant tests its tile sizes once, not on every call


@functools.cache
def _extension(variant: Variant) -> Extension:
    return Extension(nvcc.build(variant).library, variant.source.path.stem)


class CudaKernel(Kernel):
    language = "CUDA"
    settings: Settings

    def __init__(self, path: Path, settings: Settings = ()) -> None:
        self.path = path
        self.settings = settings

    @property
    def source(self) -> Source:
        source, now = _sources.get(self.path), time.monotonic()
        if source is not None and now < _trusted_until.get(self.path, 0):
            return source
        if source is None or source.is_stale():
            source = _sources[self.path] = read_source(self.path)
        if self.path.is_relative_to(CSRC):
            _trusted_until[self.path] = now + _TRUSTED_FOR_S
        return source

    @property
    def dtypes(self) -> tuple[torch.dtype, ...]:
        return self.source.dtypes

    @property
    def precision(self) -> str:
        return self.source.precision

    @property
    def arch(self) -> Arch:
        return self.source.arch

    @property
    def digests(self) -> tuple[str, str]:
        source = self.source
        return source.digest, source.text_digest

    @property
    def config(self) -> dict[str, int]:
        return self.config_for(self.dtypes[0])

    def config_for(self, dtype: torch.dtype) -> dict[str, int]:
        gpu, source = current_card(), self.source
        settings = self.settings_on(gpu, dtype) if gpu else self.settings
        sizes = source.sizes(dict(settings), gpu.arch if gpu else HOPPER)
        return {name: sizes[name] for name in source.constants.tunables if name in sizes}

    def configured(self, settings: Mapping[str, object]) -> Self:
        source, chosen = self.source, self.config
        for name, value in settings.items():
            if name not in source.constants.tunables:
                offered = ", ".join(source.constants.tunables) or "none"
                raise ValueError(f"{self.path.stem} has no setting {name}. It has: {offered}")
            if not isinstance(value, Integral):
                raise TypeError(f"{name} must be an integer, not {type(value).__name__}")
            if not 0 <= int(value) < 2**31:
                raise ValueError(f"{name} cannot be {value}")
            chosen[name] = int(value)
        if rule := source.broken_rule(chosen, HOPPER):  # no card allows more
            listed = ", ".join(f"{name}={value}" for name, value in chosen.items())
            raise ValueError(f"{self.path.stem} cannot use {listed}: {rule}")
        return type(self)(self.path, tuple(sorted(chosen.items())))

    def settings_on(self, gpu: Card, dtype: torch.dtype) -> Settings:
        """Its own settings, or else those that `ladder tune` found for this card."""
        return self.settings or tuned_settings(self.source, dtype, gpu)

    def variant(self, dtype: torch.dtype, arch: Arch | None = None) -> Variant:
        """The build for `arch`. By default, the one that this machine's GPU would run."""
        if arch is None and (gpu := current_card()):
            return Variant(self.source, dtype, self.settings_on(gpu, dtype), gpu.arch)
        return Variant(self.source, dtype, self.settings, arch or HOPPER)

    def prepare(self, dtype: torch.dtype, arch: Arch | None = None) -> None:
        nvcc.build(self.variant(dtype, arch))

    def trace(self, name: str, shape: Shape, dtype: torch.dtype) -> Trace:
        return simulated.trace(_variant(self.source, dtype, self.settings, HOPPER), name, shape)

    def launcher(self, dtype: torch.dtype, device: torch.device) -> Launch:
        source = _sources.get(self.path) or self.source  # `run` has just looked for edits
        if device.type != "cuda":
            return simulated.launcher(_variant(source, dtype, self.settings, HOPPER))
        gpu = card(device.index)
        settings = self.settings or tuned_settings(source, dtype, gpu)
        variant = _variant(source, dtype, settings, gpu.arch)

        def launch(a: Tensor, b: Tensor, c: Tensor, alpha: float, beta: float) -> None:
            a, b = readable(a, source.align), readable(b, source.align)
            _extension(variant)(a, b, c, alpha, beta, gpu.sm_count)

        return launch
