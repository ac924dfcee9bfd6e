import csv
import re
import sqlite3
from contextlib import closing
from datetime import date, timedelta
from pathlib import Path

import duckdb
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from drift_watch import DriftWatchError
from drift_watch.core.periods import GrainCalendar, now
from drift_watch.core.state.store import Store
from drift_watch.examples.shop import feeds
from drift_watch.monitoring.annotations import Annotation
from drift_watch.monitoring.metrics.daily import MetricKey
from drift_watch.monitoring.metrics.history import history_of, record_metrics
from drift_watch.monitoring.records import ProfileResult
from drift_watch.reports.backtests.scoring import backtest
from drift_watch.warehouse.profiling.profile import TableProfile
from drift_watch_tests.small_shop import outcome_of, run_command

MONDAY = date(2026, 1, 5)
BY_SQL = """
    with history as (
        select day::date as day, value from metric_history where metric = 'rows'
    ), earlier as (
        select own.day, own.value, other.value as past,
               row_number() over (partition by own.day order by other.day desc) as back
        from history own join history other
          on other.day < own.day and dayofweek(other.day) = dayofweek(own.day)
        where not list_contains($marked::date[], other.day)
          and own.day > (select max(day) from history) - $days::int
    )
    select day from earlier where back <= 8 and not list_contains($expected::date[], day)
    group by day, value having count(*) = 8 and abs(value - avg(past)) > $k * stddev_samp(past)
    order by day"""


def weekly(*values):
    return {MONDAY + timedelta(weeks=n): v for n, v in enumerate(values) if v is not None}


def written(path, header, rows):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([header.split(","), *rows])
    return path


def test_in_the_shop_annotating_turns_a_blind_threshold_into_one_that_catches_all(tmp_path):
    days = feeds.days(until=feeds.TAX_DAY + timedelta(1))
    history = written(tmp_path / "h.csv", "day,value", [(d, len(feeds.orders(d))) for d in days])
    command = (
        "backtest",
        "--history",
        history,
        "--annotations",
        Path(feeds.__file__).with_name("annotations.csv"),
    )

    _, result = outcome_of(*command)

    fitting = [score for score in result["plain"] if score["alerts"] <= result["budget"]]
    assert [(s["k"], s["incidents"] - s["caught"], s["incidents"]) for s in fitting] == [(4, 3, 4)]
    [best] = [score for score in result["annotated"] if score["k"] == result["recommended_k"]]
    assert (best["k"], best["caught"]) == (2.5, 4)
    assert best["alerts"] <= result["budget"]
    assert result["blocking_k"] > 2.5
    assert "warn: 2.5" in run_command(
        *command, "--table", "orders_raw", "--chart", tmp_path / "c.svg"
    )
    assert len(re.findall(r'y: [^"]*kind: incident caught', (tmp_path / "c.svg").read_text())) == 4


@settings(max_examples=25, deadline=None, derandomize=True, database=None)
@given(
    values=st.lists(
        st.one_of(st.none(), st.just(100), st.integers(0, 200), st.integers(90, 110)),
        min_size=120,
        max_size=200,
    ),
    marks=st.dictionaries(
        st.integers(0, 199), st.sampled_from(["expected", "incident"]), max_size=20
    ),
    k=st.sampled_from([0.71, 1.93, 2.57]),
    days=st.integers(20, 120),
)
def test_it_agrees_with_a_query_over_metric_history(tmp_path_factory, values, marks, k, days):
    file, last = tmp_path_factory.mktemp("store") / "s.db", len(values)
    times = {"since": now(), "read_at": now()}
    runs = [
        ProfileResult(
            asset="t",
            period=GrainCalendar().named(str(MONDAY + timedelta(n))),
            profile=TableProfile(rows=rows, columns={}),
            **times,
        )
        for n, rows in enumerate([*values, 100])
        if rows is not None
    ]
    with Store(f"sqlite:///{file}", "default").write() as tx:
        record_metrics(tx, "t", runs)
        history = history_of(tx, "t")[MetricKey(None, "rows")]
    marked = {MONDAY + timedelta(n): kind for n, kind in marks.items()}
    annotations = [Annotation(first=day, last=day, kind=kind) for day, kind in marked.items()]

    result = backtest(history, annotations, [k], days)

    with closing(sqlite3.connect(file)) as store, duckdb.connect() as db:
        db.register("metric_history", pd.read_sql("select * from metric_history", store))
        for [score], given_ in ((result.plain, {}), (result.annotated, marked)):
            expected = [day for day, kind in given_.items() if kind == "expected"]
            terms = {"marked": list(given_), "expected": expected, "k": k, "days": days}
            alerts = [day for (day,) in db.execute(BY_SQL, terms).fetchall()]
            assert list(score.days) == alerts
            assert score.caught == sum(marked.get(day) == "incident" for day in alerts)
    assert result.scorer.last == MONDAY + timedelta(last)


@pytest.mark.parametrize(
    ("values", "alerts"),
    [
        ([0.1] * 9, 0),
        ([0.1] * 8 + [0.1000001], 1),  # with no variance, any change
        ([5] * 7 + [500], 0),  # too few to score
        ([5, None, *[5] * 6, 500], 0),
        ([5, None, *[5] * 7, 500], 1),  # a missing day is passed over
        ([1e300, -1e300] * 4 + [1e300], 0),
    ],
)
def test_no_variance_and_missing_days(values, alerts):
    assert len(backtest(weekly(*values), [], [2]).plain[0].days) == alerts


def test_a_tie_goes_to_the_larger_k_and_none_may_fit():
    history = weekly(*[99, 101] * 4, 500)
    assert backtest(history, [], [3, 4, 2], budget=1).for_warnings.setting == 4
    assert backtest(history, [], budget=0).for_warnings is None


@pytest.mark.parametrize(
    ("history", "annotations", "message"),
    [
        ([(MONDAY, 1), (MONDAY, 2)], [], "2026-01-05 has two values"),
        ([(MONDAY, 1), ("2026-01-06", "many")], [], "'many' is not a number"),
        ([(MONDAY, 1), ("2026-02-30", 1)], [], "'2026-02-30' is not a day"),
        ([], [], "has no values"),
        ([(MONDAY, 1)], [(MONDAY, "incidnet", "")], "Did you mean 'incident'"),
        ([(MONDAY, 1)], [(MONDAY, "incident", ""), (MONDAY, "Expected", "")], "both expected and"),
    ],
)
def test_a_bad_file_is_refused(tmp_path, history, annotations, message):
    files = (
        written(tmp_path / "h.csv", "day,value", history),
        written(tmp_path / "a.csv", "day,kind,note", annotations),
    )
    with pytest.raises(DriftWatchError, match=message):
        run_command("backtest", "--history", files[0], "--annotations", files[1])
