"""One build of a kernel's file: the types, the tile sizes and the architecture."""

from dataclasses import dataclass

import torch

from ladder._build.arch import Arch
from ladder._build.constants import Constants
from ladder._build.source import ENTRY, Settings, Source, macros, settings_text, unquoted
from ladder._errors import Unsupported
from ladder._files import INCLUDE, LIBRARY

# The steps of csrc/include/epilogue/fused.cuh, each as its macro: "BIAS", "ACTIVATION gelu".
Fused = tuple[str, ...]


@dataclass(frozen=True)
class Variant:
    """Exists only if the architecture can run it: otherwise Unsupported gives the reason."""

    source: Source
    dtype: torch.dtype
    settings: Settings
    arch: Arch
    fused: Fused = ()
    asked_output: torch.dtype | None = None

    def __post_init__(self) -> None:
        name, needed, arch = self.source.path.stem, self.source.declared.arch, self.arch
        if not arch.provides(needed):
            wanted = f"{needed}, and no other" if needed.exclusive else f"{needed} or later"
            raise Unsupported(f"{name} uses instructions that {arch} lacks: it needs {wanted}")
        if self.dtype == torch.bfloat16 and arch.number < 80:
            raise Unsupported(f"{name} needs sm_80 or later for bf16, not {arch}: use fp16")
        trusted = self.source.path.parent == LIBRARY  # asking would delay a first call
        if self.settings and not trusted and (rule := self.constants.broken_rule):
            raise Unsupported(
                f"{name} with {settings_text(self.settings)} does not fit {arch}: {rule}"
            )

    @property
    def output(self) -> torch.dtype:
        return self.asked_output or self.source.declared.output(self.dtype)

    @property
    def constants(self) -> Constants:
        return self.source.constants(self.settings, self.arch, self.dtype)

    @property
    def translation_unit(self) -> str:
        """The kernel's file, and then the entry point. Our headers precede the file's macros."""
        takes_more = self.source.declared.operands != "none" or self.source.path.parent == LIBRARY
        names = (*["OPERANDS"] * takes_more, *self.fused)
        fused = "".join(f"#define LADDER_{each}\n" for each in names)
        settings = f'#define LADDER_SETTINGS "{settings_text(self.settings)}"\n'
        ours = [INCLUDE / "batch.cuh", INCLUDE / "ladder.cuh"]
        first = "".join(f'#include "{each}"\n' for each in ours if str(each) in self.source.stamps)
        prelude = macros(self.dtype, self.arch, self.output) + fused + settings + first
        own = f'#include "{unquoted(self.source.path)}"\n#undef min\n#undef max\n'  # for std's sake
        return f'{prelude}{own}#include "{ENTRY}"\n'
