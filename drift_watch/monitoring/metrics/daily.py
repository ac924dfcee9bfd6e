"""A day's profiles as plain numbers, for the metric history, users' checks and backtests."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from drift_watch.monitoring.metrics.metric import ColumnFigure, TableFigure
from drift_watch.monitoring.metrics.registry import METRICS
from drift_watch.warehouse.profiling.profile import TableProfile

_LISTED_BY_KIND = ("volume", "schema", "nulls", "values", "level", "format", "time")
# By each figure's name: its metric, and itself.
FIGURES = {
    figure.name: (metric, figure)
    for metric in sorted(METRICS.values(), key=lambda metric: _LISTED_BY_KIND.index(metric.kind))
    for figure in metric.daily
}
TABLE_FIGURES = {name: f for name, (_, f) in FIGURES.items() if isinstance(f, TableFigure)}
COLUMN_FIGURES = {name: f for name, (_, f) in FIGURES.items() if isinstance(f, ColumnFigure)}


class MetricKey(NamedTuple):
    """Names one series in a table's metric history."""

    column: str | None
    metric: str

    def __str__(self) -> str:
        return self.metric if self.column is None else f"{self.metric} of {self.column}"


def metrics_of(profiles: Sequence[TableProfile]) -> dict[MetricKey, float]:
    """A day's figures. Of several profiles, such as its hours, only those that can be merged."""
    of_table = {MetricKey(None, name): f.read(profiles) for name, f in TABLE_FIGURES.items()}
    found = {key: float(value) for key, value in of_table.items() if value is not None}
    parts: dict[MetricKey, list[tuple[float, int]]] = defaultdict(list)
    for profile in (profile for profile in profiles if profile.rows):
        for name, column in profile.columns.items():
            finite = profile.rows - column.nulls - column.nans - column.infinities
            for figure in COLUMN_FIGURES.values():
                if isinstance(value := figure.read(column, profile.rows), int | float):
                    weight = profile.rows if figure.unit == "share" else finite
                    parts[MetricKey(name, figure.name)].append((float(value), weight))
    for key, weighted in parts.items():
        values, merge = [value for value, _ in weighted], COLUMN_FIGURES[key.metric].merge
        if len(profiles) == 1:
            found[key] = values[0]
        elif merge == "mean":
            found[key] = sum(v * n for v, n in weighted) / sum(n for _, n in weighted)
        elif merge:
            found[key] = min(values) if merge == "min" else max(values)
    return found
