"""What must not be reported, or not as grave, or not with a cause that nothing shows."""

import holidays
import pytest

from drift_watch.monitoring.metrics.registry import gravity_of
from drift_watch_tests.monitoring.detection.histories import found, runs

NOISE = "(0.97 + hash(d) % 60 / 1000)"


@pytest.mark.parametrize(
    "growth",
    ["100 + 8 * d", "pow(1.04, d)", "100 + d * d / 10", "pow(1.04, d) * (1 + d % 7 % 2 / 5)"],
)
def test_steady_growth_is_not_creep(growth):
    assert found(runs(f"({growth}) * (1 + u) as balance", 130, "300")) == {}


def test_rows_that_come_in_groups_are_not_independent():
    order = "hash(d, i // 8, {})"
    columns = (
        f"'c' || ({order.format(1)} % 4) as channel, ({order.format(2)} % 40 = 0)::int as gift"
    )
    assert len([day for day in found(runs(columns, 150, "64")) if day >= 56]) <= 2


def test_a_level_needs_enough_values():
    assert found(runs("if(hash(d, i) % 400 = 0, 1 + (900 * u)::int, 0) as refund", 90, "60")) == {}


@pytest.mark.parametrize("stray", ["timestamp '1970-01-01'", "t + interval 40 day"])
def test_one_stray_timestamp_moves_nothing(stray):
    seen = f"if(d = 25 and i = 0, {stray}, t + to_minutes((1400 * u)::int))"
    assert found(runs(f"t::date as day, {seen} as seen", rows="40")) == {}


def test_a_business_calendar_is_inferred_from_the_first_closure():
    closed = "'2025-11-27', '2025-12-25', '2026-01-01', '2026-01-19'"
    shut = f"isodow(t) > 5 or t in ({closed}, '2026-02-04')"
    findings = found(runs("u", 160, f"if({shut}, 0, 30)"))
    assert {day: gravity_of(each[0]) for day, each in findings.items()} == {
        87: "minor",
        156: "severe",
    }


def test_a_holiday_at_a_weekend_does_not_make_a_market_a_machine():
    # In 2026, Boxing Day is the Saturday before a closure.
    england = [*holidays.country_holidays("GB", subdiv="ENG", years=range(2025, 2028))]
    shut = f"isodow(t) > 5 or t::date::text in {tuple(map(str, england))}"
    findings = found(runs("u", 490, f"if({shut}, 0, 30)"))
    assert {day: gravity_of(each[0]) for day, each in findings.items()} == {115: "minor"}


def test_where_empty_days_are_usual_they_are_no_news():
    findings = found(runs("u", 150, "if(hash(d, 5) % 9 = 0, 0, 6 + hash(d) % 20)"))
    assert [day for day in findings if day >= 56] == []


def test_columns_that_restate_the_date_are_quiet():
    columns = "strftime(t, '%Y-%m') as year_month, 'Q' || quarter(t) as q, week(t) as iso_week"
    assert found(runs(f"{columns}, date_trunc('month', t)::date as first_day", 140, "50")) == {}


def test_a_reported_spike_never_enters_a_young_baseline():
    assert list(found(runs("u", 30, f"300 * {NOISE} * if(d in (8, 11, 15), 3, 1)"))) == [8, 11, 15]


def test_a_spike_on_the_same_day_of_each_month_is_learnt():
    findings = found(runs("u", 170, f"300 * {NOISE} * if(day(t) = 15 or d = 160, 3, 1)"))
    assert [day for day in findings if day > 50] == [160]


def test_a_value_that_was_seen_long_ago_is_not_called_new():
    [finding] = found(runs("if(d in (2, 90) and u < 0.2, 'GBP', 'EUR') as currency", 91))[90]
    assert "`GBP`, rarely seen before" in finding.sentence


def test_a_renamed_column_is_no_swap():
    history = runs("if(d < 25, 9 + u, null) as old_name, if(d < 25, null, 9 + u) as new_name")
    assert [f.cause_code for f in found(history)[25]] == [None, None]


def test_fast_growth_is_no_other_unit():
    history = runs("(5 + u) * pow(3.2, greatest(d - 24, 0)) as cases", 34, "300")
    causes = {f.cause_code for each in found(history).values() for f in each}
    assert causes == {None}


def test_an_empty_weekday_is_news_though_quiet_weekends_are_often_empty():
    weekend = "if(hash(d) % 2 = 0, 0, 6)"
    rows = f"if(d = 120, 0, if(isodow(t) > 5, {weekend}, 25 + hash(d) % 9))"
    assert 120 in found(runs("u", 125, rows))


def test_one_row_with_several_new_signs_is_one_row():
    name = "if(d = 30 and i = 0, 'a-b[c]', 'name' || i % 3)"
    assert found(runs(f"{name} as name", 32, "20")) == {}


def test_a_day_that_lacks_its_last_hours_has_no_wrong_clock():
    history = runs("t + to_hours(i) as seen", 40, "if(d = 35, 18, 24)")
    assert [f.cause_code for f in found(history)[35] if f.metric == "clock"] == [None]


def test_zeros_are_not_an_unusual_size():
    [finding] = found(runs("i, if(d = 25 and u < 0.06, 0, 100 + 9 * u) as price"))[25]
    assert "unusually large or small" not in finding.sentence


def test_values_in_a_column_of_zeros_page_nobody():
    [finding] = found(runs("if(d = 25 and u < 0.4, 1, 0) * (i % 2) as waiting", rows="40"))[25]
    assert gravity_of(finding) == "minor"


def test_past_sales_and_outages_do_not_hide_a_loss_of_rows():
    factor = "case when d = 100 then 0.69 when d % 9 = 5 then [0.66, 1.5][1 + d % 2] else 1 end"
    history = runs("u", 101, f"(1000 + hash(d) % 30) * {factor}")
    assert [finding.metric for finding in found(history)[100]] == ["rows"]


def test_past_incidents_do_not_hide_the_next():
    history = runs("if(w < 0.06 and d >= 20 and d % 5 = 0, null, u) as x", 61)
    known = [
        each.model_copy(update={"set_aside": ("x",)}) if 20 <= d < 60 and d % 5 == 0 else each
        for d, each in enumerate(history)
    ]
    assert [finding.metric for finding in found(known)[60]] == ["null_share"]


def test_a_temperature_that_crosses_zero_has_no_flipped_sign():
    weather = "-12 * cos(d / 20) + hash(d) % 9 - 4 + 3 * u"
    findings = found(runs(f"round({weather}, 1) as temperature", 260, "24"))
    assert {f.metric for day in findings if day > 60 for f in findings[day]} <= {"mean"}
    assert not any(f.cause_code for each in findings.values() for f in each)


def test_fewer_nulls_in_every_segment_are_no_finding_of_more():
    x = "if(d in (20, 21, 22) or d = 12 and i % 3 = 0, null, u)"
    assert list(found(runs(f"'store ' || i % 3 as store, {x} as x", 40, "90"))) == [12, 20]
