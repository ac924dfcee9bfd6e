"""Each service's limits, as the servers on loopback enforce them, and a pager's keys."""

import json
from datetime import timedelta
from html import unescape

import dagster as dg
import pytest

from drift_watch.core.periods import now
from drift_watch.incidents.alerts.channels.email import EmailChannel
from drift_watch.incidents.alerts.delivery import deliver
from drift_watch.incidents.alerts.outbox import MESSAGES, Destination, Message, Notification
from drift_watch.incidents.alerts.policy import Alerter
from drift_watch.orchestration.context import wrapped_in
from drift_watch_tests.incidents.alerts.test_alerts import ROUTES, later

SLACK = Destination(channel="slack", target="SLACK")
PAGER = Destination(channel="webhook", target="PAGER")


def message(number, to=SLACK, **fields):
    usual = {"kind": "digest", "digest": "2026-03-14", "lines": (), "link": "http://localhost/a"}
    subject, key = f"Incident {number}.", f"key/{number}"
    own = {"incident": number, "subject": subject, "dedup_key": key, "destination": to}
    return Message(table="orders", owner="finance", **own | usual | fields)


@pytest.fixture
def outbox(shop):
    wrapped = wrapped_in(
        shop.wrap(dg.Definitions([dg.AssetSpec("orders")]), watch="orders").definitions
    )
    alerter = Alerter(wrapped.project, wrapped.config.settings.alerts, "", "here")

    def send(*messages):
        """At once, and again once what failed is due."""
        with shop.store.write() as tx:
            for each in messages:
                MESSAGES.put(tx, each)
        tried = [m for n in (0, 5) for m in deliver(alerter, now() + timedelta(minutes=n))]
        assert {m.state for m in {m.key: m for m in tried}.values()} == {"sent"}

    return send


def slack_texts(inbox):
    return [unescape(b["text"]["text"]) for post in inbox.slack for b in post["blocks"][1:]]


@pytest.mark.parametrize(("count", "line"), [(120, "Short."), (20, "Umsätze & <more> " * 60)])
def test_a_slack_digest_is_split_and_a_part_that_fails_is_the_only_one_sent_again(
    inbox, outbox, count, line
):
    inbox.failing = {2}
    outbox(*(message(number, lines=(line,)) for number in range(count)))

    assert sorted(slack_texts(inbox)) == sorted(f"Incident {n}.\n{line}" for n in range(count))
    assert inbox.requests == len(inbox.slack) + 1 > 3


def test_one_long_alert_reaches_slack_in_full_and_once(inbox, outbox):
    inbox.failing = {2}
    lines = ("&" * 5000, "😀" * 1500, *(f"Line {n}." for n in range(900)), "Restate it?")
    link = "http://localhost/a?" + "b" * 3000
    outbox(message(1, kind="alert", digest=None, lines=lines, link=link))

    assert "".join(slack_texts(inbox)).replace("\n", "") == "".join(lines)
    assert inbox.slack[-1]["blocks"][-1]["accessory"]["url"] == "http://localhost/a"


def test_a_pagers_digest_is_split_under_keys_that_a_retry_keeps(inbox, outbox):
    inbox.failing = {1}
    outbox(*(message(number, PAGER, lines=("x" * 100_000,)) for number in range(7)))

    parts = [event["payload"]["custom_details"]["incidents"] for event in inbox.pager]
    assert sorted(parts) == [[0, 1, 2, 3], [4, 5, 6]]
    assert {e["dedup_key"] for e in inbox.pager} == {e["dedup_key"] for e in inbox.received}
    assert len(inbox.open_alerts) == 2


def test_one_oversized_alert_still_pages(inbox, outbox):
    outbox(message(1, PAGER, kind="alert", digest=None, subject="é" * 5000, lines=("é" * 600_000,)))
    assert inbox.open_alerts == {"key/1"}


def test_a_page_too_large_for_a_mail_server_is_left_off():
    alert = message(1, kind="alert", digest=None)
    [email] = EmailChannel().render(Notification([alert], "a@example.com", "x" * 10_000_000))

    assert list(email.iter_attachments()) == []
    assert "incidents show 1 --html" in email.get_content()


@pytest.mark.stories
def test_a_reminder_pages_again_and_every_alert_is_acknowledged_and_resolved(shop, inbox):
    shop.start(alerts={"routes": ROUTES}).load(0, euro="eur")
    shop.settle()
    later(shop, days=2)
    opened = inbox.open_alerts
    assert len(opened) == 2

    shop.command("incidents", "acknowledge", 1, "--name", "on call")
    for _ in range(2):
        later(shop, days=3)
    assert sorted((e["event_action"], e["dedup_key"]) for e in inbox.pager[2:]) == [
        ("acknowledge", key) for key in sorted(opened)
    ]
    shop.answer("not_defect")
    later(shop, days=4)
    assert inbox.open_alerts == set()


@pytest.mark.stories
def test_a_digests_alert_is_resolved_with_the_last_of_its_incidents(shop, inbox):
    routes = [{"webhook_variable": "PAGER", "owners": "platform", "severity": "low"}]
    shop.start(alerts={"routes": routes}).load(0, models=[], euro="eur")
    shop.load(1, factor=1.2)
    shop.settle()
    later(shop, days=1)

    for incident, still_open in ((2, 1), (1, 0)):
        shop.answer("one_off", incident=incident)
        later(shop, days=1.001)
        assert len(inbox.open_alerts) == still_open
    assert [event["event_action"] for event in inbox.pager] == ["trigger", "resolve"]


@pytest.mark.stories
def test_an_owner_with_a_comma_in_their_name_is_one_owner(shop, inbox):
    routes = [{"owners": "Smith, Jane", "slack_variable": "SLACK"}]
    reports = {"revenue": {"owner": "Smith, Jane"}}
    shop.start(alerts={"routes": routes}, platform_owner="Doe, John", reports=reports)
    shop.load(0, euro="eur")
    shop.settle()

    assert shop.incident().owners == ["Doe, John", "Smith, Jane"]
    assert "Smith, Jane: should revenue be restated?" in slack_texts(inbox)[0]
    told = json.loads(shop.command("alerts", "--json"))["messages"]
    assert sorted(each["owner"] for each in told) == ["Doe, John", "Smith, Jane"]
    shop.command("incidents", "acknowledge", 1, "--name", "Jane", "--owner", "Smith, Jane")
    assert shop.incident().handled("acknowledge", "Smith, Jane")
