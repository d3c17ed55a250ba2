"""The card's own limits, measured on it. No data sheet is consulted."""

import functools

import torch

from ladder._build.card import card
from ladder._build.declaration import DTYPE_NAMES
from ladder._check.subject import the_gpu
from ladder._errors import BuildError, Unsupported
from ladder._files import CSRC
from ladder._measure.timer import best_seconds
from ladder._product.batch import View
from ladder._record.measurements import Roofs
from ladder._run.cuda_kernel import CudaKernel

# By the field of Roofs that each one fills.
ROOF_KERNELS = {
    "ffma_tflops": (CudaKernel(CSRC / "roofs" / "ffma.cu"), torch.float32),
    "mma_sync_tflops": (CudaKernel(CSRC / "roofs" / "mma_sync.cu"), torch.float16),
    "mma_sync_tf32_tflops": (CudaKernel(CSRC / "roofs" / "mma_sync.cu"), torch.float32),
    "wgmma_tflops": (CudaKernel(CSRC / "roofs" / "wgmma.cu"), torch.float16),
}

_DEPTH = 2**17  # a few milliseconds of work, beside which starting and stopping are nothing
_COPY_BYTES = 2**30  # many times any L2


def measure_roofs() -> tuple[Roofs, dict[str, str]]:
    """The current GPU's roofs, and why any is missing. They are measured once in a process."""
    return _roofs_of(the_gpu("Measuring the roofs"))


@functools.cache
def _roofs_of(device: torch.device) -> tuple[Roofs, dict[str, str]]:
    peaks, notes = {}, {}
    for field, (kernel, dtype) in ROOF_KERNELS.items():
        try:
            peaks[field] = _peak_tflops(kernel, dtype, device)
        except (Unsupported, BuildError) as reason:
            notes[f"{kernel.path.stem} roof in {DTYPE_NAMES[dtype]}"] = str(reason)
    return Roofs(copy_bytes_per_second=_copy_bandwidth(device), **peaks), notes


def _peak_tflops(kernel: CudaKernel, dtype: torch.dtype, device: torch.device) -> float:
    """Zeros draw the least power, so the clock stays at its highest and no kernel can do better."""
    gpu = card(device.index)
    a = torch.zeros(1, _DEPTH, dtype=dtype, device=device)
    b, out = a.view(_DEPTH, 1), a.new_empty(1, 1)
    launch = kernel.plan(View.of(a), View.of(b), View.of(out)).launch
    seconds = best_seconds(lambda: launch(a, b, out, 1.0, 0.0))
    accumulators = kernel.variant(dtype).constants.values["ACC_PER_SM"] * gpu.sm_count
    return 2 * accumulators * _DEPTH / seconds / 1e12


def _copy_bandwidth(device: torch.device) -> float:
    free, _ = torch.cuda.mem_get_info(device)
    size = min(_COPY_BYTES, free // 4 // 1024 * 1024)
    source, target = torch.ones(2, size, dtype=torch.uint8, device=device)
    return 2 * size / best_seconds(lambda: target.copy_(source))
