"""All that was recorded of one incident, or of the drift that Scope skipped."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from drift_watch.core.state.store import Store, Transaction
from drift_watch.incidents import records
from drift_watch.incidents.incident import Incident
from drift_watch.incidents.records import StoredDecision
from drift_watch.incidents.selection import select
from drift_watch.incidents.triage.walk import WalkRecord

SKIPPED = "skipped"


@dataclass(frozen=True)
class AuditTrail:
    incident: Incident | None
    decisions: list[StoredDecision]
    walks: list[WalkRecord]
    damage: str | None  # how the records were tampered with, if they were

    @classmethod
    def of(cls, tx: Transaction, number: int | None) -> "AuditTrail":
        """Load the records of an incident or, for None, of the skipped drift."""
        incident = None if number is None else records.load(tx, number)
        damage = records.DECISIONS.damage(tx, number) or records.WALKS.damage(tx, number)
        return cls(incident, records.decisions_of(tx, number), records.WALKS.of(tx, number), damage)

    def entries(self) -> Iterator[dict[str, Any]]:
        """Each decision, in order. A model's reading of code comes before its walk's decisions."""
        first_of = {walk.decisions[0]: walk for walk in self.walks if walk.decisions}
        for stored in self.decisions:
            place = stored.model_dump(mode="json", exclude={"record"})
            for found in first_of[stored.id].leads if stored.id in first_of else ():
                if found.call:
                    fields = {"model", "reader", "call", "failure", "candidates"}
                    reading = found.model_dump(mode="json", include=fields)
                    yield {"kind": "reading", "incident": stored.incident, **reading}
            yield {"kind": "decision", **place, **stored.record.model_dump(mode="json")}


def selected_ids(store: Store, text: str) -> list[int | None]:
    """The incident ids that a command's argument selects, with None for the skipped drift."""
    if text.strip() == SKIPPED:
        return [None]
    if text.strip() != "all":
        return [*select(store, text, settled_too=True)]
    with store.read() as tx:
        return [*sorted({i.id for i in records.every(tx)} | records.DECISIONS.incidents(tx)), None]
