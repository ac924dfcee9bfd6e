"""A profile has enough to check a partition without its rows, in a few kilobytes a column."""

from typing import Any, Literal

from drift_watch.core.records import Record
from drift_watch.warehouse.privacy.reasons import Doubt, Reason

ColumnKind = Literal["number", "text", "time", "boolean", "other"]

QUANTILES = (0.01, 0.05, 0.25, 0.5, 0.75, 0.95, 0.99)
MAX_VALUES = 200
MAX_VALUE_BYTES = 3000  # of all the values kept for one column
MAX_VALUE_LENGTH = 48
MAX_SHAPES = 24


class ColumnProfile(Record):
    """A figure that does not apply, or that has no rows to rest on, is absent rather than 0."""

    kind: ColumnKind
    type: str | None = None  # more exactly, for times and others: "date", "struct" and so on
    nulls: int = 0
    distinct: int = 0
    nans: int = 0
    infinities: int = 0
    # Of finite values. Times are in ISO 8601, in UTC if they have an offset.
    min: int | float | str | None = None
    max: int | float | str | None = None
    mean: float | None = None
    std: float | None = None
    geometric_mean: float | None = None  # of the sizes of the numbers that are not 0
    quantiles: tuple[float, ...] | None = None  # at QUANTILES
    mean_time: str | None = None
    mean_length: float | None = None
    # Rows for each of the most frequent...
    values: dict[str, int] | None = None  # keyed hashes of them, if the column is sensitive
    shapes: dict[str, int] | None = None  # "AAA" and "A-9" for text, ".99" for fractions
    magnitudes: dict[str, int] | None = None  # bands that begin at 1e2, 2e2, 5e2, -1e0 and so on
    hours: dict[str, int] | None = None
    sensitive: bool = False  # its values are not kept
    personal: Reason | None = None
    doubt: Doubt | None = None  # why it is sensitive, if it is not known to be personal
    most_frequent: int | None = None  # the rows of its commonest value, if it is sensitive
    # If set, `distinct` is an estimate, and the counts, quantiles, geometric mean and length
    # rest on a sample of this many rows.
    sample: int | None = None

    @property
    def may_be_personal(self) -> bool:
        return bool(self.personal or self.doubt)


class TableProfile(Record):
    """The statistics of one period of a table."""

    version: int = 1
    rows: int
    duplicates: int = 0  # rows that repeat another in every column
    sample: int | None = None  # if set, `duplicates` is an estimate from this many rows
    columns: dict[str, ColumnProfile]
    index: tuple[str, ...] | None = None  # of a pandas frame: the columns that are its index

    def is_of_same_rows(self, other: "TableProfile") -> bool:
        """Whether the two are equal, but for what was learnt about a hidden column in between."""
        learnt = {"personal", "doubt", "most_frequent"}
        aside: dict[str, Any] = {"index": True, "columns": {"__all__": learnt}}
        return self == other or self.model_dump(exclude=aside) == other.model_dump(exclude=aside)
