"""The examples, through the installed command."""

import json
import shutil
import socket

import duckdb
import pytest

from drift_watch.examples.shop import assets, feeds
from drift_watch.examples.story import MARKER
from drift_watch_tests.demos import as_json, drift_watch

pytestmark = pytest.mark.examples


@pytest.fixture
def folder(shop_demo, tmp_path_factory):
    return shutil.copytree(shop_demo.folder, tmp_path_factory.mktemp("copy") / "shop").parent


@pytest.fixture
def shop(shop_demo):
    return shop_demo.printed


def test_the_eur_release_is_traced_to_the_published_report(shop):
    eur = shop["incidents"][0]

    assert (eur["table"], eur["partition"], eur["columns"]) == (
        "orders_raw",
        "2026-03-14",
        ["currency"],
    )
    assert (eur["state"], eur["rounds"], eur["published"]) == ("waiting", 3, ["revenue_daily"])
    assert {name: verdict for name, verdict in eur["verdicts"].items() if verdict != "clear"} == {
        "stg_orders": "carries",
        "orders_curated": "exposed",
        "revenue_daily": "exposed",
        "revenue_monthly": "exposed",
        "fraud_features": "exposed",
    }
    assert eur["verdicts"]["shipping_times"] == "clear"
    assert set(eur["rechecked"]) == {
        "stg_orders",
        "orders_curated",
        "revenue_daily",
        "fraud_features",
    }
    assert {recheck["comparison"]["result"] for recheck in eur["rechecks"]} == {"failed"}
    [loss] = [finding for finding in eur["findings"] if finding["metric"] == "rows"]
    assert (loss["table"], round(loss["observed"] / loss["expected"], 2)) == (
        "orders_curated",
        0.69,
    )


def test_the_loss_is_placed_in_the_join_and_equals_that_of_a_full_rebuild(shop, folder):
    eur = shop["incidents"][0]
    [step] = eur["cause"]["steps"]
    assert (step["asset"], step["arrival"], round(step["change"], 2)) == (
        "orders_curated",
        "on_time",
        -0.31,
    )
    assert [(j["joined"], j["keys"], j["values"]) for j in step["joins"]] == [
        ("exchange_rates", ["currency"], ["eur"])
    ]
    assert eur["severity"] == "high"

    db = duckdb.connect()
    db.execute(f"attach '{folder}/shop/warehouse.duckdb' as shop (read_only)")
    db.register("mended", feeds.orders(feeds.EUR_DAY, mended=True))
    db.execute("create table orders_raw as from mended")
    db.execute("create table exchange_rates as from shop.exchange_rates")
    for model in ("stg_orders", "orders_curated", "revenue_daily"):
        db.execute(f"create table {model} as {assets.model_sql(model)}")
    measured = eur["impact"]["models"]["revenue_daily"]["measures"]
    for side, table in (
        ("now", "shop.main.revenue_daily"),
        ("repaired", "memory.main.revenue_daily"),
    ):
        [rebuilt] = db.execute(
            f"select orders, revenue from {table} where day = '2026-03-14'"
        ).fetchall()
        assert (measured["orders"][side], measured["revenue"][side]) == pytest.approx(
            rebuilt, abs=0.005
        )
    in_python = eur["impact"]["models"]["fraud_features"]
    assert (in_python["changed"], in_python["basis"]) == (True, "baseline")


def test_tax_is_a_conflict_the_sale_is_skipped_and_all_eight_actions_are_taken(shop):
    _, tax = shop["incidents"]
    assert (tax["partition"], tax["conflicts"]) == ("2026-03-15", {"amount_cents": "unresolved"})
    assert {skip["partition"] for skip in shop["skipped"]} == {"2026-03-13"}

    taken = {d["action"] for each in shop["incidents"] + shop["skipped"] for d in each["decisions"]}
    assert taken == {"accept", "skip", "escalate", "retry", "unresolved", "continue", "stop", "ask"}


def test_with_only_freshness_checks_coverage_names_the_gaps_that_eur_passed(folder, tmp_path):
    (tmp_path / "only_fresh.py").write_text(f"""
from datetime import timedelta
from pathlib import Path
import dagster as dg
from drift_watch import with_drift_watch
from drift_watch.orchestration.context import wrapped_in
from drift_watch.examples.shop.definitions import shop_definitions

folder = Path({str(folder / "shop")!r})
shop = shop_definitions(folder)
own, daily = wrapped_in(shop).definitions, dg.FreshnessPolicy.time_window(timedelta(1))
fresh = dg.Definitions(own.assets, resources=own.resources).map_resolved_asset_specs(
    func=lambda spec: spec.replace_attributes(freshness_policy=daily)
)
defs = with_drift_watch(fresh, folder / "drift_watch.yaml")
""")
    found = as_json(
        "coverage",
        "--definitions",
        tmp_path / "only_fresh.py",
        "--ignore",
        "drift-watch",
        "--incident",
        1,
    )

    assert [(gap["asset"], gap["dimension"]) for gap in found["passed_through"]] == [
        ("orders_raw", "distribution"),
        ("orders_curated", "volume"),
    ]
    assert [gap["dimension"] for gap in found["gaps"] if gap["asset"] == "revenue_daily"] == [
        *("volume", "schema", "distribution")
    ]


