import math
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from drift_watch.monitoring.detection.detect import compare_tables, evaluate, evaluate_all
from drift_watch.monitoring.detection.finding import EVERY_KIND, Arrival, Tuning
from drift_watch.warehouse.privacy.policy import Privacy
from drift_watch_tests.monitoring.detection.histories import found, runs

CURRENCY = "case when u < 0.31 then 'EUR' else 'USD' end"
AMOUNT = "round(exp(3 + 2 * w), 2)"
TIME = "t + to_minutes((480 + 600 * u)::int)"


def on_last_day(usual, fault):
    return f"case when d = 28 then {fault} else {usual} end as x"


@pytest.mark.parametrize(
    ("usual", "fault", "metric", "words"),
    [
        (
            CURRENCY,
            f"replace({CURRENCY}, 'EUR', 'eur')",
            "new_values",
            "Looks like a change of letter case.",
        ),
        (
            CURRENCY,
            f"if(w < 0.1, {CURRENCY} || ' ', {CURRENCY})",
            "new_values",
            "padding with spaces",
        ),
        (CURRENCY, "if(u < 0.8, 'EUR', 'USD')", "value_mix", "`EUR` rose from 31%"),
        (
            "'a'",
            "if(i < 400, null, 'a')",
            "null_share",
            "40% of rows are null (usually 0%)",
        ),
        (
            f"if(u < 0.1, null, {AMOUNT})",
            f"if(u < 0.1, 0, {AMOUNT})",
            "null_share",
            "`0` in place of nulls",
        ),
        (AMOUNT, f"{AMOUNT} * 100", "mean", "a change of unit, with values multiplied by 100"),
        (AMOUNT, f"{AMOUNT} * if(u < 0.05, 100, 1)", "mean", "times the usual"),
        (AMOUNT, f"round({AMOUNT} * 1.2, 2)", "mean", "above the usual"),
        (AMOUNT, f"{AMOUNT} * if(u < 0.1, -1, 1)", "negative_share", "a flipped sign"),
        (AMOUNT, f"if(u < 0.1, 'nan'::double, {AMOUNT})", "not_finite_share", "NaN or infinite"),
        ("d * 1000 + i", "11111", "distinct_share", "of values are duplicates"),
        ("1.1 + hash(d) % 9 / 1000", "110.4", "mean", "multiplied by 100"),
        ("'N' || (1000 + i)", "'N-' || (1000 + i)", "format", "shaped like `A-9`"),
        (AMOUNT, f"{AMOUNT} + 0.000001", "format", "of rows have five or more decimals"),
        (
            f"strftime({TIME}, '%Y-%m-%d %H:%M:%S')",
            f"strftime({TIME}, '%Y-%m-%dT%H:%M:%SZ')",
            "format",
            "the format YYYY-MM-DDThh:mm:ssZ instead of the usual YYYY-MM-DD hh:mm:ss.",
        ),
        (TIME, f"{TIME} + interval 5 hour", "clock", "a clock or time zone that is 5 h ahead"),
    ],
)
def test_a_fault_is_found_on_its_day_alone_and_explained(usual, fault, metric, words):
    findings = found(runs(f"i, {on_last_day(usual, fault)}"))

    assert list(findings) == [28]
    first = findings[28][0]
    assert (first.column, first.metric) == ("x", metric)
    assert words in first.sentence
    assert first.is_unusual
    assert all(map(math.isfinite, (first.size, first.low, first.high, first.expected)))


def test_the_eur_sentence():
    fault = on_last_day("if(i < 310, 'EUR', 'USD')", "if(i < 310, 'eur', 'USD')")
    assert found(runs(fault))[28][0].sentence == (
        "x: 31% of rows are `eur`, not seen in the 28 periods before; `EUR` fell from 31% to 0%."
        " Looks like a change of letter case."
    )


def test_a_change_of_unit_is_given_one_factor():
    sentence = found(runs(on_last_day(AMOUNT, f"{AMOUNT} * 97")))[28][0].sentence
    assert "multiplied by 100" in sentence
    assert "times" not in sentence


def test_a_ratio_to_a_count_is_said_per_item():
    orders = "(100 + hash(d) % 200)"
    history = runs(f"{orders} as orders, {orders} * if(d = 50, 60, 50) as revenue", 51, "1")
    sentences = [finding.sentence for finding in found(history)[50]]
    assert "revenue: 60 per order (usually 50)." in sentences


