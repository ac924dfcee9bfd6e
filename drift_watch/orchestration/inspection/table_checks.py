"""What `drift-watch doctor` finds when it reads each watched table."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from drift_watch.core.errors import describe
from drift_watch.core.periods import ALL_TIME, now
from drift_watch.core.wording import listed
from drift_watch.monitoring.project import BusyError, NotBuiltError, Table
from drift_watch.monitoring.segments import segment_columns
from drift_watch.orchestration.context import ProjectContext
from drift_watch.orchestration.reading.source import AssetSource
from drift_watch.warehouse.privacy.policy import Privacy

_ROWS_TRIED = 1000


class Diagnosis(NamedTuple):
    """One line of the doctor's report."""

    subject: str
    result: Literal["ok", "warning", "failed"]
    text: str
    mend: str | None = None  # what to do about it; `doctor --json` prints this name


def read_tables(wrapped: ProjectContext, source: AssetSource) -> Iterator[Diagnosis]:
    """A line for each watched table, or one for the warehouse if that is out of reach."""
    watched, file = wrapped.project.watched, wrapped.warehouse.file
    if file and not file.exists():
        advice = "Check `database`, or dbt's profile; or run what creates it."
        yield Diagnosis("warehouse", "failed", f"There is no {file}.", advice)
        return
    try:
        source.columns(watched)
    except BusyError:
        text = "Not checked, because one of your runs is using it."
        yield Diagnosis("warehouse", "warning", text, "Run this again afterwards.")
        return
    except Exception as error:  # noqa: BLE001 - each driver has its own
        advice = "Check `database` or `warehouse` in the config, or dbt's profile."
        yield Diagnosis("warehouse", "failed", describe(error), advice)
        return
    yield from (_tried(wrapped, source, table) for table in watched)


def _tried(wrapped: ProjectContext, source: AssetSource, table: Table) -> Diagnosis:
    try:
        return _of_frame(source, table) if source.is_frame(table) else _of_table(source, table)
    except BusyError:
        text = "Not checked, because one of your runs may be using its file."
        return Diagnosis(table.name, "warning", text, "Run this again afterwards.")
    except NotBuiltError as error:
        advice = "Build it or, if it has another name in the warehouse, set its `table`."
        if source.is_frame(table):
            advice = "Build it, and set DAGSTER_HOME so that this command sees the build."
        settings = wrapped.config.settings.tables.get(table.name)
        is_misnamed = settings is not None and settings.table is not None
        text = f"It was not found: {error}"
        return Diagnosis(table.name, "failed" if is_misnamed else "warning", text, advice)
    except Exception as error:  # noqa: BLE001 - each driver has its own
        advice = "Check the connection, its `table` and `time_column`, and the read permission."
        return Diagnosis(table.name, "failed", f"It cannot be read: {describe(error)}", advice)


def _of_frame(source: AssetSource, table: Table) -> Diagnosis:
    partition = None
    if table.is_partitioned or table.dimensions:
        built = source.built_partitions(table)
        partition = max(built, key=lambda key: (table.rows_of(key).start, key), default=None)
        if partition is None:
            raise NotBuiltError("it has not been built yet")
    with source.frame(table, partition) as rows:
        rows.first(_ROWS_TRIED).profile_all(Privacy())
        if table.time_column and not (partition and table.rows_of(partition).end < ALL_TIME.end):
            table.time_in(rows)
    return Diagnosis(table.name, "ok", f"{partition or 'It'} was read as a frame.")


def _of_table(source: AssetSource, table: Table) -> Diagnosis:
    with source.relation(table) as rows:
        has_rows = rows.first(_ROWS_TRIED).profile_all(Privacy()).rows
        is_whole = table.dimensions and not segment_columns(table, rows, source.segments(table))
    if not has_rows:
        return Diagnosis(table.name, "warning", "It has no rows.", "Load data into it.")
    latest = source.latest_time(table, now())
    if table.dimensions and is_whole:
        names = listed(table.dimensions.names)
        text = f"No column shows the {names} of a row, so it is checked only as a whole."
        return Diagnosis(table.name, "warning", text, "Name the column in its `partition_expr`.")
    if table.calendar is None:
        text = "It has no time column. Each profile is compared with the previous one."
        return Diagnosis(table.name, "ok", text)
    if latest is None:
        return Diagnosis(table.name, "warning", "It has no rows with a time.", "Load data into it.")
    return Diagnosis(table.name, "ok", f"Its latest rows are from {latest:%Y-%m-%d}.")
