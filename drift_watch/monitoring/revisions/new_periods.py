"""Find a bad edit in an unwatched report that has rebuilt too little history to show it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime

from drift_watch.monitoring.detection.detect import evaluate
from drift_watch.monitoring.evaluating import with_evaluation
from drift_watch.monitoring.project import ProfileSource, Project, Table
from drift_watch.monitoring.records import ProfileResult, profiles_between, state_of
from drift_watch.monitoring.rerun import effect_of_edits
from drift_watch.monitoring.revisions.edits import edits_not_in, reach_in


def unusual_after_an_edit(
    project: Project, source: ProfileSource, table: Table, fresh: Sequence[ProfileResult]
) -> list[ProfileResult]:
    """The periods that an edit has made unlike those before them, with their findings.

    Where an incident has reached a period, the verification of its fix sees to that.
    """
    if table.is_watched or not table.shows_revisions or any(each.revised for each in fresh):
        return []
    affected = [rows.window for rows in project.store.fetch(state_of, table.name).affected]
    unevaluated = (each for each in fresh if not each.is_evaluated)
    due = [r for r in unevaluated if not any(map(r.period.rows_window.overlaps, affected))]
    if not due:
        return []
    start, end = project.history_before(due[0].period).start, due[-1].period.start
    stored = project.store.fetch(profiles_between, table.name, start, end)
    by_last_healthy: dict[datetime, list[ProfileResult]] = defaultdict(list)
    for result in due:
        earlier = (each for each in reversed(stored) if each.period.start < result.period.start)
        if last := next((r for r in earlier if r.profile.rows and not r.set_aside), None):
            by_last_healthy[last.read_at].append(result)
    return [
        unusual
        for as_of, results in by_last_healthy.items()
        for unusual in _changed_by_edits(project, source, table, results, stored, as_of)
    ]


def _changed_by_edits(
    project: Project,
    source: ProfileSource,
    table: Table,
    results: Sequence[ProfileResult],
    stored: Sequence[ProfileResult],
    as_of: datetime,
) -> Iterator[ProfileResult]:
    """Those that are unusual where the edits since then reach, unless the edits change nothing."""
    edits = project.store.fetch(edits_not_in, project, table.name, as_of)
    reach = project.store.fetch(reach_in, project, table.name, edits)
    for result in results if reach else ():
        window = project.history_before(result.period)
        earlier = [r.as_baseline for r in stored if window.start <= r.period.start < window.end]
        evaluation = evaluate(result, earlier, table.tuning)
        if findings := tuple(f for f in evaluation.findings if reach.includes(f.column)):
            effect = effect_of_edits(project, source, table, [result.period], edits)
            if effect is None or any(difference.changed for difference in effect):
                evaluation = evaluation.model_copy(update={"findings": findings})
                yield with_evaluation(result, evaluation, earlier)
