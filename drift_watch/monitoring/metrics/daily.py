"""A day's profiles as plain numbers."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Literal

from drift_watch.warehouse.profiling.metrics import MetricKey as MetricKey  # noqa: PLC0414
from drift_watch.warehouse.profiling.profile import QUANTILES, ColumnProfile, TableProfile

OfTable = Literal["rows", "duplicate_share"]
OfColumn = Literal["null_share", "distinct", "mean", "median", "std", "min", "max", "mean_length"]


def metrics_of(profiles: Sequence[TableProfile]) -> dict[MetricKey, float]:
    """Of several profiles, such as a day's hours, only what can be merged."""
    rows = sum(profile.rows for profile in profiles)
    found = {MetricKey(None, "rows"): float(rows)}
    if rows:
        found[MetricKey(None, "duplicate_share")] = sum(p.duplicates for p in profiles) / rows
    parts: dict[MetricKey, list[tuple[float, int]]] = defaultdict(list)
    for profile in (profile for profile in profiles if profile.rows):
        for name, column in profile.columns.items():
            for metric, value, weight in _of_column(column, profile.rows):
                parts[MetricKey(name, metric)].append((value, weight))
    for key, weighted in parts.items():
        values = [value for value, _ in weighted]
        if len(profiles) == 1:
            found[key] = values[0]
        elif key.metric in ("min", "max"):
            found[key] = min(values) if key.metric == "min" else max(values)
        elif key.metric in ("null_share", "mean", "mean_length"):
            found[key] = sum(v * n for v, n in weighted) / sum(n for _, n in weighted)
    return found


def _of_column(column: ColumnProfile, rows: int) -> Iterator[tuple[str, float, int]]:
    yield "null_share", column.nulls / rows, rows
    figures = {
        name: getattr(column, name)
        for name in ("distinct", "mean", "std", "min", "max", "mean_length")
    }
    figures["median"] = column.quantiles and column.quantiles[QUANTILES.index(0.5)]
    for name, value in figures.items():
        if isinstance(value, int | float):
            yield name, float(value), rows - column.nulls - column.nans - column.infinities
