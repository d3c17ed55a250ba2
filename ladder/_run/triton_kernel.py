"""A Triton file with its settings. Triton is imported only when the kernel is about to run."""

import ast
import functools
import io
import tokenize
from collections.abc import Callable, Mapping
from numbers import Integral
from pathlib import Path
from typing import Any, Self

import torch

from ladder._build.arch import HOPPER, Arch
from ladder._build.card import card, current_card
from ladder._build.declaration import Declaration
from ladder._build.source import digest_of
from ladder._errors import Unsupported
from ladder._product.batch import Products
from ladder._run.kernel import Kernel, Launcher, Setting
from ladder._run.workspace import context_on

_OLDEST_TRITON = (3, 6)
_MOST_ROWS = 2**30  # a program finds its first row in 32 bits
_SIZES = {
    **dict.fromkeys(("BM", "BN", "BK"), (16, 32, 64, 128, 256)),
    "GROUP": range(1, 65),
    "WARPS": (1, 2, 4, 8, 16),
    "STAGES": range(1, 9),
}


@functools.cache
def _declarations(path: Path) -> dict[str, Any]:
    """The file's constants, such as TILES."""
    declared: dict[str, Any] = {"SWITCHES": {}}
    for statement in ast.parse(path.read_bytes()).body:
        match statement:
            case ast.Assign(targets=[ast.Name(id=name)], value=value) if name.isupper():
                declared[name] = ast.literal_eval(value)
    return declared


@functools.cache
def _launcher(stem: str) -> Callable[..., None]:
    try:
        import triton
    except ImportError as error:
        raise Unsupported(f"{stem} needs Triton ({error}): pip install triton") from None
    if tuple(map(int, triton.__version__.split(".")[:2])) < _OLDEST_TRITON:
        oldest = ".".join(map(str, _OLDEST_TRITON))
        raise Unsupported(f"{stem} needs Triton {oldest} or later, not {triton.__version__}")
    from ladder._triton.launch import ImportedRung

    return ImportedRung(stem)


@functools.lru_cache(maxsize=8)
def _without_comments(text: str) -> str:
    lines = text.split("\n")
    for token in tokenize.generate_tokens(io.StringIO(text).readline):
        if token.type == tokenize.COMMENT:
            row, column = token.start
            lines[row - 1] = lines[row - 1][:column]
    return "\n".join(filter(None, map(str.rstrip, lines)))


class TritonKernel(Kernel):
    """Its tile is autotuned for each shape, unless `configure` has named one of the sizes."""

    language = "Triton"

    def __init__(self, path: Path, settings: tuple[tuple[str, Setting], ...] = ()) -> None:
        self.path = path
        self.settings = settings

    @functools.cached_property
    def declared(self) -> Declaration:
        fields = _declarations(self.path)
        types, arch = (torch.float16, torch.bfloat16), Arch.parse(fields["ARCH"])
        return Declaration(types, "fma", arch, fields["ALIGN"] or 1, fields.get("AFTER"))

    @property
    def digest(self) -> str:
        files = (self.path, self.path.with_name("activations.py"))
        return digest_of(_without_comments(file.read_text("utf-8")).encode() for file in files)

    @property
    def config(self) -> dict[str, Setting]:
        """Until a size is configured, the sizes are those of the autotuner's first candidate."""
        declared = _declarations(self.path)
        switches = {name: choices[0] for name, choices in declared["SWITCHES"].items()}
        return {**declared["TILES"][0], **switches, **dict(self.settings)}

    def configured(self, settings: Mapping[str, object]) -> Self:
        config, chosen = self.config, dict(self.settings)
        choices = {**_SIZES, **_declarations(self.path)["SWITCHES"]}
        for name, value in settings.items():
            if name not in config:
                offered = ", ".join(config)
                raise ValueError(f"{self.path.stem} has no setting {name}. It has: {offered}")
            if name in _SIZES:
                if not isinstance(value, Integral):
                    raise TypeError(f"{name} must be an integer, not {type(value).__name__}")
                chosen = config | chosen | {name: int(value)}
            else:
                chosen[name] = "none" if value is None else str(value)
            if chosen[name] not in choices[name]:
                raise ValueError(f"{name} cannot be {value!r}. Use {_listed(choices[name])}")
        return type(self)(self.path, tuple(sorted(chosen.items())))

    def with_only(self, settings: Mapping[str, object]) -> Self:
        return type(self)(self.path, ()).configured(settings)

    def prepare(self, dtype: torch.dtype, arch: Arch | None = None) -> None:
        """For this machine, Triton compiles on the first call, when it has seen the operands."""
        if arch is not None:
            self.ptx(dtype, arch)
            return
        gpu = current_card()
        self._require(gpu.arch if gpu else HOPPER)
        _launcher(self.path.stem)

    def ptx(self, dtype: torch.dtype, arch: Arch) -> str:
        """Compile it for `arch`, with the sizes in `config`."""
        self._require(arch)
        _launcher(self.path.stem)
        from ladder._triton.offline import compile_to_ptx

        tile = {name: int(size) for name, size in self.config.items() if name in _SIZES}
        return compile_to_ptx(self.path.stem, dtype, arch, tile, self._switches)

    def revision(self, dtype: torch.dtype, device: torch.device) -> None:
        """Python imports the file once."""

    def launcher(self, product: Products, dtype: torch.dtype, device: torch.device) -> Launcher:
        if product.c.rows > _MOST_ROWS:
            raise ValueError(f"M is {product.c.rows}: {self.path.stem} takes at most {_MOST_ROWS}")
        if device.type == "cuda":
            self._require(card(device.index).arch)
        elif dtype != torch.float16:
            raise Unsupported(
                f"on the CPU, {self.path.stem} runs in Triton's interpreter, whose bf16 products "
                "are wrong: use fp16"
            )
        tile = tuple((name, int(size)) for name, size in self.settings if name in _SIZES)
        launch = functools.partial(_launcher(self.path.stem), tile=tile, switches=self._switches)

        def on_gpu(*arguments: object) -> None:
            with context_on(device):
                launch(*arguments)

        return on_gpu if device.type == "cuda" else launch

    @functools.cached_property
    def _switches(self) -> dict[str, str]:
        return {name: str(value) for name, value in self.config.items() if name not in _SIZES}

    def _require(self, arch: Arch) -> None:
        if not arch.provides(self.arch):
            raise Unsupported(f"{self.path.stem} needs {self.arch} or later, not {arch}")


def _listed(choices: range | tuple[Setting, ...]) -> str:
    if isinstance(choices, range):
        return f"{choices[0]} to {choices[-1]}"
    return ", ".join(map(str, choices))
