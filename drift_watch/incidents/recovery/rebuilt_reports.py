"""Notice that a plain rematerialization has changed a published partition."""

from collections.abc import Sequence
from datetime import datetime

from drift_watch.core.errors import DriftWatchError
from drift_watch.core.periods import now
from drift_watch.core.records import Record
from drift_watch.core.segments import agree
from drift_watch.core.state import tables, tasks
from drift_watch.core.state.repository import Repository
from drift_watch.core.state.store import Transaction
from drift_watch.incidents.recovery.corrections import Correction, corrections, log
from drift_watch.monitoring.due import PUBLISHED_PERIODS
from drift_watch.monitoring.profiling import read_table
from drift_watch.monitoring.project import NotBuiltError, ProfileSource, Project, Table
from drift_watch.monitoring.records import (
    PROFILES,
    ProfileResult,
    builds_over,
    profiles_before,
    state_of,
    update_state,
)
from drift_watch.monitoring.revisions.foreseen import FORESEEN
from drift_watch.monitoring.revisions.screening import MANY
from drift_watch.monitoring.segments import known_series
from drift_watch.warehouse.profiling.fingerprint import Fingerprint


class Published(Record):
    """One period, as its readers last got it."""

    asset: str
    period: str
    fingerprint: Fingerprint
    read_at: datetime
    is_in_doubt: bool = False  # it was rebuilt, and there was nothing to compare that with


PUBLISHED = Repository(tables.fingerprints, Published)


def compare_with_published(
    project: Project, source: ProfileSource, table: Table, requests: Sequence[tasks.Task]
) -> None:
    """Read a report's rebuilt periods, and log a correction for each change that is not routine."""
    problem = None
    try:
        if not table.is_watched:  # or else its profile, which comes first, has read it
            read_table(project, source, table, requests)
    except (NotBuiltError, DriftWatchError) as error:  # trying again would not help
        problem = str(error)
    upstream = (project.tables[name] for name in project.graph.ancestors(table.name))
    lateness = max(each.lateness for each in (table, *upstream))
    with project.store.write() as tx:
        state = state_of(tx, table.name)
        problem = problem or state.problem
        unread = any(t.asset == table.name for t in tasks.find(tx, "profile") if not t.error)
        if table.is_watched and unread and not table.watched_in:
            tasks.postpone(tx, requests)
            return
        changed: list[Correction] = []
        for result in _read(tx, table, requests) if state.read_at and not problem else ():
            assert state.read_at and result.fingerprint, "it was read"
            fingerprint = result.fingerprint.model_copy(update={"columns": {}})
            latest = Published(
                asset=table.name,
                period=result.period.key,
                fingerprint=fingerprint,
                read_at=state.read_at,
            )
            changed += _compare(tx, latest, result, result.period.end + lateness)
        is_one_rewrite = len(changed) >= MANY and not any(r.partition for r in requests)
        for correction in [_as_one(changed)] if is_one_rewrite else changed:
            log(tx, correction)
        update_state(tx, table.name, fingerprint_problem=problem)
        tasks.finish(tx, requests)


def _read(tx: Transaction, table: Table, requests: Sequence[tasks.Task]) -> list[ProfileResult]:
    """The periods that the requests have had read."""
    segments, found = [each.segment for each in known_series(tx, table)], []
    for request in requests:
        is_whole = request.segment and not all(segments)
        if request.partition and not is_whole:
            found.append(PROFILES.get(tx, asset=table.name, period=request.partition))
            continue
        for segment in (each for each in segments if agree(each, request.segment)):
            found += profiles_before(tx, table.name, now(), PUBLISHED_PERIODS, segment)
    read = {result.period.key: result for result in found if result and result.fingerprint}
    return sorted(read.values(), key=lambda result: result.period.start)


def _compare(
    tx: Transaction, latest: Published, result: ProfileResult, settled_at: datetime
) -> list[Correction]:
    """A correction, if the period changed after `settled_at`, when its rows were all in."""
    period = result.period
    known = PUBLISHED.get(tx, asset=latest.asset, period=period.key)
    if known and known.read_at > latest.read_at:
        return []
    builds = [b for b in builds_over(tx, latest.asset, period) if b.at <= latest.read_at]
    fresh = [build for build in builds if not known or build.at > known.read_at]
    earlier = builds[: len(builds) - len(fresh)]
    # The first build after its period ends completes it, whenever that runs.
    was_complete = bool(known and known.fingerprint.rows) and (
        earlier[-1].at >= period.end if earlier else bool(known and known.read_at >= period.end)
    )
    is_in_doubt, found = bool(known and known.is_in_doubt), []
    if known and was_complete and fresh and fresh[-1].at >= settled_at:
        # What came inside the lateness window may have had to wait for the next period's build.
        is_catching_up = (
            bool(earlier)
            and earlier[-1].at < settled_at
            and fresh[-1].at < settled_at + (period.end - period.start)
            and latest.fingerprint.rows > known.fingerprint.rows
        )
        has_changed = latest.fingerprint.differs_from(known.fingerprint, latest.read_at)
        is_logged = has_changed and any(
            c.is_of(period) and c.at >= (known.read_at if c.how == "by_hand" else fresh[0].at)
            for c in corrections(tx, latest.asset)
        )
        foreseen = FORESEEN.get(tx, id=result.accepted_change or 0, asset=latest.asset)
        is_ordinary = (is_catching_up or result.is_routine) and not foreseen
        if has_changed and not (is_logged or is_ordinary):
            was, rows = known.fingerprint.rows, latest.fingerprint.rows
            change = "its values" if was == rows else f"its row count from {was:,} to {rows:,}"
            correction = Correction(
                asset=latest.asset,
                partition=period.key,
                windows=(period.rows_window,),
                how="rebuild",
                published_at=earlier[0].at if earlier else None,
                at=fresh[-1].at,
                reason=f"A rematerialization changed {change}.",
            )
            if foreseen:
                own = {"name": foreseen.accepted.name, "reason": foreseen.accepted.reason}
                correction = correction.model_copy(update={"how": "accepted", **own})
            found.append(correction)
        is_in_doubt |= has_changed is None
    elif not was_complete and (again := [b for b in fresh if b.at >= period.end][1:]):
        is_in_doubt |= again[-1].at >= settled_at
    PUBLISHED.put(tx, latest.model_copy(update={"is_in_doubt": is_in_doubt}))
    return found


def _as_one(changed: Sequence[Correction]) -> Correction:
    update: dict[str, object] = {
        "partition": None,
        "windows": tuple(window for each in changed for window in each.windows),
    }
    if accepted := next((each for each in changed if each.how == "accepted"), None):
        return accepted.model_copy(update=update)
    update["reason"] = f"A rematerialization changed {len(changed)} periods."
    return changed[0].model_copy(update=update)
