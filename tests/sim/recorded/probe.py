"""What the probes share. A probe is a rung whose A, B and C are only rows of 32-bit words."""

import hashlib
import zlib

import numpy as np
import torch


def random_for(name):
    """numpy promises never to change this generator's stream."""
    return np.random.RandomState(zlib.crc32(name.encode()))


def run(rung, parameters, data, device):
    """C, which starts as zeros and is as long as `data`. The host code reads `parameters`."""
    words = np.array(parameters, np.int64).astype(np.uint32)
    a = torch.from_numpy(words.view(np.float32))[None].to(device)
    b = torch.from_numpy(data.view(np.float32)).to(device)
    rows = torch.zeros(len(words), len(b), device=device)
    rows[0] = b
    out = torch.zeros(1, len(b), device=device)
    return rung(a, rows, out=out).cpu().numpy()[0].view(np.uint32)


def digest(array):
    return hashlib.sha256(np.ascontiguousarray(array).tobytes()).hexdigest()[:16]
