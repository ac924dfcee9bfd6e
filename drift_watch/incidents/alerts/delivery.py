"""Send what is pending, at least once. A failure is recorded and tried again, never raised."""

import time
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime, timedelta
from functools import partial

from drift_watch.incidents import records
from drift_watch.incidents.alerts.outbox import MESSAGES, Message, open_messages
from drift_watch.incidents.alerts.payloads import (
    Notification,
    for_email,
    for_slack,
    for_webhook,
    in_parts,
)
from drift_watch.incidents.alerts.policy import Alerter
from drift_watch.incidents.alerts.routes import AlertSettings, Destination, is_pager
from drift_watch.incidents.alerts.transport import UndeliveredError, mail, post, secret
from drift_watch.incidents.rendering.page.render import page_of

_FIRST_WAIT, _LONGEST_WAIT = timedelta(seconds=30), timedelta(hours=1)
_LEASE = timedelta(minutes=2)  # if the sender dies, another takes the message after this
_GIVE_UP_AFTER = timedelta(days=3)
_SECONDS_A_TICK = 25


def deliver(alerter: Alerter, moment: datetime) -> list[Message]:
    """Those that were tried, as they now stand."""
    if alerter.is_shadow:
        return []
    deadline, tried = time.monotonic() + _SECONDS_A_TICK, list[Message]()
    down: set[Destination] = set()
    for letter in _letters(alerter, moment):
        to = letter.messages[0].destination
        if to is None or to in down or time.monotonic() > deadline:
            continue
        if not (taken := _take(alerter, letter.messages, moment)):
            continue
        try:
            page, progress = _page(alerter, taken[0], to), partial(_record_posts, alerter, taken)
            send(Notification(taken), to, alerter.settings, page, progress)
            tried += _record(alerter, taken, moment, None)
        except Exception as error:  # noqa: BLE001 - one message must not keep back the rest
            down.add(to)
            unnamed = UndeliveredError(type(error).__name__)
            failure = error if isinstance(error, UndeliveredError) else unnamed
            tried += _record(alerter, taken, moment, failure)
    return tried


def send(
    letter: Notification,
    to: Destination,
    settings: AlertSettings,
    page: str | None = None,
    on_progress: Callable[[int], object] = bool,
) -> None:
    """Between the posts of one that takes several, `on_progress` hears how many have arrived."""
    if to.channel == "email":
        mail(for_email(letter, settings.sender, to.target, page))
    elif to.channel == "webhook":
        post(to.target, for_webhook(letter, secret(to.key_variable) if to.key_variable else None))
    else:
        posts = for_slack(letter)
        for number in range(letter.messages[0].posts_sent, len(posts)):
            post(to.target, posts[number])
            if number + 1 < len(posts):
                on_progress(number + 1)


def send_test(to: Destination, settings: AlertSettings) -> str | None:
    """Why it failed, if it did. A pager's alarm is resolved at once."""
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
    try:
        send(Notification([test]), to, settings)
        if to.channel == "webhook":
            send(Notification([test.model_copy(update={"kind": "resolve"})]), to, settings)
    except UndeliveredError as error:
        return str(error)
    return None


def _letters(alerter: Alerter, moment: datetime) -> Iterator[Notification]:
    """Oldest first. Of one alarm, a later event waits for the earlier."""
    with alerter.project.store.read() as tx:
        pending = [message for message in open_messages(tx) if message.state == "pending"]
        snoozed = {i.id for i in records.unsettled(tx) if (i.snoozed_until or moment) > moment}
    groups: dict[object, list[Message]] = {}
    alarms = set()
    for message in pending:
        alarm = (message.destination, message.dedup_key)
        is_mine = alerter.project.is_watched_here(message.table)
        is_due = (message.next_at or moment) <= moment and message.incident not in snoozed
        if is_mine and is_due and (message.digest or alarm not in alarms):
            # A part of a digest that has opened an alert is tried again as it was.
            opened = message.dedup_key if message.is_unresolved else None
            group = (message.destination, message.owner, message.digest or message.key, opened)
            groups.setdefault(group, []).append(message)
        alarms.add(alarm)
    for messages in groups.values():
        if to := messages[0].destination:
            yield from in_parts(Notification(messages), to.channel)


def _take(alerter: Alerter, wanted: Sequence[Message], moment: datetime) -> list[Message]:
    first, update = wanted[0], dict[str, object](next_at=moment + _LEASE)
    if first.digest and is_pager(first.destination) and not first.is_unresolved:
        update |= {"dedup_key": f"drift-watch/digest/{first.key}", "is_unresolved": True}
    with alerter.project.store.write() as tx:
        taken = [
            message.model_copy(update={"attempts": message.attempts + 1, **update})
            for message in wanted
            if MESSAGES.get(tx, key=message.key) == message
        ]
        for message in taken:
            MESSAGES.put(tx, message)
    return taken


def _record(
    alerter: Alerter, taken: Sequence[Message], moment: datetime, failure: UndeliveredError | None
) -> list[Message]:
    first, update = taken[0], dict[str, object](state="sent", sent_at=moment, error=None)
    if failure:
        wait = max(
            _FIRST_WAIT * 2 ** min(first.attempts - 1, 10),
            timedelta(seconds=min(failure.retry_after, 3600)),
        )
        update = {"next_at": moment + min(wait, _LONGEST_WAIT), "error": str(failure)}
        update |= {"state": "failed"} if moment - first.at > _GIVE_UP_AFTER else {}
    return _update(alerter, taken, update)


def _record_posts(alerter: Alerter, taken: Sequence[Message], count: int) -> None:
    _update(alerter, taken, {"posts_sent": count})


def _update(alerter: Alerter, taken: Sequence[Message], update: dict[str, object]) -> list[Message]:
    with alerter.project.store.write() as tx:
        stored = filter(None, (MESSAGES.get(tx, key=message.key) for message in taken))
        updated = [message.model_copy(update=update) for message in stored]
        for message in updated:
            MESSAGES.put(tx, message)
    return updated


def _page(alerter: Alerter, message: Message, to: Destination) -> str | None:
    if to.channel != "email" or message.digest:
        return None
    with alerter.project.store.read() as tx:
        return page_of(tx, records.load(tx, message.incident), alerter.dagster_url)
