"""A made-up record to fall back on, and a made-up GPU."""

from types import SimpleNamespace

import pytest

from ladder._build.arch import Arch
from ladder._build.card import Card
from ladder._run.cuda_kernel import CudaKernel
from ladder._run.rung import kernel_of
from ladder.course import _counters, _gpu, _results
from tests.course import records


@pytest.fixture
def shipped(tmp_path, monkeypatch):
    """`shipped(record)` stands in for the shipped record, on a machine with no GPU."""
    path = tmp_path / "shipped.json"
    monkeypatch.setenv("LADDER_RECORD", str(path))
    monkeypatch.setattr(_gpu, "card", lambda: None)
    records.full_record().save(path)
    return lambda record: record.save(path)


@pytest.fixture
def pretend_gpu(shipped, monkeypatch):
    """`pretend_gpu(name, arch)` gives a card on which every rung that it can run reaches 77%."""

    def install(name, *, arch="sm_90"):
        card = Card(name, Arch.parse(arch), 132)
        calls = SimpleNamespace(timed=[], profiled=[])

        def measure_rung(rung, *, dtype):
            calls.timed.append(rung.name)
            if not card.arch.provides(kernel_of(rung).arch):
                return records.result(rung, 1, headline=None, skipped=f"{rung.name} is too new")
            return records.result(rung, 77)

        def profile(targets):
            calls.profiled.append(targets)
            return [records.counters(registers=77) for _ in targets]

        monkeypatch.setattr(_gpu, "card", lambda: card)
        monkeypatch.setattr(CudaKernel, "prepare", lambda *arguments: None)
        monkeypatch.setattr(_results, "_measured", {})
        monkeypatch.setattr(_results, "_machine", lambda: records.machine(name, arch=arch))
        monkeypatch.setattr(_results, "measure_rung", measure_rung)
        monkeypatch.setattr(_results, "measure_roofs", lambda: (records.ROOFS, {}))
        monkeypatch.setattr(_counters, "_profiled", {})
        monkeypatch.setattr(_counters, "profile", profile)
        return calls

    return install