def test_swapped_columns_name_each_other():
    a, b = "(10 * u)::int", "(1000 * w)::int"
    findings = found(runs(f"if(d = 28, {b}, {a}) as a, if(d = 28, {a}, {b}) as b"))[28]
    assert [(f.column, f.cause) for f in findings] == [
        ("a", "a swap with b"),
        ("b", "a swap with a"),
    ]


def test_a_column_that_leaves_its_companion_is_found_within_its_own_range():
    weather = "(10 + hash(d) % 20 + u)"
    history = runs(
        f"round({weather}, 1) as air, round({weather} * if(d = 50, 1.4, 1.1), 1) as feels", 51, "24"
    )
    assert {(n, f.metric) for n, findings in found(history).items() for f in findings} == {
        (50, "relation")
    }


@pytest.mark.parametrize(
    ("options", "metric", "words"),
    [
        ({"rows": "if(d = 28, 690, 1000)"}, "rows", "690, which is 31% below the expected 1,000"),
        ({"rows": "if(d = 28, 0, 1000)"}, "rows", "none arrived"),
        (
            {"columns": "md5(if(d = 28, i % 900, i)::text) as x"},
            "duplicate_share",
            "10% are duplicates",
        ),
    ],
)
def test_lost_missing_and_replayed_rows(options, metric, words):
    [finding] = found(runs(**{"columns": "u as x"} | options))[28]
    assert (finding.column, finding.metric) == (None, metric)
    assert words in finding.sentence


def test_columns_that_come_go_or_change_type_are_reported_once():
    history = runs("1 as a, 1 as b")[:20] + runs("'one' as a, 1 as c")[20:]
    assert {n: [f.sentence for f in findings] for n, findings in found(history).items()} == {
        20: [
            "a: its type changed from number to text.",
            "b: the column is gone.",
            "c: the column is new.",
        ]
    }


def test_timestamps_that_become_dates_are_retyped_only_if_they_had_a_time_of_day():
    def retyped(time):
        history = (
            runs(f"timestamp '2025-01-01 {time}' as x")[:20] + runs("date '2025-01-01' as x")[20:]
        )
        return [f.sentence for findings in found(history).values() for f in findings]

    assert retyped("00:00:00") == []
    assert retyped("09:00:00") == ["x: its type changed from timestamp to date."]


def test_a_history_with_no_spread_is_quiet():
    assert found(runs("'a' as flag")) == {}


def test_two_days_are_learning_and_not_steady():
    assert [j.status for j in evaluate_all(runs(periods=2, rows="100 + 30 * d"))] == [
        "learning"
    ] * 2


def test_the_day_under_test_is_not_in_its_own_baseline():
    [finding] = found(runs(periods=8, rows="[100, 102, 98, 101, 99, 100, 100, 125][d + 1]"))[7]
    assert (finding.metric, finding.expected) == ("rows", 100)


def test_a_tiny_shift_in_many_rows_and_an_id_that_counts_up_are_no_findings():
    columns = "d * 1000000 + i as order_id, 1000 + i / 10000 + if(d = 28, 0.3, 0) as x"
    assert found(runs(columns, rows="1000000")) == {}


def test_one_odd_row_in_a_tiny_period_is_chance():
    name = "if(i = 0 and d % 14 = 0, 'Mr. ', 'Ann ') || chr(65 + i::int) || repeat('a', d::int + 1)"
    history = runs(f"{name} as customer_name", rows="if(d = 28, 2, 20)")
    assert [f for f in found(history).get(28, ()) if f.column] == []


def test_a_value_is_named_as_new_and_as_gone():
    two, three = "if(i < 500, 'a', 'b')", "if(i < 400, 'a', if(i < 700, 'b', 'c'))"
    [new], [gone] = (found(runs(on_last_day(*pair)))[28] for pair in ((two, three), (three, two)))
    assert [(f.metric, f.value) for f in (new, gone)] == [("new_values", "c"), ("gone_values", "c")]


def test_an_open_day_is_not_evaluated_on_volume_until_it_closes():
    *earlier, today = runs(rows="if(d = 28, 250, 1000)")
    while_open = evaluate(today.model_copy(update={"complete": False}), earlier)
    assert (while_open.findings, while_open.shows_healthy(None)) == ((), False)
    assert evaluate(today, earlier).findings[0].metric == "rows"


NOISE = "(0.98 + hash(d) % 40 / 1000)"


