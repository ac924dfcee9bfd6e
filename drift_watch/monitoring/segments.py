"""Cut a table into its segments, each of which is then read like a table of its own."""

from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta

from sqlalchemy import select

from drift_watch.core.periods import Segment
from drift_watch.core.state import tables
from drift_watch.core.state.store import Transaction
from drift_watch.monitoring.project import NotBuiltError, ProfileSource, Project, Table
from drift_watch.monitoring.records import state_of, update_state
from drift_watch.warehouse.adapters.base import Relation
from drift_watch.warehouse.profiling.grouping import as_time
from drift_watch.warehouse.profiling.segments import column_with, in_segments, is_in

MOST_SEGMENTS = 200
_SIDE_BY_SIDE = 1.5  # segments that have rows at one time, on average


def known_series(tx: Transaction, table: Table) -> list[Table]:
    """Each segment of the table, as of its last reading. Without segments, the table itself."""
    segments = state_of(tx, table.name).segments if table.dimensions else ()
    return [*map(table.in_segment, segments)] or [table]


def current_series(
    project: Project, source: ProfileSource, table: Table, built: Iterable[Segment] = ()
) -> list[Table]:
    """The same, as the partitions are now. Those in `built` are there, however many there are."""
    if not table.dimensions or table.name in project.snapshot_tables:
        return [table]
    state, segments = project.store.fetch(state_of, table.name), source.segments(table)
    columns, built = state.segment_columns, list(built)
    if source.is_frame(table):
        if not (segments or any(built)):
            raise NotBuiltError("it has not been built yet")
    else:
        with source.relation(table) as rows:
            columns = _columns(table, rows, segments, columns)
            # An incident in the whole table is verified there.
            may_begin = not state.unfixed_from and len(segments) <= MOST_SEGMENTS
            is_cut = state.segments or (may_begin and _are_side_by_side(table, rows, columns))
        if not (columns and is_cut):
            segments, columns, built = [], (), []
    kept = tuple(segments[-MOST_SEGMENTS:])
    if (kept, columns) != (state.segments, state.segment_columns):
        project.store.commit(update_state, table.name, segments=kept, segment_columns=columns)
    return [*map(table.in_segment, dict.fromkeys((*kept, *filter(None, built))))] or [table]


def ever_read(tx: Transaction, table: Table) -> list[Segment]:
    """The segments that have a profile, whether or not their partitions are still there."""
    column = tables.profiles.c
    own = (column.deployment == tx.deployment) & (column.asset == table.name)
    query = select(column.segment).where(own, column.segment != "").distinct()
    keys = map(str, tx.connection.scalars(query))
    names = table.dimensions.names if table.dimensions else ()
    found = (key.split("|", len(names) - 1) for key in keys)
    return [tuple(zip(names, each, strict=True)) for each in found if len(each) == len(names)]


def where_in(project: Project, table: Table, rows: Relation, segment: Segment) -> str:
    """SQL for the rows of that segment, among all of the table's."""
    return is_in(rows, project.store.fetch(state_of, table.name).segment_columns, [segment])


def segment_columns(table: Table, rows: Relation, segments: Sequence[Segment]) -> tuple[str, ...]:
    """For each dimension, the SQL that gives a row's key. Empty unless all of them are found."""
    return _columns(table, rows, segments, ())


def _columns(
    table: Table, rows: Relation, segments: Sequence[Segment], known: Sequence[str]
) -> tuple[str, ...]:
    """A column that was found by its values is kept, as a drift may change those."""
    assert table.dimensions, "it has segments"
    names, found = table.dimensions.names, []
    for number, (name, declared) in enumerate(zip(names, table.dimensions.columns, strict=True)):
        earlier = known[number] if len(known) == len(names) else ""
        column = rows.by_name.get(earlier.casefold()) or rows.by_name.get(name.casefold())
        keys = {segment[number][1] for segment in segments}
        found.append(declared or (column.name if column else column_with(rows, keys)) or "")
    return tuple(found) if all(found) else ()


def _are_side_by_side(table: Table, rows: Relation, columns: Sequence[str]) -> bool:
    """Regions have rows on the same days. Files and years follow each other, in one history."""
    if not (columns and table.dimensions and table.time_column) or table.dimensions.time:
        return True
    time, sql = table.time_in(rows), rows.adapter.dialect
    first, last = (sql.time_text(f"{end}({as_time(time, sql)})") for end in ("min", "max"))
    query = f"select {first} as began, {last} as ended from {rows.sql} group by "
    found = rows.adapter.execute(query + ", ".join(in_segments(rows, columns)))
    spans = [[datetime.fromisoformat(row[end]) for end in row] for row in found if row["began"]]
    if not spans:
        return False
    overall = max(end for _, end in spans) - min(start for start, _ in spans)
    return sum((end - start for start, end in spans), timedelta()) >= _SIDE_BY_SIDE * overall
