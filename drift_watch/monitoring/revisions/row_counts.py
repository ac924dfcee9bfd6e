"""Follow a change in a table's row count up to the parent that had it already.

That needs no earlier version of the parent: it is enough that it has just as many rows now.
"""

from collections.abc import Sequence
from contextlib import suppress

from drift_watch.core.errors import DriftWatchError
from drift_watch.core.periods import Period
from drift_watch.monitoring.project import NotBuiltError, ProfileSource, Project, Table
from drift_watch.monitoring.records import ProfileResult
from drift_watch.monitoring.revisions.screening import MANY
from drift_watch.warehouse.profiling.grouping import by_period

_MOST_COUNTS = 25


def with_row_source(
    project: Project, source: ProfileSource, table: Table, results: list[ProfileResult]
) -> list[ProfileResult]:
    """The results, with the highest table that shares their new row count, if that was revised."""
    revised = [result for result in results if None in result.revised and result.former]
    if len(revised) < MANY or not project.looks_upstream or revised[0].period.segment:
        return results
    periods, rows = [each.period for each in revised], sum(each.profile.rows for each in revised)
    found, pending = None, list(project.graph[table.name].parents)
    for _ in range(_MOST_COUNTS):
        if not pending:
            break
        parent = project.tables[pending.pop(0)]
        if _count(source, parent, table, periods) != rows:
            continue
        if parent.shows_revisions:  # so no step below it has lost or gained any
            return results
        found, pending = parent.name, list(project.graph[parent.name].parents)
    update = {"rows_changed_in": found}
    return [each.model_copy(update=update) if None in each.revised else each for each in results]


def _count(
    source: ProfileSource, parent: Table, table: Table, periods: Sequence[Period]
) -> int | None:
    """Its rows in those periods. With no time column of its own, it may have the table's."""
    with suppress(NotBuiltError, DriftWatchError):
        if parent.is_asset and source.is_in_warehouse(parent):
            with source.relation(parent) as rows:
                name = parent.time_column or table.time_column or ""
                if parent.time_column or name.casefold() in rows.by_name:
                    time = parent.time_in(rows, name)
                    return rows.count(by_period(time, periods, rows.adapter.dialect).where)
    return None
