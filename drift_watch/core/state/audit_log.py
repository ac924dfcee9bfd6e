"""A table of an incident's records that can only be added to.

Each is sealed with a digest of itself and the seal before it, so an edit or a gap shows.
"""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from pydantic import BaseModel, ValidationError
from sqlalchemy import Row, Table, func, select

from drift_watch.core.errors import DriftWatchError
from drift_watch.core.records import Record
from drift_watch.core.state import tables
from drift_watch.core.state.repository import Repository
from drift_watch.core.state.store import Transaction

R = TypeVar("R", bound=BaseModel)


class _LatestSeal(Record):
    ledger: str
    incident: int
    seal: str


_LATEST = Repository(tables.seals, _LatestSeal)


@dataclass(frozen=True)
class AuditLog(Generic[R]):
    table: Table
    record_type: type[R]

    def append(self, tx: Transaction, incident: int | None, numbered: Callable[[int], R]) -> int:
        """Add the record that `numbered` makes from the next id, and return that id."""
        column = self.table.c
        highest = select(func.max(column.id)).where(column.deployment == tx.deployment)
        number = int(tx.connection.scalar(highest) or 0) + 1
        body = numbered(number).model_dump_json()
        seal = _seal(self._latest_seal(tx, incident), body)
        row = {"deployment": tx.deployment, "id": number, "incident": incident, "body": body}
        tx.connection.execute(self.table.insert(), row | {"seal": seal})
        _LATEST.put(tx, _LatestSeal(ledger=self.table.name, incident=incident or 0, seal=seal))
        return number

    def of(self, tx: Transaction, incident: int | None) -> list[R]:
        """An incident's records, in order."""
        records = []
        for row in self._rows(tx, incident):
            try:
                records.append(self.record_type.model_validate_json(row.body))
            except ValidationError:
                problem = f"Record {row.id} in the store's table {self.table.name} is damaged."
                raise DriftWatchError(problem) from None
        return records

    def damage(self, tx: Transaction, incident: int | None) -> str | None:
        """Describe the first sign that an incident's records were edited or removed, if any."""
        seal, name = "", self.table.name
        for row in self._rows(tx, incident):
            seal = _seal(seal, row.body)
            if seal != row.seal:
                return f"Record {row.id} of the {name} has been edited, or one before it removed."
        is_intact = seal == self._latest_seal(tx, incident)
        return None if is_intact else f"The last of the {name} have been removed."

    def rewrite(self, tx: Transaction, incident: int | None, change: Callable[[str], str]) -> None:
        """Change the JSON of its records, to purge them.

        They are sealed again only if the seals were intact, so that tampering still shows.
        """
        column, is_intact = self.table.c, self.damage(tx, incident) is None
        seal, is_changed = "", False
        for row in self._rows(tx, incident):
            body = change(row.body)
            seal, is_changed = _seal(seal, body), is_changed or body != row.body
            if is_changed:
                this_row = column.deployment == tx.deployment, column.id == row.id
                values = {"body": body, "seal": seal if is_intact else row.seal}
                tx.connection.execute(self.table.update().where(*this_row).values(values))
        if is_changed and is_intact:
            _LATEST.put(tx, _LatestSeal(ledger=self.table.name, incident=incident or 0, seal=seal))

    def incidents(self, tx: Transaction) -> set[int]:
        """The ids of the incidents that have records here."""
        latest = _LATEST.find(tx, tables.seals.c.ledger == self.table.name)
        return {last.incident for last in latest if last.incident}

    def _latest_seal(self, tx: Transaction, incident: int | None) -> str:
        last = _LATEST.get(tx, ledger=self.table.name, incident=incident or 0)
        return last.seal if last else ""

    def _rows(self, tx: Transaction, incident: int | None) -> Sequence[Row[Any]]:
        column = self.table.c
        where = column.deployment == tx.deployment, column.incident == incident
        return tx.connection.execute(select(self.table).where(*where).order_by(column.id)).all()


def _seal(before: str, body: str) -> str:
    return hashlib.sha256((before + body).encode()).hexdigest()
