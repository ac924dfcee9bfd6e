"""What the store knows of each batch that has come to a gate."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, Field

from drift_watch.contracts.gate.frames import Shape
from drift_watch.contracts.model import Violation
from drift_watch.core.errors import DriftWatchError
from drift_watch.core.periods import now
from drift_watch.core.records import Record
from drift_watch.core.state import tables
from drift_watch.core.state.repository import Repository, Where
from drift_watch.core.state.store import Transaction

BatchState = Literal[
    "writing", "written", "publishing", "published", "held", "replaced", "discarded"
]
Verb = Literal["retry", "release", "discard"]
UNFINISHED: tuple[BatchState, ...] = ("writing", "written", "publishing")
KEPT: tuple[BatchState, ...] = (*UNFINISHED, "held", "replaced")
_INTERNAL = {"shape", "replaces", "root_run_id", "fingerprint", "rows_before"}


class Act(Record):
    """What a person did with a quarantined batch, and why."""

    verb: Verb
    name: str
    reason: str
    at: datetime = Field(default_factory=now)


class Batch(BaseModel):
    """The rows of one load: where they are kept, and what the gate decided."""

    id: int = 0
    asset: str
    partition: str | None = None
    run_id: str
    table: str  # in the quarantine
    file: str | None = None  # in its place, for a frame in a project with no database
    shape: Shape | None = None  # of a frame
    state: BatchState = "writing"
    at: datetime = Field(default_factory=now)
    held_at: datetime | None = None
    version: str | None = None  # that its producer says it is of
    contract: str = ""
    rows: int | None = None
    violations: tuple[Violation, ...] = ()
    acts: tuple[Act, ...] = ()
    replaces: bool = False  # the rows of its partition, or else of its table
    root_run_id: str = ""  # of which its run is a retry or a re-execution, or else that run's own
    fingerprint: str = ""  # of its rows, if it is appended
    rows_before: int | None = None  # of its table, on an engine that has no transactions
    published_by: str | None = None  # the run that had published the same rows already
    is_reported: bool = True  # False from its publication until Dagster has the materialization

    @property
    def appends(self) -> bool:
        return not self.replaces

    @property
    def is_kept(self) -> bool:
        """Whether its rows are in the quarantine."""
        return self.state in KEPT

    def as_json(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude=_INTERNAL)


_BATCHES = Repository(tables.batches, Batch, lambda b: {"was_held": b.held_at is not None})


def save(tx: Transaction, batch: Batch) -> None:
    """Store the batch, and give it a number if it has none."""
    batch.id = batch.id or _BATCHES.next_id(tx)
    _BATCHES.put(tx, batch)


def get(tx: Transaction, number: int) -> Batch | None:
    return _BATCHES.get(tx, id=number) if 0 < number < 2**31 else None


def load(tx: Transaction, number: int) -> Batch:
    """The batch of that number. Raises if there is none."""
    if (batch := get(tx, number)) is None:
        raise DriftWatchError(f"There is no batch {number}. `drift-watch quarantine` lists them.")
    return batch


def find(tx: Transaction, *states: BatchState, asset: str | None = None) -> list[Batch]:
    """The batches in any of those states, or in all, oldest first."""
    column = tables.batches.c
    where: list[Where] = [column.state.in_(states)] if states else []
    where += [column.asset == asset] if asset else []
    return _BATCHES.find(tx, *where, order_by=column.id)


def ever_held(tx: Transaction, asset: str) -> list[Batch]:
    """The asset's batches that were ever quarantined, oldest first."""
    column = tables.batches.c
    return _BATCHES.find(tx, column.asset == asset, column.was_held.is_(True), order_by=column.id)


def mark_published(tx: Transaction, batch: Batch) -> None:
    """Mark the batch as published, and earlier ones of its partition as replaced."""
    batch.state, batch.is_reported = "published", False
    save(tx, batch)
    for other in find(tx, "held", *UNFINISHED, asset=batch.asset) if batch.replaces else ():
        if other.partition == batch.partition and other.id < batch.id:
            other.state = "replaced"
            save(tx, other)
