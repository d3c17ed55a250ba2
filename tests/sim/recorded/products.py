"""The rungs themselves, on a shape with a partial tile in every direction."""

from dataclasses import dataclass

import torch

import ladder
from ladder._build.declaration import DTYPE_NAMES
from tests.sim.recorded import probe

SHAPE = (133, 267, 203)
PROFILED_SHAPE = (256, 256, 128)
PROFILED = range(1, 14)


@dataclass(frozen=True)
class Product:
    rung: ladder.Rung
    dtype: torch.dtype

    def run(self, name, device):
        (m, n, k), random = SHAPE, probe.random_for(name)
        a, b, c = (
            torch.from_numpy(random.randn(*size)).float().to(self.dtype).to(device)
            for size in ((m, k), (k, n), (m, n))
        )
        both = self.rung(a, b), self.rung(a, b, out=c, alpha=0.3, beta=-1.7)
        return torch.stack(both).cpu().view(torch.uint8).numpy()


PRODUCTS = {
    f"rung {rung.number} {DTYPE_NAMES[dtype]}": Product(rung, dtype)
    for rung in ladder.rungs()[:18]
    for dtype in rung.dtypes
}

if __name__ == "__main__":  # for the profiler
    for rung in map(ladder.rung, PROFILED):
        m, n, k = PROFILED_SHAPE
        rung(*(torch.ones(size, dtype=rung.dtypes[0]).cuda() for size in ((m, k), (k, n))))
    torch.cuda.synchronize()
