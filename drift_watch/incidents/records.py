"""What incidents keep in the store. Decisions are only ever added."""

from collections.abc import Iterable

from drift_watch.errors import DriftWatchError
from drift_watch.incidents.incident import Incident
from drift_watch.records import Record
from drift_watch.store import tables
from drift_watch.store.shelf import Shelf
from drift_watch.store.store import Transaction
from drift_watch.tree.decide import DecisionRecord


class StoredDecision(Record):
    id: int
    incident: int | None  # None if Scope skipped the column
    table: str
    partition: str
    column: str | None = None
    record: DecisionRecord


_INCIDENTS = Shelf(
    tables.incidents, Incident, lambda i: {"id": i.id, "state": i.state, "followed": i.is_followed}
)
_DECISIONS = Shelf(tables.decisions, StoredDecision, lambda d: {"id": d.id, "incident": d.incident})


def load(tx: Transaction, incident_id: int) -> Incident:
    incident = _INCIDENTS.get(tx, id=incident_id) if 0 < incident_id < 2**31 else None
    if incident is None:
        raise DriftWatchError(
            f"There is no incident {incident_id} in the deployment {tx.deployment!r}."
            " `drift-watch incidents --all` lists them."
        )
    return incident


def save(tx: Transaction, incident: Incident) -> None:
    incident.id = incident.id or _INCIDENTS.next_id(tx)
    _INCIDENTS.put(tx, incident)


def every(tx: Transaction) -> list[Incident]:
    return _INCIDENTS.find(tx, order_by=tables.incidents.c.id)


def followed(tx: Transaction) -> list[Incident]:
    column = tables.incidents.c
    return _INCIDENTS.find(tx, column.followed.is_(True), order_by=column.id)


def unsettled(tx: Transaction) -> list[Incident]:
    return [incident for incident in followed(tx) if incident.state != "settled"]


def add_decisions(
    tx: Transaction,
    records: Iterable[DecisionRecord],
    *,
    incident: int | None,
    table: str,
    partition: str,
    column: str | None = None,
) -> None:
    for number, record in enumerate(records, start=_DECISIONS.next_id(tx)):
        stored = StoredDecision(
            id=number,
            incident=incident,
            table=table,
            partition=partition,
            column=column,
            record=record,
        )
        _DECISIONS.add(tx, stored)


def decisions_of(tx: Transaction, incident: int | None) -> list[StoredDecision]:
    column = tables.decisions.c
    return _DECISIONS.find(tx, column.incident == incident, order_by=column.id)
