"""Drift in one currency, which a model of another currency never reads."""

import re
from unittest.mock import patch

import pytest

from drift_watch_tests import small_shop
from drift_watch_tests.orchestration.loading.test_exposure_in_dagster import DOLLARS


def load(shop, number, where):
    orders = small_shop.orders_sql(small_shop.day(number))
    spoilt = f"select * replace (if({where}, 100, 1) * amount as amount) from ({orders})"
    with patch.object(small_shop, "orders_sql", return_value=spoilt):
        shop.load(number)
    shop.settle()


def verdict(shop):
    return shop.incident().trace.verdicts["dollars"].verdict


def test_a_model_of_another_segment_is_clear_until_the_drift_spreads(shop):
    load(shop.start(DOLLARS), 0, "currency = 'EUR'")

    assert verdict(shop) == "clear"
    assert shop.incident().trace.verdicts["revenue"].verdict != "clear"
    assert "All of the change is in rows where currency = `EUR`." in shop.note()
    assert "dollars: the profiles show that all of the drift is where currency" in shop.note()

    load(shop, 1, "true")
    assert verdict(shop) != "clear"
    assert "does not" not in shop.command("audit", "replay", "all")


@pytest.mark.stories
def test_a_segment_that_is_marked_as_sensitive_later_is_purged(shop):
    load(shop.start(DOLLARS), 0, "currency = 'EUR'")
    shop.start(DOLLARS, tables={"orders": {"columns": {"currency": {"sensitive": True}}}})

    with shop.store.read() as tx:
        tables = ("profiles", "incidents", "decisions", "walks", "messages")
        rows = (tx.connection.exec_driver_sql(f"select body from {name}") for name in tables)
        assert re.findall(".{0,80}EUR.{0,20}", "".join(b for r in rows for (b,) in r)) == []
    assert "does not" not in shop.command("audit", "replay", "all")


def test_segment_by_names_a_column_that_must_exist(shop):
    shop.start(tables={"orders": {"segment_by": "curency"}}).load(0)
    shop.settle()
    assert "Did you mean 'currency'?" in shop.evaluation("orders", "drift").description