@pytest.mark.parametrize(
    ("grain", "periods", "rows"),
    [
        ("day", 70, "[300, 320, 310, 330, 400, 90, 0][d % 7 + 1]"),
        ("day", 90, "200 * pow(1.02, d)"),
        ("day", 70, "2 + hash(d) % 7"),
        ("hour", 24 * 21, "(30 + 250 * sin(pi() * hour(t) / 24)) * if(isodow(t) > 5, 0.9, 1)"),
        ("week", 30, "500 + 10 * d"),
        ("month", 20, "20 * day(last_day(t))"),
    ],
    ids=["weekdays", "trend", "small", "hours", "weeks", "months"],
)
def test_the_calendar_and_trends_are_not_drift_but_a_loss_among_them_is(grain, periods, rows):
    columns = f"{CURRENCY} as currency, {AMOUNT} as amount, year(t) as year"
    columns += ", t + to_minutes((50 * u)::int) as seen"
    assert found(runs(columns, periods, f"({rows}) * {NOISE}", grain)) == {}
    if "hash" not in rows:
        loss = periods - 10
        assert list(
            found(runs(columns, periods, f"({rows}) * {NOISE} * if(d = {loss}, 0.6, 1)", grain))
        ) == [loss]


def test_month_ends_are_learnt():
    assert list(found(runs("u", 130, f"300 * {NOISE} * if(t = last_day(t), 2, 1)"))) == [29]


def test_public_holidays_are_expected_given_a_country():
    history = runs("u", 120, f"300 * {NOISE} * if(t in ('2025-11-27', '2025-12-25'), 0.5, 1)")
    assert [list(found(history, country=c)) for c in ("JP", "GB", "US")] == [[87, 115], [87], []]


def test_a_lasting_change_is_reported_once():
    history = runs(
        f"{AMOUNT} * if(d >= 40, 100, 1) as x, if(d >= 50 and u < 0.2, 'new', 'old') as y", 110
    )
    assert {n: [f.column for f in findings] for n, findings in found(history).items()} == {
        40: ["x"],
        50: ["y"],
    }


def test_a_second_new_value_is_not_taken_for_the_first():
    history = runs("if(d >= 22 and u < 0.1, 'eur', if(d >= 23 and u > 0.9, 'BOGUS', 'EUR')) as x")
    assert list(found(history)) == [22, 23]


def test_a_long_outage_is_reported_once_and_does_not_hide_the_next():
    assert list(found(runs("u", 100, "if(d between 20 and 60 or d = 95, 0, 100)"))) == [20, 95]


def test_a_column_of_nulls_has_no_type_to_change():
    history = runs("null::int as x")[:28] + runs("if(i = 0, 'a', null) as x")[28:]
    assert found(history) == {}


def test_an_incident_does_not_hide_the_next():
    history = runs(
        "if(u < case d when 30 then 0.9 when 38 then 0.8 when 46 then 0.05 end, null, 1) as x", 50
    )
    assert list(found(history)) == [30, 38, 46]


def test_a_drift_that_is_set_aside_is_found_each_day_for_its_incident():
    history = runs(f"{AMOUNT} * if(d >= 28, 100, 1) as x", 60)
    aside = [
        run.model_copy(update={"set_aside": ("x",) * (n >= 28)}) for n, run in enumerate(history)
    ]
    assert list(found(aside)) == list(range(28, 60))


def test_slow_creep_is_found_once_against_a_run_from_before_it():
    history = runs("round((100 + 10 * u) * (1 + 0.007 * greatest(d - 60, 0)), 2) as x", 95, "100")
    [(day, [creep])] = found(history).items()
    assert 70 < day < 85
    assert creep.creep_from <= history[60].period.key


def test_sensitivity_and_muting():
    history = runs(on_last_day("1", "if(u < 0.2, null, 1)"), rows="if(d = 28, 850, 1000)")

    def columns(**tuning):
        return [finding.column for finding in found(history, **tuning).get(28, ())]

    assert columns() == ["x"]
    assert columns(sensitivity="high") == [None, "x"]
    assert columns(sensitivity="high", muted=frozenset({"volume"})) == ["x"]
    assert columns(muted_by_column={"x": EVERY_KIND}) == []


def test_a_sensitive_columns_drift_is_found_and_its_values_are_not_shown():
    history = runs(
        on_last_day(CURRENCY, "if(u < 0.3, 'JPY', 'USD')"), privacy=Privacy({"x": True}, b"k")
    )
    [finding] = found(history)[28]
    assert finding.metric == "new_values"
    assert not any(code in finding.model_dump_json() for code in ("JPY", "EUR", "USD", "`"))


