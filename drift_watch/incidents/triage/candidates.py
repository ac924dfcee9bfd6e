"""What a triage starts from and records: drift upstream, named periods, and evident repairs."""

from collections.abc import Iterator

from drift_watch.core.errors import DriftWatchError, unknown
from drift_watch.core.periods import ALL_TIME, UNDATED, now
from drift_watch.core.state.store import Transaction
from drift_watch.incidents.analysis.cause.finding import suspects
from drift_watch.incidents.facts import DriftOccurrence
from drift_watch.incidents.triage.origins import Origin, origins_of
from drift_watch.incidents.triage.placement import is_of_its_own
from drift_watch.incidents.triage.scope import DriftCandidate
from drift_watch.incidents.triage.what_if import WhatIf
from drift_watch.lineage.cache import Cache
from drift_watch.lineage.impact.repair import Repair
from drift_watch.monitoring.detection.detect import compare, evaluate
from drift_watch.monitoring.detection.explaining.causes import unit_factor
from drift_watch.monitoring.detection.explaining.contrast import Contrast
from drift_watch.monitoring.detection.signals.tally_labels import spelling_of
from drift_watch.monitoring.observe import ProfileTarget, observe
from drift_watch.monitoring.profiling import note_columns
from drift_watch.monitoring.project import ProfileSource, Project, Table
from drift_watch.monitoring.records import PROFILES, ProfileResult, profiles_between
from drift_watch.monitoring.results import earlier_results, store_results
from drift_watch.monitoring.segments import current_series
from drift_watch.monitoring.upstream import Readings

_NATURAL_REPEATS = 0.005  # above this, removing repeats would remove true rows as well


def candidate_of(tx: Transaction, project: Project, run: ProfileResult) -> DriftCandidate:
    """A period's findings, with its baseline or, if they are all revisions, its former version."""
    if run.former and all(finding.revision for finding in run.findings):
        former = run.model_copy(update={"profile": run.former.profile, "set_aside": ()})
        return DriftCandidate(run, run.findings, [former])
    return DriftCandidate(run, run.findings, earlier_results(tx, project, run))


def from_upstream(
    project: Project, seen: DriftCandidate, columns: list[str | None], cache: Cache
) -> Iterator[tuple[Origin, list[str | None]]]:
    """Drift upstream that no triage has had, each with the columns of `seen` that it explains."""
    run = seen.run
    if not columns or not project.graph[run.asset].parents:
        return
    with project.store.read() as tx:
        what_if = WhatIf.as_built(tx, project.graph, cache)
        changes = list(origins_of(tx, project, what_if, seen, columns))
    yield from changes
    columns = [c for c in columns if all(c not in accounted for _, accounted in changes)]
    if not columns or run.period.is_snapshot or run.period == UNDATED:
        return
    readings, window = Readings(project), run.period.rows_window
    for found, own, accounted in suspects(readings, what_if, run.asset, window, columns):
        if own == [None]:  # more or fewer rows do not change a unit, a spelling or a type
            accounted = [c for c in accounted if not any(map(is_of_its_own, seen.findings_on(c)))]
        if accounted and found.evaluation and not project.is_watched(found.asset):
            findings = [finding for finding in found.evaluation.findings if finding.column in own]
            earlier = project.store.fetch(earlier_results, project, found)
            yield DriftCandidate(found, findings, earlier), accounted


def occurrence_of(candidate: DriftCandidate, column: str | None) -> DriftOccurrence:
    """One column's drift, as an incident records it."""
    run, reference = candidate.run, candidate.reference_period(column)
    repair = evident_repair(candidate, column)
    return DriftOccurrence(
        asset=run.asset,
        period=run.period,
        findings=tuple(candidate.findings_on(column)),
        since=run.since,
        read_at=run.read_at,
        compared_with=reference.period.key if reference else None,
        moved=candidate.moves_in(column),
        shares=candidate.shares_in(column),
        repairs=(repair,) if repair else (),
        rows=run.profile.rows,
        compared_as_of=run.revised_after(column),
        rows_so_far=None if run.complete else run.profile.rows,
    )


def from_named_runs(
    project: Project, source: ProfileSource, name: str, before: str | None, after: str
) -> list[DriftCandidate]:
    """The drift between two periods or, without `before`, between one and its history."""
    watched = {table.name: table for table in project.watched}
    if name not in watched:
        raise DriftWatchError(unknown("watched table", name, watched))
    table = watched[name]
    if before == after:
        raise DriftWatchError(f"`before` and `after` are both {after!r}. Name two periods.")
    later = _named_period(project, source, table, after)
    first = _named_period(project, source, table, before) if before else None
    note_columns(project, source, table)
    earlier = project.store.fetch(earlier_results, project, first or later)
    if first:
        findings = compare(first, later, table.tuning)
        return [DriftCandidate(later, findings, [*earlier, first], before=first)]
    evaluation = later.evaluation or evaluate(later, earlier, table.tuning)
    return [DriftCandidate(later, evaluation.findings, earlier)]


def _named_period(project: Project, source: ProfileSource, table: Table, key: str) -> ProfileResult:
    with project.store.read() as tx:
        if stored := PROFILES.get(tx, asset=table.name, period=key):
            return stored
        period = table.period_named(key)
        if period is None or period.start > now():
            known = profiles_between(tx, table.name, ALL_TIME.start, ALL_TIME.end)
            problem = unknown("period", key, (each.period.key for each in known))
            raise DriftWatchError(f"{table.name}: {problem}")
    target = ProfileTarget(period, period.start, complete=period.end <= now(), is_history=True)
    current_series(project, source, table)
    fresh = observe(project, source, table, [target])
    if not fresh or fresh[-1].period.key != key:
        raise DriftWatchError(f"{table.name} has no rows in or before {key}.")
    project.store.commit(store_results, table, fresh)
    return fresh[-1]


def evident_repair(candidate: DriftCandidate, column: str | None) -> Repair | None:
    """The repair for a column's drift, such as a factor or a respelling, if one is evident."""
    findings = candidate.findings_on(column)
    if column is None:
        usual = (finding.expected for finding in findings if finding.metric == "duplicate_share")
        return Repair() if any(share < _NATURAL_REPEATS for share in usual) else None
    profile, baseline = candidate.run.profile.columns.get(column), candidate.baseline(column)
    if profile is None or not baseline:
        return None
    if profile.kind == "text":
        pairs = candidate.moves_in(column).get(column) or tuple(_respellings(candidate, column))
        return Repair(column=column, respelt=pairs) if pairs else None
    if any(f.metric == "negative_share" and f.observed - f.expected > 0.9 for f in findings):
        return Repair(column=column, factor=-1)
    factor = unit_factor(profile, baseline)
    return Repair(column=column, factor=factor) if factor else None


def _respellings(candidate: DriftCandidate, column: str) -> Iterator[tuple[str, str]]:
    """Each usual value with its new spelling, if the profile lists every value."""
    run, profile = candidate.run, candidate.run.profile.columns[column]
    listed = sum((profile.values or {}).values()) + profile.nulls
    if profile.sensitive or listed < 0.99 * run.profile.rows:
        return
    values = Contrast(run, column, candidate.baseline(column), "values")
    new = [value for value in values.new() if not value.endswith("…")]
    if (
        any(f.revision for f in candidate.findings_on(column))
        and len(new) == len(values.gone()) == 1
    ):
        yield values.gone()[0], new[0]
        return
    for value in new:
        alike = [o for o in values.usual if o not in new and spelling_of(o) == spelling_of(value)]
        if len(alike) == 1:
            yield alike[0], value
