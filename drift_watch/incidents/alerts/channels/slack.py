"""Slack, through an incoming webhook."""

from collections.abc import Iterator, Sequence
from functools import partial
from html import escape
from textwrap import wrap

from drift_watch.core.records import Json, Setting, Variable
from drift_watch.incidents.alerts.channels.base import AlertChannel, json_size, packed, post
from drift_watch.incidents.alerts.outbox import Destination, Message, Notification

_MAX_BLOCKS, _MAX_TEXT = 50, 3000  # in a post; characters in one text or URL
_escaped = partial(escape, quote=False)


class SlackChannel(AlertChannel[Json]):
    name = "slack"
    max_bytes = 11_000  # Slack refuses about 13,000, a limit that it does not document

    class RouteKeys(Setting):
        slack_variable: Variable | None = None

    def destinations(self, route: RouteKeys) -> Iterator[Destination]:
        if route.slack_variable:
            yield Destination(channel=self.name, target=route.slack_variable)

    def render(self, notification: Notification) -> list[Json]:
        """One post, or several if the text about one incident is too long for one."""
        head = _section(_escaped(notification.subject))
        # This text is for notifications, where Slack might take @channel for a mention.
        notice = _escaped(notification.subject).replace("@", "@\u200b")

        def fits(blocks: Sequence[Json]) -> bool:
            return len(blocks) < _MAX_BLOCKS and json_size([head, *blocks]) <= self.max_bytes

        blocks = (block for message in notification.messages for block in _blocks(message))
        as_written = {"mrkdwn": False, "unfurl_links": False}
        return [{"text": notice, "blocks": [head, *p], **as_written} for p in packed(blocks, fits)]

    def send(self, payload: Json, to: Destination) -> None:
        post(to.target, payload)

    def fits(self, messages: Sequence[Message]) -> bool:
        return len(self.render(Notification(messages))) == 1


def _blocks(message: Message) -> list[Json]:
    def fits(lines: Sequence[str]) -> bool:
        return json_size("\n".join(lines)) <= _MAX_TEXT

    def pieces(line: str) -> list[str]:
        # Cut before it is escaped, and so short that it fits however much it grows by that.
        short = [line] if fits([_escaped(line)]) else wrap(line, _MAX_TEXT // 13)
        return [*map(_escaped, short)]

    lines = (message.paragraph or message.subject).split("\n")
    texts = packed((piece for line in lines for piece in pieces(line)), fits)
    blocks = [_section("\n".join(text)) for text in texts]
    if link := message.link:
        url = link if len(link) <= _MAX_TEXT else link.partition("?")[0]
        label = {"type": "plain_text", "text": "Answer"}
        blocks[-1]["accessory"] = {"type": "button", "text": label, "url": url}
    return blocks


def _section(text: str) -> Json:
    return {"type": "section", "text": {"type": "plain_text", "text": text, "emoji": False}}
