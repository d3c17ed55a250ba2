"""A CUDA file with its settings: built on first use, and again whenever it is edited."""

import functools
import time
from collections.abc import Hashable, Mapping
from numbers import Integral
from pathlib import Path
from typing import Self

import torch
from torch import Tensor

from ladder._build import nvcc
from ladder._build.arch import HOPPER, Arch
from ladder._build.card import SIMULATED_CARD, Card, card_of, current_card
from ladder._build.declaration import Declaration, Limits
from ladder._build.source import Settings, Source, read_source
from ladder._build.variant import Variant
from ladder._files import CSRC
from ladder._product.batch import Products, View
from ladder._product.layout import is_readable, one_product, readable, tidied
from ladder._run.kernel import ACTIVATIONS, Kernel, Launcher, Setting
from ladder._run.launch import Launch
from ladder._run.limited import MOST_ROWS, within_limits
from ladder._run.operands import GROUPS, made_up
from ladder._run.tuned import tuned_settings
from ladder._shapes import Shape
from ladder._sim.limits import checked_for_tracing
from ladder._sim.report import counts_of
from ladder._trace.trace import Trace

# Looking at every header for edits costs more than a launch. The course's own files, which are not
# written by programs, are looked at only a few times a second.
_TRUSTED_FOR_S = 0.2

_trusted_until: dict[Path, float] = {}
_sources: dict[Path, Source] = {}
_launch = functools.lru_cache(maxsize=1024)(Launch)


