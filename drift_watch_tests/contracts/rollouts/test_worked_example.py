"""The example of docs/rollouts.md, from an undescribed table to its retirement."""

import json
import sys
from collections import Counter
from datetime import UTC, datetime, timedelta

import dagster as dg
import duckdb
import pytest

from drift_watch import DriftWatchError
from drift_watch.core import periods
from drift_watch.examples.legacy.definitions import legacy_definitions
from drift_watch.examples.legacy.project import write_project
from drift_watch.examples.legacy.query_log import write_log
from drift_watch.orchestration.local_daemon import LocalDaemon
from drift_watch_tests.small_shop import Deployment, outcome_of, run_command

TABLE = "orders_legacy"
TODAY = datetime.now(UTC).date()
LOG = ("--query-log", "queries.csv", "--schema", "schema.sql")


class Legacy(Deployment):
    def __init__(self, folder, monkeypatch):
        write_project(folder, TODAY)
        super().__init__(folder)
        self.patch = monkeypatch
        monkeypatch.chdir(folder)

    def rollout(self, command, *words):
        sys.modules.pop("definitions", None)  # as each command would load it anew
        return outcome_of("rollout", command, TABLE, *words)

    def night(self, ago=1):
        self.definitions = legacy_definitions(self.folder)
        self.daemon = LocalDaemon(self.definitions, self.instance)
        result = self.daemon.launch("nightly", str(TODAY - timedelta(ago)))
        assert result.success
        return {
            (e.asset_key.path[-1], e.check_name): e for e in result.get_asset_check_evaluations()
        }

    def up_to_the_notice(self):
        self.rollout("describe", "--owner", "team:orders")
        self.rollout("inventory", *LOG)
        self.night()
        assert self.rollout("enforce", "--last", 3)[0] == 0
        for names, owner in (("*", "team:data"), ("bi/*", "team:bi"), ("audit*", "team:finance")):
            words = ("--owner", owner, "--contact", f"#{owner[5:]}")
            assert self.rollout("consumer", names, *words)[1]["recorded"]
        (self.folder / "orders_v2.odcs.yaml").rename(self.folder / "contracts/orders_v2.odcs.yaml")
        return self.rollout("announce", "--to", "orders_v2")[1]

    def on_day(self, number, moves):
        """The inventory is refreshed so many days into the notice."""

        class Later(datetime):
            @classmethod
            def now(cls, tz=None):
                return datetime.combine(TODAY + timedelta(number), datetime.min.time(), UTC)

        self.patch.setattr(periods, "datetime", Later)
        write_log(self.folder / "queries.csv", TODAY, TODAY + timedelta(number - 1), moves)
        return self.rollout("inventory", *LOG)[1]


@pytest.fixture
def legacy(tmp_path, monkeypatch):
    with Legacy(tmp_path, monkeypatch) as project:
        yield project


def test_the_log_shows_thirteen_readers_in_ninety_days_and_a_fourteenth_in_thirteen_months(legacy):
    recent, whole = (outcome_of("consumers", TABLE, *LOG, *w)[1] for w in (("--days", 90), ()))

    readers = {reader["name"]: reader for reader in whole["consumers"]}
    assert (len(recent["consumers"]), len(readers)) == (13, 14)
    assert readers.keys() - {r["name"] for r in recent["consumers"]} == {"audit_export"}
    assert (bool(recent["warnings"]), whole["warnings"]) == (True, [])
    assert Counter(r["kind"] for r in readers.values()) == {"job": 9, "dashboard": 3, "notebook": 2}
    assert sum(r["filters"].get("status") == ["canceled"] for r in readers.values()) == 5
    assert len(readers["audit_export"]["columns"]) == 23
    assert readers["svc_batch/picking"]["columns"] == ["order_id", "status", "warehouse"]
    assert (whole["writers"], whole["unparsed"]) == (["loader"], 5)


def test_it_is_described_warts_and_all_and_blocks_only_after_a_clean_replay(legacy):
    _, status = legacy.rollout("describe", "--owner", "team:orders")
    [(nulls,)] = legacy.sql(f"select avg((region is null)::int) from {TABLE}")
    assert status["next"] == "inventory"
    assert {
        "status spells one value as 'CANCELED', 'canceled' and 'cancelled'.",
        "amount_cents stores numbers as text.",
        f"region is null in {nulls:.0%} of rows.",
        "fax_number is always null.",
    } <= set(status["warts"])
    assert legacy.rollout("enforce", "--last", 1)[0] == 1
    legacy.rollout("inventory", *LOG)

    # A contract that forgets a wart warns, lets the load out, and is not allowed to block.
    contract = legacy.folder / "contracts/orders_legacy.odcs.yaml"
    whole = contract.read_text()
    contract.write_text(whole.replace("- CANCELED\n", "- other\n"))
    check = legacy.night()[TABLE, "drift_watch_contract"]
    assert (check.passed, check.severity.value) == (False, "WARN")
    assert legacy.sql(f"select count(*) from {TABLE} where created_at::date = today() - 1") == [
        (400,)
    ]
    code, status = legacy.rollout("enforce", "--last", 2)
    assert (code, status["mode"], len(status["blockers"])) == (1, "warn", 2)

    contract.write_text(whole)
    code, status = legacy.rollout("enforce", "--last", 2)
    assert (code, status["mode"], status["next"]) == (0, "block", "move")
    assert "need an owner" in status["blockers"][0]

    breaks = legacy.rollout("plan", "orders_v2.odcs.yaml")[1]["breaks"]
    now = " (now 'cancelled')"
    effects = [(b["consumer"], b["effect"]) for b in breaks if b["column"] == "status"]
    assert [pair for pair in effects if "filter" in pair[1]] == [
        (
            "analyst_1",
            loses := f"its filter on 'canceled' loses the rows that were 'canceled'{now}",
        ),
        (
            "audit_export",
            lets := f"its filter against 'canceled' lets in the rows that were 'canceled'{now}",
        ),
        ("bi/sales", lets),
        ("svc_batch/refunds", loses),
        ("svc_batch/revenue", lets),
    ]
    assert dict(effects).keys().isdisjoint({"churn_features", "svc_batch/picking"})
    assert [(b["column"], b["is_silent"]) for b in breaks if b["consumer"] == "crm_sync"] == [
        ("fax_number", False)
    ]


