"""Annotate days, and adjust baselines, from owners' answers and from documented patterns."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from datetime import datetime, timedelta
from itertools import chain
from typing import NamedTuple

from drift_watch.core.periods import ALL_TIME
from drift_watch.core.state import tasks
from drift_watch.core.state.store import Transaction
from drift_watch.incidents import records
from drift_watch.incidents.analysis.fixes import undone_in
from drift_watch.incidents.facts import DriftOccurrence
from drift_watch.incidents.incident import Incident
from drift_watch.monitoring import annotations
from drift_watch.monitoring.detection.dilution import may_still_show
from drift_watch.monitoring.detection.finding import Evaluation
from drift_watch.monitoring.metrics.values import STALLED
from drift_watch.monitoring.records import PROFILES, ProfileResult, profiles_between
from drift_watch.monitoring.revisions import usual


def annotate_answer(tx: Transaction, incident: Incident) -> None:
    """Mark an answered incident's days as an incident or as expected, for backtests."""
    if (review := incident.review_of(None)) is None:
        return
    wanted: dict[tuple[str, tuple[str | None, ...]], list[annotations.Annotation]] = {}
    # A fixed day has a new profile, in which there is nothing left to catch.
    dated = (s for s in incident.occurrences if not s.is_revision)
    for occurrence in (each for each in dated if not each.fixed_at):
        annotation = annotations.Annotation(
            table=occurrence.asset,
            first=occurrence.period.start.date(),
            last=occurrence.period.start.date(),
            kind="incident" if review.reply == "defect" else "expected",
            note=review.reason,
            columns=tuple(occurrence.columns),
            incident=incident.id,
            is_automatic=True,
        )
        own = wanted.setdefault((annotation.table, annotation.columns), [])
        if own and review.reply == "not_defect":
            continue  # after its first day, a new level belongs in the baseline
        if own and annotation.first <= own[-1].last + timedelta(1):
            annotation = own.pop().model_copy(update={"last": annotation.last})
        own.append(annotation)
    annotations.replace_incident_annotations(tx, incident.id, [*chain(*wanted.values())])


def annotate_explained(tx: Transaction, run: ProfileResult, column: str | None) -> None:
    """Mark a day as expected because Scope skipped it, unless it is annotated already."""
    day = run.period.start.date()
    if any(a.is_about(column) and day in a.days for a in annotations.annotations_of(tx, run.asset)):
        return  # a person's annotation takes precedence
    expected = annotations.Annotation(
        table=run.asset,
        first=day,
        last=day,
        kind="expected",
        note="The triage found this change to be expected.",
        columns=(column,),
        is_automatic=True,
    )
    annotations.annotate(tx, expected)


def update_baseline(
    tx: Transaction, incident: int, occurrences: Iterable[DriftOccurrence], *, is_healthy: bool
) -> None:
    """Put the drifted periods into the baseline if they are the new normal, or keep them out."""
    revisions = _revisions_of_others(tx, incident) if is_healthy else {}
    for occurrence in occurrences:
        run = PROFILES.get(tx, asset=occurrence.asset, period=occurrence.period.key)
        if run and not occurrence.fixed_at:
            own = occurrence.columns
            if run.read_at > occurrence.read_at and not is_healthy:  # it may have been fixed since
                found = {finding.column for finding in run.findings} - undone_in(run, occurrence)
                own = [column for column in own if column in found]
            for other in revisions.get((run.asset, run.period.key), ()):
                own = [column for column in own if column not in other.disputed]
                run = _with_accepted(run, other.since, occurrence.compared_as_of)
            others = [column for column in run.set_aside if column not in own]
            set_aside = others if is_healthy else [*others, *own]
            PROFILES.put(tx, run.model_copy(update={"set_aside": tuple(set_aside)}))


class _OtherRevision(NamedTuple):
    since: datetime | None
    disputed: Collection[str | None]  # its columns, unless it is accepted


