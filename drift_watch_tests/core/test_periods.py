from datetime import UTC, datetime, timedelta
from itertools import pairwise

import dagster as dg
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from drift_watch.core.periods import GrainCalendar, Window
from drift_watch.orchestration.partitions import PartitionCalendar

ZONES = ["UTC", "Europe/Berlin", "America/Santiago", "Asia/Kolkata"]


@settings(derandomize=True, max_examples=60, deadline=None)
@given(
    st.sampled_from(["hour", "day", "week", "month"]),
    st.sampled_from(ZONES),
    st.datetimes(datetime(2024, 1, 1), datetime(2026, 1, 1), timezones=st.just(UTC)),
)
def test_periods_cover_a_window_once_and_can_be_found_by_name(grain, zone, start):
    calendar, window = GrainCalendar(grain, zone), Window(start=start, end=start + timedelta(40))

    periods = calendar.periods(window)

    assert periods[0].start <= window.start < periods[0].end
    assert periods[-1].start < window.end <= periods[-1].end
    assert all(a.end == b.start for a, b in pairwise(periods))
    assert len({period.key for period in periods}) == len(periods)
    assert calendar.named(periods[-1].key) == periods[-1]


@pytest.mark.parametrize(
    "partitions",
    [
        dg.HourlyPartitionsDefinition(
            "2025-10-25-00:00", "2025-10-28-00:00", timezone="Europe/Berlin"
        ),
        dg.DailyPartitionsDefinition(
            "2025-03-20", "2025-04-09", timezone="Europe/Berlin", hour_offset=6
        ),
        dg.WeeklyPartitionsDefinition("2025-01-01", "2025-04-01"),
        dg.MonthlyPartitionsDefinition("2025-01", "2025-09", fmt="%Y-%m"),
    ],
)
def test_partitions_become_periods_under_dagsters_own_keys(partitions):
    calendar = PartitionCalendar(partitions)
    periods = calendar.periods(Window(start="2024-01-01T00:00Z", end="2026-01-01T00:00Z"))

    assert [period.key for period in periods] == partitions.get_partition_keys()
    assert [calendar.named(period.key) for period in periods] == periods
