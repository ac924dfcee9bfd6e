"""The shop's `eur` incident, with its data in each warehouse."""

from datetime import timedelta

import dagster as dg
import pandas as pd

from drift_watch.examples.shop import assets, feeds
from drift_watch_tests.small_shop import Deployment
from drift_watch_tests.warehouse.adapters.backends import source_of

PAST = [feeds.SALE_DAY - timedelta(n) for n in range(100, 0, -1)]
MODELS = {
    "stg_orders": ["orders_raw"],
    "orders_curated": ["stg_orders", "exchange_rates"],
    "revenue_daily": ["orders_curated"],
    "basket_sizes": ["orders_raw"],
}


def query_of(name):
    """Postgres rounds only decimals, and does not group by ALL."""
    return assets.model_sql(name).replace("round(", "coalesce(").replace("by all", "by 1, 2")


def shop_on(backend):
    def model(name):
        sql = {"drift_watch/sql": query_of(name)}

        @dg.asset(name=name, deps=MODELS[name], metadata=sql)
        def build() -> None:
            backend.build(name, query_of(name))

        return build

    return dg.Definitions(list(map(model, MODELS)), resources={"warehouse": backend.resource})


def test_the_eur_release_is_found_traced_and_rechecked(backend, tmp_path):
    def load(table, feed, days):
        sent = pd.concat(map(feed, days))
        times = dict.fromkeys(sent.select_dtypes("datetime").columns, "datetime64[us]")
        backend.load(table, source_of("from sent", sent=sent.astype(times)))

    load("orders_raw", feeds.orders, [*PAST, feeds.SALE_DAY])
    load("exchange_rates", feeds.exchange_rates, [*PAST, feeds.SALE_DAY, feeds.EUR_DAY])
    times = {name: {"time_column": "day"} for name in MODELS}
    times["orders_raw"] = {"time_column": "created_at", "due_hours": 8760}
    with Deployment(tmp_path) as shop:
        if backend.dialect == "postgres":
            shop.store_url = backend.url  # beside the data, in a schema of its own
        shop.wrap(
            shop_on(backend),
            database=None,
            warehouse={
                "resource": "warehouse",
                "concurrency": 1 + (backend.dialect != "snowflake"),
            },
            watch="orders_raw",
            tables=times,
            reports=["revenue_daily"],
            patterns=[
                {"name": "Sale", "from": "2026-03-13", "direction": "up", "percent": [60, 140]}
            ],
        )
        shop.settle()
        load("orders_raw", feeds.orders, [feeds.EUR_DAY])
        shop.build(*MODELS)
        assert all(run.success for run in shop.settle())
        incident = shop.incident()

    assert (incident.table, incident.partition, incident.state) == (
        "orders_raw",
        "2026-03-14",
        "waiting",
    )
    assert [finding.sentence for finding in incident.findings] == [
        (
            "currency: 31% of rows are `eur`, not seen in the 101 periods before;"
            " `EUR` fell from 31% to 0%. Looks like a change of letter case."
        )
    ]
    assert {name: model.verdict for name, model in incident.trace.verdicts.items()} == {
        "basket_sizes": "clear",
        "stg_orders": "carries",
        "orders_curated": "exposed",
        "revenue_daily": "exposed",
    }
    results = {recheck.asset: recheck.comparison for recheck in incident.rechecks}
    assert {name: outcome.result for name, outcome in results.items()} == dict.fromkeys(
        ["stg_orders", "orders_curated", "revenue_daily"], "failed"
    )
    assert "31% below" in results["orders_curated"].detail
    [loss] = incident.impact.effects["orders_curated"].differences
    assert (loss.rows.now, loss.rows.repaired) == (2001, 2900)
    assert (
        round(incident.impact.effects["revenue_daily"].changed[0].measures["revenue"].now, -2)
        == 98_200
    )
    assert [join.values for step in incident.cause.steps for join in step.joins] == [("eur",)]
