"""Build many kernels in one run of ninja."""

from collections.abc import Sequence
from typing import NamedTuple

import torch

from ladder._build import ninja, nvcc
from ladder._build.arch import HOPPER, Arch
from ladder._errors import BuildError, Unsupported
from ladder._run.cuda_kernel import CudaKernel
from ladder._run.kernel import Kernel
from ladder._sim.build import for_simulator


class Order(NamedTuple):
    kernel: Kernel
    dtype: torch.dtype
    arch: Arch | None = None  # by default, that of this machine's GPU


def build_all(
    orders: Sequence[Order], *, simulated: bool = False, progress: ninja.Progress | None = None
) -> list[BuildError | Unsupported | None]:
    """For each, why it could not be built. One that fails does not stop the others."""
    errors: dict[int, BuildError | Unsupported | None] = {}
    builds: dict[int, nvcc.Build] = {}
    for index, (kernel, dtype, arch) in enumerate(orders):
        try:
            if not isinstance(kernel, CudaKernel):
                if not simulated:
                    kernel.prepare(dtype, arch)
            elif simulated:
                builds[index] = for_simulator(kernel.variant(dtype, HOPPER))
            else:
                builds[index] = nvcc.for_gpu(kernel.variant(dtype, arch))
        except (BuildError, Unsupported) as error:
            errors[index] = error
    if builds:
        errors |= zip(builds, nvcc.make(list(builds.values()), progress), strict=True)
    return [errors.get(index) for index in range(len(orders))]
