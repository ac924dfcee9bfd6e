import json
from datetime import timedelta
from unittest.mock import patch

import dagster as dg
import pytest

from drift_watch import DriftWatchError
from drift_watch.core.periods import now
from drift_watch.orchestration import runs
from drift_watch_tests.small_shop import DAILY, day, run_command

ROUTES = [
    {"owners": "platform", "webhook_variable": "PAGER", "routing_key_variable": "PAGER_KEY"},
    {"owners": "platform", "severity": "low", "email": "platform@example.com"},
    {"owners": "finance", "slack_variable": "SLACK"},
    {"owners": "board", "email": "board@example.com"},
]


def later(shop, **time):
    with patch("drift_watch.orchestration.sensors.alerts.now", lambda: now() + timedelta(**time)):
        for request in shop.daemon.tick("drift_watch_alerts"):
            assert shop.daemon.execute(request, "drift_watch_alerts").success


def counts(inbox):
    return len(inbox.pager), len(inbox.slack), len(inbox.mail)


def recorded(shop):
    messages = json.loads(shop.command("alerts", "--json"))["messages"]
    return sorted((m["owner"], m["kind"], m["state"]) for m in messages)


@pytest.mark.stories
def test_ten_days_in_five_tables_are_one_incident_and_one_message_to_each_owner(shop, inbox):
    query = "select day, amount from revenue"
    shop.sql(f"create table ledger as {query}; create table export as from staged")
    more = [
        shop._model("ledger", "revenue", DAILY, query),
        shop._model("export", "staged", DAILY, "from staged"),
    ]
    five = ["orders", "staged", "revenue", "ledger", "export"]
    shop.start(dg.Definitions(more), watch=five, alerts={"routes": ROUTES}, rerun_checks=False)
    for number in range(10):
        shop.load(number, models=five[1:], euro="eur")
        if number in (0, 1, 5, 9):
            shop.build("monthly", partition="2025-02-01")
            shop.settle()

    incident = shop.incident()
    assert len({(s.asset, s.period.key) for s in (*incident.origin, *incident.downstream)}) == 50
    assert counts(inbox) == (1, 1, 1)
    [page], [slack], [mail] = inbox.pager, inbox.slack, inbox.mail
    assert (page["event_action"], page["routing_key"]) == ("trigger", "s3cret-key")
    assert (
        "revenue, 5 February: amount is 15,540 instead of 21,900 (29% too low);"
        in slack["blocks"][1]["text"]["text"]
    )
    assert "board: should monthly be restated?" in mail.get_body().get_content()
    assert [part.get_filename() for part in mail.iter_attachments()] == ["incident-1.html"]
    assert (
        "revenue, 10 periods from 5 February to 14 February: amount is 155,400 instead of"
        in shop.note()
    )

    shop.answer("not_defect")
    shop.settle()
    assert [(e["event_action"], e["dedup_key"]) for e in inbox.pager[1:]] == [
        ("resolve", page["dedup_key"])
    ]


@pytest.mark.stories
def test_an_overdue_answer_gets_one_reminder_unless_acknowledged_or_snoozed(shop, inbox):
    shop.start(alerts={"routes": ROUTES}).load(0, euro="eur")
    shop.settle()
    shop.command("incidents", "acknowledge", 1, "--name", "on call")
    later(shop, hours=23)
    assert [event["event_action"] for event in inbox.pager] == ["trigger", "acknowledge"]

    for days in (1.1, 2.2, 3.3):
        later(shop, days=days)
    assert counts(inbox) == (2, 2, 0)
    assert inbox.slack[1]["text"].startswith("An answer is overdue.")

    shop.command(
        "incidents", "snooze", 1, "--name", "on call", "--until", (now() + timedelta(7)).date()
    )
    later(shop, days=5)
    assert len(inbox.slack) == 2
    for days in (8, 10):
        later(shop, days=days)
    assert len(inbox.slack) == 3
    with pytest.raises(DriftWatchError, match="in the future"):
        shop.command("incidents", "snooze", 1, "--name", "on call", "--until", "2020-01-01")


