"""The problems of the suite, as M, N, K. A layer's M is its tokens, N its outputs, K its inputs."""

import math
import random
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from ladder._shapes import Shape, shape_text

ALIGNED: dict[str, Shape] = {
    "GPT-2 QKV": (8192, 2304, 768),
    "GPT-2 MLP down": (8192, 768, 3072),
    "GPT-2 padded head": (4096, 50304, 768),
    "BERT-large MLP up": (4096, 4096, 1024),
    "Llama 2 7B MLP up": (2048, 11008, 4096),
    "Llama 3 8B QKV": (4096, 6144, 4096),
    "Llama 3 8B MLP up": (4096, 14336, 4096),
    "Llama 3 8B MLP down": (4096, 4096, 14336),
    "Llama 3 70B attention out": (2048, 8192, 8192),
    "Qwen2 7B MLP up": (1024, 18944, 3584),
    "square 512": (512, 512, 512),
    "square 1024": (1024, 1024, 1024),
    "square 2048": (2048, 2048, 2048),
    "square 4096": (4096, 4096, 4096),
    "square 8192": (8192, 8192, 8192),
    "tall, N 768": (16384, 768, 2048),
    "tall, N 256": (65536, 256, 1024),
    "tall, N 64": (131072, 64, 512),
    "shallow K": (8192, 8192, 64),
    "skinny 16, small": (16, 4096, 4096),
    "skinny 16": (16, 8192, 8192),
    "skinny 32": (32, 14336, 4096),
    "skinny 64": (64, 4096, 14336),
    "skinny 256": (256, 8192, 8192),
    "deep K, 256": (256, 256, 131072),
    "deep K, 1024": (1024, 1024, 32768),
}

# With an odd N or K, rows do not start on multiples of 16 bytes. That slows cuBLAS down severalfold
# in 16-bit types, so these are averaged apart.
UNALIGNED: dict[str, Shape] = {
    "all odd": (4097, 4095, 4099),
    "odd N": (4096, 8191, 4096),
    "odd K": (4096, 4096, 4097),
    "GPT-2 head": (4096, 50257, 768),
    "GPT-2 head, backward": (4096, 768, 50257),
}


class Problem(NamedTuple):
    shape: Shape
    layout: str = "NN"  # T for an operand that is the transpose of a row-major one
    batch: int = 1

    def __str__(self) -> str:
        return f"{self.batch} of " * (self.batch > 1) + f"{shape_text(self.shape)} {self.layout}"

    def operands(self, dtype: torch.dtype, device: torch.device) -> tuple[Tensor, Tensor]:
        (m, n, k), batch = self.shape, (self.batch,) * (self.batch > 1)
        generator = torch.Generator(device).manual_seed(0) if device.type != "meta" else None

        def normal(rows: int, cols: int, letter: str) -> Tensor:
            size = (*batch, rows, cols) if letter == "N" else (*batch, cols, rows)
            values = torch.randn(size, generator=generator, device=device).to(dtype)
            return values if letter == "N" else values.mT

        return normal(m, k, self.layout[0]), normal(k, n, self.layout[1])


def drawn(seed: int, count: int, multiple: int, most_flops: float = 1.2e12) -> list[Problem]:
    """Each side is log-uniform from 64 to 16384, with at least 10⁹ FLOPs in all."""
    draw = random.Random(f"{seed} {multiple}")
    problems: list[Problem] = []
    while len(problems) < count:
        m, n, k = (round(2 ** draw.uniform(6, 14) / multiple) * multiple for _ in range(3))
        if 1e9 <= 2 * math.prod((m, n, k)) <= most_flops:
            problems.append(Problem((m, n, k), draw.choice(("NN", "NT", "TN"))))
    return problems


# N and K of weights in Llama 3 8B and 70B, Qwen2.5 7B and 32B, Gemma 2 9B, Phi-3 mini and GPT-2 XL.
WEIGHTS = (
    (6144, 4096), (4096, 4096), (28672, 4096), (4096, 14336), (128256, 4096),
    (10240, 8192), (8192, 28672), (4608, 3584), (37888, 3584), (3584, 18944),
    (7168, 5120), (5120, 27648), (8192, 3584), (3584, 14336), (9216, 3072),
    (3072, 8192), (16384, 3072), (4800, 1600), (6400, 1600), (1600, 6400),
)  # fmt: skip
DECODING = [
    Problem((tokens, n, k), "NT")
    for tokens, (n, k) in zip((1, 2, 4, 8, 12, 16, 24) * 3, WEIGHTS, strict=False)
]

