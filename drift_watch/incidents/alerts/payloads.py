"""A message in the form that each channel takes. No text in it can be read as markup."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from email.message import EmailMessage
from email.utils import format_datetime
from textwrap import wrap
from typing import Any, NamedTuple, TypeVar

from drift_watch.incidents.alerts.outbox import Message

T = TypeVar("T")
Payload = dict[str, Any]

# Slack takes 50 blocks, with 3,000 characters in a text or a URL. It also refuses blocks of
# about 13,000 characters in all, a limit that it does not document.
_SLACK_BLOCKS, _SLACK_TEXT, _SLACK_BYTES = 50, 3000, 11_000
_WEBHOOK_BYTES = 500_000  # PagerDuty takes 512 KB
_EMAIL_BYTES = 3_000_000  # which encoding can triple; mail servers commonly take 10 MB
_SUBJECT = 250  # characters, which fit PagerDuty's 1,024 even as bytes


class Notification(NamedTuple):
    """One message, or several that go out as a digest."""

    messages: Sequence[Message]

    @property
    def subject(self) -> str:
        first, count = self.messages[0], len(self.messages)
        incidents = f"{count} incident{'s' * (count > 1)} of low severity"
        digest = f"Drift digest for {_cut(' '.join(first.owner.split()), 100)}: {incidents}"
        return _cut(first.subject, _SUBJECT) if first.digest is None else digest


def in_parts(letter: Notification, channel: str) -> list[Notification]:
    """A digest that is too large for its channel, as several that are not."""

    def fits(messages: Sequence[Message]) -> bool:
        if channel == "slack":
            return len(for_slack(Notification(messages))) == 1
        most = _WEBHOOK_BYTES if channel == "webhook" else _EMAIL_BYTES
        return _size([(m.subject, m.lines, m.link, " " * 50) for m in messages]) <= most

    if fits(letter.messages):
        return [letter]
    return [*map(Notification, _packed(letter.messages, fits))]


def for_slack(letter: Notification) -> list[Payload]:
    """One post, or several if what is said of one incident is too much for one."""
    head = _section(_escaped(letter.subject))
    # This text is for notifications, where Slack might take @channel for a mention.
    notice = _escaped(letter.subject).replace("@", "@\u200b")

    def fits(blocks: Sequence[Payload]) -> bool:
        return len(blocks) < _SLACK_BLOCKS and _size([head, *blocks]) <= _SLACK_BYTES

    blocks = (block for message in letter.messages for block in _blocks(message))
    return [
        {"text": notice, "blocks": [head, *part], "mrkdwn": False, "unfurl_links": False}
        for part in _packed(blocks, fits)
    ]


def _blocks(message: Message) -> list[Payload]:
    def fits(lines: Sequence[str]) -> bool:
        return _size("\n".join(lines)) <= _SLACK_TEXT

    def pieces(line: str) -> list[str]:
        # Cut before it is escaped, and so short that it fits however much it grows by that.
        short = [line] if fits([_escaped(line)]) else wrap(line, _SLACK_TEXT // 13)
        return [*map(_escaped, short)]

    lines = (_paragraph(message) or message.subject).split("\n")
    texts = _packed((piece for line in lines for piece in pieces(line)), fits)
    blocks = [_section("\n".join(text)) for text in texts]
    if link := message.link:
        url = link if len(link) <= _SLACK_TEXT else link.partition("?")[0]
        label = {"type": "plain_text", "text": "Answer"}
        blocks[-1]["accessory"] = {"type": "button", "text": label, "url": url}
    return blocks


def _section(text: str) -> Payload:
    return {"type": "section", "text": {"type": "plain_text", "text": text, "emoji": False}}


def _paragraph(message: Message) -> str:
    is_shown = message.digest is None and len(message.subject) <= _SUBJECT
    return "\n".join(message.lines if is_shown else (message.subject, *message.lines))


def _packed(items: Iterable[T], fits: Callable[[Sequence[T]], bool]) -> Iterator[list[T]]:
    """In order, as many together as fit. One that is too large by itself goes alone."""
    part: list[T] = []
    for item in items:
        if part and not fits([*part, item]):
            yield part
            part = []
        part.append(item)
    if part:
        yield part


def _size(document: object) -> int:
    """In bytes as it is sent, which is never less than any service's count of its characters."""
    return len(json.dumps(document))


def _cut(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most - 1]}…"


def _escaped(text: str) -> str:
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def for_webhook(letter: Notification, routing_key: str | None) -> Payload:
    """In the shape of PagerDuty's Events API v2."""
    first = letter.messages[0]
    action = first.kind if first.kind in ("acknowledge", "resolve") else "trigger"
    text = "\n\n".join(map(_paragraph, letter.messages))
    details = {
        "kind": "digest" if first.digest else first.kind,
        "owner": first.owner,
        "incidents": [message.incident for message in letter.messages],
        "text": text if _size(text) <= _WEBHOOK_BYTES else _cut(text, _WEBHOOK_BYTES // 13),
    }
    return ({"routing_key": routing_key} if routing_key else {}) | {
        "event_action": action,
        "dedup_key": first.dedup_key,
        "payload": {
            "summary": letter.subject,
            "source": first.table,
            "severity": "info" if first.digest or first.kind == "test" else "critical",
            "timestamp": first.at.isoformat(),
            "custom_details": details,
        },
        "links": [{"href": m.link, "text": "Answer"} for m in letter.messages if m.link],
    }


def for_email(letter: Notification, sender: str, to: str, page: str | None) -> EmailMessage:
    first, email = letter.messages[0], EmailMessage()
    email["From"], email["To"] = sender, to
    email["Subject"] = letter.subject.replace("=?", "= ?")  # or it would be decoded as MIME
    email["Date"] = format_datetime(first.at)
    email["Message-ID"] = f"<{first.key}@drift-watch>"  # the same in a retry
    email["Auto-Submitted"] = "auto-generated"
    parts = [_paragraph(m) + (f"\nAnswer: {m.link}" if m.link else "") for m in letter.messages]
    if page and len(page.encode()) > _EMAIL_BYTES:
        command = f"drift-watch incidents show {first.incident} --html FILE"
        page, parts = None, [*parts, f"The page is too large to attach. `{command}` writes it."]
    email.set_content("\n\n".join(parts), cte="quoted-printable")
    if page:
        name = f"incident-{first.incident}.html"
        email.add_attachment(page, subtype="html", filename=name, cte="base64")
    return email
