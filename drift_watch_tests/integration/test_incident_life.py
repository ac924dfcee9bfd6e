import dagster as dg
import pytest

from drift_watch.warehouse.adapters.base import Relation
from drift_watch_tests.small_shop import DAILY, day


@pytest.fixture
def shop(shop, store_url):
    shop.store_url = store_url
    return shop


def jobs(results):
    return [result.dagster_run.job_name for result in results]


def test_history_is_profiled_in_one_run_and_opens_no_incident(shop):
    shop.sql("update orders set currency = 'eur' where day = '2025-01-30'")
    shop.wrap(shop.user_definitions(), watch="orders", tables={"orders": {"columns": ["amount"]}})

    assert len(shop.settle()) == 1

    assert shop.incidents() == []
    amounts = [e.asset_materialization for e in shop.materializations("drift_watch/orders/amount")]
    assert len(amounts) == 35
    assert amounts[-1].partition == day(-1)
    assert amounts[-1].metadata["mean"].value == 109.5


def test_a_healthy_partition_costs_one_run(shop):
    shop.start().load(0)
    assert shop.badge("orders", "drift") is None  # not evaluated yet, so no pass yet

    assert jobs(shop.settle()) == ["drift_watch_profile"]
    assert shop.badge("orders", "drift") == shop.badge("revenue", "exposure") == "passed"


def test_each_decision_is_an_op_round_by_round(shop):
    shop.start().load(0, euro="eur")

    [triage] = [r for r in shop.settle() if r.dagster_run.job_name == "drift_watch_triage"]

    assert [event.step_key for event in triage.get_step_success_events()] == [
        "scope",
        *(f"round_{n}_{step}" for n in (1, 2, 3) for step in ("evidence", "another_round")),
        "conflict",
        "record_incidents",
        "person_decides",
    ]
    evidence = [d for d in shop.decisions() if d.decision == "evidence"][1]
    assert evidence.slice["quote"]["text"] == "where currency in ('EUR', 'USD')"
    assert (evidence.decider, evidence.answer, evidence.action) == ("rule:parsed_use", 1, "accept")
    assert (evidence.thresholds.high, evidence.thresholds.low) == (0.85, 0.5)


def test_clear_assets_get_no_query_and_no_run(shop, monkeypatch):
    shop.start(rerun_checks=True).load(0, euro="eur")
    shop.checks_run.clear()
    profiled = []
    profile = Relation.profile

    def spy(relation, *arguments):
        profiled.append(relation.sql.rpartition(".")[2].strip('"'))
        return profile(relation, *arguments)

    monkeypatch.setattr(Relation, "profile", spy)
    runs = shop.settle()

    assert shop.incident().trace.verdicts["counts"].verdict == "clear"
    assert profiled == ["orders", "revenue", "staged"]
    assert shop.checks_run == [("revenue", day(0))]
    built = {e.asset_key.path[0] for run in runs for e in run.get_asset_materialization_events()}
    assert built <= {"drift_watch"}
    revenue = shop.incident().rechecks[1]
    assert revenue.comparison.detail == "rows: 140, which is 30% below the expected 200."
    assert revenue.checks["has_rows"].result == "passed"
    assert shop.badge("counts", "exposure") == "passed"


def test_a_report_published_after_the_triage_has_its_owner_asked(shop):
    shop.start().load(0, models=["staged"], euro="eur")
    shop.settle()
    assert shop.incident().state == "open"
    assert [r.asset for r in shop.incident().rechecks] == ["staged"]

    shop.build("revenue", partition=day(0))
    shop.settle()
    assert shop.incident().state == "waiting"
    assert [pending.owner for pending in shop.incident().pending_reviews] == ["platform", "finance"]

    shop.build("monthly", partition="2025-02-01")
    shop.settle()
    assert [pending.owner for pending in shop.incident().pending_reviews] == [
        "platform",
        "finance",
        "board",
    ]
    assert [d.action for d in shop.decisions() if d.decision == "person"] == [
        "accept",
        "ask",
        "ask",
    ]
    assert [(r.asset, r.is_done) for r in shop.incident().rechecks] == [
        ("staged", True),
        ("revenue", True),
        ("monthly", True),
    ]


def test_badges_stay_until_answered_fixed_and_rebuilt(shop):
    def standing():
        shop.settle()
        return (
            shop.incident().state,
            shop.badge("orders", "drift"),
            shop.badge("revenue", "exposure"),
        )

    shop.start().load(0, euro="eur")
    assert standing() == ("waiting", "ERROR", "ERROR")
    shop.load(1)
    assert shop.badge("orders", "drift") == "ERROR"  # from the step in the user's own run
    assert standing() == ("waiting", "ERROR", "ERROR")
    shop.answer("defect")
    shop.answer("restate", "revenue")
    assert standing() == ("confirmed", "ERROR", "ERROR")
    shop.load(0, models=["revenue"])  # rebuilt, but from a staging table that is still wrong
    assert standing() == ("confirmed", "ERROR", "ERROR")
    shop.build("staged", "revenue", partition=day(0))
    assert standing() == ("settled", "passed", "passed")


