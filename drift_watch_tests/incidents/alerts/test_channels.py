"""A channel defined here needs only its registration, and overlapping runs send nothing twice."""

import logging
import socket
import ssl
import subprocess
from datetime import timedelta

import dagster as dg
import pytest
from sqlalchemy import select

from drift_watch.core.periods import now
from drift_watch.core.records import Setting
from drift_watch.core.state import tables
from drift_watch.incidents.alerts.channels.base import AlertChannel, UndeliveredError, post
from drift_watch.incidents.alerts.channels.registry import CHANNELS
from drift_watch.incidents.alerts.delivery import deliver, is_anything_due, send_due
from drift_watch.incidents.alerts.outbox import MESSAGES, Destination, Message
from drift_watch.incidents.alerts.policy import Alerter
from drift_watch.incidents.alerts.routes import AlertSettings
from drift_watch.orchestration.context import wrapped_in
from drift_watch_tests.incidents.alerts.servers import serving


class Siren(AlertChannel[str]):
    name = "siren"
    max_bytes = 1000
    can_resolve = True

    class RouteKeys(Setting):
        siren_room: str | None = None

    def __init__(self):
        self.heard, self.while_sending = [], []

    def destinations(self, route):
        if route.siren_room:
            yield Destination(channel=self.name, target=route.siren_room)

    def render(self, notification):
        return [notification.subject]

    def send(self, payload, to):
        if self.while_sending:
            self.while_sending.pop()()
        self.heard.append(f"{to.target}: {payload}")


@pytest.fixture
def siren(monkeypatch):
    monkeypatch.setitem(CHANNELS, "siren", Siren())
    return CHANNELS["siren"]


@pytest.fixture
def alerter(shop, siren):
    """Its outbox has two alerts, of incidents that have been settled since."""

    class Settings(AlertSettings):
        """Built after the registration, as the real one is."""

    settings = Settings(routes=[{"siren_room": "ops"}])
    shop.wrap(dg.Definitions([dg.AssetSpec("orders")]), watch="orders")
    [to] = settings.destinations("finance", "high")
    with shop.store.write() as tx:
        for n, subject in enumerate(("One.", "Two."), 1):
            alert = {"kind": "alert", "subject": subject, "dedup_key": subject, "incident": n}
            about = {"table": "orders", "owner": "finance", "destination": to}
            MESSAGES.put(tx, Message(**alert, **about, is_unresolved=True))
    return Alerter(wrapped_in(shop.definitions).project, settings, "", "here")


def test_a_new_channel_is_configured_sent_to_and_resolved(alerter, siren):
    settings = type(alerter.settings)
    assert "siren_room" in settings.model_json_schema()["$defs"]["Route"]["properties"]
    with pytest.raises(ValueError, match="an email, a webhook_variable or a siren_room"):
        settings(routes=[{}])

    deliver(alerter, now())
    send_due(alerter, now())

    assert siren.heard == ["ops: One.", "ops: Two.", "ops: Settled. One.", "ops: Settled. Two."]
    assert not is_anything_due(alerter, now())


def test_asking_what_is_due_writes_and_sends_nothing(shop, alerter, siren):
    def writes():
        with shop.store.read() as tx:
            return tx.connection.scalar(select(tables.deployments.c.revision))

    before = writes()
    assert is_anything_due(alerter, now())
    assert (writes(), siren.heard) == (before, [])


def test_a_run_that_overlaps_another_sends_only_what_that_has_not_claimed(alerter, siren):
    siren.while_sending = [lambda: deliver(alerter, now())]
    deliver(alerter, now() - timedelta(minutes=5))  # a run that has been slow to get here
    assert siren.heard == ["ops: Two.", "ops: One."]


def test_a_resolve_does_not_overtake_an_alert_that_another_run_is_sending(alerter, siren):
    siren.while_sending = [lambda: send_due(alerter, now())]
    deliver(alerter, now())
    send_due(alerter, now())
    assert siren.heard == ["ops: One.", "ops: Settled. One."]


def test_a_webhooks_url_is_in_no_log_or_error(inbox, monkeypatch, caplog):
    caplog.set_level(logging.DEBUG)
    post("SLACK", {"blocks": []})
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        monkeypatch.setenv("SLACK", f"http://127.0.0.1:{not_listening.getsockname()[1]}/s3cret")
        with pytest.raises(UndeliveredError) as error:
            post("SLACK", {})

    assert str(error.value) == "the server could not be reached (ConnectionRefusedError)"
    assert (inbox.requests, "s3cret" in caplog.text) == (1, False)


@pytest.mark.parametrize("variable", ["SSL_CERT_FILE", "SSL_CERT_DIR"])
def test_a_server_is_trusted_only_once_the_system_trusts_it(tmp_path, monkeypatch, variable):
    request = "req -x509 -newkey rsa:2048 -nodes -keyout key -out ca.pem -subj /CN=test"
    for command in (f"{request} -addext subjectAltName=IP:127.0.0.1", "rehash ."):
        subprocess.run(["openssl", *command.split()], cwd=tmp_path, check=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "ca.pem", tmp_path / "key")

    monkeypatch.delenv("REQUESTS_CA_BUNDLE", raising=False)
    monkeypatch.delenv("CURL_CA_BUNDLE", raising=False)

    with serving(monkeypatch, tls) as inbox:
        with pytest.raises(UndeliveredError, match="SSLCertVerificationError"):
            post("SLACK", {"blocks": []})
        monkeypatch.setenv(variable, str(tmp_path / ("ca.pem" if "FILE" in variable else "")))
        post("SLACK", {"blocks": []})

    assert inbox.slack == [{"blocks": []}]
