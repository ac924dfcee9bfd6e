"""SQL for profiles: which rows belong to which period, and what is measured of each column."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from drift_watch.periods import Period
from drift_watch.profiles.profile import MAX_VALUES, Kind

_NUMBER_TYPES = (
    "TINYINT",
    "SMALLINT",
    "INTEGER",
    "BIGINT",
    "HUGEINT",
    "FLOAT",
    "DOUBLE",
    "DECIMAL",
)


def quote(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


@dataclass(frozen=True)
class Column:
    name: str
    type: str

    @property
    def sql(self) -> str:
        return quote(self.name)

    @property
    def kind(self) -> Kind:
        if self.type.endswith("]"):
            return "other"
        if self.type.removeprefix("U").startswith(_NUMBER_TYPES):
            return "number"
        if self.type.startswith(("VARCHAR", "ENUM", "UUID")):
            return "text"
        if self.type.startswith(("DATE", "TIMESTAMP")):
            return "time"
        return "boolean" if self.type == "BOOLEAN" else "other"

    @property
    def has_offset(self) -> bool:
        return self.type == "TIMESTAMP WITH TIME ZONE"

    @property
    def as_time(self) -> str:
        return self.sql if self.kind == "time" else f"cast({self.sql} as timestamp)"


@dataclass(frozen=True)
class Grouping:
    """`number` gives each row's group, counted from 0. `where` leaves out rows of no group."""

    number: str = "0"
    where: str = "true"
    groups: int = 1


def by_period(time: Column, periods: Sequence[Period]) -> Grouping:
    """Times without an offset are taken as wall-clock times in the periods' own zone."""

    def literal(moment: datetime) -> str:
        if time.has_offset:
            return f"timestamptz '{moment.astimezone(UTC).isoformat()}'"
        return f"timestamp '{moment.replace(tzinfo=None).isoformat()}'"

    def bisect(low: int, high: int) -> str:
        if high - low == 1:
            return str(low)
        middle = (low + high) // 2
        return (
            f"case when {time.as_time} < {literal(periods[middle].start)}"
            f" then {bisect(low, middle)} else {bisect(middle, high)} end"
        )

    spans: list[list[datetime]] = []
    for period in periods:
        if spans and spans[-1][1] == period.start:
            spans[-1][1] = period.end
        else:
            spans.append([period.start, period.end])
    where = " or ".join(
        f"({time.as_time} >= {literal(start)} and {time.as_time} < {literal(end)})"
        for start, end in spans
    )
    return Grouping(bisect(0, len(periods)), where, len(periods))


def summary_query(relation: str, columns: Sequence[Column], grouping: Grouping) -> str:
    """One row a group: its number, its row count, then a struct for each column."""
    summaries = ", ".join(_summary(column) for column in columns)
    return (
        f"select {grouping.number}, count(*), {summaries}"
        f" from {relation} where {grouping.where} group by all"
    )


def _summary(column: Column) -> str:
    name = column.sql
    fields = {"nulls": f"count(*) - count({name})", "distinct": f"count(distinct {name})"}
    if column.kind == "number":
        finite = f"case when abs({name}::double) < 1e150 then {name}::double end"
        fields |= {
            "min": f"min({finite})",
            "max": f"max({finite})",
            "mean": f"avg({finite})",
            "std": f"stddev_pop({finite})",
            "quartiles": f"quantile_cont({finite}, [0.25, 0.5, 0.75])",
        }
    if column.kind in ("text", "boolean"):
        is_category = f"count(distinct {name}) <= least({MAX_VALUES}, count({name}) / 2)"
        fields["values"] = f"case when {is_category} then histogram(left({name}::text, 80)) end"
    return "{" + ", ".join(f"'{field}': {sql}" for field, sql in fields.items()) + "}"
