"""The corrections log: each time that a published partition was restated. It is only added to."""

from datetime import datetime
from typing import Literal

from drift_watch.core.periods import ALL_TIME, Period, Window
from drift_watch.core.records import Record
from drift_watch.core.state import tables
from drift_watch.core.state.repository import Repository
from drift_watch.core.state.store import Transaction
from drift_watch.incidents.facts import AffectedPartition
from drift_watch.incidents.incident import Incident
from drift_watch.lineage.impact.result import Difference, summed


class Correction(Record):
    """One restatement of a published partition."""

    id: int = 0
    asset: str
    partition: str | None
    windows: tuple[Window, ...] = ()  # the times of the rows concerned
    how: Literal["incident", "rebuild", "by_hand", "accepted"] = "incident"
    published_at: datetime | None = None
    at: datetime
    incident: int | None = None
    name: str | None = None  # of who chose to restate it
    reason: str = ""
    estimate: Difference | None = None  # of how wrong it was

    def as_json(self) -> dict[str, object]:
        return self.model_dump(mode="json", exclude={"estimate": {"period"}, "windows": True})

    def is_of(self, period: Period) -> bool:
        if self.partition is not None:
            return self.partition == period.key
        return any(window.overlaps(period) and window != ALL_TIME for window in self.windows)


_LOG = Repository(tables.corrections, Correction)


def corrections(tx: Transaction, asset: str | None = None) -> list[Correction]:
    """The log of one asset or of all, oldest first."""
    column = tables.corrections.c
    return _LOG.find(tx, *([column.asset == asset] if asset else []), order_by=column.id)


def log(tx: Transaction, correction: Correction) -> Correction:
    """Append a correction, and return it with its id."""
    numbered = correction.model_copy(update={"id": _LOG.next_id(tx)})
    _LOG.add(tx, numbered)
    return numbered


def log_restatements(tx: Transaction, incident: Incident) -> None:
    """Log each of the incident's published partitions that has been rebuilt, once."""
    published = (each for each in incident.affected_partitions if each.asset in incident.reports)
    for affected in () if incident.is_harmless or incident.unverified else published:
        if affected.is_affected or affected.is_passed_over or not affected.rebuilt_at:
            continue
        estimate = _estimate(incident, affected)
        is_logged = any(
            c.at == affected.rebuilt_at
            and c.incident in (None, incident.id)
            and affected.partition in (None, c.partition)
            for c in corrections(tx, affected.asset)
        )
        if is_logged or (estimate and not estimate.changed):
            continue
        review = incident.review_of(affected.asset)
        review = review if review and review.reply == "restate" else None
        correction = Correction(
            asset=affected.asset,
            partition=affected.partition,
            windows=affected.windows,
            published_at=affected.built_at,
            at=affected.rebuilt_at,
            incident=incident.id,
            name=review.name if review else None,
            reason=review.reason if review else "It was rebuilt from fixed data.",
            estimate=estimate,
        )
        log(tx, correction)


def _estimate(incident: Incident, affected: AffectedPartition) -> Difference | None:
    effect = incident.effects.get(affected.asset)
    own = list(effect.differences if effect else ())
    if affected.partition is not None:
        own = [each for each in own if each.period and each.period.key == affected.partition]
    return summed(own) if own else None
