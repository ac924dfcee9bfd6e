"""What a person says about an incident: an answer, or how it is being handled."""

from collections.abc import Sequence
from datetime import datetime

from drift_watch.core.errors import DriftWatchError, unknown
from drift_watch.core.periods import now
from drift_watch.core.state.store import Store, Transaction
from drift_watch.incidents import records
from drift_watch.incidents.annotating import annotate_answer
from drift_watch.incidents.facts import OperatorAction, OperatorActionKind, Reply, Review
from drift_watch.incidents.incident import Incident
from drift_watch.monitoring.records import OBSERVATIONS

MAX_TEXT = 2000


def signed(field: str, text: str) -> str:
    if text.strip() in ("", "NAME", "WHY"):  # as the note's command has them
        raise DriftWatchError(f"This needs a {field}. In a terminal, give it with --{field}.")
    if len(text) > MAX_TEXT:
        raise DriftWatchError(f"The {field} is longer than {MAX_TEXT:,} characters.")
    return text.strip()


def review(
    store: Store, ids: Sequence[int], reply: Reply, assets: Sequence[str], name: str, reason: str
) -> list[Incident]:
    """Record the answer for all, or for none. A later answer stands, and both are kept."""
    name, reason = signed("name", name), signed("reason", reason)
    with store.write() as tx:
        incidents = [_unmerged(tx, number) for number in ids]
        for incident in incidents:
            subjects = [_subject(incident, reply, asset) for asset in [*assets] or [""]]
            incident.reviews += (
                Review(reply=reply, asset=subject, name=name, reason=reason) for subject in subjects
            )
            if incident.is_harmless:
                incident.holding = []
            records.save(tx, incident)
            if None in subjects:
                annotate_answer(tx, incident)
                _update_baseline(tx, incident, is_sound=reply == "not_defect")
    return incidents


def handle(
    store: Store,
    ids: Sequence[int],
    action: OperatorActionKind,
    name: str,
    owner: str | None = None,
    until: datetime | None = None,
) -> list[Incident]:
    name = signed("name", name)
    if action == "snooze" and (until is None or until <= now()):
        raise DriftWatchError("A snooze needs a date to end on, in the future.")
    with store.write() as tx:
        incidents = [_unmerged(tx, number) for number in ids]
        for incident in incidents:
            whose = (owner or incident.platform_owner) if action == "acknowledge" else None
            if whose and whose not in incident.owners:
                problem = unknown("owner", whose, incident.owners)
                raise DriftWatchError(f"Incident {incident.id}: {problem}")
            incident.handlings.append(
                OperatorAction(action=action, name=name, owner=whose, until=until)
            )
            if action == "release":
                incident.holding = []
            records.save(tx, incident)
    return incidents


def _unmerged(tx: Transaction, number: int) -> Incident:
    incident = records.load(tx, number)
    if incident.merged_into:
        raise DriftWatchError(f"Incident {number} is now part of incident {incident.merged_into}.")
    return incident


def _subject(incident: Incident, reply: Reply, asset: str) -> str | None:
    if reply in ("defect", "not_defect", "one_off"):
        if asset:
            raise DriftWatchError(f"{reply!r} answers for the whole incident, so name no report.")
        return None
    affected = [*incident.reports, *incident.trace.affected]
    if not asset:
        choices = ", ".join(incident.reports or affected) or "none is affected"
        raise DriftWatchError(f"Name the report that {reply!r} is about: {choices}.")
    if asset in (*incident.trace.verdicts, *incident.trace.spared_behind) and asset not in affected:
        raise DriftWatchError(
            f"Incident {incident.id} does not affect {asset}, so there is nothing to answer."
        )
    if asset not in affected:
        raise DriftWatchError(
            f"Incident {incident.id}: {unknown('affected asset', asset, affected)}"
        )
    return asset


def _update_baseline(tx: Transaction, incident: Incident, *, is_sound: bool) -> None:
    """A new level is what later periods are held against. A defect or a one-off is not."""
    for sighting in (*incident.origin, *incident.downstream):
        run = OBSERVATIONS.get(tx, asset=sighting.asset, period=sighting.period.key)
        if run and not sighting.mended_at:
            others = [column for column in run.set_aside if column not in sighting.columns]
            set_aside = others if is_sound else [*others, *sighting.columns]
            OBSERVATIONS.put(tx, run.model_copy(update={"set_aside": tuple(set_aside)}))
