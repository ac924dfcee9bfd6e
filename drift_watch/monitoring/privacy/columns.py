"""Which columns of a project are personal, going by what is known without reading them.

That is their markings, what their profiles showed before, and the lineage.
"""

from collections import Counter
from collections.abc import Iterable
from functools import partial

from drift_watch.core.state.store import Transaction
from drift_watch.lineage.analyzer import ColumnAnalyzer
from drift_watch.lineage.logic import Input
from drift_watch.monitoring.compiled_sql import as_built, latest_versions
from drift_watch.monitoring.privacy.lineage import PersonalLineage
from drift_watch.monitoring.project import Project
from drift_watch.monitoring.records import TABLE_STATES, load_cache, stored_columns
from drift_watch.warehouse.privacy.policy import Privacy
from drift_watch.warehouse.privacy.reasons import Doubt, Reason
from drift_watch.warehouse.profiling.profile import TableProfile


class PersonalColumns(PersonalLineage):
    """`PersonalLineage` for a project, with what its store knows."""

    def __init__(self, project: Project, analyzer: ColumnAnalyzer | None = None) -> None:
        def stored_analyzer() -> ColumnAnalyzer:
            with project.store.read() as tx:
                graph = as_built(tx, project.graph, latest_versions(tx))
                return ColumnAnalyzer(graph, stored_columns(tx), load_cache(tx))

        with project.store.read() as tx:
            recognised = recognised_columns(tx, project)
        super().__init__(
            project.graph, project.tables, recognised, lambda: analyzer or stored_analyzer()
        )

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
        marked = self._tables[table].sensitive
        usual = {name: doubt for name, doubt in doubts.items() if doubting[name] > 0}
        return Privacy(marked, known=partial(self.reason, table), unkept=unkept, doubts=usual)


def recognised_columns(tx: Transaction, project: Project) -> dict[Input, Reason]:
    """The columns that profiles have shown to be personal, each with the reason."""
    return {
        Input(state.asset, column.casefold()): reason
        for state in TABLE_STATES.find(tx)
        for column, reason in state.personal.items()
        if reason.is_recognised and state.asset in project.graph
    }
