"""The JSON of the commands that work on a store or on definitions, and of the webhook."""

import runpy
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import dagster as dg
import duckdb
import pytest

from drift_watch_tests.incidents.alerts.servers import serving
from drift_watch_tests.released.pins import assert_kept, pinned
from drift_watch_tests.small_shop import day

SIGNED = "--name me --reason why"
LOG = "--query-log queries.csv --schema schema.sql"
PAGER = {"webhook_variable": "PAGER", "routing_key_variable": "PAGER_KEY"}
TABLES = pinned("tables")


def configure(store, deployment="default"):
    Path("drift_watch.yaml").write_text(f"watch: orders\nstore: {store}\ndeployment: {deployment}")


def assert_columns_kept(table, database):
    query = "select column_name from duckdb_columns() where schema_name || '.' || table_name = ?"
    with duckdb.connect(database) as db:
        columns = [name for (name,) in db.execute(query, [table]).fetchall()]
    assert_kept(f"the table {table}", TABLES[table], columns)


def test_incidents_and_their_answers(terminal, old_store):
    configure(old_store)

    terminal.json("incidents --all")
    terminal.json("incidents show 1")
    terminal.json("incidents acknowledge 2 --name me")
    terminal.json("incidents snooze 2 --name me --until 2099-03-20")
    terminal.json("incidents show 2")
    terminal.json(f"explain revenue {day(1)} --config drift_watch.yaml")
    terminal.json("impact amount --incident 2 --repair amount/100")
    terminal.json(f"review 2 defect {SIGNED}")
    terminal.json("restate 2 --dry-run")
    terminal.json(f"review 2 no-restate --report revenue {SIGNED}")
    terminal.json("restate 2 --dry-run")
    terminal.json("restate 1 --dry-run")
    terminal.json("incidents show 2")
    terminal.json(f"review all one-off {SIGNED}")
    terminal.json(f"review 2 not-defect {SIGNED}")
    terminal.json("incidents show 2")
    terminal.json("alerts")
    terminal.json("audit show all")
    terminal.json("audit replay all")
    Path("stricter.yaml").write_text("conflict: {high: 0.99, low: 0.5}")
    terminal.json("audit replay all --thresholds stricter.yaml")
    with closing(sqlite3.connect("old.db")) as db, db:
        db.execute("delete from decisions where id = 3")
    terminal.json("audit replay all", exits=1)

    terminal.assert_as_released("incidents")


def test_the_reports_on_quality(terminal, old_store):
    configure(old_store)
    stored = "--config drift_watch.yaml"

    terminal.json(f"commitments {stored} --as-of {day(3)}")
    terminal.json(f"commitments {stored} --as-of 2025-01-01")
    terminal.json(f"corrections add revenue {day(1)} {SIGNED} {stored}")
    terminal.json("corrections")
    terminal.json(f"coverage --incident 1 --ignore drift-watch {stored}")
    terminal.json(f"coverage {stored}")
    terminal.json(f"annotate orders {day(-1)} incident --note Outage")
    terminal.json("annotate")
    terminal.json("backtest --table orders")
    terminal.json("backtest --table orders --metric all")
    terminal.json("backtest --table orders --detector")
    terminal.json("prune --older-than 400")

    terminal.assert_as_released("quality")


def test_a_project_and_its_quarantine(terminal, project):
    job = runpy.run_path("definitions.py")["defs"].resolve_implicit_global_asset_job_def()
    for key in ("2026-01-01", "2026-01-02"):
        job.execute_in_process(partition_key=key, asset_selection=[dg.AssetKey("orders")])
    assert_columns_kept("drift_watch_quarantine.violations", "warehouse.duckdb")

    terminal.json("quarantine show 1")
    terminal.json(f"quarantine retry 1 {SIGNED}", exits=1)
    terminal.json(f"quarantine discard 2 {SIGNED}")
    terminal.json("quarantine")
    terminal.json(f"quarantine release 1 {SIGNED}")
    terminal.json("quarantine --all")
    terminal.json("doctor")
    terminal.json("dry-run")
    terminal.json("commitments --as-of 2099-01-01 --fail-on-miss", exits=1)
    terminal.json("explain orders 2026-01-01")
    contract = Path("orders.odcs.yaml")
    contract.write_text(contract.read_text().replace("1.0.0", "2.0.0").replace("Without", "With"))
    terminal.json("contract notices")
    Path("warehouse.duckdb").unlink()
    terminal.json("doctor", exits=1)
    terminal.json("init --force")

    terminal.assert_as_released("a project")


@pytest.mark.stories
def test_a_hold_its_alerts_and_the_copy_of_the_metric_history(terminal, shop, monkeypatch):
    configure(shop.store_url)
    with Path("drift_watch.yaml").open("a") as config:
        config.write(f"\nalerts: {{routes: [{PAGER}]}}")

    with serving(monkeypatch) as inbox:
        shop.start(
            tables={"orders": {"hold": True}},
            alerts={"routes": [PAGER]},
            metric_history={"keep_days": 36600, "copy_to_warehouse": True},
        )
        shop.load(0, euro="eur")
        shop.settle()
        terminal.json("incidents")
        terminal.json("incidents acknowledge 1 --name me")
        shop.settle()
        terminal.json("incidents release 1 --name me")
        terminal.json(f"review 1 one-off {SIGNED}")
        shop.settle()
        terminal.json("alerts")
        terminal.json("alerts --test")
    terminal.printed["webhook"] = inbox.pager
    quality = shop.definitions.resolve_job_def("drift_watch_quality")
    quality.execute_in_process(instance=shop.instance)

    terminal.assert_as_released("a hold")
    assert_columns_kept("quality.metric_history", shop.database)
    with closing(sqlite3.connect(shop.folder / "store.db")) as db:
        columns = [row[1] for row in db.execute("pragma table_info(metric_history)")]
        assert_kept("the store's metric_history", TABLES["metric_history"], columns)
        metrics = [name for (name,) in db.execute("select distinct metric from metric_history")]
    assert_kept("the metrics in metric_history", TABLES["metrics"], metrics)


@pytest.mark.examples
def test_a_rollout(terminal, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["legacy", "legacy"])
    runpy.run_module("drift_watch.examples.legacy", run_name="__main__")
    monkeypatch.chdir("legacy")

    terminal.json("rollout describe orders_legacy --owner team:orders")
    terminal.json(f"rollout inventory orders_legacy {LOG}")
    terminal.json("rollout consumer orders_legacy * --owner team:data --contact data")
    terminal.json("rollout status orders_legacy")
    with monkeypatch.context() as patch:
        patch.syspath_prepend(".")
        runpy.run_path("nightly.py")
    del sys.modules["definitions"]
    terminal.json("rollout enforce orders_legacy --last 1")
    terminal.json("rollout plan orders_legacy orders_v2.odcs.yaml")
    Path("orders_v2.odcs.yaml").rename("contracts/orders_v2.odcs.yaml")
    terminal.json("rollout announce orders_legacy --to orders_v2")
    terminal.json("rollout notices orders_legacy --out notices")
    terminal.json("rollout retire orders_legacy --name me", exits=1)
    terminal.json("rollout status orders_legacy")
    terminal.json("rollout status")

    terminal.assert_as_released("a rollout")


@pytest.mark.examples
def test_the_shop_demo(terminal, shop_demo):
    terminal.printed["demo"].append(shop_demo.printed)

    terminal.assert_as_released("the shop demo")


@pytest.mark.examples
def test_the_gate_demo(terminal, gate_demo):
    terminal.printed["demo"].append(gate_demo.printed)

    terminal.assert_as_released("the gate demo")