@pytest.mark.stories
def test_low_severity_waits_for_one_digest_and_can_be_answered_in_bulk(shop, inbox):
    shop.start(alerts={"routes": ROUTES}).load(0, models=[], euro="eur")
    shop.load(1, models=[], factor=1.2)
    shop.settle()
    assert (len(shop.incidents()), counts(inbox)) == (2, (0, 0, 0))

    for days in (1, 1.01):
        later(shop, days=days)
    assert counts(inbox) == (0, 0, 1)
    assert inbox.mail[0]["Subject"] == "Drift digest for platform: 2 incidents of low severity"

    shop.build("staged", "revenue", partition=day(0))
    shop.settle()
    assert counts(inbox) == (1, 1, 1)  # it is published now, and so of high severity

    signed = ("--name", "on call", "--reason", "a test in the shop", "--json")
    with pytest.raises(DriftWatchError, match="no incident 3"):
        shop.command("review", "1,3", "one-off", *signed)
    answered = json.loads(shop.command("review", "all", "one-off", "--severity", "low", *signed))
    assert [(i["id"], i["state"]) for i in answered["incidents"]] == [(2, "settled")]


@pytest.mark.parametrize("status", [503, 307])
@pytest.mark.stories
def test_delivery_is_retried_after_a_restart_and_keeps_its_secrets(shop, inbox, status, capfd):
    inbox.status = status
    shop.start(alerts={"routes": ROUTES}).load(0, euro="eur")
    shop.build("monthly", partition="2025-02-01")
    assert all(run.success for run in shop.settle())
    later(shop, seconds=60)
    assert inbox.requests == 2  # the server asked for two minutes
    assert f"pending: the server answered {status}" in shop.command("alerts")

    inbox.status = 200
    shop.start(alerts={"routes": ROUTES})
    for minutes in (5, 10):
        later(shop, minutes=minutes)

    assert counts(inbox) == (1, 1, 1)
    stored = b"".join(file.read_bytes() for file in shop.folder.glob("store.db*"))
    assert b"s3cret" not in stored + "".join(capfd.readouterr()).encode()


@pytest.mark.stories
def test_shadow_mode_records_everything_and_sends_nothing(shop, inbox):
    shop.start(alerts={"routes": ROUTES, "shadow": True}).load(0, euro="eur")
    shop.settle()
    assert recorded(shop) == [("finance", "alert", "shadow"), ("platform", "alert", "shadow")]
    assert "140 rows instead of 200" in shop.command("alerts", "--incident", 1)

    shop.start(alerts={"routes": ROUTES})
    assert inbox.requests == 0

    later(shop, days=2)
    for reply in ("not_defect", "defect"):
        shop.answer(reply)
        later(shop, days=3)
    assert [event["event_action"] for event in inbox.pager] == ["trigger", "resolve", "trigger"]
    assert len(inbox.slack) == 2  # a reminder, and the news that it is open again


def test_a_branch_deployment_sends_nothing(shop, inbox, monkeypatch):
    monkeypatch.setenv("DRIFT_WATCH_BRANCH", "try")
    shop.start(alerts={"routes": ROUTES}).load(0, euro="eur")
    shop.settle()

    assert {state for *_, state in recorded(shop)} == {"shadow"}
    assert inbox.requests == 0


def test_each_route_can_be_tested(inbox, tmp_path):
    config = tmp_path / "drift_watch.yaml"
    config.write_text(json.dumps({"watch": "orders", "alerts": {"routes": ROUTES}}))

    assert run_command("alerts", "--test", "--config", config).count("sent") == 4
    assert [event["event_action"] for event in inbox.pager] == ["trigger", "resolve"]


def with_alerts_due(shop):
    shop.start().load(0, euro="eur")
    shop.settle()
    shop.wrap(
        shop.user_definitions(),
        watch="orders",
        platform_owner="platform",
        reports={"revenue": {"owner": "finance"}},
        alerts={"routes": ROUTES[:3]},
    )


def test_a_preview_of_the_sensor_sends_nothing_and_leaves_the_alerts_to_be_sent(shop, inbox):
    with_alerts_due(shop)

    assert len(shop.daemon.tick("drift_watch_alerts")) == 1
    assert (counts(inbox), recorded(shop)) == ((0, 0, 0), [])

    later(shop)
    assert counts(inbox) == (1, 1, 0)


def test_a_run_that_is_stuck_or_has_failed_delays_the_alerts_for_minutes_only(shop, monkeypatch):
    with_alerts_due(shop)
    [request] = shop.daemon.tick("drift_watch_alerts")

    for status in ("NOT_STARTED", "STARTING", "CANCELING", "CANCELED", "FAILURE"):
        shop.instance.add_run(
            dg.DagsterRun(runs.ALERTS_JOB, tags=request.tags, status=dg.DagsterRunStatus(status))
        )
        assert shop.daemon.tick("drift_watch_alerts") == []
        with monkeypatch.context() as clock:
            clock.setattr(runs, "now", lambda: now() + timedelta(minutes=6))
            assert len(shop.daemon.tick("drift_watch_alerts")) == 1
