"""Faults in one segment, between columns, inside values, and data that is old."""

import pytest

from drift_watch.monitoring.detection.detect import evaluate_all
from drift_watch_tests.monitoring.detection.histories import found, runs

STORE = "['north', 'south', 'east', 'west', 'harbour', 'airport'][1 + (hash(i, d, 3) % 6)::int]"
MILES = "round(5 + 20 * u, 1)"
IN_HARBOUR = f"d = 30 and {STORE} = 'harbour'"
HARBOUR = (("store", "harbour"),)


def trips(miles=MILES, store=STORE, periods=34, **more):
    return runs(f"{store} as store, {miles} as distance", periods, **{"rows": "1500"} | more)


def test_healthy_segments_are_quiet():
    assert found(trips(periods=120)) == {}


def test_one_store_of_six_sends_half_its_rows():
    history = trips(where=f"not ({IN_HARBOUR} and w < 0.5)")
    [(day, [finding])] = found(history).items()
    assert (day, finding.metric, finding.segment) == (30, "segment_rows", HARBOUR)
    assert finding.is_confined


def test_a_store_that_stops_is_lost_rows_and_all_in_that_store():
    findings = found(trips(where=f"not ({IN_HARBOUR})"))[30]
    assert [(f.column, f.segment, f.is_confined) for f in findings] == [
        (None, HARBOUR, True),
        ("store", HARBOUR, True),
    ]


def test_a_store_that_loses_its_rows_again_and_again():
    is_lost = f"d >= 30 and d % 10 = 0 and {STORE} = 'harbour' and w < 0.9"
    assert list(found(trips(where=f"not ({is_lost})", periods=71))) == [30, 40, 50, 60, 70]


def test_rows_that_move_to_another_store_are_not_lost():
    findings = found(trips(store=f"if({IN_HARBOUR}, 'north', {STORE})"))[30]
    assert [(f.column, f.is_confined) for f in findings] == [("store", False)]


def test_one_store_in_kilometres():
    [(day, [finding])] = found(trips(f"{MILES} * if({IN_HARBOUR}, 1.609, 1)")).items()
    assert (day, finding.column, finding.segment) == (30, "distance", HARBOUR)
    assert finding.is_confined


@pytest.mark.parametrize(
    ("elsewhere", "words"),
    [(0, "All of the change is in rows where store = `harbour`."), (0.06, "Most of the change is")],
)
def test_a_finding_on_the_whole_table_says_where_it_is(elsewhere, words):
    [finding] = found(trips(f"if({IN_HARBOUR} or d = 30 and w < {elsewhere}, null, {MILES})"))[30]
    assert (finding.metric, finding.is_confined) == ("null_share", not elsewhere)
    assert words in finding.sentence


def in_store(name):
    return f"d = 30 and {STORE} = '{name}'"


def scaled(**factors):
    cases = (f"when {in_store(name)} then {factor}" for name, factor in factors.items())
    return f"{MILES} * case {' '.join(cases)} else 1 end"


def with_a_rare_store(value):
    store = f"if(w < 0.01, {value}, {STORE})"
    return {"store": store, "miles": f"{MILES} * if({IN_HARBOUR} or d = 30 and w < 0.01, 100, 1)"}


@pytest.mark.parametrize(
    "fault",
    [
        {"miles": scaled(harbour=100, north=3, south=1 / 3)},
        {"miles": scaled(harbour=100, north=1.25)},
        {"miles": scaled(harbour=100, north=-1)},
        {"miles": scaled(harbour=100, north=0)},
        {"miles": scaled(harbour=1.609, north=1.15)},
        with_a_rare_store("'kiosk'"),
        with_a_rare_store("null"),
        {"where": f"not ({IN_HARBOUR} and w < 0.6 or {in_store('north')} and w < 0.25)"},
        {
            "store": f"if({IN_HARBOUR}, 'north', {STORE})",
            "where": f"not ({IN_HARBOUR} and w >= 0.4)",
        },
    ],
)
def test_a_fault_that_other_rows_share_at_all_is_not_confined(fault):
    assert not all(finding.is_confined for finding in found(trips(periods=31, **fault))[30])


def test_a_mean_that_falls_as_one_store_has_only_zeros():
    [finding] = found(trips(scaled(harbour=0)))[30]
    assert (finding.segment, finding.is_confined) == (HARBOUR, True)


@pytest.mark.parametrize(
    ("column", "labels"),
    [
        ("[0.19, 5.5][1 + i % 2]", None),
        ("date '2025-01-01' + (i % 2)::int", None),
        ("[i % 2]", None),
        ("(1 + i % 2)::double", ("1", "2")),
        (
            "(100000000000000001 + i % 2)::decimal(38, 0)",
            ("100000000000000001", "100000000000000002"),
        ),
    ],
)
def test_a_segment_is_named_by_its_exact_value_or_is_none(column, labels):
    [only] = runs(f"{column} as store_id, u", 1, "60", segment_by=["store_id"])
    segments = only.profile.segments
    assert (segments and segments["store_id"].values) == labels