def test_retirement_is_refused_on_day_29_and_with_one_reader_left(legacy):
    names = [consumer["name"] for consumer in legacy.up_to_the_notice()["consumers"]]
    assert legacy.night()["orders_v2", "drift_watch_reconciled"].passed
    assert legacy.sql(
        "select typeof(min(amount_cents)), count(distinct status), count(region) from orders_v2"
    ) == [("BIGINT", 6, 400)]
    first = legacy.rollout("notices", "--out", "notices")[1]["notices"][0]
    notice = (legacy.folder / "notices/01-team-bi.md").read_text()
    assert first == {"owner": "team:bi", "markdown": notice, "file": "notices/01-team-bi.md"}
    assert "lets in the rows" in notice
    assert "audit" not in notice
    everyone = dict.fromkeys(names, TODAY + timedelta(10))

    def retire():
        return legacy.rollout("retire", "--name", "on call")

    assert {c["state"] for c in legacy.on_day(29, everyone)["consumers"]} == {"moved"}
    code, refusal = retire()
    assert (code, [r[:12] for r in refusal["reasons"]]) == (1, ["It is day 29"])

    legacy.on_day(30, everyone | {"bi/sales": TODAY + timedelta(34)})
    code, refusal = retire()
    assert (code, [r[:22] for r in refusal["reasons"]]) == (1, ["bi/sales has not moved"])

    status = legacy.on_day(45, everyone | {"bi/sales": TODAY + timedelta(34)})
    assert {c["name"]: c["owner"] for c in status["consumers"]}["bi/sales"] == "team:bi"
    code, done = retire()
    assert (code, done["statement"]) == (0, 'DROP TABLE "warehouse"."main"."orders_legacy";')
    assert legacy.sql(f"select count(*) from {TABLE}") == [(24_400,)]

    with (legacy.folder / "queries.csv").open("a") as log:
        log.write(
            f"{TODAY + timedelta(45)} 00:00:00,new,,from net_orders where customer_email='a@b.c'\n"
        )
    status = legacy.rollout("inventory", *LOG[:2])[1]  # the views are remembered
    assert "a@b.c" not in json.dumps(status)
    assert (status["retired_on"], status["blockers"][0][:11]) == (None, "new has not")


@pytest.mark.stories
def test_version_one_is_frozen_and_tables_that_disagree_block_retirement(legacy):
    legacy.up_to_the_notice()
    contract = legacy.folder / "contracts/orders_legacy.odcs.yaml"
    text = contract.read_text().replace("  properties:\n", "  properties:\n  - name: extra\n")
    contract.write_text(text.replace("1.0.0", "1.1.0"))
    assert "frozen" in legacy.night()[TABLE, "drift_watch_contract"].description
    with pytest.raises(DriftWatchError, match="was announced"):
        legacy.rollout("announce", "--to", "orders_v2")

    with duckdb.connect(legacy.database) as db:
        db.execute(f"update {TABLE} set amount_cents = '1' where order_id % 100 = 0")
    job = legacy.definitions.resolve_job_def("nightly")
    key = next(k for k in job.asset_layer.asset_graph.asset_check_keys if "reconciled" in k.name)
    only = job.get_subset(asset_selection=set(), asset_check_selection={key})
    tags = {"dagster/partition": str(TODAY - timedelta(1))}
    [check] = only.execute_in_process(
        instance=legacy.instance, tags=tags
    ).get_asset_check_evaluations()

    assert (check.passed, check.description) == (False, "amount_cents differs in 4 rows.")
    assert any("new data differ" in why for why in legacy.rollout("status")[1]["blockers"])


@pytest.mark.stories
def test_an_incident_names_the_dashboards_outside_dagster_and_dagster_shows_the_status(legacy):
    legacy.rollout("describe", "--owner", "team:orders")
    legacy.rollout("inventory", *LOG)
    run_command("rollout", "consumer", TABLE, "bi/*", "--owner", "team:bi")
    legacy.night()
    legacy.settle()

    day = TODAY - timedelta(1)
    legacy.sql(f"update {TABLE} set channel = upper(channel) where created_at::date = '{day}'")
    legacy.instance.report_runless_asset_event(dg.AssetMaterialization(TABLE, partition=str(day)))
    legacy.settle()

    [incident] = json.loads(run_command("incidents", "--json"))["incidents"]
    affected = {name for name, verdict in incident["verdicts"].items() if verdict != "clear"}
    assert affected == {"bi/sales", "search_index", "audit_export"}
    assert legacy.incident().reports == {"bi/sales": "team:bi"}
    assert "bi/sales" in legacy.note()

    result = legacy.daemon.launch("drift_watch_quality")
    events = {
        e.asset_key.path[-1]: e.materialization for e in result.get_asset_materialization_events()
    }
    assert "rollout enforce" in str(events["rollouts"].metadata)
