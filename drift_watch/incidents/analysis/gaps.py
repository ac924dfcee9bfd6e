"""A period with no rows also reaches the tables below those that were not built for it."""

from collections.abc import Iterator, Sequence

from drift_watch.core.periods import ALL_TIME, Window, key_of
from drift_watch.core.state.store import Transaction
from drift_watch.incidents.analysis.propagation import span_between, widened
from drift_watch.incidents.facts import AffectedPartition, DriftOccurrence
from drift_watch.incidents.incident import Incident
from drift_watch.monitoring.project import Project, Table
from drift_watch.monitoring.records import Materialization, builds_since
from drift_watch.monitoring.upstream import periods_in

_ALIKE = 1.5  # in length, as days and months vary


def passed_over(
    tx: Transaction, project: Project, incident: Incident, builds: Sequence[Materialization]
) -> Iterator[AffectedPartition]:
    """The partitions that were not built yet when something below them was, during the gap."""
    graph, gaps = project.graph, [each for each in incident.origin if _is_a_gap(each)]
    stored = (n for n in incident.trace.affected if gaps and n in graph)
    done = [build for build in builds if not build.has_failed]
    for name in (n for n in stored if not (graph[n].is_live or graph[n].is_external)):
        readers = graph.descendants(name).intersection(build.asset for build in done)
        spans = {reader: span_between(graph, name, reader, incident) for reader in readers}
        found: dict[str | None, list[Window]] = {}
        for gap in gaps if readers else ():
            rows = graph.rows_below(incident.table, gap.period.rows_window, name)
            fixed_at = gap.fixed_at or ALL_TIME.end
            during = [b for b in done if gap.since <= b.at and b.began < fixed_at]
            for key, window in _partitions_of(tx, project.tables[name], rows):
                own = (b.at for b in during if (b.asset, b.partition) == (name, key))
                until = min(own, default=ALL_TIME.end)
                if any(
                    b.may_write(widened(graph.rows_below(name, window, b.asset), spans[b.asset]))
                    for b in during
                    if b.asset in readers and gap.period.end <= b.at and b.began < until
                ):
                    found.setdefault(key, []).append(window)
        for key, windows in found.items():
            yield AffectedPartition(
                asset=name,
                partition=key,
                built_at=None,
                windows=tuple(dict.fromkeys(windows)),
                is_affected=True,
                is_passed_over=True,
            )


def _is_a_gap(occurrence: DriftOccurrence) -> bool:
    is_new = not (occurrence.is_revision or occurrence.period.is_snapshot)
    return occurrence.rows == 0 and is_new and not occurrence.is_withdrawn


def _partitions_of(
    tx: Transaction, table: Table, rows: Window
) -> Iterator[tuple[str | None, Window]]:
    """The key and the rows of each that should have had the period. A month is built later."""
    segments, length = {rows.segment if table.dimensions else ()}, rows.end - rows.start
    if dimensions := table.dimensions:
        if len(rows.segment) < len(dimensions.names):
            lately = builds_since(tx, [table.name], rows.start - length)
            wanted = Window(start=rows.start - length, end=rows.end, segment=rows.segment)
            segments = {build.segment for build in lately if build.may_write(wanted)} - {()}
        segments = set(filter(dimensions.may_have, segments))
    for series in map(table.in_segment, sorted(segments)):
        if not series.is_partitioned:
            yield key_of(series.segment) or None, rows.within(series.segment or rows.segment)
            continue
        alike = (p for p in periods_in([series], rows) if p.end - p.start <= _ALIKE * length)
        yield from ((period.key, period.rows_window) for period in alike)
