"""Every alert channel. The config's route keys and the delivery both follow this table."""

from typing import Any

from drift_watch.incidents.alerts.channels.base import AlertChannel
from drift_watch.incidents.alerts.channels.email import EmailChannel
from drift_watch.incidents.alerts.channels.slack import SlackChannel
from drift_watch.incidents.alerts.channels.webhook import WebhookChannel

CHANNELS: dict[str, AlertChannel[Any]] = {
    channel.name: channel for channel in (SlackChannel(), EmailChannel(), WebhookChannel())
}
