"""The program that Nsight Compute runs. Its argument is the job that profile.py describes."""

import json
import sys
from typing import Any

import torch

from ladder._check.baseline import cublas
from ladder._check.inputs import draw
from ladder._check.subject import FAMILY_DTYPES, Subject
from ladder._profile.counters import RANGE
from ladder._run.catalogue import remake


def main(job: dict[str, Any]) -> None:
    device = torch.device("cuda", job["device"])
    torch.cuda.set_device(device)
    for index, call in enumerate(job["calls"]):
        a, b = draw("normal", job["shape"], FAMILY_DTYPES[call["family"]], device)
        with cublas(call["family"], device) as baseline:
            multiply = remake(*call["rung"]) if "rung" in call else baseline
            output = Subject.of(multiply, a.dtype).output if "rung" in call else a.dtype
            out = a.new_empty(job["shape"][:2], dtype=output)
            multiply(a, b, out=out)  # loading and autotuning stay out of the profile
            torch.cuda.synchronize()
            with torch.cuda.profiler.profile(), torch.cuda.nvtx.range(RANGE.format(index)):
                multiply(a, b, out=out)
                torch.cuda.synchronize()


if __name__ == "__main__":
    main(json.loads(sys.argv[1]))
