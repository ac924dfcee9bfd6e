"""A frame comes out of the quarantine as it went in."""

from collections import OrderedDict
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from enum import StrEnum
from fractions import Fraction
from uuid import UUID
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest

from drift_watch import DriftWatchError, gated_asset
from drift_watch.contracts.gate import frames, quarantine
from drift_watch.warehouse.adapters.duckdb import DuckDBAdapter
from drift_watch_tests.contracts.writing import saved
from drift_watch_tests.warehouse.adapters.backends import Postgres

COLUMNS = {
    "mixed": [1, "1", None],
    "numbers": [1, 2.5, True],
    "long": [2**70, 1, None],
    "nulls": [float("nan"), pd.NA, (1, b"\xff")],
    "days": [date(2026, 3, 14), datetime(2026, 3, 14, tzinfo=UTC), pd.NaT],
    "times": [time(10), timedelta(-1, 2), pd.Timestamp("2026-03-14 00:00:00.000000001")],
    "zoned": [datetime(2025, 10, 26, 2, 30, fold=1, tzinfo=ZoneInfo("Europe/Berlin")), "x", None],
    "nested": [{"a": [Decimal("1.10")], 2: None}, {"b": {7}}, []],
    "numpy": [np.int32(1), np.array([0.1], "float32"), np.datetime64("2026-03-14")],
    "arrays": [np.fromiter([np.array([1]), np.array([2])], object), None, None],
    "ids": [UUID(int=1), UUID(int=2), None],
}


def spelt(frame):
    return repr((list(frame.index), {name: list(values) for name, values in frame.items()}))


@pytest.fixture(params=["duckdb", pytest.param("postgres", marks=pytest.mark.postgres)])
def adapter(request):
    is_local = request.param == "duckdb"
    with (
        DuckDBAdapter()
        if is_local
        else Postgres(request.getfixturevalue("new_database")()).adapter() as engine
    ):
        quarantine.prepare(engine)
        yield engine


def test_each_object_keeps_its_type(adapter, tmp_path):
    frame = pd.DataFrame(COLUMNS, index=["a", 2, 3.5], dtype=object)
    before, shape = spelt(frame), frames.Shape.of(frame)

    frames.keep_in_database(adapter, "batch", frame)
    frames.keep_in_file(tmp_path / "batch.parquet", frame)

    assert spelt(frames.from_database(adapter, "batch", shape)) == before == spelt(frame)
    assert spelt(frames.from_file(tmp_path / "batch.parquet", shape)) == before


def test_a_kind_of_dict_bytes_or_text_is_released_as_the_plain_value_that_it_equals(tmp_path):
    status = StrEnum("Status", {"PAID": "paid"})
    frame = pd.DataFrame({"a": [status.PAID, OrderedDict(n=1), bytearray(b"x"), memoryview(b"y")]})
    frames.keep_in_file(tmp_path / "batch.parquet", frame)

    released = frames.from_file(tmp_path / "batch.parquet", frames.Shape.of(frame))

    assert list(released["a"]) == ["paid", {"n": 1}, b"x", b"y"]


def test_an_object_that_was_not_kept_is_not_released_as_text(tmp_path):
    frame = pd.DataFrame({"share": [Fraction(1, 3)]})
    frames.keep_in_file(tmp_path / "batch.parquet", frame)

    with pytest.raises(DriftWatchError, match="objects of the type Fraction"):
        frames.from_file(tmp_path / "batch.parquet", frames.Shape.of(frame))


def test_a_batch_is_retried_once_its_bad_value_is_corrected(checkout):
    saved(checkout.contract, "{name: n, logicalType: integer}")

    @gated_asset(checkout.contract)
    def orders() -> pd.DataFrame:
        return pd.DataFrame({"n": [1, "x", 3]})

    checkout.start(orders).build("orders")
    [batch] = checkout.batches()
    checkout.sql(f"update {quarantine.SCHEMA}.{batch.table} set n = '2' where n = 'x'")

    assert checkout.act("retry", 1).state == "published"
    assert list(checkout.definitions.load_asset_value("orders").n) == [1, 2, 3]
