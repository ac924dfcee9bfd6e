"""Whether a period that drifted has been fixed, and since when. Only a reading can show that."""

from collections.abc import Sequence
from datetime import datetime

from drift_watch.core.periods import ALL_TIME
from drift_watch.core.state.store import Transaction
from drift_watch.incidents.facts import DriftOccurrence, Fix
from drift_watch.incidents.triage.placement import is_of_its_own
from drift_watch.monitoring import records
from drift_watch.monitoring.detection.detect import compare
from drift_watch.monitoring.detection.dilution import LEVELS, is_only_diluted, is_undone_by
from drift_watch.monitoring.detection.finding import ROW_COUNTS, Finding, Tuning
from drift_watch.monitoring.project import Project, Table
from drift_watch.monitoring.records import ProfileResult

_UNFIXED = {"fix": None, "fixed_at": None, "is_withdrawn": False, "was_late": False}


def with_fix(tx: Transaction, project: Project, occurrence: DriftOccurrence) -> DriftOccurrence:
    """The occurrence, marked as fixed if a later reading of the same period was healthy."""
    healthy = _healthy_readings(tx, project, occurrence)
    if not healthy:
        return occurrence.model_copy(update=_UNFIXED)
    earliest = (
        occurrence.read_at if occurrence.witness else max(healthy[0].since, occurrence.read_at)
    )
    fix = occurrence.fix or Fix(earliest=earliest, read_at=healthy[0].read_at)
    fixed_at, run_id = _surely_fixed(tx, project, occurrence, fix)
    is_withdrawn = any(_was_only_late(occurrence, run) for run in healthy)
    fix = fix.model_copy(update={"run_id": run_id})
    late = {"is_withdrawn": is_withdrawn, "was_late": _arrived_late(project, occurrence)}
    return occurrence.model_copy(update={"fix": fix, "fixed_at": fixed_at, **late})


def readings_of(tx: Transaction, occurrence: DriftOccurrence) -> list[ProfileResult]:
    """The period's current profile or, for a snapshot, that one and all since."""
    asset, key = occurrence.asset, occurrence.period.key
    if occurrence.witness:
        asset, key = occurrence.witness.asset, occurrence.witness.period
    current = records.PROFILES.get(tx, asset=asset, period=key)
    period = current.period if current else occurrence.period
    if period.is_snapshot:
        return records.profiles_between(tx, asset, period.start, ALL_TIME.end, period.segment)
    return [current] if current else []


def undone_in(run: ProfileResult, occurrence: DriftOccurrence) -> set[str | None]:
    """The columns in which all that a later reading found is that the drift has gone."""
    pairs = [(f, g) for f in occurrence.findings for g in run.findings if f.column == g.column]
    others = {f.column for f, later in pairs if not is_undone_by(f, later, run.profile)}
    return {finding.column for finding, _ in pairs} - others


def _healthy_readings(
    tx: Transaction, project: Project, occurrence: DriftOccurrence
) -> list[ProfileResult]:
    """Those since the latest one that had the drift."""
    before, tuning = None, project.tables.get(occurrence.asset, Table(occurrence.asset)).tuning
    if occurrence.compared_with:
        before = records.PROFILES.get(tx, asset=occurrence.asset, period=occurrence.compared_with)
    readings = readings_of(tx, occurrence)
    first = len(readings)
    while first and _is_healthy(readings[:first], occurrence, before, tuning):
        first -= 1
    return readings[first:]


def _is_healthy(
    readings: Sequence[ProfileResult],
    occurrence: DriftOccurrence,
    before: ProfileResult | None,
    tuning: Tuning,
) -> bool:
    """Whether the last of the readings is."""
    run, columns = readings[-1], occurrence.columns
    evaluation = run.evaluation
    if run.read_at <= occurrence.read_at:
        return False
    excused = {*run.explained, *undone_in(run, occurrence)}
    if _is_back_to_an_earlier_revision(run, occurrence):
        return True
    if occurrence.fix and occurrence.fix.read_at <= run.read_at:  # it stands until it is refuted
        return all(column in excused or column not in run.set_aside for column in columns)
    if evaluation is None:
        return False
    if not run.profile.rows and run.former and run.is_routine and not run.findings:
        return True  # it has expired, in a table that keeps only so many days
    if not run.profile.rows and columns != [None]:
        return False
    if before and any(finding.column in columns for finding in compare(before, run, tuning)):
        return False  # recent history has the drift too, so it cannot vouch for anything
    if not all(column in excused or evaluation.shows_healthy(column) for column in columns):
        return False
    if run.former and run.former.as_of <= (occurrence.compared_as_of or ALL_TIME.start):
        findings = [f for f in occurrence.findings if f.metric not in LEVELS or not f.revision]
    else:  # it was not compared with a version from before the revision
        findings = list(occurrence.findings)
    profiles = [each.profile for each in readings]
    former = run.former.profile if run.former else None
    return not any(is_only_diluted(f, occurrence.rows, profiles, former) for f in findings)


def _is_back_to_an_earlier_revision(run: ProfileResult, occurrence: DriftOccurrence) -> bool:
    """Whether it was a second revision, and all that is left is the first."""
    began = occurrence.compared_as_of
    if not (began and run.former and run.revised):
        return False
    return all(version.as_of < began for version in (run.former, *run.interims))


def _surely_fixed(
    tx: Transaction, project: Project, occurrence: DriftOccurrence, fix: Fix
) -> tuple[datetime, str | None]:
    """The end of the last build that can have written what was read as healthy, and its run."""
    name, window = occurrence.asset, occurrence.period.rows_window
    if name not in project.graph or project.is_silent(name):
        return fix.read_at, None
    builds = records.attempts_since(tx, [name], fix.earliest)
    builds = [build for build in builds if build.may_write(window) and build.began <= fix.read_at]
    running_since = records.state_of(tx, name).building_since
    if not builds or fix.read_at < builds[-1].at or (running_since or ALL_TIME.end) < fix.read_at:
        return fix.read_at, None
    return builds[-1].at, builds[-1].run_id


def _arrived_late(project: Project, occurrence: DriftOccurrence) -> bool:
    """Whether all that a source lacked was rows. A partition that is built short is a bad load."""
    name, findings = occurrence.asset, occurrence.findings
    if name not in project.graph or project.graph[name].parents or occurrence.is_revision:
        return False
    short = [f for f in findings if f.metric in ROW_COUNTS and f.observed < f.expected]
    table = project.tables[name].in_segment(occurrence.period.segment)
    is_loaded_once = table.is_partitioned and not project.is_silent(name)
    if not short or occurrence.period.is_snapshot or (is_loaded_once and occurrence.rows):
        return False
    return not any(map(is_of_its_own, findings))


def _was_only_late(occurrence: DriftOccurrence, run: ProfileResult) -> bool:
    """Whether rows that came later cured the drift, with no earlier row changed."""
    so_far = occurrence.rows_so_far
    if so_far is None or run.profile.rows <= so_far:
        return False

    def is_cured_by_rows(finding: Finding) -> bool:
        column = run.profile.columns.get(finding.column or "")
        if finding.metric == "null_share" and column:
            nulls = round(finding.observed * so_far)
            if finding.observed > finding.expected:
                return column.nulls >= nulls
            return run.profile.rows - column.nulls >= so_far - nulls
        return finding.metric in ROW_COUNTS

    return all(map(is_cured_by_rows, occurrence.findings))
