"""A frame is profiled whatever the types of its columns."""

import uuid
from datetime import date, datetime, time, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from drift_watch.warehouse.adapters.duckdb import DuckDBAdapter
from drift_watch.warehouse.adapters.frames import readable
from drift_watch.warehouse.privacy.policy import Privacy
from drift_watch.warehouse.profiling.fingerprint import fingerprints
from drift_watch.warehouse.profiling.grouping import Grouping

pl = pytest.importorskip("polars")

DAYS = pd.Series(pd.to_datetime(["2026-01-30", "2026-02-01", None]))
NUMBERS = pd.Series([5.0, 50, None])
HALVES = pd.Index(["a\ud83d", "a\ud83e"], dtype=object)
PANDAS = {
    "period": (DAYS.dt.to_period("M"), "time"),
    "periods as objects": (DAYS.dt.to_period("M").astype(object), "text"),
    "cut": (pd.cut(NUMBERS, [0, 30, 100]), "text"),
    "interval": (pd.Series([pd.Interval(0, 1), pd.Interval(1, 2), None], dtype="interval"), "text"),
    "category of text": (pd.Series(["a", "b", None], dtype="category"), "text"),
    "category of numbers": (NUMBERS.astype("category"), "number"),
    "category of times": (DAYS.astype("category"), "time"),
    "sparse": (NUMBERS.astype(pd.SparseDtype(float)), "number"),
    "half floats": (NUMBERS.astype("float16"), "number"),
    "long floats": (NUMBERS.astype(np.longdouble), "number"),
    "complex": (pd.Series([1j, 2j, None], dtype=object), "text"),
    "nullable integers": (NUMBERS.astype("Int16"), "number"),
    "nullable booleans": (pd.Series([True, False, None], dtype="boolean"), "boolean"),
    "zoned": (DAYS.dt.tz_localize("Asia/Tokyo"), "time"),
    "zoned and not": (pd.Series([DAYS[0], DAYS[1].tz_localize("UTC"), None], dtype=object), "text"),
    "seconds": (DAYS.astype("datetime64[s]"), "time"),
    "durations": (DAYS - DAYS[0], "other"),
    "arrow text": (pd.Series(["a", "b", None], dtype=pd.ArrowDtype(pa.string())), "text"),
    "arrow lists": (pd.Series([[1], [], None], dtype=pd.ArrowDtype(pa.list_(pa.int8()))), "other"),
    "decimals": (pd.Series([Decimal("1.5"), Decimal(2), None]), "number"),
    "dates": (pd.Series([date(2026, 1, 1), date(2026, 1, 2), None]), "time"),
    "ids": (pd.Series([uuid.UUID(int=1), uuid.UUID(int=2), None]), "text"),
    "bytes": (pd.Series([b"\xff", b"a", None]), "other"),
    "lists": (pd.Series([[1], [2, 3], None]), "other"),
    "sets": (pd.Series([{1}, {2, 3}, None]), None),
    "dicts": (pd.Series([{"a": 1}, {"a": "x", "b": [1]}, None]), None),
    "half an emoji": (pd.Series([*HALVES, None], dtype=object), "text"),
    "half an emoji in text": (pd.Series([*HALVES, None], dtype="string[python]"), "text"),
    "half an emoji in a category": (pd.Categorical.from_codes([0, 1, -1], HALVES), "text"),
    "half an emoji in a list": (pd.Series([[HALVES[0]], [], None]), "text"),
    "mixed": (pd.Series([1, "a", None]), "text"),
    "objects": (pd.Series([range(1), range(2), None]), "text"),
}
POLARS = {
    "text": (pl.Series(["a", "b", None]), "text"),
    "category": (pl.Series(["a", "b", None], dtype=pl.Categorical), "text"),
    "enum": (pl.Series(["a", "b", None], dtype=pl.Enum(["a", "b"])), "text"),
    "wide integers": (pl.Series([1, 2, None], dtype=pl.Int128), "number"),
    "decimals": (pl.Series([Decimal("1.5"), Decimal(2), None]), "number"),
    "zoned": (pl.from_pandas(DAYS).dt.replace_time_zone("Asia/Tokyo"), "time"),
    "times of day": (pl.Series([time(1), time(2), None]), "other"),
    "durations": (pl.Series([timedelta(1), timedelta(2), None]), "other"),
    "lists of wide integers": (pl.Series([[1], [2], None], dtype=pl.List(pl.Int128)), "text"),
    "structs": (pl.Series([{"a": "x"}, {"a": "y"}, None]), "other"),
    "arrays": (pl.Series([[1, 2], [3, 4], None], dtype=pl.Array(pl.Int8, 2)), "other"),
    "objects": (pl.Series([range(1), range(2), None], dtype=pl.Object), "text"),
}


def profile_of(value):
    with DuckDBAdapter() as adapter:
        rows = adapter.register_exactly(readable(value))
        [fingerprint] = fingerprints(rows, Grouping(), ())
        profile = rows.profile_all(Privacy())
    assert fingerprint.rows == profile.rows
    return profile


@pytest.mark.parametrize(
    ("frame", "kind"),
    [
        *(
            pytest.param(pd.DataFrame({"x": c}), k, id=f"pandas {n}")
            for n, (c, k) in PANDAS.items()
        ),
        *(
            pytest.param(pl.DataFrame({"x": c}), k, id=f"polars {n}")
            for n, (c, k) in POLARS.items()
        ),
    ],
)
def test_a_column_of_any_type_keeps_its_values_and_its_nulls(frame, kind):
    column = profile_of(frame).columns["x"]

    assert column.nulls == 1
    assert column.kind == (kind or column.kind)
    assert column.distinct in (2, None)


def test_the_libraries_agree():
    data = {"n": [1.5, 2.5, None], "s": ["a", "a", "b"], "t": [datetime(2026, 1, 1)] * 3}
    frames = [pl.DataFrame(data), pl.LazyFrame(data), pa.table(data), pa.table(data).to_reader()]

    expected = profile_of(pd.DataFrame(data)).columns
    assert [profile_of(frame).columns for frame in frames] == [expected] * 4


def test_an_object_of_another_type_late_in_a_column_is_read():
    values = [[1]] * 5000 + ["late"]

    assert profile_of(pd.DataFrame({"x": values})).columns["x"].distinct == 2


def test_the_labels_of_an_aggregation_become_names():
    frame = pd.DataFrame({"month": DAYS.dt.to_period("M"), "amount": NUMBERS})

    profile = profile_of(frame.groupby("month").agg(["min", "max"]))

    assert list(profile.columns) == ["month", "amount_min", "amount_max"]
    assert profile.index == ("month",)


@pytest.mark.parametrize("value", [None, {"a": 1}, [1, 2], "text", np.zeros(3)])
def test_other_values_are_no_frames(value):
    assert readable(value) is None
