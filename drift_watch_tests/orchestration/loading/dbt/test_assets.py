"""The dbt example, on real dbt-duckdb, from a manifest that was only parsed."""

import json
import shutil

import dagster as dg
import duckdb
import pytest

from drift_watch import with_drift_watch
from drift_watch.config.loading import load_config
from drift_watch.core.state import tasks
from drift_watch.examples.dbt.definitions import EXAMPLE
from drift_watch.incidents import records
from drift_watch.orchestration.context import wrapped_in
from drift_watch.orchestration.local_daemon import LocalDaemon
from drift_watch_tests.demos import as_json
from drift_watch_tests.small_shop import run_command

pytestmark = pytest.mark.examples


@pytest.fixture(scope="module")
def folder(dbt_demo, tmp_path_factory):
    return shutil.copytree(dbt_demo.folder, tmp_path_factory.mktemp("copy") / "dbt").parent


@pytest.fixture(scope="module")
def incidents(dbt_demo):
    return dbt_demo.printed["incidents"]


@pytest.fixture(scope="module")
def eur(incidents):
    return incidents[0]


def test_a_model_edit_is_one_incident_that_quotes_the_changed_line(incidents):
    [_, incident] = incidents
    [edit] = incident["cause"]["edits"]

    assert (incident["table"], incident["severity"]) == ("revenue_monthly", "high")
    assert [(line["sign"], line["file"], line["text"]) for line in edit["lines"]] == [
        ("-", "models/revenue_monthly.sql", "where status = 'paid'"),
        ("+", "models/revenue_monthly.sql", "where status is not null"),
    ]
    assert incident["impact"]["models"]["revenue_monthly"]["basis"] == "revision"


def test_it_gives_the_shops_verdicts_and_counts_the_dashboard_as_published(eur, folder):
    manifest = json.loads((folder / "dbt/target/manifest.json").read_text())
    assert not any(node.get("compiled_code") for node in manifest["nodes"].values())
    run_command("audit", "replay", "all", "--config", folder / "dbt/drift_watch.yaml")

    assert (eur["table"], eur["partition"], eur["state"]) == ("orders_raw", "2026-03-14", "waiting")
    assert {name: verdict for name, verdict in eur["verdicts"].items() if verdict != "clear"} == {
        "stg_orders": "carries",
        "orders_curated": "exposed",
        "revenue_daily": "exposed",
        "revenue_monthly": "exposed",
        "fraud_features": "exposed",
        "finance_dashboard": "assumed",
    }
    assert eur["verdicts"]["shipping_times"] == "clear"
    assert set(eur["published"]) == {"revenue_daily", "revenue_monthly", "finance_dashboard"}
    assert eur["evidence"]["orders_curated"][0]["use"] == "join"


def test_an_incremental_model_is_measured_as_its_full_refresh_would_be(eur):
    models = eur["impact"]["models"]
    assert models["orders_curated"]["rows"] == {"now": 2001, "repaired": 2900}
    assert models["revenue_daily"]["measures"]["orders"] == {"now": 1846, "repaired": 2682}
    assert models["revenue_monthly"]["changed"]
    assert eur["cause"]["steps"][0]["joins"][0]["values"] == ["eur"]


def dbt_runs(folder):
    files = (folder / "dbt/target").glob("*/run_results.json")
    return [
        [r["unique_id"].split(".")[::2] for r in json.loads(f.read_text())["results"]]
        for f in files
    ]


def test_a_recheck_takes_the_dbt_tests_results_from_the_build(eur, folder):
    checks = {n: o for recheck in eur["rechecks"] for n, o in recheck["checks"].items()}

    assert len(dbt_runs(folder)) == 2
    assert {name: outcome["result"] for name, outcome in checks.items()} == {
        "not_null_orders_curated_order_id": "passed",
        "not_null_revenue_daily_revenue": "passed",
        "unique_orders_curated_order_id": "passed",
    }
    assert all(outcome["detail"].endswith("not rerun") for outcome in checks.values())


