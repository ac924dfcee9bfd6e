"""Annotate days, and adjust baselines, from owners' answers and from documented patterns."""

from datetime import timedelta
from itertools import chain

from drift_watch.core.state.store import Transaction
from drift_watch.incidents.incident import Incident
from drift_watch.monitoring import annotations
from drift_watch.monitoring.records import PROFILES, ProfileResult


def annotate_answer(tx: Transaction, incident: Incident) -> None:
    """Mark an answered incident's days as an incident or as expected, for backtests."""
    if (review := incident.review_of(None)) is None:
        return
    wanted: dict[tuple[str, tuple[str | None, ...]], list[annotations.Annotation]] = {}
    # A fixed day has a new profile, in which there is nothing left to catch.
    for occurrence in (s for s in (*incident.origin, *incident.downstream) if not s.fixed_at):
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


def update_baseline(tx: Transaction, incident: Incident, *, is_healthy: bool) -> None:
    """Put the drifted periods into the baseline if they are the new normal, or keep them out."""
    for occurrence in (*incident.origin, *incident.downstream):
        run = PROFILES.get(tx, asset=occurrence.asset, period=occurrence.period.key)
        if run and not occurrence.fixed_at:
            others = [column for column in run.set_aside if column not in occurrence.columns]
            set_aside = others if is_healthy else [*others, *occurrence.columns]
            PROFILES.put(tx, run.model_copy(update={"set_aside": tuple(set_aside)}))
