"""Send what is pending, at least once. A failure is recorded and tried again, never raised.

Runs may overlap: a run claims a message in the store before it sends it, and others leave it alone.
"""

import time
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta

from drift_watch.core.periods import now
from drift_watch.incidents import records
from drift_watch.incidents.alerts import outbox
from drift_watch.incidents.alerts.channels.base import UndeliveredError, packed
from drift_watch.incidents.alerts.channels.registry import CHANNELS
from drift_watch.incidents.alerts.outbox import Destination, Message, Notification
from drift_watch.incidents.alerts.policy import Alerter
from drift_watch.incidents.alerts.routes import AlertSettings, is_pager
from drift_watch.incidents.rendering.page.render import page_of
from drift_watch.monitoring.project import Table

_Sending = tuple[Destination, list[Message]]
_FIRST_WAIT, _LONGEST_WAIT = 30, 3600  # seconds
_LEASE = timedelta(minutes=2)  # if the sender dies, another takes the message after this
_GIVE_UP_AFTER = timedelta(days=3)
_SECONDS_A_RUN = 25


def is_anything_due(alerter: Alerter, moment: datetime) -> bool:
    """Whether `send_due` has anything to compose, send or retry. It only reads the store."""
    return alerter.has_due(moment) or any(_ready_to_send(alerter, moment))


def send_due(alerter: Alerter, moment: datetime) -> list[Message]:
    """Compose the messages that are due and send them. Returns those tried, with the outcome."""
    alerter.record_due(moment)
    return deliver(alerter, moment)


def deliver(alerter: Alerter, moment: datetime) -> list[Message]:
    """Send what is waiting in the outbox. Returns the messages tried, with the outcome."""
    deadline, tried = time.monotonic() + _SECONDS_A_RUN, list[Message]()
    down: set[Destination] = set()
    for to, messages in _ready_to_send(alerter, moment):
        if to in down or time.monotonic() > deadline:
            continue
        if not (claimed := _claim(alerter, messages, moment)):
            continue
        try:
            _send(alerter, claimed, to, moment)
            tried += _update(alerter, claimed, state="sent", sent_at=moment)
        except Exception as error:  # noqa: BLE001 - one message must not keep back the rest
            down.add(to)
            tried += _record_failure(alerter, claimed, moment, error)
    return tried


def send_test(to: Destination, settings: AlertSettings) -> str | None:
    """Send a test message, and return why it failed, if it did. A pager's is resolved at once."""
    channel = CHANNELS[to.channel]
    test = Message(
        kind="test",
        incident=0,
        table="drift-watch",
        owner="",
        destination=to,
        subject="A test from drift-watch",
        lines=("This route works.",),
        dedup_key="drift-watch/test",
    )
    resolve = test.model_copy(update={"kind": "resolve"})
    try:
        for message in [test, resolve] if channel.can_resolve else [test]:
            for payload in channel.render(Notification([message], settings.sender)):
                channel.send(payload, to)
    except UndeliveredError as error:
        return str(error)
    return None


def _ready_to_send(alerter: Alerter, moment: datetime) -> Iterator[_Sending]:
    """The messages of each notification, oldest first. The events of one alert keep their order."""
    if alerter.is_shadow:
        return
    with alerter.project.store.read() as tx:
        pending = [message for message in outbox.open_messages(tx) if message.state == "pending"]
        snoozed = {i.id for i in records.unsettled(tx) if (i.snoozed_until or moment) > moment}
    groups: dict[object, list[Message]] = {}
    alerts = set()
    for message in pending:
        alert = (message.destination, message.dedup_key)
        is_mine = alerter.project.is_watched_here(message.table)
        is_due = (message.next_at or moment) <= moment and message.incident not in snoozed
        if is_mine and is_due and (message.digest or alert not in alerts):
            # A part of a digest that has opened an alert is tried again as it was.
            opened = message.dedup_key if message.is_unresolved else None
            group = (message.destination, message.owner, message.digest or message.key, opened)
            groups.setdefault(group, []).append(message)
        alerts.add(alert)
    for messages in groups.values():
        if to := messages[0].destination:
            fits = CHANNELS[to.channel].fits
            for part in [messages] if fits(messages) else packed(messages, fits):
                yield to, part


def _claim(alerter: Alerter, wanted: Sequence[Message], moment: datetime) -> list[Message]:
    """Lease the messages that no other run has touched since they were read, and return them."""
    first, update = wanted[0], dict[str, object](error=None)
    if first.digest and is_pager(first.destination) and not first.is_unresolved:
        update |= {"dedup_key": f"drift-watch/digest/{first.key}", "is_unresolved": True}
    with alerter.project.store.write() as tx:
        update["next_at"] = _lease_end(moment)
        claimed = [
            message.model_copy(update={"attempts": message.attempts + 1, **update})
            for message in wanted
            if outbox.MESSAGES.get(tx, key=message.key) == message
        ]
        for message in claimed:
            outbox.MESSAGES.put(tx, message)
    return claimed


def _lease_end(moment: datetime) -> datetime:
    return max(moment, now()) + _LEASE  # a slow run's `moment` is long past


def _send(alerter: Alerter, messages: Sequence[Message], to: Destination, moment: datetime) -> None:
    """Send each payload that has not arrived yet, recording the progress between them."""
    channel, first, page = CHANNELS[to.channel], messages[0], None
    if channel.attaches_page and not first.digest:
        with alerter.project.store.read() as tx:
            incident = records.load(tx, first.incident)
            table = alerter.project.tables.get(incident.table) or Table(incident.table)
            page = page_of(tx, incident, alerter.dagster_url, table.tuning)
    payloads = channel.render(Notification(messages, alerter.settings.sender, page))
    for count, payload in enumerate(payloads[first.posts_sent :], first.posts_sent + 1):
        channel.send(payload, to)
        if count < len(payloads):
            _update(alerter, messages, posts_sent=count, next_at=_lease_end(moment))


def _record_failure(
    alerter: Alerter, messages: Sequence[Message], moment: datetime, error: Exception
) -> list[Message]:
    if not isinstance(error, UndeliveredError):  # its text may contain a secret
        error = UndeliveredError(type(error).__name__)
    first = messages[0]
    wait = min(max(_FIRST_WAIT * 2 ** (first.attempts - 1), error.retry_after), _LONGEST_WAIT)
    given_up = {"state": "failed"} if moment - first.at > _GIVE_UP_AFTER else {}
    next_at = moment + timedelta(seconds=wait)
    return _update(alerter, messages, next_at=next_at, error=str(error), **given_up)


def _update(alerter: Alerter, messages: Sequence[Message], **fields: object) -> list[Message]:
    with alerter.project.store.write() as tx:
        stored = filter(None, (outbox.MESSAGES.get(tx, key=message.key) for message in messages))
        updated = [message.model_copy(update=fields) for message in stored]
        for message in updated:
            outbox.MESSAGES.put(tx, message)
    return updated
