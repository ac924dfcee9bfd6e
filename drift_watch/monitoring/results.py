"""Store what a reading found, queue its triage, and find a period's baseline in the store."""

from collections.abc import Iterable, Sequence
from functools import partial

from drift_watch.core.periods import UNDATED, Period
from drift_watch.core.state import tasks
from drift_watch.core.state.store import Transaction
from drift_watch.core.wording import plural
from drift_watch.monitoring import records
from drift_watch.monitoring.detection.expectation import MIN_HISTORY
from drift_watch.monitoring.metrics.history import record_metrics
from drift_watch.monitoring.project import Project, Table
from drift_watch.monitoring.records import PROFILES, ProfileResult
from drift_watch.monitoring.revisions.foreseen import record_arrivals
from drift_watch.monitoring.revisions.snapshots import SMALL
from drift_watch.monitoring.revisions.usual import learn_from
from drift_watch.warehouse.privacy.reasons import Reason
from drift_watch.warehouse.profiling.profile import TableProfile

SNAPSHOTS_IN_BASELINE = 120


def store_results(tx: Transaction, table: Table, results: Sequence[ProfileResult]) -> None:
    """Store these results, and queue a triage of each watched period that drifted.

    A report is triaged too, if it has a revision.
    """
    kept, changes = [], dict[str, object]()
    for result in results:
        stored = PROFILES.get(tx, asset=table.name, period=result.period.key)
        if stored and stored.read_at > result.read_at:
            continue  # from another run, at work beside this one
        is_triaged = stored is not None and _has_same_drift(stored, result)
        explained = stored.explained if stored and is_triaged else ()
        PROFILES.put(tx, result.model_copy(update={"explained": explained}))
        if not is_triaged and (table.is_watched or (table.is_tracked and result.revised)):
            request_triage(tx, result)
        if not is_triaged and (result.revised or (stored and stored.revised)):
            changes["revised_at"] = result.read_at
        kept.append(result)
    record_arrivals(tx, table.name, kept)
    dated = [result for result in kept if result.period != UNDATED]
    if table.is_watched or any(result.evaluation for result in dated):
        record_metrics(tx, table.name, dated)
    for result in dated:
        changes |= {} if result.profile.index is None else {"index": result.profile.index}
        changes |= {"is_large": result.profile.rows > SMALL} if result.period.is_snapshot else {}
    before = records.state_of(tx, table.name)
    changes["personal"] = before.personal | personal_in(result.profile for result in kept)
    if before.model_copy(update=changes) != before:
        records.update_state(tx, table.name, **changes)
    if table.is_tracked and table.calendar:
        learn_from(tx, table.name, kept)


def request_triage(tx: Transaction, result: ProfileResult) -> None:
    """Queue a triage of this period, if it has findings."""
    if result.findings:
        key, evidence = result.period.key, result.model_dump_json()
        task = tasks.Task(kind="triage", asset=result.asset, partition=key, evidence=evidence)
        tasks.enqueue(tx, task)


def keep_findings(tx: Transaction, result: ProfileResult) -> None:
    """Store the findings that a triage made in a snapshot which had none."""
    if result.period.is_snapshot and result.revised:
        stored = PROFILES.get(tx, asset=result.asset, period=result.period.key)
        if stored and not stored.findings:
            PROFILES.put(tx, result)


def earlier_results(tx: Transaction, project: Project, later: ProfileResult) -> list[ProfileResult]:
    """The stored periods that make up this one's baseline, oldest first."""
    if later.period.is_snapshot:
        return earlier_snapshots(tx, later.asset, later.period)
    window = project.history_before(later.period)
    found = records.profiles_between(
        tx, later.asset, window.start, window.end, later.period.segment
    )
    return [result.as_baseline for result in found]


def why_not_evaluated(tx: Transaction, project: Project, result: ProfileResult) -> str:
    """Why the detector has no verdict on that period, in words that follow "because"."""
    noun = "snapshot" if result.period.is_snapshot else "period"
    period, needed = result.period, f"{MIN_HISTORY} are needed to compare with"
    earlier = records.profiles_before(tx, result.asset, period.start, MIN_HISTORY, period.segment)
    if period.is_snapshot and not earlier and result.profile.rows <= SMALL:
        return "it has been read once, and is compared from its second reading on"
    if len(earlier) < MIN_HISTORY:
        return f"it has {plural(len(earlier), f'earlier {noun}')}, and {needed}"
    if not (result.evaluation or result.glance):
        return f"that {noun} was there before watching began, and has not changed since"
    baseline = earlier_results(tx, project, result)
    if len(baseline) < MIN_HISTORY:
        within = f"in the {project.history.days} days before {period.key}"
        return f"it has {plural(len(baseline), noun)} {within}, and {needed}"
    usable = sum(each.complete and None not in each.set_aside for each in baseline)
    return f"{usable} of its earlier {noun}s are complete and free of drift, and {needed}"


def earlier_snapshots(tx: Transaction, asset: str, period: Period) -> list[ProfileResult]:
    """The latest, and older healthy ones if a lasting drift has crowded those out."""
    before = partial(
        records.profiles_before, tx, asset, most=SNAPSHOTS_IN_BASELINE, segment=period.segment
    )
    page = kept = before(period.start)
    while page and sum(not result.set_aside for result in kept) < SNAPSHOTS_IN_BASELINE // 4:
        page = before(page[0].period.start)
        kept = [result for result in page if not result.set_aside] + kept
    return kept


def personal_in(profiles: Iterable[TableProfile]) -> dict[str, Reason]:
    """The columns that any of the profiles shows to be personal, and why."""
    return {name: c.personal for p in profiles for name, c in p.columns.items() if c.personal}


def _has_same_drift(stored: ProfileResult, result: ProfileResult) -> bool:
    if stored.revised and stored.findings == result.findings:
        return True  # a revision that lasts, in a period that goes on changing
    before, after = ({(f.column, f.metric) for f in each.findings} for each in (stored, result))
    return stored.profile.is_of_same_rows(result.profile) and before == after
