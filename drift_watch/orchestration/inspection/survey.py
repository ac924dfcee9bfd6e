"""What `init` can tell of one asset: whether it is a table, and by which column to cut it."""

import inspect
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import NamedTuple

from drift_watch.core.errors import describe
from drift_watch.core.periods import now
from drift_watch.monitoring.project import NotBuiltError
from drift_watch.monitoring.revisions.snapshots import SMALL
from drift_watch.orchestration.compat import AssetNode
from drift_watch.orchestration.compat.definitions import functions_of
from drift_watch.orchestration.context import ProjectContext
from drift_watch.orchestration.loading import declared
from drift_watch.orchestration.reading.frames import frame_type
from drift_watch.orchestration.reading.source import AssetSource
from drift_watch.warehouse.adapters.base import Relation
from drift_watch.warehouse.columns import Column
from drift_watch.warehouse.profiling.grouping import as_time, bound

ROWS_LOOKED_AT = 200_000
_LIKELY_FIRST = ("creat", "order", "event", "occur", "start|pickup", "_at$", "date|day", "")
# A row gets a new value in these, or its first long after it came.
_CHANGING = re.compile(
    r"(^|_)(first|last|latest|recent|next|end|ended|due|to|etl|dbt)(_|$)|updat|modif|chang|delet"
    r"|birth|dob|expir|until|sync|refresh|cancel|clos|complet|ship|deliver|resolv|return"
)
_NAMED_A_TIME = re.compile(r"date|time|(^|_)(at|day|dt|ts)$")
_WRITES = re.compile(
    r"\b(?:create\s+(?:or\s+replace\s+)?table(?:\s+if\s+not\s+exists)?|(?:insert|merge)\s+into)"
    r"\s+([a-z_][\w.]*)(?![\w.{])",
    re.IGNORECASE,
)
_FEW = 0.01  # of the rows


@dataclass
class Survey:
    name: str
    is_table: bool = False  # or frame, and not a file, a model or an effect elsewhere
    table: str | None = None  # that its code writes, if that is not its own name
    time_column: str | None = None  # unless the asset declares one
    others: list[str] = field(default_factory=list)  # time columns that are less likely
    has_periods: bool = False
    rows: int | None = None  # up to `ROWS_LOOKED_AT`
    latest: datetime | None = None
    problem: str | None = None


class _Spread(NamedTuple):
    """Of a time column's values."""

    filled: int
    ahead: int  # in the future
    instants: int
    days: int
    length: timedelta


def survey(wrapped: ProjectContext, source: AssetSource, name: str) -> Survey:
    """Look at what the asset declares and, if that is built, at its first rows."""
    table, node = wrapped.project.tables[name], wrapped.nodes[name]
    found = Survey(name, _is_declared_a_table(wrapped, name), has_periods=bool(table.time_column))
    typed = (c.name for c in declared.schema(node) if re.search("date|time", c.type.lower()))
    times = [column for column in typed if not _CHANGING.search(column.lower())]
    try:
        if source.is_frame(table):
            found.has_periods |= table.is_partitioned or table.dimensions is not None
            return found
        with source.relation(table) as rows:
            found.is_table = True
            sample = rows.first(ROWS_LOOKED_AT)
            found.rows = sample.count()
            is_cut = table.is_partitioned or bool(table.dimensions and table.dimensions.time)
            times = [] if table.time_column else list(_kept_times(sample, found.rows, is_cut))
            if column := table.time_column or next(iter(_ranked(times)), None):
                found.latest = rows.latest_time(rows.time_column(column), "UTC", now())
    except NotBuiltError:
        found.problem = "it has not been built"
    except Exception as error:  # noqa: BLE001 - a proposal is made from whatever can be seen
        found.problem = describe(error)
    if times and not table.time_column:
        found.time_column, *found.others = _ranked(times)
        found.has_periods = True
    return found


def written_table(wrapped: ProjectContext, name: str) -> str | None:
    """The one table that the SQL in an asset's own function creates or fills."""
    node, names = wrapped.nodes[name], set[str]()
    if not node.is_materializable or name in wrapped.dbt.nodes or len(node.assets_def.keys) > 1:
        return None
    for function in filter(None, functions_of(node.assets_def)):
        with suppress(OSError, TypeError):
            names |= {found.lower() for found in _WRITES.findall(inspect.getsource(function))}
    return names.pop() if len(names) == 1 and names != {"if"} else None


def _is_declared_a_table(wrapped: ProjectContext, name: str) -> bool:
    node, warehouse = wrapped.nodes[name], wrapped.warehouse
    if of_dbt := wrapped.dbt.nodes.get(name):
        return not of_dbt.is_report
    if frame_type(node) or warehouse.stored_table(node) or written_table(wrapped, name):
        return True
    if declared.table_name(node, None) or declared.schema(node) or declared.partition_expr(node):
        return True
    if not node.is_materializable:  # a source, which may yet be loaded
        return bool(warehouse.places_of(node)) and not node.parent_keys
    return wrapped.project.tables[name].declared_sql() is not None or _only_uses_sql(wrapped, node)


def _only_uses_sql(wrapped: ProjectContext, node: AssetNode) -> bool:
    """Whether it has a warehouse to write to, which has no table yet to show whether it does."""
    used = (wrapped.warehouse.of_resources.get(k) for k in node.assets_def.required_resource_keys)
    is_unbuilt = any(each and each.file and not each.file.exists() for each in used)
    return is_unbuilt and not node.parent_keys and declared.returned_type(node) is None


def _kept_times(rows: Relation, count: int, is_partitioned: bool) -> Iterator[str]:
    """The columns whose value a row has from the start and keeps, as far as the data shows."""
    for column in rows.columns:
        name = column.name.lower()
        is_a_time = column.kind == "time" or (column.kind == "text" and _NAMED_A_TIME.search(name))
        if not is_a_time or _CHANGING.search(name) or not (found := _spread(rows, column)):
            continue
        is_filled = found.filled - found.ahead >= (1 - _FEW) * count
        is_a_stamp = column.type != "DATE" and count > 1 and found.instants == 1  # of the build
        # A small table whose few rows came over years is a list of things, and not of events.
        is_sparse = count <= SMALL and 3 * found.days < found.length.days and count < 3 * found.days
        if is_filled and (is_partitioned or not (is_a_stamp or is_sparse)):
            yield column.name


def _spread(rows: Relation, column: Column) -> _Spread | None:
    """None if it is text that is not a time."""
    sql = rows.adapter.dialect
    time, soon = as_time(column, sql), bound(column, now() + timedelta(days=2), sql)
    first, last = (sql.time_text(sql.in_utc(column, f"{end}({time})")) for end in ("min", "max"))
    with suppress(Exception):
        [row] = rows.adapter.execute(
            f"select count({time}) as filled, count(case when {time} > {soon} then 1 end) as ahead,"
            f" count(distinct {time}) as instants, count(distinct cast({time} as date)) as n_days,"
            f" {first} as began, {last} as ended from {rows.sql}"
        )
        ends = [datetime.fromisoformat(row[end]) for end in ("began", "ended") if row[end]]
        length = ends[1] - ends[0] if ends else timedelta()
        return _Spread(row["filled"], row["ahead"], row["instants"], row["n_days"], length)
    return None


def _ranked(columns: list[str]) -> list[str]:
    def rank(name: str) -> int:
        return next(n for n, word in enumerate(_LIKELY_FIRST) if re.search(word, name.lower()))

    return sorted(columns, key=rank)
