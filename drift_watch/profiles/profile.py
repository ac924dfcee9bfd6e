"""A profile holds enough to judge a partition without its rows."""

from typing import Literal

from drift_watch.records import Record

Kind = Literal["number", "text", "time", "boolean", "other"]

MAX_VALUES = 64


class ColumnProfile(Record):
    kind: Kind
    nulls: int = 0
    distinct: int = 0
    # Of finite numbers only; absent if there are none.
    min: float | None = None
    max: float | None = None
    mean: float | None = None
    std: float | None = None
    quartiles: tuple[float, ...] = ()
    # Rows for each value. Absent for text of many or mostly distinct values, such as addresses.
    values: dict[str, int] | None = None


class TableProfile(Record):
    version: int = 1
    rows: int
    columns: dict[str, ColumnProfile]
