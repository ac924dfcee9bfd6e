"""List the columns whose values are hidden as they may be personal, for `doctor`."""

import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from drift_watch.core.periods import ALL_TIME, Period
from drift_watch.monitoring.privacy.columns import PersonalColumns
from drift_watch.monitoring.privacy.lineage import Obstacle
from drift_watch.monitoring.project import ProfileSource, Project, Table
from drift_watch.monitoring.records import profiles_before, state_of
from drift_watch.warehouse.adapters.base import Relation
from drift_watch.warehouse.privacy.policy import Privacy
from drift_watch.warehouse.privacy.reasons import Doubt, Reason
from drift_watch.warehouse.profiling.profile import TableProfile

_ROWS_LOOKED_AT = 1000


class HiddenColumns(NamedTuple):
    table: str
    personal: dict[str, Reason]
    doubts: dict[str, Doubt]
    assumed: list[str]  # the columns that are hidden only because of the obstacle
    obstacle: Obstacle | None


def hidden_columns(project: Project, source: ProfileSource) -> Iterator[HiddenColumns]:
    """Each table's hidden columns. A watched table with no profile yet is sampled."""
    personal = PersonalColumns(project)
    for name in project.graph.upstream_first(project.tables):
        table, privacy = project.tables[name], personal.privacy_of(name)
        with project.store.read() as tx:
            state = state_of(tx, name)
            most = sys.maxsize if state.purged is None else 1  # as the first purge reads them all
            latest = profiles_before(tx, name, Period.snapshot(ALL_TIME.end), most)
        profiles = [each.profile for each in latest]
        if table.is_watched and not profiles:
            profiles = _sampled(source, table, privacy)
        found = privacy.personal_in(profiles)
        for column in (*state.personal, *table.sensitive):
            is_listed = column.casefold() in map(str.casefold, found)
            if not is_listed and (reason := personal.reason(name, column)):
                found[column] = reason
        doubts = {c: doubt for c, doubt in privacy.doubts_in(profiles).items() if c not in found}
        assumed = [column for column, reason in found.items() if reason.is_assumed]
        known = {column: reason for column, reason in found.items() if not reason.is_assumed}
        yield HiddenColumns(name, known, doubts, assumed, personal.obstacle(name) if assumed else None)


def _sampled(source: ProfileSource, table: Table, privacy: Privacy) -> list[TableProfile]:
    # A table that cannot be read has a finding of its own.
    with suppress(Exception), source.relation(table) as relation:
        rows = f"(select * from {relation.sql} limit {_ROWS_LOOKED_AT}) as sampled"
        return [Relation(relation.adapter, rows, relation.columns).profile_all(privacy)]
    return []
