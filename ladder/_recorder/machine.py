"""The card and the software that a run was made with."""

import importlib.metadata
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import torch

from ladder._build.card import card
from ladder._build.toolchain import find_nvcc
from ladder._check.baseline import cublas
from ladder._check.inputs import draw
from ladder._check.subject import FAMILY_DTYPES, HEADLINE
from ladder._errors import Unsupported
from ladder._record.measurements import Family
from ladder._record.record import Clocks, Machine


def describe_machine(device: torch.device) -> Machine:
    """All but the clocks, which take time to read."""
    gpu, properties = card(device.index), torch.cuda.get_device_properties(device)
    try:
        toolkit = find_nvcc().version
    except Unsupported:
        toolkit = None
    try:
        triton = importlib.metadata.version("triton")
    except importlib.metadata.PackageNotFoundError:
        triton = None
    try:
        (driver,) = _query(device, "driver_version")
    except Unsupported:
        driver = None
    return Machine(
        card=gpu.name,
        arch=str(gpu.arch),
        sm_count=gpu.sm_count,
        l2_bytes=properties.L2_cache_size,
        memory_bytes=properties.total_memory,
        driver=driver,
        toolkit=toolkit,
        torch=str(torch.__version__),
        triton=triton,
    )


def clocks_under_load(family: Family, seconds: float, device: torch.device) -> Clocks:
    """Keep cuBLAS busy for `seconds`, and then for as long as the reading takes."""
    a, b = draw("normal", HEADLINE, FAMILY_DTYPES[family], device)
    out = a.new_empty(HEADLINE[:2])

    def read_later() -> list[str | None]:
        time.sleep(seconds)
        return _query(device, "clocks.sm", "clocks.mem", "power.draw", "power.limit")

    with cublas(family, device) as multiply, ThreadPoolExecutor(1) as pool:
        reading = pool.submit(read_later)
        while not reading.done():
            for _ in range(8):
                multiply(a, b, out=out)
            torch.cuda.synchronize(device)
    sm, memory, watts, limit = (None if text is None else float(text) for text in reading.result())
    return Clocks(load=family, sm_mhz=sm, memory_mhz=memory, watts=watts, watts_limit=limit)


def _query(device: torch.device, *fields: str) -> list[str | None]:
    """nvidia-smi's value for each field, or None for one that the card does not report."""
    uuid = torch.cuda.get_device_properties(device).uuid  # its indices may differ from torch's
    command = ["nvidia-smi", f"--id=GPU-{uuid}", f"--query-gpu={','.join(fields)}"]
    try:
        answer = subprocess.check_output(
            [*command, "--format=csv,noheader,nounits"], text=True, timeout=30
        )
    except (OSError, subprocess.SubprocessError):
        raise Unsupported("nvidia-smi is missing, or did not answer for this card") from None
    values = [value.strip() for value in answer.split(",")]
    return [value if value[:1].isdigit() else None for value in values]
