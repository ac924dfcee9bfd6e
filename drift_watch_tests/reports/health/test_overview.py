"""The overview of tables and incidents, in Dagster and in a terminal."""

import json
from datetime import timedelta

import dagster as dg
import pytest

from drift_watch.core.periods import now
from drift_watch.monitoring.locations import LOCATIONS
from drift_watch.orchestration.sensors import main
from drift_watch_tests.small_shop import day, orders_sql

INCIDENTS = "drift_watch/incidents"
QUALITY = [{"table": "revenue", "indicator": "quality", "target": "95%"}]


def status(shop):
    return json.loads(shop.command("status", "--json"))


def statuses(shop):
    return {table["name"]: table["status"] for table in status(shop)["tables"]}


def test_an_incident_is_listed_until_it_is_settled_and_then_with_what_it_was_restated_to(shop):
    shop.start(watch=["orders", "revenue", "counts"])
    assert shop.shown(INCIDENTS)["summary"] == "No open incidents. Of 3 watched tables: 3 healthy."

    shop.load(0, euro="eur")
    shop.settle()

    damage = "revenue, 5 February: amount is 15,540 instead of 21,900 (29% too low)."
    shown, [incident] = shop.shown(INCIDENTS), status(shop)["incidents"]
    assert shown["open incidents"] == 1
    assert all(text in shown["incidents"] for text in (damage, "High severity", "[Answer]("))
    assert "from platform and finance" in shown["incidents"]
    assert incident["damage"].startswith(damage)
    assert incident["waiting_for"] == ["platform", "finance"]
    assert statuses(shop) == {"orders": "incident", "revenue": "affected", "counts": "healthy"}
    assert "15,540 instead of 21,900" in shop.evaluation("revenue", "exposure").description
    latest = status(shop)["tables"][0]["periods"][-1]
    assert latest == {"period": day(0), "status": "incident", "rows": 200}

    shop.answer("defect")
    shop.answer("restate", "revenue")
    shop.load(0)
    shop.settle()

    shown, [settled] = shop.shown(INCIDENTS), status(shop)["settled"]
    assert shown["open incidents"] == 0
    assert "amount was 15,540, restated to 21,900" in shown["incident 1 (settled)"]
    assert settled["seconds_to_settle"] >= 0
    assert set(statuses(shop).values()) == {"healthy"}
    assert status(shop)["tables"][1]["periods"][-1]["status"] == "settled"
    assert (
        "amount was 15,540 instead of 21,900"
        in shop.shown("drift_watch/corrections")["corrections"]
    )
    page = shop.command("incidents", "show", 1, "--html")
    assert "<b>amount was 15,540, restated to 21,900</b>" in page


def test_the_restated_figure_is_the_one_that_was_read_and_not_the_estimate(shop):
    shop.start().load(0, euro="eur")
    shop.settle()
    shop.answer("defect")
    shop.answer("restate", "revenue")

    shop.load(0, rows=210)
    shop.settle()

    [(total,)] = shop.sql(f"select sum(amount) from revenue where day = '{day(0)}'")
    assert f"amount was 15,540, restated to {total:,.0f};" in shop.note()
    assert total != 21_900


def test_the_reports_fill_at_the_first_start_and_then_only_when_they_change(shop):
    shop.start(commitments=QUALITY)
    names = ("incidents", "commitments", "corrections", "coverage", "metric_history", "backtest")

    def counts():
        return [len(shop.materializations(f"drift_watch/{name}")) for name in names]

    before = counts()
    assert all(before)
    assert not shop.materializations("drift_watch/rollouts")

    shop.wrap(shop.user_definitions(), **shop.settings).settle()
    assert counts() == before

    shop.command("corrections", "add", "revenue", day(-1), "--name", "finance", "--reason", "tax")
    shop.settle()
    assert shop.shown("drift_watch/corrections")["in all"] == 1


def test_a_report_that_can_have_nothing_in_it_is_not_defined(shop):
    keys = shop.start(reports=[]).definitions.resolve_asset_graph().get_all_asset_keys()

    ours = {key.path[-1] for key in keys if key.path[0] == "drift_watch"}
    assert ours == {"orders_profile", "incidents", "coverage", "metric_history", "backtest"}


