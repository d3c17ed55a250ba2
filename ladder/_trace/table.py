"""A trace as a table, for a terminal or a notebook."""

from html import escape

from ladder._build.declaration import DTYPE_NAMES
from ladder._sim.counts import Counts
from ladder._sim.traffic import Access, Traffic
from ladder._tables import Table

_COLUMNS = (">line", "access", ">bytes", ">requests", ">sectors", ">wavefronts", ">least", "source")
_KEY = "bytes: per lane. sectors (global), wavefronts (shared) and the least possible: per request."
_CODE_WIDTH = 48


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 1000 else f"{value:.3g}"


def _row(access: Access, width: int | None = None) -> tuple[str, ...]:
    least = (access.ideal_sectors + access.ideal_wavefronts) / access.requests
    return (
        str(access.line),
        access.action,
        str(access.width),
        f"{access.requests:,}",
        _number(access.sectors_per_request) if access.space == "global" else "",
        _number(access.wavefronts_per_request) if access.space == "shared" else "",
        _number(least),
        f"{access.code[: width - 1]}…" if width and len(access.code) > width else access.code,
    )


def _title(trace: Counts) -> str:
    return f"{trace.name}, {'×'.join(map(str, trace.shape))} in {DTYPE_NAMES[trace.dtype]}"


def _per_fma(loads: Traffic, ratio: float) -> str:
    """It says nothing where TMA or wgmma does the loading, a tile at a time."""
    by_threads = all(each.has_lanes for each in loads.accesses)
    return f"; {_number(ratio)} loads per FMA" if by_threads else ""


def _totals(trace: Counts) -> list[tuple[str, str]]:
    rows = [
        (
            "launch",
            f"{launch.kernel}: grid {launch.grid}, block {launch.block}, "
            f"{launch.shared_bytes:,} bytes of shared memory",
        )
        for launch in trace.launches
    ]
    in_global, in_shared = trace.select(space="global"), trace.select(space="shared")
    moved = f"{in_global.bytes:,} bytes in {in_global.sectors:,} sectors"
    rows.append(("global", moved + _per_fma(trace.global_loads, trace.global_loads_per_fma)))
    if in_shared.requests:
        moved = f"{in_shared.bytes:,} bytes in {in_shared.wavefronts:,} wavefronts"
        moved += f", {in_shared.conflicts:,} of them from bank conflicts"
        rows.append(("shared", moved + _per_fma(trace.shared_loads, trace.shared_loads_per_fma)))
    merged, written = trace.merged_shared_loads, trace.shared_loads
    if 0 < merged.requests < sum(each.requests for each in written.accesses if each.has_lanes):
        loads = f"{merged.requests:,} shared loads in {merged.wavefronts:,} wavefronts"
        rows.append(("merged", f"ptxas joins neighbouring words, which leaves {loads}"))
    work = f"{trace.flops:,} FLOPs; {_number(trace.intensity)} per byte of global memory"
    if trace.tensor_instructions:
        work += f"; {trace.tensor_instructions:,} tensor-core instructions"
    if trace.wgmma_instructions:
        work += f"; {trace.wgmma_instructions:,} wgmmas"
    rows.append(("work", work))
    if trace.tma_copies:
        rows.append(("tma", f"{trace.tma_copies:,} copies. For TMA and wgmma, bytes are per tile"))
    if trace.copies_in_flight:
        flying = f"groups {trace.groups_in_flight}, copies {trace.copies_in_flight}"
        rows.append(("cp.async", f"the most that a thread has in flight as it computes: {flying}"))
    return rows


def as_text(trace: Counts) -> str:
    table = Table("", _COLUMNS, [_row(each, _CODE_WIDTH) for each in trace.accesses])
    totals = (f"{name:<9}{text}" for name, text in _totals(trace))
    return "\n".join([_title(trace), "", table.text(), _KEY, "", *totals])


def as_html(trace: Counts) -> str:
    wasteful = {
        (row, _COLUMNS.index(">sectors" if each.space == "global" else ">wavefronts"))
        for row, each in enumerate(trace.accesses)
        if each.waste >= 2
    }
    table = Table(_title(trace), _COLUMNS, list(map(_row, trace.accesses)))
    html = table.html(marked=wasteful, code=_COLUMNS.index("source"))
    totals = "<br>".join(f"<b>{name}</b> {escape(text)}" for name, text in _totals(trace))
    return f"{html}<p><small>{_KEY}</small></p><p>{totals}</p>"
