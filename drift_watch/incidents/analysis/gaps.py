"""A period with no rows also reaches the tables below partitions that were never built for it."""

from collections.abc import Iterator, Sequence
from datetime import timedelta

from drift_watch.core.periods import ALL_TIME, Period, Window
from drift_watch.core.state.store import Transaction
from drift_watch.incidents.facts import AffectedPartition, DriftOccurrence
from drift_watch.incidents.incident import Incident
from drift_watch.monitoring.project import Project, Table
from drift_watch.monitoring.records import Materialization, builds_since
from drift_watch.monitoring.upstream import periods_in

_LATELY = timedelta(days=7)


def passed_over(
    tx: Transaction, project: Project, incident: Incident, builds: Sequence[Materialization]
) -> Iterator[AffectedPartition]:
    """The partitions that were not built yet when something below them was, during the gap."""
    graph = project.graph
    gaps = [each for each in incident.origin if _is_a_gap(each)]
    names = [name for name in incident.trace.affected if gaps and name in graph]
    done = [build for build in builds if not build.has_failed]
    for name in (n for n in names if not (graph[n].is_live or graph[n].is_external)):
        below = graph.descendants(name)
        readers = [build for build in done if build.asset in below]
        first = {b.partition: b.at for b in reversed(done) if b.asset == name}
        for gap in gaps if readers else ():
            rows = graph.rows_below(incident.table, gap.period.rows_window, name)
            for period in _partitions_of(tx, project.tables[name], rows):
                until = min(gap.fixed_at or ALL_TIME.end, first.get(period.key, ALL_TIME.end))
                meanwhile = (b for b in readers if gap.since <= b.at and b.began < until)
                window = period.rows_window
                if any(b.may_write(graph.rows_below(name, window, b.asset)) for b in meanwhile):
                    yield AffectedPartition(
                        asset=name,
                        partition=period.key,
                        built_at=None,
                        windows=(window,),
                        is_affected=True,
                    )


def _is_a_gap(occurrence: DriftOccurrence) -> bool:
    is_new = not (occurrence.is_revision or occurrence.period.is_snapshot)
    return occurrence.rows == 0 and is_new and not occurrence.is_withdrawn


def _partitions_of(tx: Transaction, table: Table, rows: Window) -> list[Period]:
    """Those that the gap leaves with nothing to read. A month has other days beside it."""
    segments = {rows.segment}
    if table.dimensions and len(rows.segment) < len(table.dimensions.names):
        segments = {b.segment for b in builds_since(tx, [table.name], rows.start - _LATELY)} - {()}
    series = [each for each in map(table.in_segment, sorted(segments)) if each.is_partitioned]
    return [period for period in periods_in(series, rows) if period.end <= rows.end]
