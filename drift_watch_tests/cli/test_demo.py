"""The examples, through the installed command."""

import json
import subprocess
import sys

import pytest

pytestmark = pytest.mark.xdist_group("demo")  # they share one run of it


def drift_watch(*arguments, cwd=None):
    command = [sys.executable, "-m", "drift_watch.cli", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, cwd=cwd, check=False)


def as_json(*arguments):
    done = drift_watch(*arguments, "--json")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("demo")


@pytest.fixture(scope="module")
def shop(folder):
    return as_json("demo", "--dir", folder)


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


def test_tax_is_a_conflict_the_sale_is_skipped_and_all_eight_actions_are_taken(shop):
    _, tax = shop["incidents"]
    assert (tax["partition"], tax["conflicts"]) == ("2026-03-15", {"amount_cents": "unresolved"})
    assert {skip["partition"] for skip in shop["skipped"]} == {"2026-03-13"}

    taken = {d["action"] for each in shop["incidents"] + shop["skipped"] for d in each["decisions"]}
    assert taken == {"accept", "skip", "escalate", "retry", "unresolved", "continue", "stop", "ask"}


def test_incidents_are_listed_shown_and_answered(shop, folder):
    def run(*arguments):
        return drift_watch(*arguments, cwd=folder / "shop")

    assert "amount_cents" in run("incidents").stdout
    note = " ".join(run("incidents", "show", 1).stdout.split())
    assert "currency: 31% of rows are eur, never seen before; EUR fell from 31% to 0%." in note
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


def test_the_blizzard_is_found_and_the_demo_can_be_run_twice(folder):
    first = drift_watch("demo", "--example", "flights", "--dir", folder)
    [blizzard] = as_json("demo", "--example", "flights", "--dir", folder)["incidents"]

    assert "flights, 2013-02-08" in " ".join(first.stdout.split())
    assert blizzard["partition"] == "2013-02-08"
    assert {"dep_delay", "arr_delay"} <= set(blizzard["columns"])
    assert blizzard["verdicts"] == {
        "stg_flights": "carries",
        "late_departures": "exposed",
        "punctuality": "exposed",
        "carrier_league": "exposed",
        "route_schedule": "clear",
        "runway_slots": "clear",
    }


def test_the_demo_leaves_other_peoples_files_alone(tmp_path):
    (tmp_path / "shop").mkdir()
    (tmp_path / "shop" / "notes.txt").write_text("mine")

    assert drift_watch("demo", "--dir", tmp_path).returncode == 2
    assert (tmp_path / "shop" / "notes.txt").read_text() == "mine"
