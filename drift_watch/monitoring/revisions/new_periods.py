"""Find a bad edit in an unwatched report that has rebuilt too little history to show it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime

from drift_watch.core.state import tasks
from drift_watch.lineage.impact.result import Difference
from drift_watch.monitoring.detection.detect import evaluate
from drift_watch.monitoring.detection.finding import Evaluation, Finding
from drift_watch.monitoring.evaluating import with_evaluation
from drift_watch.monitoring.project import ProfileSource, Project, Table
from drift_watch.monitoring.records import ProfileResult, profiles_between, state_of
from drift_watch.monitoring.rerun import effect_of_edits
from drift_watch.monitoring.revisions.changes import changes_between
from drift_watch.monitoring.revisions.edits import edits_not_in, reach_in, unseen_in
from drift_watch.monitoring.revisions.screening import LEAST_IN_ONE


def unusual_after_an_edit(
    project: Project, source: ProfileSource, table: Table, fresh: Sequence[ProfileResult]
) -> list[ProfileResult]:
    """The periods that an edit has made unlike those before them, with their findings.

    Where an incident has reached a period, the verification of its fix sees to that.
    """
    if table.is_watched or not table.shows_revisions or any(each.revised for each in fresh):
        return []
    segments = dict.fromkeys(result.period.segment for result in fresh)
    return [
        unusual
        for segment in segments
        for own in [[result for result in fresh if result.period.segment == segment]]
        for unusual in _unusual(project, source, table.in_segment(segment), own)
    ]


def _unusual(
    project: Project, source: ProfileSource, table: Table, fresh: Sequence[ProfileResult]
) -> list[ProfileResult]:
    with project.store.read() as tx:
        affected = [rows.window for rows in state_of(tx, table.name).affected]
        unevaluated = (each for each in fresh if not each.is_evaluated)
        due = [r for r in unevaluated if not any(map(r.period.rows_window.overlaps, affected))]
        if not due:
            return []
        start = project.history_before(due[0].period).start
        stored = profiles_between(tx, table.name, start, due[-1].period.start, table.segment)
        is_disputed = affected or any(t.asset == table.name for t in tasks.find(tx, "triage"))
    # While a period is disputed, the edit that it came with is still news in the next.
    settled = [r for r in stored if r.profile.rows and not (is_disputed and r.set_aside)]
    by_last_reading: dict[datetime, list[ProfileResult]] = defaultdict(list)
    for result in due:
        if earlier := [each for each in settled if each.period.start < result.period.start]:
            by_last_reading[earlier[-1].read_at].append(result)
    return [
        unusual
        for as_of, results in by_last_reading.items()
        for unusual in _with_findings(project, source, table, results, stored, as_of)
    ]


def _with_findings(
    project: Project,
    source: ProfileSource,
    table: Table,
    results: Sequence[ProfileResult],
    stored: Sequence[ProfileResult],
    as_of: datetime,
) -> Iterator[ProfileResult]:
    """Those with findings that the edits since then can have caused."""
    with project.store.read() as tx:
        edits = unseen_in(tx, project, table.name, edits_not_in(tx, project, table.name, as_of))
        reach = reach_in(tx, project, table.name, edits)
    suspects = []
    for result in results if reach else ():
        window = project.history_before(result.period)
        earlier = [r.as_baseline for r in stored if window.start <= r.period.start < window.end]
        found = evaluate(result, earlier, table.tuning).findings
        if findings := [f for f in found if reach.includes(f.column) and _is_new(result, f)]:
            suspects.append((result, findings, earlier))
    periods = [result.period for result, _, _ in suspects]
    effect = effect_of_edits(project, source, table, periods, edits) if periods else None
    for result, findings, earlier in suspects:
        own = [each for each in effect or () if each.period in (None, result.period)]
        if caused := tuple(f for f in findings if all(_moves(each, f) for each in own)):
            yield with_evaluation(result, Evaluation(findings=caused), earlier)


def _is_new(result: ProfileResult, finding: Finding) -> bool:
    """Whether the period's last version, if it has one, was not much the same in that column."""
    if finding.schema_change == "added":
        return False
    changes = changes_between(result.former, result.version) if result.former else None
    return changes is None or any(
        each.column in (None, finding.column) and each.size > LEAST_IN_ONE for each in changes
    )


def _moves(difference: Difference, finding: Finding) -> bool:
    """Whether the edits change the column by enough to matter. Of a text, any change does."""
    total = difference.measures.get(finding.column or "")
    if finding.column and not total:
        return difference.changed
    figures = filter(None, (difference.rows, total))
    return any(abs(f.now - f.repaired) > LEAST_IN_ONE * abs(f.repaired) for f in figures)
