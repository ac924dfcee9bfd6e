"""Messages are stored before they are sent, so a restart loses none and composes none twice."""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal, NamedTuple
from uuid import uuid4

from pydantic import Field

from drift_watch.core.periods import now
from drift_watch.core.records import Record
from drift_watch.core.state import tables
from drift_watch.core.state.repository import Repository
from drift_watch.core.state.store import Transaction
from drift_watch.core.wording import plural

MessageKind = Literal["alert", "digest", "reminder", "acknowledge", "resolve", "test"]
MessageState = Literal["pending", "sent", "failed", "dropped", "shadow", "unrouted", "noted"]

_MAX_SUBJECT = 250  # characters, which fit PagerDuty's 1,024 even as bytes


class Destination(Record):
    """Where a message goes. A secret address is only ever named by its environment variable."""

    channel: str
    target: str  # an email address, or the variable that contains a URL
    key_variable: str | None = None

    def __str__(self) -> str:
        return " ".join(filter(None, (self.channel, self.target, self.key_variable)))


class Message(Record):
    """What one owner is told about one incident, in plain text, and how its delivery went."""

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
    is_unresolved: bool = False  # it opened an alert, whose resolution is still to be recorded
    attempts: int = 0
    posts_sent: int = 0  # if its channel renders it as several payloads
    next_at: datetime | None = None
    sent_at: datetime | None = None
    error: str | None = None

    @property
    def paragraph(self) -> str:
        """Its lines, under its subject unless the notification's subject already shows that."""
        is_shown = self.digest is None and len(self.subject) <= _MAX_SUBJECT
        return "\n".join(self.lines if is_shown else (self.subject, *self.lines))

    @property
    def is_open(self) -> bool:
        return self.state == "pending" or self.is_unresolved

    def is_being_sent(self, moment: datetime) -> bool:
        """Whether a run has claimed it, and has yet to record the outcome."""
        return self.state == "pending" and not self.error and moment < (self.next_at or moment)


class Notification(NamedTuple):
    """What a channel renders: one message, or several that go out as a digest."""

    messages: Sequence[Message]
    sender: str = ""
    page: str | None = None  # the incident as HTML, for a channel that attaches it

    @property
    def subject(self) -> str:
        first, count = self.messages[0], len(self.messages)
        if first.digest is None:
            return shortened(first.subject, _MAX_SUBJECT)
        owner = shortened(" ".join(first.owner.split()), 100)
        return f"Drift digest for {owner}: {plural(count, 'incident')} of low severity"


MESSAGES = Repository(tables.messages, Message)


def messages(tx: Transaction, incident: int | None = None) -> list[Message]:
    """The messages about one incident, or about all, oldest first."""
    where = [] if incident is None else [tables.messages.c.incident == incident]
    return sorted(MESSAGES.find(tx, *where), key=lambda message: message.at)


def open_messages(tx: Transaction) -> list[Message]:
    """The messages that are still to be sent or resolved, oldest first."""
    return sorted(MESSAGES.find(tx, tables.messages.c.is_open.is_(True)), key=lambda m: m.at)


def shortened(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[: length - 1]}…"