def test_rows_that_come_late_are_evaluated_against_the_same_age():
    def first_look(share):
        *earlier, today = runs("u", rows=f"1000 * {NOISE} * if(d = 28, {share}, 1)")
        curves = [
            run.model_copy(
                update={"arrivals": (Arrival(hours=2, rows=round(0.8 * run.profile.rows)),)}
            )
            for run in earlier
        ]
        arrival = Arrival(hours=2.5, rows=today.profile.rows)
        return evaluate(
            today.model_copy(update={"complete": False, "arrivals": (arrival,)}), curves
        ).findings

    assert first_look(0.8) == ()
    assert "so far, which is 3" in first_look(0.8 * 0.69)[0].sentence
    assert "none arrived" in first_look(0)[0].sentence


EVERYTHING = f"""d * 5000 + i as id, {CURRENCY} as currency, {AMOUNT} as amount, {TIME} as seen,
    md5(u::text) as token, (300 * w)::int as n"""


@pytest.mark.parametrize("rows", ["5", "60", "3000"])
def test_two_tables_from_one_source_do_not_differ(rows):
    profiles = [run.profile for run in runs(EVERYTHING, 8, rows)]
    assert [compare_tables(a, b, Tuning()) for a, b in pairwise(profiles)] == [()] * 7


def test_two_tables_that_differ():
    columns = f"if(d = 1, lower({CURRENCY}), {CURRENCY}) as c, {AMOUNT} * (1 + 99 * d) as a, u"
    before, after = (run.profile for run in runs(columns, 2, "1000 - 310 * d"))
    assert [f.column for f in compare_tables(before, after, Tuning())] == [None, "c", "a"]


@pytest.fixture(scope="module")
def eventful():
    columns = f"""if(hash(d) % 9 = 0, lower({CURRENCY}), {CURRENCY}) as c, if(d > 50, null, w) as y,
        {AMOUNT} * (1 + d / 100) as a, {AMOUNT} * if(d % 23 = 0, 3, 2) as b, {TIME} as seen"""
    history = runs(columns, 100, f"300 * {NOISE} * (hash(d) % 17 > 0)::int")
    return history, evaluate_all(history, Tuning(country="US"))


@settings(derandomize=True, max_examples=12, deadline=None)
@given(cut=st.integers(1, 99))
def test_no_evaluation_depends_on_a_later_run(eventful, cut):
    history, evaluations = eventful
    assert evaluate_all(history[:cut], Tuning(country="US")) == evaluations[:cut]


@pytest.mark.parametrize("seed", range(8))
def test_a_third_of_a_flat_volume_is_found_however_the_weekdays_fall(seed):
    rows = f"case when d = 40 then 690 else 950 + hash(d, {seed}) % 100 end"
    assert {n: [f.metric for f in fs] for n, fs in found(runs(periods=41, rows=rows)).items()} == {
        40: ["rows"]
    }


def test_a_column_whose_values_have_only_just_begun_to_be_kept_is_still_examined():
    """A growing table's text is mostly distinct at first, and so is kept as hashes."""
    country = "['France', 'Spain', 'Italy', 'Peru', 'Chile', 'Kenya'][i % 6 + 1]"
    history = runs(on_last_day(country, f"lower({country})"), rows="if(d < 25, 11, 60)")
    assert [run.profile.columns["x"].sensitive for run in history[24:26]] == [True, False]
    assert [(f.column, f.metric) for f in found(history)[28] if f.column] == [("x", "format")]


@pytest.mark.parametrize(
    ("last", "metrics"), [("null", []), ("if(u < 0.6, 'none', null)", ["new_values"])]
)
def test_the_ids_of_a_half_day_are_no_new_values_unless_one_takes_over(last, metrics):
    ids = f"coalesce(if(d = 40, {last}, null), md5(d || '-' || i // 6)) as session"
    history = runs(ids, periods=41, rows="if(d = 40, 600, 1200)")

    assert [f.metric for f in found(history).get(40, ()) if f.kind == "values"][:1] == metrics


FEW_VALUES = "10 + floor(40 * u) + if(d = 119 and i < 15, 0.5, 0)"
BOTH_SIGNS = "(10 + 20 * u) * if(i % 100 < if(d = 119, 9, 11), -1, 1)"


@pytest.mark.parametrize("weekday", [FEW_VALUES, BOTH_SIGNS], ids=["few values", "both signs"])
@pytest.mark.parametrize(("factor", "days"), [(1, []), (3, [119])])
def test_a_figure_that_only_weekends_had_is_compared_with_its_own_weekday(weekday, factor, days):
    """The last day is the first Monday on which the figure is steady enough to be judged."""
    amount = f"if(d % 7 > 4, 100 + 200 * u, {weekday}) * if(d = 119, {factor}, 1)"
    findings = found(runs(f"{amount} as x", periods=120))

    assert [day for day in findings if day > 28] == days
