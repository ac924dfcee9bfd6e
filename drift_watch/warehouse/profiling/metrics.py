"""The name of one series in the metric history."""

from typing import NamedTuple


class MetricKey(NamedTuple):
    column: str | None
    metric: str

    def __str__(self) -> str:
        return self.metric if self.column is None else f"{self.metric} of {self.column}"
