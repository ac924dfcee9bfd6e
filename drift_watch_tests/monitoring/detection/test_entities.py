"""Tables with one row for each key in each period."""

import pytest

from drift_watch.monitoring.detection.detect import evaluate
from drift_watch.monitoring.metrics.registry import gravity_of
from drift_watch_tests.monitoring.detection.histories import found, runs

REGION = "'region ' || chr(65 + i::int)"
SALES = "round(50 * pow(1.35, i) * (0.95 + 0.1 * u))::bigint"
TOTAL = "(1000 * (i + 1) + 40 * d * (i + 1) + hash(d, i) % 7)::bigint"


def regions(region=REGION, sales=SALES, total=TOTAL, periods=40, **more):
    columns = f"{region} as region, {sales} as sales, {total} as total"
    return runs(columns, periods, **{"rows": "20"} | more)


def on_day_30(usual, fault, key=3):
    return f"if(d = 30 and i = {key}, {fault}, {usual})"


def test_a_healthy_table_of_keys_is_recognised_and_quiet():
    history = regions(periods=90)
    assert history[-1].profile.entities.by == ("region",)
    assert found(history) == {}


def test_the_rows_of_a_table_of_events_are_never_kept():
    history = runs(f"'order ' || (100 * d + i) as id, {SALES} as sales", rows="20")
    assert not any(each.profile.entities for each in history)


@pytest.mark.parametrize(
    ("fault", "column", "metric", "words"),
    [
        ({"where": "not (d >= 30 and i = 3)"}, None, "entity_rows", "`region D` has no row"),
        ({"sales": on_day_30(SALES, f"2 * {SALES}")}, "sales", "entity_value", "`region D`"),
        ({"sales": on_day_30(SALES, f"35 * {SALES}")}, "sales", "entity_value", "times the"),
        ({"sales": on_day_30(SALES, 0)}, "sales", "entity_value", "value is 0 where"),
        (
            {"total": on_day_30(TOTAL, f"{TOTAL} - 900")},
            "total",
            "running_total",
            "value fell from",
        ),
        (
            {"region": f"if(d >= 30 and i = 3, 'D', {REGION})"},
            "region",
            "entity_key",
            "`region D` is gone, and `D` is new. Looks like a rename",
        ),
    ],
)
def test_a_fault_in_one_key_is_found_once_and_named(fault, column, metric, words):
    [(day, [finding])] = found(regions(**fault)).items()
    assert (day, finding.column, finding.metric) == (30, column, metric)
    assert finding.segment == (("region", "region D"),)
    assert words in finding.sentence


def test_a_key_with_two_rows_is_found():
    history = regions(f"if(i = 20, 'region D', {REGION})", rows="20 + (d = 30)::int")
    assert (
        "`region D` has several rows, though it usually has one" in found(history)[30][0].sentence
    )


def test_figures_set_against_the_wrong_keys():
    history = regions(f"if(d = 30, 'region ' || chr(65 + (i + 7)::int % 20), {REGION})")
    assert {f.column: f.cause_code for f in found(history)[30]}["sales"] == "mixed_up"


def test_gravity_follows_the_part_of_the_total_that_is_wrong():
    small, large = (regions(sales=on_day_30(SALES, f"10 * {SALES}", key)) for key in (0, 15))
    assert [gravity_of(found(each)[30][0]) for each in (small, large)] == ["minor", "major"]


def test_a_fault_that_returns_after_a_healthy_period_is_new_each_time():
    history = regions(
        where="not (d in (30, 32) and i = 3 or d in (40, 45, 50, 55) and i = d % 19)", periods=60
    )
    assert list(found(history)) == [30, 32, 40, 45, 50, 55]
    assert evaluate(history[32], history[:32]).continuing == ()


@pytest.mark.parametrize(
    "fault",
    [
        {"where": "not (d >= 30 and d % 10 = 0 and i = 3)"},
        {"sales": f"if(d >= 30 and d % 10 = 0 and i = 15, 0, {SALES})"},
    ],
)
def test_one_key_with_the_same_fault_again_and_again(fault):
    assert list(found(regions(periods=71, **fault))) == [30, 40, 50, 60, 70]


def test_a_key_that_is_away_each_week_becomes_a_habit():
    assert not [day for day in found(regions(where="d % 7 <> 6 or i <> 3", periods=70)) if day > 28]


def test_a_figure_that_is_usually_0_for_every_key_has_no_level():
    assert found(regions(sales=on_day_30("0.0", 0.25))) == {}


def test_the_longest_key_is_missing_and_not_cut_short():
    history = regions(f"{REGION} || if(i = 3, ' and the islands', '')", where="d <> 30 or i <> 3")
    assert [finding.metric for finding in found(history)[30]] == ["entity_rows"]


def test_a_total_for_the_month_starts_again():
    total = f"(sum({SALES}) over (partition by i, month(t) order by d))::bigint"
    history = regions(total=total, periods=100)
    assert "running_total" not in {f.metric for each in found(history).values() for f in each}


def test_a_figure_that_is_no_longer_what_its_total_grew_by():
    step = "(100 + 10 * i + hash(d, i) % 30)::bigint"
    total = f"(sum({step}) over (partition by i order by d))::bigint"
    [finding] = found(regions(sales=on_day_30(step, f"{step} + 55"), total=total))[30]
    assert (finding.column, finding.metric, finding.others) == (
        "sales",
        "running_total",
        ("total",),
    )
