"""A pager or any other webhook, in the shape of PagerDuty's Events API v2."""

from collections.abc import Iterator
from typing import Self

from pydantic import model_validator

from drift_watch.core.records import Json, Setting, Variable
from drift_watch.incidents.alerts.channels.base import AlertChannel, json_size, post, secret
from drift_watch.incidents.alerts.outbox import Destination, Notification, shortened


class WebhookChannel(AlertChannel[Json]):
    name = "webhook"
    max_bytes = 500_000  # PagerDuty takes 512 KB
    can_resolve = True

    class RouteKeys(Setting):
        webhook_variable: Variable | None = None
        routing_key_variable: Variable | None = None

        @model_validator(mode="after")
        def _key_has_a_webhook(self) -> Self:
            if self.routing_key_variable and not self.webhook_variable:
                raise ValueError("routing_key_variable needs a webhook_variable too")
            return self

    def destinations(self, route: RouteKeys) -> Iterator[Destination]:
        if url := route.webhook_variable:
            key = route.routing_key_variable
            yield Destination(channel=self.name, target=url, key_variable=key)

    def render(self, notification: Notification) -> list[Json]:
        messages, first = notification.messages, notification.messages[0]
        text = "\n\n".join(message.paragraph for message in messages)
        is_too_long = json_size(text) > self.max_bytes
        event = {
            "event_action": first.kind if first.kind in ("acknowledge", "resolve") else "trigger",
            "dedup_key": first.dedup_key,
            "payload": {
                "summary": notification.subject,
                "source": first.table,
                "severity": "info" if first.digest or first.kind == "test" else "critical",
                "timestamp": first.at.isoformat(),
                "custom_details": {
                    "kind": "digest" if first.digest else first.kind,
                    "owner": first.owner,
                    "incidents": [message.incident for message in messages],
                    "text": shortened(text, self.max_bytes // 13) if is_too_long else text,
                },
            },
            "links": [{"href": m.link, "text": "Answer"} for m in messages if m.link],
        }
        return [event]

    def send(self, payload: Json, to: Destination) -> None:
        key = {"routing_key": secret(to.key_variable)} if to.key_variable else {}
        post(to.target, key | payload)
