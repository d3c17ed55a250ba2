"""The drawings of a trace: choose which accesses to show, and lay them out."""

import base64
from collections.abc import Sequence

from ladder._draw import trace_banks, trace_lanes, trace_owners, trace_pipeline
from ladder._draw.style import Figure
from ladder._sim.counts import Counts, Where
from ladder._sim.traffic import Access, Space

_MOST_ROWS = 4

Row = list[Access | None]  # the same array and operation in each trace, where it has them


def _names(traces: Sequence[Counts]) -> list[str]:
    """Shapes are added only if they are all that tells two traces apart."""
    if len({trace.name for trace in traces}) == len(traces):
        return [trace.name for trace in traces]
    return [f"{trace.name}, {'×'.join(map(str, trace.shape))}" for trace in traces]


def _check_traces(traces: Sequence[object]) -> None:
    for other in traces:
        if not isinstance(other, Counts):
            raise TypeError(f"only traces can be drawn side by side, not {type(other).__name__}")


def _by_lane(trace: Counts, space: Space, where: Where) -> list[Access]:
    return [each for each in trace.select(space=space, **where).accesses if each.has_lanes]


def _rows(traces: Sequence[Counts], space: Space, where: Where) -> list[Row]:
    """For each array and operation that matches, each trace's most wasteful access."""
    _check_traces(traces)
    matches = [_by_lane(trace, space, where) for trace in traces]
    kinds = dict.fromkeys((each.array, each.op) for found in matches for each in found)
    if not kinds:
        offered = (f"line {a.line}: {a.action}" for a in _by_lane(traces[0], space, {}))
        raise ValueError(
            f"no access to {space} memory matches. {traces[0].name} has: "
            f"{'; '.join(offered) or 'none'}"
        )

    def worst(found: Sequence[Access], kind: tuple[str, str]) -> Access | None:
        alike = (each for each in found if (each.array, each.op) == kind)
        return max(alike, key=lambda each: (each.waste, each.requests), default=None)

    return [[worst(found, kind) for found in matches] for kind in kinds]


def _interest(row: Row) -> tuple[int, float, float, int]:
    """What all the traces have, then where they differ most, then what wastes most."""
    present = [access for access in row if access]
    wastes = [access.waste for access in present]
    return len(present), max(wastes) - min(wastes), max(wastes), present[0].requests


def draw_lanes(traces: Sequence[Counts], where: Where) -> Figure:
    rows = _rows(traces, "global", where)[:_MOST_ROWS]
    return trace_lanes.draw(_names(traces), rows)


def draw_banks(traces: Sequence[Counts], where: Where) -> Figure:
    row = max(_rows(traces, "shared", where), key=_interest)
    return trace_banks.draw(_names(traces), row)


def draw_owners(traces: Sequence[Counts]) -> Figure:
    _check_traces(traces)
    return trace_owners.draw(_names(traces), [trace.owners for trace in traces])


def draw_pipeline(traces: Sequence[Counts]) -> Figure:
    _check_traces(traces)
    if not any(trace.pipeline for trace in traces):
        raise ValueError(f"{traces[0].name} has no stages: it uses neither TMA nor cp.async")
    return trace_pipeline.draw(_names(traces), [trace.pipeline for trace in traces])


def overview(traces: Sequence[Counts]) -> dict[str, Figure]:
    """Each drawing for which the traces have something to show."""
    figures = {}
    if any(_by_lane(trace, "global", {}) for trace in traces):
        figures["lanes"] = draw_lanes(traces, {})
    if any(_by_lane(trace, "shared", {}) for trace in traces):
        figures["banks"] = draw_banks(traces, {})
    if any(hold.stage > 0 for trace in traces for hold in trace.pipeline):
        figures["pipeline"] = draw_pipeline(traces)
    return figures | {"owners": draw_owners(traces)}


def overview_as_html(trace: Counts) -> str:
    return "".join(
        f'<p><img alt="{figure.get_suptitle()}" style="max-width:min(100%,52em)" '
        f'src="data:image/png;base64,{base64.b64encode(figure.png()).decode()}"></p>'
        for figure in overview([trace]).values()
    )