def test_text_with_control_characters_is_only_text():
    assert found(runs("chr(29) || 'zz' || i as barcode, chr(30) || i % 3 as code", 16, "60")) == {}


def test_a_fault_in_every_segment_names_none():
    [finding] = found(trips(f"{MILES} * if(d = 30, 100, 1)"))[30]
    assert (finding.segment, finding.cause_code) == ((), "unit")


def test_more_segments_make_no_more_noise():
    wandering = "exp((hash(d, i % {0}, {1}) % 1000 / 1000) ^ 6 * 1.2) * (5 + u)"
    figures = ", ".join(f"{wandering.format(20, n)} as x{n}" for n in range(8))
    history = runs(f"'s' || (i % 20) as shop, {figures}", 140, "400")
    assert len([day for day in found(history) if day >= 56]) <= 2


PRICE, QUANTITY = "round(2 + 30 * u, 2)", "1 + (9 * w)::int"
START = "t + to_minutes((600 * u)::int)"


OTHER = "if(d = 20 and i % 5 = 0, 1 - u, u)"  # in some rows of one day, as if of another row
RULES = {
    "total = price * quantity": f"{PRICE} as price, {QUANTITY} as quantity,"
    f" round(round(2 + 30 * {OTHER}, 2) * quantity, 2) as total",
    "gross = net + tax": f"{PRICE} as net, round(30 * w, 2) as tax,"
    f" round(2 + 30 * {OTHER}, 2) + tax as gross",
    "started ≤ ended": f"{START} as started,"
    f" t + to_minutes((600 * {OTHER} + 30 * w)::int) as ended",
}


@pytest.mark.parametrize("rule", RULES)
def test_a_rule_between_columns_is_learnt_and_checked_row_by_row(rule):
    [(day, findings)] = found(runs(RULES[rule])).items()
    assert (day, {f.metric for f in findings}) == (20, {"rule"})
    assert f"break the rule {rule} (usually 0%)" in findings[0].sentence


@pytest.mark.parametrize("changed", [0, 0.02])
def test_an_earlier_day_delivered_again_with_new_times(changed):
    seed = f"if(d = 25 and w >= {changed}, 22, d)"
    columns = ", ".join(f"'v' || hash({seed}, i, {n}) % 30 as c{n}" for n in range(4))
    [(day, [finding])] = found(runs(f"{START} as seen, {columns}")).items()
    assert (day, finding.column, finding.cause_code) == (25, None, "stale")
    assert "the same as in 2025-09-23" in finding.sentence


@pytest.mark.parametrize("nested", ["{}", "to_json({})::varchar"])
@pytest.mark.parametrize("fault", [f"100 * {PRICE}", "null"])
def test_a_field_inside_a_struct_or_json(nested, fault):
    value = f"{{'kind': {STORE}, 'money': {{'amount': if(d = 25, {fault}, {PRICE})}}}}"
    [(day, [finding])] = found(runs(f"w, {nested.format(value)} as payload", rows="300")).items()
    assert (day, finding.column, finding.field) == (25, "payload", "money.amount")
    assert finding.sentence.startswith("payload.money.amount: ")


def test_text_that_is_cut_short():
    title = "left(repeat('lorem', 20), 5 + (40 * u)::int) || chr(97 + (25 * w)::int)"
    [finding] = found(runs(f"left({title}, if(d = 25, 35, 99)) as product"))[25]
    assert (finding.cause_code, finding.cause_parameter) == ("truncation", "35")


def test_a_time_written_as_text_changes_its_format():
    written = (
        f"if(d < 25, strftime({START}, '%Y-%m-%d %H:%M'), strftime({START}, '%d-%m-%Y %H:%M'))"
    )
    [(day, [finding])] = found(runs(f"{written} as seen")).items()
    assert (day, finding.metric) == (25, "format")


@pytest.mark.parametrize(
    ("before", "after"),
    [("%d/%m/%Y", "%m/%d/%Y"), ("%m/%d/%Y %H:%M", "%d/%m/%Y %H:%M"), ("%Y-%m-%d", "%Y-%d-%m")],
)
def test_a_day_and_a_month_that_change_places(before, after):
    time = "t - to_days((5 * w)::int) + to_minutes((600 * u)::int)"
    written = f"if(d = 50, strftime({time}, '{after}'), strftime({time}, '{before}'))"
    findings = found(runs(f"{written} as seen", 80, "100"))
    assert [f.cause for f in findings[50]] == ["a swap of the day and the month"]
    assert [day for day in findings if any(f.metric == "date_order" for f in findings[day])] == [50]


def test_keys_that_no_longer_match_any_known_one():
    key = "if(d = 40 and w < 0.2, 7 * (1500 * u)::int + 3, 7 * (1500 * u)::int)"
    [(day, [finding])] = found(runs(f"10000 + {key} as product_id", 44)).items()
    assert (day, finding.metric) == (40, "unknown_keys")


def test_no_evaluation_depends_on_a_later_period():
    history = trips(f"{MILES} * if({IN_HARBOUR}, 2, 1)", periods=50, where="d <> 40 or u < 0.5")
    assert evaluate_all(history)[:31] == evaluate_all(history[:31])
