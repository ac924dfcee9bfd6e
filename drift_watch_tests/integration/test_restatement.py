import json
from contextlib import suppress
from unittest.mock import patch

import dagster as dg
import pytest

from drift_watch import DriftWatchError
from drift_watch_tests.rebuilt_shop import RebuiltShop
from drift_watch_tests.small_shop import day, days_ago, orders_sql

pytestmark = pytest.mark.stories

FEBRUARY = "2025-02-01"


@pytest.fixture
def shop(shop, store_url):
    shop.store_url = store_url
    return shop


def drifted(shop, extra=None, **settings):
    """Two days drifted between two sound ones, and both reports have been published."""
    shop.start(extra, **settings)
    for number, euro in enumerate(["EUR", "eur", "eur", "EUR"]):
        shop.load(number, euro=euro)
    shop.build("monthly", partition=FEBRUARY)
    shop.settle()
    return shop


def mend(shop):
    shop.answer("defect")
    for number in (1, 2):
        shop.load(number, models=[])
    shop.settle()
    return len(shop.built())


def restate(shop):
    config = {"ops": {"restate": {"config": {"incident": 1, "name": "on call"}}}}
    return shop.daemon.launch("drift_watch_restate", config=config)


def actions(shop):
    plan = json.loads(shop.command("restate", 1, "--dry-run", "--json"))["plan"]
    return {item["asset"]: item["action"] for item in plan}


def corrections(shop):
    """Apart from that of the first build of February, which the history had only begun."""
    first, *later = json.loads(shop.command("corrections", "--json"))["corrections"]
    assert (first["partition"], first["how"]) == (FEBRUARY, "rebuild")
    return later


def test_exactly_the_affected_partitions_are_rebuilt_and_none_that_was_declined(shop):
    drifted(shop)
    refusal = restate(shop).failure_data_for_node("restate").error.message
    assert "has not yet confirmed that it is a defect" in refusal
    assert "No profile has confirmed yet that orders is fixed" in refusal
    before = mend(shop)
    assert actions(shop) == {"staged": "rebuild", "revenue": "unanswered", "monthly": "unanswered"}
    shop.answer("restate", "revenue")
    shop.answer("no_restate", "monthly")
    assert actions(shop) == {"staged": "rebuild", "revenue": "rebuild", "monthly": "declined"}
    assert (shop.settle(), shop.built(before)) == ([], [])

    assert restate(shop).success
    shop.settle()

    assert shop.built(before) == [(name, day(n)) for name in ("staged", "revenue") for n in (1, 2)]
    incident = shop.incident()
    assert (incident.state, incident.restatement.state) == ("settled", "done")
    assert [check.comparison.result for check in incident.verifications] == ["passed"] * 4
    assert [(c["asset"], c["partition"], c["estimate"]["rows"]) for c in corrections(shop)] == [
        ("revenue", day(n), {"now": 140, "repaired": 200}) for n in (1, 2)
    ]
    assert "140 rows instead of 200" in shop.command("corrections")


def test_it_resumes_where_it_was_killed(shop):
    before = mend(drifted(shop))
    shop.command(
        "review",
        1,
        "restate",
        "--report",
        "revenue",
        "--report",
        "monthly",
        "--name",
        "a",
        "--reason",
        "b",
    )
    shop.command("restate", 1, "--name", "on call")
    replace = shop._replace

    def killed(context, table, query):
        if (table, context.partition_key) == ("revenue", day(2)):
            raise KeyboardInterrupt
        replace(context, table, query)

    with (
        patch.object(shop, "_replace", killed),
        suppress(KeyboardInterrupt, dg.DagsterExecutionInterruptedError),
    ):
        shop.settle()
    shop.start()  # the daemon died too
    assert shop.built(before) == [("staged", day(1)), ("staged", day(2)), ("revenue", day(1))]
    assert f"has stopped: revenue {day(2)} was not fixed" in shop.note()

    shop.command("restate", 1, "--name", "on call")
    shop.settle()

    assert shop.built(before + 3) == [("revenue", day(2)), ("monthly", FEBRUARY)]
    assert (shop.incident().state, len(corrections(shop))) == ("settled", 3)
    assert shop.sql(f"select eur from monthly where day = '{FEBRUARY}'") == [(8 * 21900,)]


