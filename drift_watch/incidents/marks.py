"""Tell monitoring what the incidents mean for each table: what to read, and what may change."""

from collections import defaultdict
from typing import Any

from drift_watch.core.periods import ALL_TIME, UNDATED
from drift_watch.core.state.store import Transaction
from drift_watch.incidents import records
from drift_watch.lineage.logic import EVERYTHING, Reach
from drift_watch.monitoring.metrics.table import LOST
from drift_watch.monitoring.records import TABLE_STATES, AffectedRows, TableState


def outdated_marks(tx: Transaction) -> list[TableState]:
    """The states of the tables whose marks have changed, as they should be."""
    marks: dict[str, dict[str, Any]] = defaultdict(
        lambda: {"is_origin": False, "unfixed_from": None, "affected": ()}
    )
    for incident in (each for each in records.followed(tx) if not each.is_harmless):
        unfixed = (each for each in incident.occurrences if not each.fixed_at)
        for each in (each for each in unfixed if not (each.witness or each.period == UNDATED)):
            own = marks[each.asset]
            own["is_origin"] |= each.asset == incident.table
            own["unfixed_from"] = min(each.period.start, own["unfixed_from"] or ALL_TIME.end)
        reached: dict[str, list[AffectedRows]] = defaultdict(list)
        # With the store, what is right was lost too, so no change can be taken for the fix.
        is_blind = any(f.metric == LOST.name and f.revision for f in incident.findings)
        for built in () if is_blind else incident.affected_partitions:
            since = built.since or incident.opened_at
            if built.asset == incident.table:  # its reading before that showed no drift
                since = min(each.read_at for each in incident.origin)
            until = (None if built.is_affected else built.rebuilt_at) or ALL_TIME.end
            reached[built.asset] += (
                AffectedRows(since=since, until=until, window=window) for window in built.windows
            )
        for name, rows in reached.items():
            if incident.rewrites_history:  # the periods that have come since are as wrong
                since, until = min(r.since for r in rows), max(r.until for r in rows)
                windows = dict.fromkeys(ALL_TIME.within(r.window.segment) for r in rows)
                rows = [AffectedRows(since=since, until=until, window=w) for w in windows]
            model = incident.trace.verdicts.get(name)
            reach = (model and model.reach) or EVERYTHING
            reach = Reach(rows=reach.rows, columns=reach.columns)  # its moves hold values
            cause = {"reach": reach, "origin": incident.table}
            marks[name]["affected"] += tuple(each.model_copy(update=cause) for each in rows)
    states = {state.asset: state for state in TABLE_STATES.find(tx)}
    every = (states.get(name) or TableState(asset=name) for name in sorted({*states, *marks}))
    return [new for old in every if (new := old.model_copy(update=marks[old.asset])) != old]


def update_marks(tx: Transaction) -> None:
    for state in outdated_marks(tx):
        TABLE_STATES.put(tx, state)
