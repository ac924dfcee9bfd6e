"""Which columns of a project are personal, going by what is known without reading them.

That is their markings, what their profiles showed before, and the lineage.
"""

import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from drift_watch.core.periods import ALL_TIME
from drift_watch.core.state.store import Transaction
from drift_watch.lineage.analyzer import ColumnAnalyzer
from drift_watch.lineage.logic import Input
from drift_watch.monitoring import records
from drift_watch.monitoring.compiled_sql import as_built, latest_versions
from drift_watch.monitoring.privacy.lineage import Obstacle, PersonalLineage
from drift_watch.monitoring.project import ProfileSource, Project, Table
from drift_watch.warehouse.privacy.policy import Privacy
from drift_watch.warehouse.privacy.reasons import Doubt, Reason
from drift_watch.warehouse.profiling.profile import TableProfile

_ROWS_LOOKED_AT = 1000


class PersonalColumns(PersonalLineage):
    """`PersonalLineage` for a project, with what its store knows."""

    def __init__(self, project: Project, analyzer: ColumnAnalyzer | None = None) -> None:
        def stored_analyzer() -> ColumnAnalyzer:
            with project.store.read() as tx:
                graph = as_built(tx, project.graph, latest_versions(tx))
                return ColumnAnalyzer(graph, records.stored_columns(tx), records.load_cache(tx))

        recognised = project.store.fetch(recognised_columns, project)
        graph, tables = project.graph, project.tables
        super().__init__(graph, tables, recognised, lambda: analyzer or stored_analyzer())

    def privacy_of(self, table: str, earlier: Iterable[TableProfile] = ()) -> Privacy:
        """What to profile the table with, given its earlier profiles."""
        # Text that is usually all distinct stays hidden on the day that a replay repeats it.
        votes: Counter[str] = Counter()
        doubts: dict[str, Doubt] = {}
        doubting: Counter[str] = Counter()
        for profile in earlier:
            for name, column in profile.columns.items():
                if column.kind == "text" and column.distinct >= 20 and not column.personal:
                    votes[name] += 1 if column.sensitive else -1
                if column.doubt:
                    doubts[name] = column.doubt
                doubting[name] += 1 if column.doubt else -1 if column.distinct else 0
        unkept = {name for name, balance in votes.items() if balance > 0}
        marked = self.tables[table].sensitive
        usual = {name: doubt for name, doubt in doubts.items() if doubting[name] > 0}
        return Privacy(marked, known=partial(self.reason, table), unkept=unkept, doubts=usual)


def recognised_columns(tx: Transaction, project: Project) -> dict[Input, Reason]:
    """The columns that profiles have shown to be personal, each with the reason."""
    return {
        Input(state.asset, column.casefold()): reason
        for state in records.TABLE_STATES.find(tx)
        for column, reason in state.personal.items()
        if reason.is_recognised and state.asset in project.graph
    }


class HiddenColumns(NamedTuple):
    """The columns of one table whose values are not kept, and why."""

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
            state = records.state_of(tx, name)
            most = max(len(state.segments), 1)
            most = sys.maxsize if state.purged is None else most  # as the first purge reads all
            latest = records.profiles_before(tx, name, ALL_TIME.end, most)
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
        obstacle = personal.obstacle(name) if assumed else None
        yield HiddenColumns(name, known, doubts, assumed, obstacle)


def _sampled(source: ProfileSource, table: Table, privacy: Privacy) -> list[TableProfile]:
    # A table that cannot be read has a finding of its own.
    with suppress(Exception), source.relation(table) as relation:
        return [relation.first(_ROWS_LOOKED_AT).profile_all(privacy)]
    return []
