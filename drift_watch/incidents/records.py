"""Read incidents from the store, and append to the audit log of their decisions and walks."""

from collections.abc import Iterable
from functools import partial
from typing import NamedTuple

from drift_watch.core.errors import DriftWatchError
from drift_watch.core.records import Record
from drift_watch.core.state import tables
from drift_watch.core.state.audit_log import AuditLog
from drift_watch.core.state.repository import Repository
from drift_watch.core.state.store import Transaction
from drift_watch.incidents.decisions.tree import DecisionRecord
from drift_watch.incidents.incident import Incident
from drift_watch.incidents.triage.walk import WalkRecord


class StoredDecision(Record):
    id: int
    incident: int | None  # None if Scope skipped the column
    table: str
    partition: str
    column: str | None = None
    record: DecisionRecord


class SkippedColumn(NamedTuple):
    table: str
    partition: str
    column: str | None


INCIDENTS = Repository(tables.incidents, Incident, lambda i: {"followed": i.is_followed})
DECISIONS = AuditLog(tables.decisions, StoredDecision)
WALKS = AuditLog(tables.walks, WalkRecord)
_LATEST = 100  # incidents, among which one may be accepted and still be on its way downstream


def load(tx: Transaction, incident_id: int) -> Incident:
    """The incident with that id. Raises `DriftWatchError` if there is none."""
    incident = INCIDENTS.get(tx, id=incident_id) if 0 < incident_id < 2**31 else None
    if incident is None:
        raise DriftWatchError(
            f"There is no incident {incident_id} in the deployment {tx.deployment!r}."
            " `drift-watch incidents --all` lists them."
        )
    return incident


def every(tx: Transaction) -> list[Incident]:
    return INCIDENTS.find(tx, order_by=tables.incidents.c.id)


def followed(tx: Transaction) -> list[Incident]:
    """The incidents that can still change, oldest first."""
    column = tables.incidents.c
    return INCIDENTS.find(tx, column.followed.is_(True), order_by=column.id)


def unsettled(tx: Transaction) -> list[Incident]:
    """The incidents that are not settled."""
    return [incident for incident in followed(tx) if incident.state != "settled"]


def latest(tx: Transaction) -> list[Incident]:
    """The latest incidents, in any state, latest first."""
    return INCIDENTS.find(tx, order_by=tables.incidents.c.id.desc(), limit=_LATEST)


def accepted(tx: Transaction) -> list[Incident]:
    """Those of the latest incidents that were answered not-defect or one-off, latest first."""
    return [i for i in latest(tx) if i.is_harmless and not (i.merged_into or i.is_withdrawn)]


def add_decisions(
    tx: Transaction, records: Iterable[DecisionRecord], of: Incident | SkippedColumn
) -> list[int]:
    """Append decisions to the audit log, and return their ids."""
    incident, column = (of.id, None) if isinstance(of, Incident) else (None, of.column)
    place = {"incident": incident, "table": of.table, "partition": of.partition, "column": column}

    def stored(record: DecisionRecord, number: int) -> StoredDecision:
        return StoredDecision.model_validate({"id": number, "record": record, **place})

    return [DECISIONS.append(tx, incident, partial(stored, record)) for record in records]


def decisions_of(tx: Transaction, incident: int | None) -> list[StoredDecision]:
    """An incident's decisions or, with None, those in which Scope skipped a column."""
    return DECISIONS.of(tx, incident)
