"""Cut a table into its segments, each of which is then read like a table of its own."""

from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta

from sqlalchemy import func, select

from drift_watch.core.errors import UnreadableError
from drift_watch.core.periods import ALL_TIME, Segment
from drift_watch.core.state import tables
from drift_watch.core.state.store import Transaction
from drift_watch.monitoring.project import NotBuiltError, ProfileSource, Project, Table
from drift_watch.monitoring.records import IS_DATED, profiles_before, state_of, update_state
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
    if not table.dimensions:
        return [table]
    with project.store.read() as tx:
        is_cut = bool(state_of(tx, table.name).segments)
        has_versions = table.is_tracked and profiles_before(tx, table.name, ALL_TIME.end, 1, ())
    if (has_versions and not is_cut) or not (kept := cut(project, source, table)):
        return [table]
    return [*map(table.in_segment, dict.fromkeys((*kept, *filter(None, built))))]


def cut(project: Project, source: ProfileSource, table: Table) -> tuple[Segment, ...]:
    """Record and return the table's segments. There are none if it is to be read as a whole."""
    if table.name in project.snapshot_tables:
        return ()
    state, segments = project.store.fetch(state_of, table.name), source.segments(table)
    columns = state.segment_columns
    if source.is_frame(table):
        if not segments:
            raise NotBuiltError("it has not been built yet")
    elif not state.segments and (state.unfixed_from or len(segments) > MOST_SEGMENTS):
        return ()  # an incident in the whole table is verified there
    else:
        with source.relation(table) as rows:
            columns = segment_columns(table, rows, segments, columns)
            if not (columns and (state.segments or _are_side_by_side(table, rows, columns))):
                segments, columns = [], ()
    kept = tuple(segments[-MOST_SEGMENTS:])
    if (kept, columns) != (state.segments, state.segment_columns):
        project.store.commit(update_state, table.name, segments=kept, segment_columns=columns)
    return kept


def has_ended(tx: Transaction, table: Table) -> bool:
    """Whether another segment began after this one's last rows, as the next file or year does."""
    if not table.segment or table.is_partitioned or state_of(tx, table.name).segment_columns:
        return False  # those were found to be side by side
    column = tables.profiles.c
    own = (column.deployment == tx.deployment) & (column.asset == table.name) & IS_DATED
    firsts = tx.connection.scalars(
        select(func.min(column.start)).where(own).group_by(column.segment)
    )
    latest = profiles_before(tx, table.name, ALL_TIME.end, 1, table.segment)
    return bool(latest) and any(at >= latest[0].period.start.timestamp() for at in firsts)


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


def segment_columns(
    table: Table, rows: Relation, segments: Sequence[Segment], known: Sequence[str] = ()
) -> tuple[str, ...]:
    """For each dimension, the SQL that gives a row's key. Empty unless all of them are found.

    One that is `known` is not looked for again, as a drift may change its values.
    """
    assert table.dimensions, "it has segments"
    names, found = table.dimensions.names, []
    for number, (name, declared) in enumerate(zip(names, table.dimensions.columns, strict=True)):
        earlier = known[number] if len(known) == len(names) else None
        if earlier and (
            earlier == declared or (not declared and earlier.casefold() in rows.by_name)
        ):
            found.append(earlier)
            continue
        named = rows.by_name.get(name.casefold())
        keys = {segment[number][1] for segment in segments}
        found.append(column_with(rows, keys, declared or (named.name if named else None)) or "")
        if earlier and not found[-1]:
            raise UnreadableError(
                f"the column {earlier}, which identified its segments, is gone. Restore it, or"
                " name another in the asset's `partition_expr`"
            )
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