def _revisions_of_others(
    tx: Transaction, incident: int
) -> dict[tuple[str, str], list[_OtherRevision]]:
    """By table and period, those that are not fixed: of other incidents, or awaiting a triage."""
    found = defaultdict(list)
    for other in (*records.unsettled(tx), *records.accepted(tx)):
        for each in () if other.id == incident else other.occurrences:
            if each.is_revision and not each.fixed_at:
                revision = _OtherRevision(
                    each.compared_as_of, () if other.is_harmless else each.columns
                )
                found[each.asset, each.period.key].append(revision)
    for evidence in filter(None, (task.evidence for task in tasks.find(tx, "triage"))):
        if (run := ProfileResult.model_validate_json(evidence)).revised_again:
            revision = _OtherRevision(run.interims[-1].as_of, run.revised_again)
            found[run.asset, run.period.key].append(revision)
    return found


def _with_accepted(
    run: ProfileResult, next_since: datetime | None, accepted_since: datetime | None
) -> ProfileResult:
    """Once its first revision is accepted, the next is compared with the version that it left."""
    is_first = run.former and run.former.as_of == accepted_since
    if not (is_first and accepted_since and next_since and next_since > accepted_since):
        return run
    later = [version for version in run.interims if version.as_of >= next_since]
    update = (
        {"former": later[0], "interims": tuple(later[1:]), "since_interim": ()} if later else {}
    )
    return run.model_copy(update=update)


def learn_from_acceptance(tx: Transaction, incident: Incident) -> None:
    for name, lessons in _lessons_of(tx, incident):
        usual.teach(tx, name, lessons)


def forget_acceptance(tx: Transaction, incident: Incident) -> None:
    for name, lessons in _lessons_of(tx, incident):
        usual.forget(tx, name, lessons)


def _lessons_of(tx: Transaction, incident: Incident) -> Iterator[tuple[str, Mapping[str, float]]]:
    """An accepted revision that no edit has caused is what the table does by itself."""
    if stalled := [f.column for f in incident.findings if f.metric == STALLED.name and f.column]:
        yield from ((n, usual.ending(stalled)) for n in (incident.table, *incident.trace.affected))
    if (cause := incident.cause) and (cause.edits or cause.code_changes):
        return
    if incident.rewrites_history:
        yield incident.table, usual.moving(incident.columns)
    if emptied := [each.period for each in incident.origin if each.is_revision and each.rows == 0]:
        older = profiles_between(
            tx, incident.table, ALL_TIME.start, emptied[0].start, emptied[0].segment
        )
        if not any(each.profile.rows for each in older):
            yield from ((name, usual.PURGE) for name in (incident.table, *incident.trace.affected))


def evaluate_again(tx: Transaction, incident: Incident) -> None:
    """Have all that came since evaluated anew, as its baseline had the drift in it."""
    first = {(each.asset, each.period.segment): each for each in reversed(incident.occurrences)}
    for (name, segment), occurrence in first.items():
        stored = profiles_between(tx, name, occurrence.period.start, ALL_TIME.end, segment)
        for run in (run for run in stored if not (run.revised or occurrence.witness)):
            if run.period.is_snapshot:  # it cannot be read again, so it has the drift until a fix
                left = [f for f in occurrence.findings if may_still_show(f, run.profile)]
                findings = (*run.findings, *(f for f in left if f not in run.findings))
                set_aside = tuple(dict.fromkeys((*run.set_aside, *(f.column for f in left))))
                update = {"evaluation": Evaluation(findings=findings), "set_aside": set_aside}
                PROFILES.put(tx, run.model_copy(update=update))
            elif run.evaluation and run.read_at > occurrence.read_at:
                PROFILES.put(tx, run.model_copy(update={"evaluation": None}))
                key = run.period.key
                tasks.enqueue(
                    tx, tasks.Task(kind="profile", asset=name, partition=key, segment=segment)
                )
