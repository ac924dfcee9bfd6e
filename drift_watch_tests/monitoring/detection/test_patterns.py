import pytest
from pydantic import ValidationError

from drift_watch.core.periods import GrainCalendar
from drift_watch.monitoring.detection.calendar.patterns import Pattern
from drift_watch.monitoring.detection.calendar.suggest import suggested_patterns
from drift_watch_tests.monitoring.detection.histories import runs


def pattern(**when):
    return Pattern.model_validate({"name": "x", "direction": "up", "percent": [10, 20]} | when)


@pytest.mark.parametrize(
    ("when", "inside", "outside"),
    [
        ({"from": "2026-03-13", "to": "2026-03-15"}, "2026-03-15", "2027-03-15"),
        ({"from": "12-20", "to": "01-06"}, "2031-01-02", "2031-01-07"),
        ({"weekdays": ["Saturday", "sun"]}, "2026-03-14", "2026-03-13"),
        ({"month_days": -1}, "2028-02-29", "2028-02-28"),
        ({"holidays": True}, "2026-12-25", "2026-12-22"),
        ({"holidays": ["thanksgiving"]}, "2026-11-26", "2026-12-25"),
        ({"from": "06-01", "to": "08-31", "weekdays": "fri"}, "2026-07-10", "2026-09-11"),
    ],
)
def test_the_days_that_a_pattern_covers(when, inside, outside):
    covered = [
        pattern(**when).covers(GrainCalendar().named(day), "US") for day in (inside, outside)
    ]
    assert covered == [True, False]


@pytest.mark.parametrize(
    ("when", "message"),
    [
        ({}, "say when it applies"),
        ({"from": "13/03/2026"}, "write a date as"),
        ({"from": "2026-03-13", "to": "03-15"}, "both with a year"),
        ({"weekdays": ["satrday"]}, "Did you mean 'sat'"),
    ],
)
def test_a_pattern_that_makes_no_sense_is_refused(when, message):
    with pytest.raises(ValidationError, match=message):
        pattern(**when)


def test_patterns_are_suggested_from_history_as_config_that_loads():
    rows = """100 * if(isodow(t) = 7, 0.5, 1) * if(t = last_day(t), 1.6, 1)
        * if(strftime(t, '%m-%d') = '12-25', 0.3, 1)
        * if(strftime(t, '%m-%d') in ('09-16', '09-17'), 2, 1)"""

    configs = [each.as_config() for each in suggested_patterns(runs(periods=400, rows=rows), "US")]

    assert [Pattern.model_validate(config).as_config() for config in configs] == configs
    assert [{k: v for k, v in c.items() if k not in ("name", "percent")} for c in configs] == [
        {"weekdays": ["sun"], "direction": "down"},
        {"month_days": [-1], "direction": "up"},
        {"holidays": ["Christmas Day"], "direction": "down"},
        {"from": "09-16", "to": "09-17", "direction": "up"},
    ]
