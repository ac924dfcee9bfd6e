"""What the store knows of each rollout."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date, datetime
from typing import Literal

from pydantic import BaseModel, Field

from drift_watch.core.errors import DriftWatchError, unknown
from drift_watch.core.periods import now
from drift_watch.core.records import Record
from drift_watch.core.state import tables
from drift_watch.core.state.repository import Repository
from drift_watch.core.state.store import Store, Transaction
from drift_watch.lineage.query_logs.reader import Reader, Stretch


class Consumer(BaseModel):
    """A reader of the legacy table, and how far it has moved to the new one."""

    reader: Reader  # of the old table
    owner: str | None = None
    contact: str | None = None
    move_by: date | None = None
    read_new: Stretch | None = None  # the first and the last day on which it read the new table
    gone: str | None = None  # why it will read neither
    gone_on: date | None = None


class LogCoverage(Record):
    """The days that the query logs have covered."""

    stretches: tuple[Stretch, ...]
    warnings: tuple[str, ...] = ()

    @property
    def first(self) -> date:
        """The first day after the last gap."""
        return self.stretches[-1][0]

    @property
    def last(self) -> date:
        return self.stretches[-1][1]


class LoadReplay(Record):
    """What the contract would have quarantined, had it been enforced on past loads."""

    loads: int
    held: dict[str, str]  # why each would be quarantined, by partition
    bad: tuple[str, ...] = ()  # the partitions that deserve it

    @property
    def good_held(self) -> dict[str, str]:
        return {partition: why for partition, why in self.held.items() if partition not in self.bad}


class TableMove(BaseModel):
    """An announced move from the old table to that of version 2."""

    table: str
    sql_name: tuple[str, ...]
    old: str  # the text of each contract. The old one is frozen at this
    new: str
    objects: tuple[str, str]  # the object that describes the table, in each contract
    starts: date
    ends: date
    reconciled: dict[str, tuple[str, ...]] = Field(default_factory=dict)  # problems, by partition


class RolloutEvent(Record):
    at: datetime
    text: str


class Rollout(BaseModel):
    """The stored progress of one legacy table towards a contract."""

    table: str
    sql_name: tuple[str, ...]
    qualified: str  # as SQL has it
    columns: tuple[str, ...]
    categories: tuple[str, ...] = ()  # the columns of few values, whose literals may be stored
    views: tuple[str, ...] = ()  # as the last inventory knew them
    owner: str
    warts: tuple[str, ...] = ()
    consumers: dict[str, Consumer] = Field(default_factory=dict)
    coverage: LogCoverage | None = None
    mode: Literal["warn", "block"] = "warn"
    replay: LoadReplay | None = None
    move: TableMove | None = None
    retired_on: date | None = None
    events: list[RolloutEvent] = Field(default_factory=list)

    def note(self, text: str) -> None:
        self.events.append(RolloutEvent(at=now(), text=text))


ROLLOUTS = Repository(tables.rollouts, Rollout, lambda r: {"asset": r.table}, inherited=lambda r: r)


def load(tx: Transaction, table: str) -> Rollout:
    """Return the table's rollout. Raises DriftWatchError if it has none."""
    if rollout := ROLLOUTS.get(tx, asset=table):
        return rollout
    problem = unknown("rollout", table, (each.table for each in ROLLOUTS.find(tx)))
    raise DriftWatchError(f"{problem} Start a rollout with `drift-watch rollout describe`.")


@contextmanager
def changing(store: Store, table: str) -> Iterator[Rollout]:
    """Load the table's rollout for changing, and save it at the end."""
    with store.write() as tx:
        rollout = load(tx, table)
        yield rollout
        ROLLOUTS.put(tx, rollout)
