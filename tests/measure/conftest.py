"""A pretend GPU, so that the logic of tuning and of a whole run is tested where there is none."""

from types import SimpleNamespace

import pytest
import torch

import ladder
from ladder._build.arch import HOPPER
from ladder._build.card import Card
from ladder._check.report import CheckFailed
from ladder._measure import tune
from ladder._record.measurements import Accuracy, Timing
from ladder._recorder import one_rung as result
from ladder._run import cuda_kernel
from ladder._shapes import flops


@pytest.fixture
def pretend(monkeypatch):
    """Set .percent, .is_wrong and .build to say how each kernel behaves. .timed lists the calls."""
    gpu = SimpleNamespace(
        card=Card("Pretend GPU", HOPPER, 4),
        device=torch.device("cuda", 0),
        percent=lambda rung: 50.0,
        is_wrong=lambda rung, shape: False,
        build=lambda kernel: None,
        timed=[],
    )

    def require_passing(subject, *, cases=None, shape=None):
        if gpu.is_wrong(subject.function, shape):
            raise CheckFailed(ladder.check(lambda a, b: -a @ b, device="cpu"))

    def time_subject(subject, shape, *, effort):
        require_passing(subject, shape=shape)
        gpu.timed.append((subject.function, shape, effort))
        percent, baseline = gpu.percent(subject.function), flops(shape) / 50e12
        times = {"seconds": baseline * 100 / percent, "baseline_seconds": baseline}
        return Timing(
            name=subject.name,
            family=subject.family,
            shape=shape,
            percent=percent,
            spread=0,
            **times,
        )

    def accuracy(rung, *, dtype, shape=(4096, 4096, 4096), inputs="normal"):
        return Accuracy(inputs=inputs, shape=shape, error=1e-6, baseline_error=1e-6)

    def prepare(kernel, dtype, arch=None):
        kernel.variant(dtype, arch)
        gpu.build(kernel)

    def build_all(orders, progress=None):
        errors = []
        for order in orders:
            try:
                errors.append(order.kernel.prepare(order.dtype))
            except (ladder.BuildError, ladder.Unsupported) as error:
                errors.append(error)
        return errors

    monkeypatch.setattr("ladder._recorder.run.build_all", build_all)
    monkeypatch.setattr(tune, "build_all", build_all)
    for module in (result, tune):
        monkeypatch.setattr(module, "the_gpu", lambda purpose: gpu.device)
        monkeypatch.setattr(module, "require_passing", require_passing)
        monkeypatch.setattr(module, "time_subject", time_subject)
    monkeypatch.setattr(tune, "card", lambda index: gpu.card)
    monkeypatch.setattr(result, "accuracy", accuracy)
    monkeypatch.setattr(cuda_kernel, "current_card", lambda: gpu.card)
    monkeypatch.setattr(cuda_kernel.CudaKernel, "prepare", prepare)
    monkeypatch.setattr(torch.cuda, "synchronize", lambda: None)
    return gpu