def test_an_owner_who_declines_needs_no_rebuild(shop):
    shop.start().load(0, euro="eur")
    shop.settle()
    shop.load(0, models=["staged"])
    shop.settle()

    assert shop.answer("defect").state == "waiting"
    assert shop.answer("no_restate", "revenue").state == "settled"


def test_not_a_defect_settles_it_and_becomes_normal(shop):
    shop.start().load(0, euro="CHF")
    shop.settle()
    config = {"incident": 1, "answer": "not-defect", "name": "on call", "reason": "new market"}
    assert shop.daemon.launch(
        "drift_watch_review", config={"ops": {"answer": {"config": config}}}
    ).success
    shop.load(1, euro="CHF")
    shop.settle()

    assert shop.incident().state == "settled"
    assert shop.badge("orders", "drift") == "passed"


def test_one_cause_is_one_incident_across_tables_and_days(shop):
    shop.start(watch=["orders", "revenue"])
    for number in (0, 1):
        shop.load(number, euro="eur")
        shop.settle()

    incident = shop.incident()
    assert [(s.asset, s.period.key) for s in (*incident.origin, *incident.downstream)] == [
        ("orders", day(0)),
        ("orders", day(1)),
        ("revenue", day(0)),
        ("revenue", day(1)),
    ]

    shop.load(2, euro="eur", factor=100)
    shop.settle()
    assert [(i.columns, len(i.origin)) for i in shop.incidents()] == [
        (["currency"], 3),
        (["amount"], 1),
    ]


def test_a_documented_sale_is_skipped_but_a_loss_on_that_day_is_not(shop):
    sale = {"name": "Sale", "from": day(0), "to": day(1), "direction": "up", "percent": [100, 300]}
    shop.start(patterns=[sale]).load(0, rows=560)
    shop.settle()
    assert shop.incidents() == []
    assert [(d.answer, d.action) for d in shop.decisions(None)] == [("explained", "skip")]

    shop.load(1, rows=130)
    shop.settle()
    assert (shop.decisions()[0].answer, shop.decisions()[0].action) == ("unexplained", "accept")
    assert shop.incident().trace.verdicts["counts"].quotes[0].use == "read"
    assert not [d for d in shop.decisions() if d.decision == "conflict"]


def test_a_meaning_conflict_turns_the_columns_badge_and_waits_for_a_person(shop):
    columns = {"amount": {"meaning": "In euros, excluding tax."}, "currency": {}}
    shop.start(tables={"orders": {"columns": columns}}).load(0, models=[], factor=1.2)
    shop.settle()

    assert shop.incident().state == "waiting"
    assert shop.badge("drift_watch/orders/amount", "meaning") == "ERROR"
    assert shop.badge("drift_watch/orders/currency", "meaning") == "WARN"  # undocumented


def test_dashboards_and_unreadable_logic_are_never_clear(shop):
    @dg.asset(
        deps=["staged"],
        partitions_def=DAILY,
        check_specs=[dg.AssetCheckSpec("inline", asset="opaque")],
    )
    def opaque() -> dg.MaterializeResult:
        return dg.MaterializeResult(check_results=[dg.AssetCheckResult(passed=True)])

    dashboard = dg.AssetSpec("dashboard", deps=["staged"], kinds={"dashboard"})
    export = dg.AssetSpec("export", deps=["staged"])
    shop.start(dg.Definitions([opaque, dashboard, export]), reports=["dashboard", "export"])
    shop.load(0, models=["staged", "opaque"], euro="eur")
    shop.settle()

    incident = shop.incident()
    assert {incident.trace.verdicts[n].verdict for n in ("opaque", "dashboard", "export")} == {
        "assumed"
    }
    published = {p.report: p.published for p in incident.asked}
    assert published["export"] == "unknown"
    assert published["dashboard"] == next(
        c.built_at for c in incident.affected_partitions if c.asset == "staged"
    )
    recheck = next(r for r in incident.rechecks if r.asset == "opaque")
    assert (recheck.comparison.result, recheck.checks["inline"].result) == ("not_checked", "passed")


def triage_by_hand(shop, **config):
    return shop.daemon.launch("drift_watch_triage", config={"ops": {"scope": {"config": config}}})


def test_a_person_can_triage_any_two_runs(shop):
    shop.sql(f"update orders set amount = amount * 2 where day >= '{day(-20)}'")
    shop.start()

    assert triage_by_hand(shop, table="orders", before=day(-9), after=day(-2)).success
    assert shop.incidents() == []
    assert triage_by_hand(shop, table="orders", before=day(-23), after=day(-2)).success
    shop.settle()

    assert (shop.incident().columns, shop.incident().state) == (["amount"], "open")
    scope = shop.decisions()[0].slice
    assert (scope["before"]["run"], scope["after"]["run"]) == (day(-23), day(-2))
    misspelt = triage_by_hand(shop, table="order", after=day(-2))
    assert "Did you mean 'orders'?" in misspelt.failure_data_for_node("scope").error.message
