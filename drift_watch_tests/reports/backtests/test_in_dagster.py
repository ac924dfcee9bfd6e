import json
from datetime import date

import pytest
import yaml

from drift_watch import DriftWatchError
from drift_watch_tests.small_shop import FIRST, SmallShop, day, orders_sql

FROM = 28  # the first day with eight weeks before it


def rows_on(number):
    return {3: 150, 5: 400, 9: 191, 12: 380}.get(number - FROM, 200 + number * 7 % 11)


@pytest.fixture
def shop(tmp_path):
    with SmallShop(tmp_path) as project:
        project.sql("delete from orders")
        for number in range(-35, FROM):
            project.sql(f"insert into orders {orders_sql(day(number), rows=rows_on(number))}")
        yield project


def backtest(shop, *options):
    return json.loads(shop.command("backtest", "--json", *options))


@pytest.mark.stories
def test_a_check_fires_on_just_the_days_that_the_backtest_names_and_blocks_on_fewer(shop):
    shop.start(tables={"orders": {"checks": [{"metric": "rows", "warn": 2.5, "block": 6}]}})
    shop.command("annotate", "orders", day(FROM + 5), "expected", "--note", "A sale")
    for number in range(FROM, FROM + 14):
        shop.load(number, models=["counts"], rows=rows_on(number))
    shop.settle()

    warn, block = backtest(shop, "--k", "2.5,6", "--days", 14)["annotated"]
    occurrences = [occurrence for incident in shop.incidents() for occurrence in incident.origin]
    assert sorted(s.period.key for s in occurrences) == warn["days"]
    assert warn["days"] == [day(FROM + n) for n in (3, 9, 12)]
    built = {partition for name, partition in shop.built() if name == "counts"}
    assert sorted({day(n) for n in range(FROM, FROM + 14)} - built) == block["days"] != warn["days"]
    assert "standard deviations from the" in shop.note()


@pytest.mark.stories
def test_answers_annotate_and_the_config_that_is_printed_loads(shop):
    shop.start()
    for number, feed in enumerate(({"rows": 100}, {"rows": 204}, {"rows": 600}), start=FROM):
        shop.load(number, models=[], **feed)
        shop.settle()
    shop.answer("defect")
    shop.answer("one_off", incident=2)

    listed = json.loads(shop.command("annotate", "--json"))["annotations"]
    assert [(a["first"], a["kind"]) for a in listed] == [
        (day(FROM), "incident"),
        (day(FROM + 2), "expected"),
    ]
    result = backtest(shop)
    assert [s["caught"] for s in result["annotated"]] == [1] * 4
    shop.start(**yaml.safe_load(result["config"]))

    every = backtest(shop, "--metric", "all")["metrics"]
    assert {m["metric"] for m in every if m["column"] == "amount"} >= {"mean", "null_share", "max"}
    assert {m["plain"][0]["incidents"] for m in every if m["column"] == "amount"} == {0}
    assert "mean_length" in shop.command("backtest", "--metric", "all")
    detector = backtest(shop, "--detector", "--days", 14)
    assert [(s["alerts"], s["caught"]) for s in detector["plain"]] == [(2, 1)] * 3
    assert (detector["annotated"][0]["alerts"], detector["recommended_sensitivity"]) == (1, "low")

    with pytest.raises(DriftWatchError, match="comes from an incident's answer"):
        shop.command("annotate", "--remove", listed[0]["id"])
    with pytest.raises(DriftWatchError, match="Did you mean 'mean of amount'"):
        backtest(shop, "--metric", "maen", "--column", "amount")


def test_the_review_reports_its_assets_and_copies_and_expires_the_history(shop):
    days_ago = (date.today() - FIRST).days
    shop.start(metric_history={"copy_to_warehouse": True, "keep_days": days_ago - 3})

    def review():
        result = shop.daemon.launch("drift_watch_quality")
        assert result.success
        events = (e.materialization for e in result.get_asset_materialization_events())
        [output] = (e for e in result.events_for_node("metric_history") if e.is_successful_output)
        counts = output.step_output_data.metadata
        return {event.asset_key.path[-1]: event.metadata for event in events}, counts

    assert set(review()[0]) == {"corrections", "metric_history", "backtest", "coverage"}
    shop.load(FROM - 1, models=[], rows=203)
    shop.settle()
    reported, counts = review()

    copied = "select count(*), count(distinct day), arg_max(value, day) from quality.metric_history"
    assert shop.sql(f"{copied} where metric = 'rows'") == [(60, 60, 203)]
    assert counts["rows copied"].value < 30
    for sheet in (reported["backtest"]["orders, rows"], reported["coverage"]["coverage"]):
        assert "| --- |" in sheet.value
        assert "data:image/svg+xml" in sheet.value


def test_a_check_needs_a_watched_daily_table(shop):
    with pytest.raises(DriftWatchError, match="split into days"):
        shop.start(watch="monthly", tables={"monthly": {"checks": [{"metric": "rows", "warn": 3}]}})
