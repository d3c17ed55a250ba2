"""A trace as a table, for a terminal or a notebook."""

from html import escape
from typing import TYPE_CHECKING

from ladder._build.source import DTYPE_NAMES
from ladder._sim.traffic import Access, Traffic

if TYPE_CHECKING:
    from ladder._sim.trace import Trace

_HEADINGS = ("line", "access", "bytes", "requests", "sectors", "wavefronts", "least", "source")
_WORDS = ("access", "source")  # the other columns are numbers
_KEY = "bytes: per lane. sectors (global), wavefronts (shared) and the least possible: per request."
_CODE_WIDTH = 48


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 1000 else f"{value:.3g}"


def _row(access: Access) -> tuple[str, ...]:
    least = (access.ideal_sectors + access.ideal_wavefronts) / access.requests
    return (
        str(access.line),
        access.action,
        str(access.width),
        f"{access.requests:,}",
        _number(access.sectors_per_request) if access.space == "global" else "",
        _number(access.wavefronts_per_request) if access.space == "shared" else "",
        _number(least),
        access.code,
    )


def _title(trace: "Trace") -> str:
    return f"{trace.name}, {'×'.join(map(str, trace.shape))} in {DTYPE_NAMES[trace.dtype]}"


def _per_fma(loads: Traffic, ratio: float) -> str:
    """It says nothing where TMA or wgmma does the loading, a tile at a time."""
    by_threads = all(each.has_lanes for each in loads.accesses)
    return f"; {_number(ratio)} loads per FMA" if by_threads else ""


def _totals(trace: "Trace") -> list[tuple[str, str]]:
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


def as_text(trace: "Trace") -> str:
    rows = [_HEADINGS, *map(_row, trace.accesses)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]

    def line(row: tuple[str, ...]) -> str:
        *cells, code = row
        aligned = (
            cell.ljust(width) if heading in _WORDS else cell.rjust(width)
            for cell, width, heading in zip(cells, widths, _HEADINGS, strict=False)
        )
        return "  ".join(
            [*aligned, code if len(code) <= _CODE_WIDTH else f"{code[: _CODE_WIDTH - 1]}…"]
        )

    totals = (f"{name:<9}{text}" for name, text in _totals(trace))
    return "\n".join([_title(trace), "", *map(line, rows), _KEY, "", *totals])


def _html_row(cells: tuple[str, ...], *, tag: str = "td", wasteful: bool = False) -> str:
    def cell(heading: str, text: str) -> str:
        style = f"text-align:{'left' if heading in _WORDS else 'right'};padding:2px 8px"
        if wasteful and text and heading in ("sectors", "wavefronts"):
            style += ";font-weight:bold;background:rgba(213,94,0,.25)"
        content = (
            f"<code>{escape(text)}</code>" if (tag, heading) == ("td", "source") else escape(text)
        )
        return f'<{tag} style="{style}">{content}</{tag}>'

    return f"<tr>{''.join(map(cell, _HEADINGS, cells))}</tr>"


def as_html(trace: "Trace") -> str:
    rows = "".join(_html_row(_row(each), wasteful=each.waste >= 2) for each in trace.accesses)
    totals = "<br>".join(f"<b>{name}</b> {escape(text)}" for name, text in _totals(trace))
    return (
        f"<p><b>{escape(_title(trace))}</b></p>"
        f"<table><thead>{_html_row(_HEADINGS, tag='th')}</thead><tbody>{rows}</tbody></table>"
        f"<p><small>{_KEY}</small></p><p>{totals}</p>"
    )
