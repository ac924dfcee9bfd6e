"""Remove old profiles, builds and compiled SQL. Incidents and decisions are never removed."""

from collections.abc import Container
from datetime import datetime, timedelta

from sqlalchemy import ColumnElement, Table, select

from drift_watch.core.periods import UNDATED, Period, now
from drift_watch.core.state import tables
from drift_watch.core.state.store import Transaction
from drift_watch.incidents import records
from drift_watch.monitoring.project import baseline_of
from drift_watch.monitoring.records import (
    DEPLOYMENT_STATES,
    IS_DATED,
    PROFILES,
    ProfileResult,
    profiles_before,
)
from drift_watch.monitoring.results import SNAPSHOTS_IN_BASELINE


def prune(
    tx: Transaction, older_than: timedelta, history: timedelta, apart_from: Container[str] = ()
) -> dict[str, int]:
    """Remove what is older, and count it. What a baseline or an open incident needs stays."""
    incidents = records.followed(tx)
    occurrences = [s for incident in incidents for s in incident.occurrences]
    cutoff = min([now() - older_than, *(occurrence.since for occurrence in occurrences)])
    profiles, compiled = tables.profiles.c, tables.compiled.c
    removed = {"profiles": 0}
    series = select(profiles.asset, profiles.segment).distinct()
    series = series.where(profiles.deployment == tx.deployment, IS_DATED)
    for asset, segment in [
        row for row in tx.connection.execute(series) if row.asset not in apart_from
    ]:
        own = (profiles.asset == asset) & (profiles.segment == segment) & IS_DATED
        [latest] = PROFILES.find(tx, own, order_by=profiles.start.desc(), limit=1)
        periods = [s.period for s in occurrences if s.asset == asset and s.period != UNDATED]
        needed = min(cutoff, _baseline_start(tx, latest, periods, history))
        old = own & (profiles.start < needed.timestamp())
        removed["profiles"] += _remove(tx, tables.profiles, old)
    removed["builds"] = _remove(tx, tables.builds, tables.builds.c.at < cutoff.timestamp())
    # So that what was pruned is not taken for overdue or late.
    for kind, field in (("profiles", "pruned_before"), ("builds", "builds_pruned_before")):
        if removed[kind] and (state := DEPLOYMENT_STATES.get(tx)):
            before = max(cutoff, getattr(state, field) or cutoff)
            DEPLOYMENT_STATES.put(tx, state.model_copy(update={field: before}))
    newer = tables.compiled.alias()
    is_replaced = select(newer.c.at).where(
        (newer.c.deployment == compiled.deployment) & (newer.c.asset == compiled.asset),
        (newer.c.at > compiled.at) & (newer.c.at < cutoff.timestamp()),
    )
    removed["compiled_sql"] = _remove(tx, tables.compiled, is_replaced.exists())
    return removed


def _baseline_start(
    tx: Transaction, latest: ProfileResult, periods: list[Period], history: timedelta
) -> datetime:
    first = min([latest.period, *periods], key=lambda period: period.start)
    if first.is_snapshot:
        earlier = profiles_before(
            tx, latest.asset, first.start, SNAPSHOTS_IN_BASELINE, latest.period.segment
        )
        return earlier[0].period.start if earlier else first.start
    return baseline_of(first, history).start


def _remove(tx: Transaction, table: Table, condition: ColumnElement[bool]) -> int:
    scope = table.c.deployment == tx.deployment
    return tx.connection.execute(table.delete().where(scope, condition)).rowcount
