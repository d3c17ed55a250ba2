"""The tile sizes that a rung offers for tuning, and which of them are legal. No GPU is needed."""

import itertools
import random
from collections import Counter
from dataclasses import dataclass

from ladder._build.arch import HOPPER, Arch
from ladder._run.cuda_kernel import CudaKernel
from ladder._run.rung import Rung, kernel_of

Config = dict[str, int]


@dataclass(frozen=True)
class Space:
    default: Config
    legal: tuple[Config, ...]  # the default comes first
    illegal: dict[str, int]  # how many combinations broke each static_assert, by its message

    def sample(self, limit: int | None) -> list[Config]:
        """At most `limit` legal configurations: the default, and always the same others."""
        if limit is not None and limit < 1:
            raise ValueError(f"limit must be at least 1, not {limit}")
        first, *others = self.legal
        random.Random(0).shuffle(others)
        return [first, *others][:limit]


def is_tunable(rung: Rung) -> bool:
    kernel = kernel_of(rung)
    return isinstance(kernel, CudaKernel) and kernel.source.is_tunable


def tunable_kernel(rung: Rung) -> CudaKernel:
    if not isinstance(rung, Rung):
        raise TypeError(f"only a Rung can be tuned, not {type(rung).__name__}")
    if not isinstance(kernel := kernel_of(rung), CudaKernel):
        raise ValueError(f"{rung.name} tunes itself, the first time that it meets a shape")
    if not is_tunable(rung):
        raise ValueError(
            f"{rung.name} lists no values to search. "
            'A size lists them like this: tunable("BM", 64, {64, 128, 256})'
        )
    if kernel.settings:
        raise ValueError(f"{rung!r} has its sizes fixed by configure: tune the rung itself")
    return kernel


def search_space(rung: Rung, *, arch: Arch = HOPPER) -> Space:
    """Every combination of the listed values, sorted by the file's own static_asserts."""
    source = tunable_kernel(rung).source
    listed = {name: values for name, values in source.tunables.items() if values}
    sizes = source.constants((), arch).values
    if unknown := [name for name in listed if name not in sizes]:
        raise ValueError(
            f"the default of {unknown[0]} must not depend on a class or on CUDA's headers"
        )
    default = {name: sizes[name] for name in listed}
    legal, illegal = [default], Counter[str]()
    configs = [dict(zip(listed, each, strict=True)) for each in itertools.product(*listed.values())]
    found = source.constants_of((tuple(config.items()) for config in configs), arch)
    for config, constants in zip(configs, found, strict=True):
        if rule := constants.broken_rule:
            illegal[rule] += 1
        elif config != default:
            legal.append(config)
    return Space(default, tuple(legal), dict(illegal.most_common()))


def kernel_with(rung: Rung, config: Config) -> CudaKernel:
    """Unlike `configure`, this leaves the other sizes to follow from the file, not from tuning."""
    return CudaKernel(rung.path, tuple(sorted(config.items())))