def test_no_table_is_healthy_once_the_sensor_has_stopped(shop):
    shop.start()
    assert statuses(shop) == {"orders": "healthy"}

    with shop.store.write() as tx:
        [location] = LOCATIONS.find(tx)
        LOCATIONS.put(tx, location.model_copy(update={"seen_at": now() - timedelta(minutes=11)}))

    assert statuses(shop) == {"orders": "not_checked"}
    assert "has stopped" in shop.command("status")


def test_a_table_that_is_learning_says_what_it_lacks(shop):
    shop.sql(f"delete from orders where day < '{day(-4)}'")
    shop.start()

    assert statuses(shop) == {"orders": "learning"}
    said = shop.evaluation("orders", "drift").description
    assert said == "Learning: it has 3 earlier periods, and 7 are needed to compare with."


def test_a_long_history_is_not_called_too_little(shop):
    shop.start(history_days=20)
    shop.sql(f"insert into orders {orders_sql(day(60))}")
    shop.load(60, models=[])
    shop.settle()

    said = shop.evaluation("orders", "drift").description
    assert f"it has 0 periods in the 20 days before {day(60)}" in said


def test_a_day_with_a_confirmed_defect_is_not_kept(shop):
    target = [{"table": "revenue", "indicator": "quality", "target": "100%", "window": 200}]
    shop.start(commitments=target).load(0, euro="eur")
    shop.settle()
    said = shop.evaluation("revenue", "quality").description
    assert f"{day(0)} counts as kept, but incident 1 may show that it is wrong." in said

    shop.answer("defect")
    shop.settle()

    said = shop.evaluation("revenue", "quality").description
    assert shop.badge("revenue", "quality") == "ERROR"
    assert f"{day(0)}: it has the defect of incident 1, and has not been corrected." in said


def test_the_overview_is_not_green_while_the_sensor_fails(shop, monkeypatch):
    shop.start()
    healthy = shop.shown(INCIDENTS)

    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(main, "reconcile_all", lambda _: 1 / 0)
        shop.settle()

    assert shop.shown(INCIDENTS)["summary"].startswith("Not checked: the sensor")
    assert "tables" not in shop.shown(INCIDENTS)
    shop.settle()
    assert shop.shown(INCIDENTS) == healthy


def test_a_healthy_location_does_not_hide_the_incident_of_one_that_shares_its_asset(shop):
    shop.start()
    theirs = {"code location": "other", "open incidents": 1}
    key = dg.AssetKey.from_user_string(INCIDENTS)
    shop.instance.report_runless_asset_event(dg.AssetMaterialization(key, metadata=theirs))

    shop.load(0)
    shop.settle()

    assert shop.shown(INCIDENTS) == theirs


def test_the_damage_in_brief_is_that_of_the_worst_report_and_names_the_others(shop):
    shop.start(reports=["monthly", "revenue", "staged"]).load(0, factor=100)
    shop.build("monthly", partition="2025-02-01")
    shop.settle()

    damage = status(shop)["incidents"][0]["damage"]
    assert "(100 times too high)" in damage
    assert "monthly" in damage.partition("Also wrong")[2]


def test_a_rebuild_is_not_called_restated_until_it_is_verified(shop):
    shop.start().load(0, euro="eur")
    shop.settle()
    shop.answer("defect")
    shop.load(0, models=[])
    shop.settle()

    shop.build("staged", "revenue", partition=day(0))
    requests = shop.daemon.tick("drift_watch")

    assert "It has been rebuilt, but that is not verified." in shop.note()
    assert "restated to" not in shop.note()
    for request in requests:
        shop.daemon.execute(request, "drift_watch")
    shop.settle()
    assert "amount was 15,540, restated to 21,900" in shop.note()


def test_a_period_that_was_built_from_the_drift_is_not_green_though_it_looks_usual(shop):
    shop.start(watch=["orders", "revenue"]).load(0, euro="eur", rows=260)
    [profile] = shop.daemon.tick("drift_watch")
    shop.daemon.execute(profile, "drift_watch")
    assert statuses(shop) == {"orders": "checking", "revenue": "checking"}

    shop.settle()

    [revenue] = (table for table in status(shop)["tables"] if table["name"] == "revenue")
    assert revenue["periods"][-1] == {"period": day(0), "status": "incident", "rows": 182}
