"""What `init` can tell of one asset: whether it is a table, and by which column to cut it."""

from dataclasses import dataclass, field
from datetime import datetime

from drift_watch.core.errors import describe
from drift_watch.core.periods import now
from drift_watch.lineage.code import Python
from drift_watch.lineage.python.naming import table_written
from drift_watch.monitoring.project import NotBuiltError
from drift_watch.orchestration.compat import AssetNode
from drift_watch.orchestration.context import ProjectContext
from drift_watch.orchestration.inspection.time_columns import declared_times, kept_times
from drift_watch.orchestration.loading import declared
from drift_watch.orchestration.partitions import PartitionCalendar
from drift_watch.orchestration.reading.frames import frame_type
from drift_watch.orchestration.reading.source import AssetSource

ROWS_LOOKED_AT = 200_000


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
    is_partitioned: bool = False  # by time, so that it needs a time column
    problem: str | None = None


def survey(wrapped: ProjectContext, source: AssetSource, name: str) -> Survey:
    """Look at what the asset declares and, if that is built, at its first rows."""
    table, node = wrapped.project.tables[name], wrapped.nodes[name]
    found = Survey(name, _is_declared_a_table(wrapped, name), has_periods=bool(table.time_column))
    by_time = table.dimensions.time if table.dimensions else table.calendar
    times = declared_times(declared.schema(node))
    try:
        if source.is_frame(table):
            found.has_periods |= table.is_partitioned or table.dimensions is not None
            return found
        with source.relation(table) as rows:
            found.is_table = True
            sample = rows.first(ROWS_LOOKED_AT)
            found.rows = sample.count()
            found.is_partitioned = isinstance(by_time, PartitionCalendar)
            start = (
                by_time.partitions.start.date() if isinstance(by_time, PartitionCalendar) else None
            )
            is_source = not wrapped.project.graph[name].parents
            times = (
                []
                if table.time_column
                else kept_times(sample, found.rows, start, is_source=is_source)
            )
            if column := table.time_column or next(iter(times), None):
                found.latest = rows.latest_time(rows.time_column(column), "UTC", now())
    except NotBuiltError:
        found.problem = "it has not been built"
    except Exception as error:  # noqa: BLE001 - a proposal is made from whatever can be seen
        found.problem = describe(error)
    if times and not table.time_column:
        found.time_column, *found.others = times
        found.has_periods = True
    return found


def written_table(wrapped: ProjectContext, name: str) -> tuple[str, ...] | None:
    """The one table that the SQL in a Python asset fills."""
    code = None if name in wrapped.dbt.nodes else wrapped.project.graph[name].code()
    return table_written(code) if isinstance(code, Python) else None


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