class CudaKernel(Kernel):
    language = "CUDA"

    def __init__(
        self,
        path: Path,
        settings: tuple[tuple[str, Setting], ...] = (),
        assumed: Limits | None = None,
    ) -> None:
        self.path, self.settings, self.assumed = path, settings, assumed
        self.sizes: Settings = tuple((name, x) for name, x in settings if isinstance(x, int))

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
    def declared(self) -> Declaration:
        declared = self.source.declared
        return declared if self.assumed is None else declared._replace(limits=self.assumed)

    @property
    def digest(self) -> str:
        return self.source.digest

    @property
    def config(self) -> dict[str, Setting]:
        return self.config_for(self.dtypes[0])

    def config_for(self, dtype: torch.dtype) -> dict[str, Setting]:
        gpu, source = current_card() or SIMULATED_CARD, self.source
        sizes = source.constants(self._settings_on(gpu, dtype), gpu.arch, dtype).values
        config: dict[str, Setting] = {
            name: sizes[name] for name in source.tunables if name in sizes
        }
        if self.declared.operands == "bias":
            config["activation"] = dict(self.settings).get("activation", "none")
        return config

    def configured(self, settings: Mapping[str, object]) -> Self:
        return self._changed(self.config, settings)

    def with_only(self, settings: Mapping[str, object]) -> Self:
        return self._changed({}, settings)

    def _changed(self, chosen: dict[str, Setting], settings: Mapping[str, object]) -> Self:
        source = self.source
        for name, value in settings.items():
            if name == "activation" and self.declared.operands == "bias":
                if value not in ("none", *ACTIVATIONS):
                    offered = ", ".join(("none", *ACTIVATIONS))
                    raise ValueError(f"activation cannot be {value!r}. Use {offered}")
                chosen[name] = str(value)
                continue
            if name not in source.tunables:
                offered = ", ".join(self.config) or "none"
                raise ValueError(f"{self.path.stem} has no setting {name}. It has: {offered}")
            if not isinstance(value, Integral):
                raise TypeError(f"{name} must be an integer, not {type(value).__name__}")
            if not 0 <= int(value) < 2**31:
                raise ValueError(f"{name} cannot be {value}")
            chosen[name] = int(value)
        configured = type(self)(self.path, tuple(sorted(chosen.items())))
        if rule := source.constants(configured.sizes, HOPPER).broken_rule:  # no card allows more
            listed = ", ".join(f"{name}={value}" for name, value in chosen.items())
            raise ValueError(f"{self.path.stem} cannot use {listed}: {rule}")
        return configured

    def _settings_on(self, gpu: Card, dtype: torch.dtype) -> Settings:
        """Its own settings, or else those that `ladder tune` found for this card."""
        if self.settings or gpu is SIMULATED_CARD or dtype not in self.dtypes:
            return self.sizes
        return tuned_settings(self.source, dtype, gpu)

    def variant(self, dtype: torch.dtype, arch: Arch | None = None) -> Variant:
        """The build for `arch`. By default, the one that this machine's GPU would run."""
        if arch is None and (gpu := current_card()):
            return self._variant(dtype, self._settings_on(gpu, dtype), gpu.arch)
        return self._variant(dtype, self.sizes, arch or HOPPER)

    def _variant(self, dtype: torch.dtype, sizes: Settings, arch: Arch) -> Variant:
        fused = ["BIAS"] * (self.declared.operands == "bias")
        fused += [f"ACTIVATION {dict(self.settings)['activation']}"] if self.activation else []
        return Variant(self.source, dtype, sizes, arch, tuple(fused))

    def prepare(self, dtype: torch.dtype, arch: Arch | None = None) -> None:
        nvcc.made(nvcc.for_gpu(self.variant(dtype, arch)))

    def revision(self, dtype: torch.dtype, device: torch.device) -> Hashable:
        source = self.source
        tunable = not self.settings and source.is_tunable
        return source, tunable and self._settings_on(card_of(device), dtype)

    def launcher(self, product: Products, dtype: torch.dtype, device: torch.device) -> Launcher:
        gpu, align, limits = card_of(device), self.declared.align, self.declared.limits
        variant = self._variant(dtype, self._settings_on(gpu, dtype), gpu.arch)
        product = product._replace(a=tidied(product.a), b=tidied(product.b), c=tidied(product.c))
        if limits == Limits() and all(
            is_readable(each, dtype.itemsize, align) for each in product[:2]
        ):
            return Launch(variant, product, device)
        if (
            limits != Limits()
            and max(limits.padded((product.c.rows, product.c.cols, 1))) > MOST_ROWS
        ):
            raise ValueError(f"a kernel that declares {limits} takes M and N up to {MOST_ROWS}")

        def launch(
            a: Tensor, b: Tensor, c: Tensor, alpha: float, beta: float, **others: Tensor
        ) -> None:
            copied = one_product(View.of(a), View.of(b), View.of(c))
            _launch(variant, copied, device)(a, b, c, alpha, beta, **others)

        return within_limits(launch, limits, align)

    def trace(self, name: str, shape: Shape, dtype: torch.dtype) -> Trace:
        """A kernel with limits is traced on the padded product that it would be given."""
        variant, declared = self.variant(dtype, HOPPER), self.declared
        m, n, k = checked_for_tracing(declared.limits.padded(checked_for_tracing(shape)))
        b_shape = (n, k) if declared.limits.b == "column_major" else (k, n)
        stack = (GROUPS,) * (declared.operands == "offs")
        a, b = (
            readable(torch.ones(each, dtype=dtype, device="cpu"), declared.align)
            for each in ((m, k), (*stack, *b_shape))
        )
        c = torch.ones(m, n, dtype=self.output_type(dtype), device="cpu")
        product = one_product(View.of(a), View.of(b), View.of(c))
        others = made_up(declared.operands, (m, n, k), c.dtype, c.device)
        traced = Launch(variant, product, c.device).trace(a, b, c, **others)
        return Trace(**vars(counts_of(self.named(name, dtype), (m, n, k), dtype, traced)))

    def named(self, name: str, dtype: torch.dtype) -> str:
        """With the settings that are not the file's own."""
        defaults = {**self.source.constants((), HOPPER, dtype).values, "activation": "none"}
        changes = (f" {key}={value}" for key, value in self.settings if value != defaults.get(key))
        return name + "".join(changes)
