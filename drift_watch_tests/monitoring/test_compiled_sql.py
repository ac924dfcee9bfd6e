"""Declared SQL is stored without its values, and gets them back from the present SQL."""

import pytest

from drift_watch.lineage.code import Sql
from drift_watch.monitoring.compiled_sql import has_masks, with_values, without_values

BEFORE = "select amount * 0.84034, 'it''s' as word\nfrom orders\nwhere currency in ('EUR', 'USD')"


def sql(text):
    return Sql(text, "orders (SQL)", "duckdb")


def test_earlier_sql_can_be_run_again_if_the_edit_kept_its_values():
    saved = without_values(sql(BEFORE))
    assert "EUR" not in saved
    assert with_values(saved, sql(f"{BEFORE} and country = 'FR'")) == BEFORE


@pytest.mark.parametrize(("old", "new"), [("'EUR'", "'GBP'"), ("0.84034", "1"), ("'USD')", "'USD")])
def test_it_cannot_if_one_of_them_is_gone(old, new):
    assert has_masks(with_values(without_values(sql(BEFORE)), sql(BEFORE.replace(old, new))))