# Attention's two products, for several lengths and heads; a few large products; many tiny ones.
BATCHES = [
    *(
        Problem(shape, layout, heads)
        for heads, length, width in (
            (96, 1024, 64),
            (256, 512, 64),
            (32, 2048, 128),
            (384, 197, 64),
            (64, 1024, 128),
        )
        for shape, layout in (((length, length, width), "NT"), ((length, width, length), "NN"))
    ),
    Problem((2048, 2048, 2048), "NN", 4),
    Problem((1024, 4096, 1024), "NT", 8),
    Problem((512, 1024, 4096), "TN", 6),
    Problem((768, 768, 768), "NN", 24),
    Problem((256, 256, 256), "NN", 256),
    Problem((128, 128, 128), "NT", 1024),
    Problem((64, 64, 64), "NN", 2048),
    Problem((32, 32, 32), "NN", 4096),
    Problem((16, 16, 16), "NN", 8192),
    Problem((48, 96, 32), "NT", 3000),
]

# What A is made into, from normal values. Each is beyond fp16's parts, even scaled by row.
HARD_VALUES: dict[str, Callable[[Tensor], Tensor]] = {
    "a softmax": lambda a: (8 * a).softmax(-1),
    "a Gaussian kernel": lambda a: (-32 * (a[:, :1] - a[:1]) ** 2).exp(),
    "exponents from -100 to 100": lambda a: a * (25 * a.flip(0)).clamp(-100, 100).round().exp2(),
    # In row 1, which the check's sample of rows leaves out.
    "one NaN": lambda a: a.index_put((torch.tensor(1), torch.tensor(1)), a.new_tensor(math.nan)),
}

LAYERS: dict[str, Shape] = {
    "GPT-2 MLP up": (8192, 3072, 768),
    "GPT-2 XL MLP up": (4096, 6400, 1600),
    "BERT-large MLP up": (8192, 4096, 1024),
    "ViT-H MLP up": (8224, 5120, 1280),
    "Whisper large MLP up": (6000, 5120, 1280),
    "Pythia 2.8B MLP up": (2048, 10240, 2560),
    "GPT-J MLP up": (2048, 16384, 4096),
    "StarCoder2 15B MLP up": (1024, 24576, 6144),
}
GATED_LAYERS: dict[str, Shape] = {  # N counts the gate and the up projection
    "TinyLlama": (8192, 11264, 2048),
    "Llama 3.2 1B": (4096, 16384, 2048),
    "Phi-3 mini": (4096, 16384, 3072),
    "Qwen2.5 0.5B": (8192, 9728, 896),
    "Qwen2.5 7B": (2048, 37888, 3584),
    "Llama 2 7B": (2048, 22016, 4096),
    "Llama 3 8B": (4096, 28672, 4096),
    "Llama 3 70B": (1024, 57344, 8192),
}
FP8_LAYERS: dict[str, Shape] = {
    "Llama 3 8B QKV": (4096, 6144, 4096),
    "Llama 3 8B MLP up": (2048, 28672, 4096),
    "Llama 3 8B MLP down": (4096, 4096, 14336),
    "Llama 3 70B attention out": (2048, 8192, 8192),
    "Qwen2.5 7B MLP down": (1024, 3584, 18944),
    "DeepSeek-V3 query up": (4096, 24576, 1536),
    "DeepSeek-V3 attention out": (4096, 7168, 16384),
    "DeepSeek-V3 attention out, decoding": (128, 7168, 16384),
}
EXPERTS: dict[
    str, tuple[Shape, int]
] = {  # M counts each token once for every expert that it visits
    "Mixtral up, training": ((8192, 14336, 4096), 8),
    "Mixtral down, prefill": ((2048, 4096, 14336), 8),
    "Mixtral up, decoding": ((64, 14336, 4096), 8),
    "OLMoE down, training": ((32768, 2048, 1024), 64),
    "DeepSeek-V2 Lite up, prefill": ((12288, 2816, 2048), 64),
    "DeepSeek-V2 Lite down, decoding": ((192, 2048, 1408), 64),
    "Qwen3 30B up, training": ((32768, 1536, 2048), 128),
    "Qwen3 30B down, prefill": ((8192, 2048, 768), 128),
    "Qwen3 30B up, decoding": ((256, 1536, 2048), 128),
}


def routed(tokens: int, experts: int) -> list[int]:
    """The size of each group, when some experts are popular and one in eight gets nothing."""
    draw = random.Random(experts)
    appeal = [draw.lognormvariate(0, 0.7) * (expert % 8 != 2) for expert in range(experts)]
    sizes = Counter(draw.choices(range(experts), appeal, k=tokens))
    return [sizes[expert] for expert in range(experts)]
