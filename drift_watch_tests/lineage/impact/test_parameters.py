from datetime import UTC, datetime, timedelta

import duckdb
import pytest
import sqlglot

from drift_watch.core.periods import GrainCalendar, Window
from drift_watch.lineage.impact.parameters import PartitionParameters, read_unbounded
from drift_watch.lineage.impact.result import NotMeasuredError
from drift_watch.lineage.impact.statement import Statement

EVENTS = """create table events as
    select timestamp '2026-03-13' + to_minutes(30 * i) as seen, seen::date as day,
        seen::timestamptz as instant, seen::varchar as written, 'EUR' as currency
    from range(48 * 5) t(i)"""


def rows_where(condition, grain="day", zone="UTC"):
    """Of the periods that the 14th and the 15th of March fall in."""
    start = datetime(2026, 3, 14, tzinfo=UTC)
    periods = GrainCalendar(grain, zone).periods(Window(start=start, end=start + timedelta(2)))
    partitions = PartitionParameters(tuple(periods), {"seen", "day", "instant", "written"})
    statement = Statement(f"select seen from events where {condition}", "duckdb", partitions)
    with duckdb.connect() as db:
        db.execute(f"set TimeZone = 'UTC'; {EVENTS}")
        return db.execute(f"select count(*), min(seen)::varchar from ({statement.text})").fetchone()


@pytest.mark.parametrize(
    ("condition", "grain"),
    [
        ("day = $day", "day"),
        ("$day::date = seen::date", "day"),
        ("day >= $start and day < $stop", "day"),
        ("$window_end > instant and $window_start <= instant", "day"),
        ("written >= $start_date and written < $end_date", "day"),
        ("seen >= $day and seen < $day + interval 1 day", "day"),
    ],
)
def test_each_row_of_the_partitions_comes_once(condition, grain):
    assert rows_where(condition, grain) == (96, "2026-03-14 00:00:00")


@pytest.mark.parametrize(
    "condition",
    [
        "currency = $code",
        "day = $day and currency = $code",
        "day = $one or day = $other",
        "seen >= $start",
        "seen < $stop",
        "seen >= $start and seen < '2027-01-01'",
        "seen between $first and $last",
        "seen >= $start and seen <= $last",
        "seen >= $start - interval 6 day and seen < $stop",
        "seen >= $edge or day < $edge",
        "seen >= ? and seen < ?",
        "seen >= $month_start and seen < $stop",
        "seen >= $since and seen < $stop",
        "not (seen < $start or seen >= $stop)",
    ],
)
def test_a_parameter_whose_value_is_not_plain_is_never_guessed(condition):
    with pytest.raises(NotMeasuredError, match="takes parameters"):
        rows_where(condition)


def test_edges_outside_utc_could_be_instants_or_clock_times():
    with pytest.raises(NotMeasuredError, match="not in UTC"):
        rows_where("seen >= $start and seen < $stop", zone="Asia/Tokyo")
    assert rows_where("day = $day", zone="Asia/Tokyo")[0] == 144


def test_edges_within_a_day_are_not_held_against_dates_or_text():
    with pytest.raises(NotMeasuredError, match="not whole days"):
        rows_where("written >= $start and written < $stop", grain="hour")


@pytest.mark.parametrize(
    ("sql", "tables"),
    [
        ("select * from known where day = $day", set()),
        ("select (select sum(amount) from known) from known where day = $day", {"known"}),
        ("select 1 from known a join known b using (id) where a.day = $day", {"known"}),
    ],
)
def test_a_read_that_the_parameters_do_not_limit_is_known(sql, tables):
    assert read_unbounded(sqlglot.parse_one(sql, "duckdb")) == tables