def test_no_report_is_rebuilt_from_a_table_whose_new_profile_is_unusual(shop):
    before = mend(drifted(shop))
    shop.answer("restate", "revenue")
    replace = shop._replace

    def halving(name):
        def build(context, table, query):
            replace(
                context, table, f"from ({query}) where amount < 110" if table == name else query
            )

        return patch.object(shop, "_replace", build)

    with halving("staged"):
        restate(shop)
        shop.settle()

    assert {name for name, _ in shop.built(before)} == {"staged"}
    assert "was rebuilt, but still shows drift" in shop.incident().restatement.problem

    before = len(shop.built())
    with halving("revenue"):
        restate(shop)
        shop.settle()
    assert [name for name, _ in shop.built(before)] == ["staged", "staged", "revenue"]
    shop.answer("no_restate", "monthly")
    assert (shop.incident().restatement.state, shop.incident().state) == ("stopped", "confirmed")

    shop.command("restate", 1, "--name", "on call", "--accept")
    shop.settle()
    assert (shop.incident().state, shop.built(before + 3)) == ("settled", [("revenue", day(2))])


def test_what_cannot_be_fixed_by_a_rebuild_is_named_and_a_decliner_is_warned(shop):
    @dg.asset(deps=["staged"])
    def summary() -> None: ...

    @dg.multi_asset(specs=[dg.AssetSpec("export", deps=["staged"]), dg.AssetSpec("other")])
    def together(): ...

    nightly = dg.ScheduleDefinition(name="nightly", cron_schedule="0 3 * * *", target=[summary])
    drifted(
        shop,
        dg.Definitions([summary, together], schedules=[nightly]),
        reports=["summary", "revenue", "monthly"],
    )
    shop.build("summary", "export", "other")
    mend(shop)
    signed = ("--name", "finance", "--reason", "closed")

    assert "its next build, by the schedule nightly, will restate it anyway" in shop.command(
        "review", 1, "no-restate", "--report", "summary", *signed
    )
    assert "Warning" not in shop.command("review", 1, "no-restate", "--report", "revenue", *signed)
    shop.answer("restate", "monthly")
    plan = shop.command("restate", 1, "--dry-run")
    assert f"Leave monthly {FEBRUARY}: it reads revenue, which is still affected." in plan
    assert "Leave export: the same Dagster step would also rebuild other" in plan


@pytest.mark.parametrize(("answer", "incidents"), [("not_defect", 1), ("one_off", 2)])
def test_a_new_level_is_the_baseline_but_a_one_off_is_not(shop, answer, incidents):
    shop.start().load(0, models=[], rows=400)
    shop.settle()
    assert shop.answer(answer).state == "settled"
    with pytest.raises(DriftWatchError, match="nothing to restate"):
        shop.command("restate", 1, "--name", "on call")

    shop.sql(f"insert into orders {orders_sql(day(1), days=30, rows=400)}")
    for number in range(1, 31):
        shop.instance.report_runless_asset_event(
            dg.AssetMaterialization("orders", partition=day(number))
        )
    shop.settle()

    assert len(shop.incidents()) == incidents


def test_a_rebuild_that_reads_a_source_is_weighed_only_after_the_source_is_read(tmp_path):
    with RebuiltShop(tmp_path) as shop:
        scale = f"update raw_orders set amount = amount * {{}} where ordered_at >= '{days_ago(1)}'"
        shop.start().load(1).sql(scale.format(100))
        shop.nightly()
        shop.sql(scale.format(0.01))
        shop.tick_schedule()
        shop.finish()
        shop.command("restate", 1, "--name", "on call")

        [request] = shop.daemon.tick("drift_watch_rebuilds")
        shop.daemon.execute(request, "drift_watch_rebuilds")
        shop.daemon.tick("drift_watch_rebuilds")
        shop.settle()

        assert (shop.incident().state, shop.incident().restatement.state) == ("settled", "done")
