"""Bring an incident up to date with what has been built and profiled since."""

from drift_watch.incidents import records
from drift_watch.incidents.incident import Incident, Outcome, Recheck, Sighting
from drift_watch.incidents.spread import spread
from drift_watch.periods import ALL_TIME
from drift_watch.store import tasks
from drift_watch.store.store import Transaction
from drift_watch.store.tasks import Task
from drift_watch.watching.project import Project, Table
from drift_watch.watching.records import OBSERVATIONS, builds_since, observations_between


def follow_up_all(project: Project) -> None:
    with project.store.read() as tx:
        stale = [i.id for i in records.unsettled(tx) if _brought_up_to_date(tx, project, i) != i]
    for incident_id in stale:
        with project.store.write() as tx:
            follow_up(tx, project, records.load(tx, incident_id))


def follow_up(tx: Transaction, project: Project, incident: Incident) -> None:
    """Store the incident as it now stands, and call for the rechecks and questions now due."""
    current = _brought_up_to_date(tx, project, incident)
    records.save(tx, current)
    for recheck in current.rechecks:
        if recheck not in incident.rechecks:
            task = Task(
                kind="compare",
                asset=recheck.asset,
                partition=recheck.partition,
                incident=current.id,
            )
            tasks.enqueue(tx, task)
            if project.tables[recheck.asset].checks:
                tasks.enqueue(
                    tx,
                    Task(
                        kind="rerun_checks",
                        asset=task.asset,
                        partition=task.partition,
                        incident=current.id,
                    ),
                )
    if current.awaits_person_decision:
        tasks.enqueue(tx, publication_task(current))


def publication_task(incident: Incident) -> Task:
    return Task(kind="publication", asset=incident.table, incident=incident.id)


def _brought_up_to_date(tx: Transaction, project: Project, incident: Incident) -> Incident:
    current = incident.model_copy(deep=True)
    current.origin = [_with_mend(tx, sighting) for sighting in current.origin]
    builds = builds_since(tx, current.trace.affected, min(s.since for s in current.origin))
    current.copies = spread(project.graph, current, builds)
    rechecks = {(r.asset, r.partition): r for r in current.rechecks}
    for copy in current.copies:
        known = rechecks.get((copy.asset, copy.partition))
        is_due = copy.holds_drift and (known is None or known.windows != copy.windows)
        if is_due and copy.asset != current.table:
            rechecks[copy.asset, copy.partition] = Recheck(
                asset=copy.asset,
                partition=copy.partition,
                windows=copy.windows,
                checks=_checks_to_rerun(project.tables[copy.asset]),
            )
    current.rechecks = list(rechecks.values())
    return current


def _with_mend(tx: Transaction, sighting: Sighting) -> Sighting:
    """It is mended once a later profile of the same rows was judged, and found in good order."""
    period = sighting.period
    if period.is_snapshot:
        later = observations_between(tx, sighting.asset, period.start, ALL_TIME.end)
    else:
        later = [o for o in [OBSERVATIONS.get(tx, asset=sighting.asset, period=period.key)] if o]
    sound = [
        o.sure_since
        for o in later
        if o.read_at > sighting.read_at
        and o.judgement
        and (o.profile.rows or sighting.columns == [None])
        and all(o.judgement.vouches_for(column) for column in sighting.columns)
    ]
    mended_at = (sighting.mended_at or min(sound)) if sound else None
    return sighting.model_copy(update={"mended_at": mended_at})


def _checks_to_rerun(table: Table) -> dict[str, Outcome]:
    stuck = Outcome(result="not_checked", detail="it runs only when the asset is rebuilt")
    return dict.fromkeys(table.checks, Outcome()) | dict.fromkeys(table.inline_checks, stuck)
