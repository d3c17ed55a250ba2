"""A search over tile sizes, as a heat map."""

from ladder._charts.naming import NothingToDraw, footnote
from ladder._draw.plots import heat_map
from ladder._draw.style import Figure
from ladder._record.measurements import Tuning
from ladder._record.record import STALE, Record
from ladder._shapes import shape_text


def _axes(tuning: Tuning) -> tuple[list[str], list[str], list[str]]:
    """The settings that vary: for the rows, for the columns, and left over."""
    configs = [candidate.config for candidate in tuning.candidates]
    varied = [name for name in configs[0] if len({config.get(name) for config in configs}) > 1]
    varied.sort(key=lambda name: name[-1] not in "MN")  # the sides of tiles come first
    names = varied or list(configs[0])
    split = 2 if len(names) > 2 else 1
    return names[:split], names[split : split + 2], names[split + 2 :]


def tuning_figure(record: Record, *, name: str | None = None) -> Figure:
    """The search for the rung with this name, or else the record's first."""
    tuning = next((each for each in record.tunings if name in (None, each.name)), None)
    if tuning is None or not any(candidate.percent for candidate in tuning.candidates):
        raise NothingToDraw(f"the record has no tuning results{f' for {name}' if name else ''}")
    down, across, hidden = _axes(tuning)
    best: dict[tuple[tuple[int, ...], tuple[int, ...]], float] = {}
    for candidate in tuning.candidates:
        row, col = (tuple(candidate.config[key] for key in keys) for keys in (down, across))
        if candidate.percent is not None:
            best[row, col] = max(best.get((row, col), 0), candidate.percent)
    rows, cols = (sorted(set(keys)) for keys in zip(*best, strict=True))
    grid = {_times(row): {_times(col): best.get((row, col)) for col in cols} for row in rows}

    results = [result for result in record.results if result.name == tuning.name]
    winner = ", ".join(f"{key}={tuning.best[key]}" for key in (*down, *across, *hidden))
    remarks = (
        f"{len(tuning.candidates)} of {tuning.legal} legal configurations, timed briefly.",
        f"A cell is the best over {' and '.join(hidden)}." if hidden else "",
        f"– is illegal, dropped or not tried. The winner under the full timer: {winner}.",
    )
    mark = f" {STALE}" if any(result.is_stale for result in results) else ""
    return heat_map(
        grid,
        title=f"Tuning {tuning.name}{mark} at {shape_text(tuning.shape)}",
        x=" × ".join(across),
        y=" × ".join(down),
        unit=f"% of {tuning.family} cuBLAS",
        note=footnote(record, results, *remarks, shape=False),
    )


def _times(sizes: tuple[int, ...]) -> str:
    return "×".join(map(str, sizes))
