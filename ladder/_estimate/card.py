"""A card as the estimate sees it: a run record's roofs and latencies, in an SM's cycles."""

import os
from dataclasses import dataclass
from pathlib import Path

from ladder._build.arch import Arch
from ladder._build.card import current_card
from ladder._errors import Unsupported
from ladder._record import saved
from ladder._record.record import Record

SCHEDULERS = 4
WAVEFRONT_BYTES = 128
FMA_FLOPS, MMA_FLOPS = 2 * 32, 2 * 16 * 8 * 16  # of one warp's FFMA, and of an fp16 m16n8k16

# From the CUDA Programming Guide's table of compute capabilities: the warps and the blocks that an
# SM holds, and its KiB of L1 and shared memory together.
_SM_LIMITS = {
    75: (32, 16, 96),
    80: (64, 32, 192),
    86: (48, 16, 128),
    87: (48, 16, 192),
    89: (48, 24, 128),
    90: (64, 32, 256),
    100: (64, 32, 256),
    103: (64, 32, 256),
}
_OTHER_SM = (48, 24, 128)
_REGISTERS, _REGISTER_UNIT, _RESERVED_SHARED_BYTES = 2**16, 256, 1024


@dataclass(frozen=True, kw_only=True)
class Card:
    """Costs and latencies are in cycles, and bandwidths in bytes for a cycle."""

    arch: Arch
    sms: int
    hertz: float
    l2_bytes: int
    launch: float
    fma: float  # of a scheduler's FMA pipe, for one instruction
    mma: float  # of a scheduler's tensor core, for an m16n8 over 32 bytes of K
    wgmma: float
    wavefront: float
    l2_bandwidth: float  # for all SMs together
    l2_bandwidth_to_one_sm: float
    dram_bandwidth: float
    l1_latency: float
    l2_latency: float
    dram_latency: float
    tma_latency: float

    @classmethod
    def of(cls, record: Record) -> "Card":
        machine, roofs = record.machine, record.roofs

        def probed(field: str) -> float:
            if value := getattr(roofs, field):
                return float(value)
            raise Unsupported(
                f"this record of the {machine.card} has no {field}, which an estimate needs. "
                "`make ladder` on that card measures it"
            )

        hertz, sms = probed("clock_hertz"), machine.sm_count
        per_tflops = SCHEDULERS * sms * hertz / 1e12
        mma = MMA_FLOPS * per_tflops / probed("mma_sync_tflops")
        wgmma_tflops = roofs.wgmma_sustained_tflops or probed("mma_sync_tflops")
        return cls(
            arch=Arch.parse(machine.arch),
            sms=sms,
            hertz=hertz,
            l2_bytes=machine.l2_bytes,
            launch=probed("launch_seconds") * hertz,
            fma=FMA_FLOPS * per_tflops / probed("ffma_tflops"),
            mma=mma,
            wgmma=MMA_FLOPS * per_tflops / wgmma_tflops,
            wavefront=WAVEFRONT_BYTES * sms * hertz / probed("l1_bytes_per_second"),
            l2_bandwidth=probed("l2_bytes_per_second") / hertz,
            l2_bandwidth_to_one_sm=probed("l2_bytes_per_second_to_one_sm") / hertz,
            dram_bandwidth=probed("copy_bytes_per_second") / hertz,
            l1_latency=probed("l1_latency_seconds") * hertz,
            l2_latency=probed("l2_latency_seconds") * hertz,
            dram_latency=probed("dram_latency_seconds") * hertz,
            tma_latency=(roofs.tma_latency_seconds or probed("l2_latency_seconds")) * hertz,
        )

    @property
    def l1_bytes(self) -> int:
        """L1 and shared memory together."""
        return _SM_LIMITS.get(self.arch.number, _OTHER_SM)[2] * 1024

    def blocks_per_sm(self, threads: int, registers: int, shared_bytes: int) -> int:
        most_warps, most_blocks, _ = _SM_LIMITS.get(self.arch.number, _OTHER_SM)
        warps = -(-threads // 32)
        allocated = -(-max(registers, 1) * 32 // _REGISTER_UNIT) * _REGISTER_UNIT
        by_registers = _REGISTERS // SCHEDULERS // allocated * SCHEDULERS
        reserved = _RESERVED_SHARED_BYTES * (self.arch.number >= 80)
        by_shared = (self.arch.shared_bytes + reserved) // max(shared_bytes + reserved, 1)
        return max(min(most_blocks, min(most_warps, by_registers) // warps, by_shared), 1)


def record_for(card: str | os.PathLike[str] | None) -> Record:
    """By a part of a shipped record's card name, or by path. By default, what chapters show."""
    if card is None:
        own = (each for each in saved.of_card(current_card()) if each.roofs.clock_hertz)
        return next(own, None) or saved.recorded()
    if not isinstance(card, str | os.PathLike):
        raise TypeError(f"card must be a name or a run record's path, not {type(card).__name__}")
    if (path := Path(card).expanduser()).is_file():
        return saved.read(path)
    shipped = saved.shipped()
    wanted = os.fspath(card).strip().lower()
    for record in shipped:
        if wanted and wanted in record.machine.card.lower():
            return record
    names = ", ".join(record.machine.card for record in shipped)
    raise ValueError(f"{os.fspath(card)!r} is no run record's path, and no shipped card: {names}")
