"""Every message, stored before it is sent. So a restart loses none, and none is composed twice."""

from datetime import datetime
from typing import Literal
from uuid import uuid4

from pydantic import Field

from drift_watch.core.periods import now
from drift_watch.core.records import Record
from drift_watch.core.state import tables
from drift_watch.core.state.repository import Repository
from drift_watch.core.state.store import Transaction
from drift_watch.incidents.alerts.routes import Destination

MessageKind = Literal["alert", "digest", "reminder", "acknowledge", "resolve", "test"]
MessageState = Literal["pending", "sent", "failed", "dropped", "shadow", "unrouted", "noted"]


class Message(Record):
    kind: MessageKind
    incident: int
    table: str
    owner: str
    destination: Destination | None
    subject: str
    lines: tuple[str, ...] = ()
    link: str | None = None
    dedup_key: str = ""  # of the alert that it opens, acknowledges or resolves at a pager
    digest: str | None = None  # shared by those that go out as one
    key: str = Field(default_factory=lambda: uuid4().hex)
    at: datetime = Field(default_factory=now)
    state: MessageState = "pending"
    is_unresolved: bool = False  # it raised an alarm, whose end is to be sent or noted
    attempts: int = 0
    posts_sent: int = 0  # of one that Slack takes only in several
    next_at: datetime | None = None
    sent_at: datetime | None = None
    error: str | None = None


MESSAGES = Repository(
    tables.messages,
    Message,
    lambda m: {
        "key": m.key,
        "incident": m.incident,
        "is_open": m.state == "pending" or m.is_unresolved,
    },
)


def messages(tx: Transaction, incident: int | None = None) -> list[Message]:
    where = [] if incident is None else [tables.messages.c.incident == incident]
    return sorted(MESSAGES.find(tx, *where), key=lambda message: message.at)


def open_messages(tx: Transaction) -> list[Message]:
    return sorted(MESSAGES.find(tx, tables.messages.c.is_open.is_(True)), key=lambda m: m.at)
