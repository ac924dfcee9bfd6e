"""Whether a period that drifted is healthy again."""

from drift_watch.core.periods import ALL_TIME
from drift_watch.core.state.store import Transaction
from drift_watch.incidents.facts import DriftOccurrence
from drift_watch.monitoring.detection.detect import compare
from drift_watch.monitoring.detection.finding import Finding
from drift_watch.monitoring.detection.tuning import Tuning
from drift_watch.monitoring.project import Project, Table
from drift_watch.monitoring.records import OBSERVATIONS, ProfileResult, observations_between


def with_fix(tx: Transaction, project: Project, sighting: DriftOccurrence) -> DriftOccurrence:
    """The occurrence, marked as fixed if a later profile of the same period was healthy."""
    before, tuning = None, project.tables.get(sighting.asset, Table(sighting.asset)).tuning
    if sighting.compared_with:
        before = OBSERVATIONS.get(tx, asset=sighting.asset, period=sighting.compared_with)
    sound = [run for run in readings_of(tx, sighting) if _is_sound(run, sighting, before, tuning)]
    mended_at = (sighting.mended_at or sound[0].sure_since) if sound else None
    is_withdrawn = any(_was_only_late(sighting, run) for run in sound)
    return sighting.model_copy(update={"mended_at": mended_at, "is_withdrawn": is_withdrawn})


def readings_of(tx: Transaction, sighting: DriftOccurrence) -> list[ProfileResult]:
    """The period's current profile or, for a snapshot, that one and all since."""
    period = sighting.period
    if period.is_snapshot:
        return observations_between(tx, sighting.asset, period.start, ALL_TIME.end)
    current = OBSERVATIONS.get(tx, asset=sighting.asset, period=period.key)
    return [current] if current else []


def _is_sound(
    run: ProfileResult, sighting: DriftOccurrence, before: ProfileResult | None, tuning: Tuning
) -> bool:
    judgement, columns = run.judgement, sighting.columns
    if run.read_at <= sighting.read_at or judgement is None:
        return False
    if not run.profile.rows and columns != [None]:
        return False
    if before and any(finding.column in columns for finding in compare(before, run, tuning)):
        return False  # recent history has the drift too, so it cannot vouch for anything
    return all(column in run.explained or judgement.vouches_for(column) for column in columns)


def _was_only_late(sighting: DriftOccurrence, run: ProfileResult) -> bool:
    """Whether rows that came later cured the drift, with no earlier row changed."""
    so_far = sighting.rows_so_far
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

    return all(map(is_cured_by_rows, sighting.findings))