def test_on_request_it_reruns_the_dbt_tests_of_an_affected_model_alone(eur, folder):
    home = folder / "dbt"
    config, written = home / "drift_watch.yaml", (home / "drift_watch.yaml").read_text()
    config.write_text(f"{written}\nrerun_checks: true\n")
    definitions = EXAMPLE.definitions(home)
    config.write_text(written)
    with load_config(config).open_store().write() as tx:
        tasks.enqueue(tx, tasks.Task(kind="rerun_checks", asset="orders_curated", incident=1))

    with dg.DagsterInstance.from_config(str(home)) as instance:
        assert [run.success for run in LocalDaemon(definitions, instance).settle()] == [True]

    assert sorted(min(dbt_runs(folder), key=len)) == [
        ["test", "not_null_orders_curated_order_id"],
        ["test", "unique_orders_curated_order_id"],
    ]


def test_a_job_on_a_dbt_selection_and_its_neighbors_selects_what_it_did(eur, folder):
    from dagster_dbt import build_dbt_asset_selection

    home = folder / "dbt"
    theirs = wrapped_in(EXAMPLE.definitions(home)).definitions
    models = build_dbt_asset_selection([theirs.assets[0]], "stg_orders")
    job = dg.define_asset_job("staging", models.required_multi_asset_neighbors())
    plain = dg.Definitions.merge(theirs, dg.Definitions(jobs=[job]))

    wrapped = with_drift_watch(plain, home / "drift_watch.yaml")

    keys = wrapped.resolve_job_def("staging").asset_layer.selected_asset_keys
    assert keys == {dg.AssetKey("stg_orders")}


def test_new_sql_is_evaluated_and_an_incremental_model_needs_a_full_refresh(
    eur, folder, monkeypatch
):
    home = folder / "dbt"

    def build():
        with dg.DagsterInstance.from_config(str(home)) as instance:
            daemon = LocalDaemon(EXAMPLE.definitions(home), instance)
            assert all(run.success for run in [daemon.launch("nightly"), *daemon.settle()])
        with load_config(home / "drift_watch.yaml").open_store().read() as tx:
            return records.load(tx, 1)

    model = home / "models/refund_rates.sql"
    model.write_text(model.read_text().replace("group by", "where currency = 'EUR'\ngroup by"))
    verdicts = build().trace.verdicts
    assert (verdicts["refund_rates"].verdict, verdicts["orders_curated"].verdict) == (
        "exposed",
    ) * 2

    staging = home / "models/stg_orders.sql"
    written = staging.read_text()
    staging.write_text(written.replace("currency,", "'USD' as currency,"))
    assert build().trace.verdicts == verdicts  # what the earlier SQL built is not undone
    staging.write_text(written)

    with duckdb.connect(home / "warehouse.duckdb") as db:
        db.execute("update orders_raw set currency = upper(currency)")
        db.execute("delete from orders_curated where day = '2026-03-14' and order_id % 3 = 0")
        db.execute("insert into orders_curated values (-1, '2026-03-15', 1, 'paid', 1)")
    left = {copy.asset for copy in build().to_rebuild}
    assert "orders_curated" in left  # it loads only its last day again
    assert left.isdisjoint({"orders_raw", "refund_rates"})  # its first build since counts
    plan = as_json("restate", 1, "--dry-run", "--config", home / "drift_watch.yaml")["plan"]
    assert (plan[0]["asset"], plan[0]["action"]) == ("orders_curated", "full_refresh")

    monkeypatch.setenv("DBT_FULL_REFRESH", "yes")
    mended = build()
    assert mended.to_rebuild == []
    assert mended.impact.effects["revenue_daily"].changed  # under the SQL that published it

    both = ["--report", "revenue_daily", "--report", "finance_dashboard"]
    who = ["--name", "finance", "--reason", "rebuilt", "--config", home / "drift_watch.yaml"]
    reviews = as_json("review", 1, "restate", *both, *who)["reviews"]
    assert [review["asset"] for review in reviews] == both[1::2]
