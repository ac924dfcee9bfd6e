"""Whether a period that drifted is healthy again."""

from drift_watch.core.periods import ALL_TIME
from drift_watch.core.state.store import Transaction
from drift_watch.incidents.facts import DriftOccurrence
from drift_watch.monitoring.detection.detect import compare
from drift_watch.monitoring.detection.finding import Finding
from drift_watch.monitoring.detection.tuning import Tuning
from drift_watch.monitoring.project import Project, Table
from drift_watch.monitoring.records import PROFILES, ProfileResult, profiles_between


def with_fix(tx: Transaction, project: Project, occurrence: DriftOccurrence) -> DriftOccurrence:
    """The occurrence, marked as fixed if a later profile of the same period was healthy."""
    before, tuning = None, project.tables.get(occurrence.asset, Table(occurrence.asset)).tuning
    if occurrence.compared_with:
        before = PROFILES.get(tx, asset=occurrence.asset, period=occurrence.compared_with)
    healthy = [run for run in readings_of(tx, occurrence) if _is_healthy(run, occurrence, before, tuning)]
    fixed_at = (occurrence.fixed_at or healthy[0].sure_since) if healthy else None
    is_withdrawn = any(_was_only_late(occurrence, run) for run in healthy)
    return occurrence.model_copy(update={"fixed_at": fixed_at, "is_withdrawn": is_withdrawn})


def readings_of(tx: Transaction, occurrence: DriftOccurrence) -> list[ProfileResult]:
    """The period's current profile or, for a snapshot, that one and all since."""
    period = occurrence.period
    if period.is_snapshot:
        return profiles_between(tx, occurrence.asset, period.start, ALL_TIME.end)
    current = PROFILES.get(tx, asset=occurrence.asset, period=period.key)
    return [current] if current else []


def _is_healthy(
    run: ProfileResult, occurrence: DriftOccurrence, before: ProfileResult | None, tuning: Tuning
) -> bool:
    evaluation, columns = run.evaluation, occurrence.columns
    if run.read_at <= occurrence.read_at or evaluation is None:
        return False
    if not run.profile.rows and columns != [None]:
        return False
    if before and any(finding.column in columns for finding in compare(before, run, tuning)):
        return False  # recent history has the drift too, so it cannot vouch for anything
    return all(column in run.explained or evaluation.shows_healthy(column) for column in columns)


def _was_only_late(occurrence: DriftOccurrence, run: ProfileResult) -> bool:
    """Whether rows that came later cured the drift, with no earlier row changed."""
    so_far = occurrence.rows_so_far
    if so_far is None or run.profile.rows <= so_far:
        return False

    def is_cured_by_rows(finding: Finding) -> bool:
        if finding.metric == "null_share" and (
            column := run.profile.columns.get(finding.column or "")
        ):
            nulls = round(finding.observed * so_far)
            if finding.observed > finding.expected:
                return column.nulls >= nulls
            return run.profile.rows - column.nulls >= so_far - nulls
        return finding.metric == "rows"

    return all(map(is_cured_by_rows, occurrence.findings))