def test_the_stored_history_backtests_as_its_file_does(folder):
    config, notes = folder / "shop/drift_watch.yaml", folder / "shop/annotations.csv"
    as_json("annotate", "orders_raw", "--file", notes, "--config", config)
    assert as_json("backtest", "--config", config)["recommended_k"] == 2.5


def test_every_incident_replays(shop, folder):
    result = as_json("audit", "replay", "all", "--config", folder / "shop/drift_watch.yaml")
    made = sum(len(each["decisions"]) for each in shop["incidents"] + shop["skipped"])
    assert (result["passed"], result["incidents"], result["decisions"]) == (True, 2, made)


def test_with_the_strong_model_unreachable_the_demo_ends_the_same(shop, tmp_path, monkeypatch):
    with socket.socket() as closed:  # bound, so that nothing else listens there
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("OPENAI_BASE_URL", f"http://127.0.0.1:{closed.getsockname()[1]}/v1")
        monkeypatch.setenv("OPENAI_API_KEY", "sk-s3cret")
        monkeypatch.setenv("DRIFT_WATCH_STRONG_MODEL", "openai-chat:any")
        done = drift_watch("demo", "--dir", tmp_path, "--json")

    incidents = json.loads(done.stdout)["incidents"]
    for key in ("partition", "state", "verdicts", "conflicts", "published"):
        assert [i[key] for i in incidents] == [i[key] for i in shop["incidents"]]
    strong = [d for i in incidents for d in i["decisions"] if d["tier"] == "strong"]
    assert {(d["decider"], d["answer"], d["assumed"]) for d in strong} == {
        ("model:openai-chat:any", None, True)
    }
    assert "s3cret" not in done.stdout + done.stderr
    assert not any(b"s3cret" in f.read_bytes() for f in tmp_path.rglob("*") if f.is_file())


def test_incidents_are_listed_shown_and_answered(folder):
    def run(*arguments):
        return drift_watch(*arguments, cwd=folder / "shop")

    assert "amount_cents" in run("incidents").stdout
    note = " ".join(run("incidents", "show", 1).stdout.split())
    assert "currency: 31% of rows are eur, not seen in the" in note
    assert "models/orders_curated.sql:8: join exchange_rates" in note

    signed = ("--name", "on call", "--reason", "prices are gross from now on")
    assert "Settled" in run("review", 2, "not-defect", *signed).stdout
    assert [i["id"] for i in json.loads(run("incidents", "--json").stdout)["incidents"]] == [1]

    for mistake, message in [
        (
            ("review", 1, "restate", "--report", "revenue_dayly", *signed),
            "Did you mean 'revenue_daily'",
        ),
        (("review", 1, "defect", "--name", " ", "--reason", "x"), "needs a name"),
        (("incidents", "show", 99), "There is no incident 99"),
        (("incidents", "--config", "nowhere.yaml"), "nowhere.yaml: cannot be read"),
    ]:
        done = run(*mistake)
        assert (done.returncode, done.stdout) == (2, "")
        assert message in done.stderr
        assert "Traceback" not in done.stderr


def test_the_blizzard_is_found_where_an_earlier_demo_ran(tmp_path):
    (earlier := tmp_path / "flights").mkdir()
    for name in (MARKER, "warehouse.duckdb", "left over"):
        (earlier / name).write_text("of an earlier demo")

    done = drift_watch("demo", "--example", "flights", "--dir", tmp_path)

    assert "flights, 2013-02-08" in " ".join(done.stdout.split()), done.stderr
    assert (earlier / MARKER).exists() and not (earlier / "left over").exists()
    config = ("--config", earlier / "drift_watch.yaml")
    replayed = as_json("audit", "replay", "all", *config)
    assert (replayed["passed"], replayed["incidents"]) == (True, 1)
    blizzard = as_json("incidents", "show", 1, *config)
    assert (blizzard["partition"], blizzard["cause"]["steps"]) == ("2013-02-08", [])
    assert {"dep_delay", "arr_delay"} <= set(blizzard["columns"])
    assert blizzard["verdicts"] == {
        "stg_flights": "carries",
        "late_departures": "exposed",
        "punctuality": "exposed",
        "carrier_league": "exposed",
        "route_schedule": "clear",
        "runway_slots": "clear",
    }


def test_with_a_gate_the_eur_batch_never_reaches_orders_curated(gate_demo):
    result = gate_demo.printed

    [held] = result["quarantine"]
    assert (held["partition"], held["violations"][0]["values"]) == ("2026-03-14", ["eur"])
    assert [i["conflicts"] for i in result["incidents"] if i["partition"] == "2026-03-15"] == [
        {"amount_cents": "unresolved"}
    ]
    with duckdb.connect(gate_demo.folder / "warehouse.duckdb", read_only=True) as db:
        days = db.sql("select distinct day::text from orders_curated where day > '2026-03-12'")
        assert sorted(days.fetchall()) == [("2026-03-13",), ("2026-03-15",)]


def test_the_demo_leaves_other_peoples_files_alone(tmp_path):
    (tmp_path / "shop").mkdir()
    (tmp_path / "shop" / "notes.txt").write_text("mine")

    assert drift_watch("demo", "--dir", tmp_path).returncode == 2
    assert (tmp_path / "shop" / "notes.txt").read_text() == "mine"
