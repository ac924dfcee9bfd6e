"""Which changes to a table's history are findings. Each case reads a real table, day by day."""

from datetime import UTC, datetime, time, timedelta
from unittest.mock import patch

import dagster as dg
import pytest

from drift_watch.core.periods import UNDATED
from drift_watch.core.state.tasks import Task
from drift_watch.incidents.analysis.fixes import with_fix
from drift_watch.incidents.annotating import (
    forget_acceptance,
    learn_from_acceptance,
    update_baseline,
)
from drift_watch.incidents.facts import DriftOccurrence
from drift_watch.incidents.incident import Incident
from drift_watch.monitoring.profiling import read_table, record_builds
from drift_watch.monitoring.records import PROFILES, Materialization
from drift_watch.orchestration.context import wrapped_in
from drift_watch.orchestration.reading.source import AssetSource
from drift_watch_tests.small_shop import FIRST, Deployment

PLAIN = "select id, day, amount, kind from source"


class Table(Deployment):
    """`orders` is replaced each morning by a query of `source`, which has gained a day."""

    def start(self, query, days=24, **settings):
        @dg.asset
        def orders() -> None: ...

        self.days = days
        self.wrap(
            dg.Definitions([orders]),
            watch="orders",
            tables={"orders": {"time_column": "day"} | settings},
        )
        self._wrapped = wrapped_in(self.definitions)
        self.rebuild(query, days=0)
        return self

    def rebuild(self, query, days=1, hour=6):
        """Returns the sentences of the findings, and keeps the periods that changed."""
        self.days += days
        source = f"""select 1000 * d + i as id, date '{FIRST}' + d::int as day,
            {self.days} - d as age, (10 + hash(i, d) % 90)::double as amount,
            ['a', 'b', 'c'][1 + (hash(d, i) % 3)::int] as kind, i
            from range({self.days}) a(d), range(200) b(i)"""
        self.sql(f"create or replace table orders as with source as ({source}) {query}")
        morning = datetime.combine(FIRST + timedelta(self.days), time(hour), UTC)
        project = self._wrapped.project
        with (
            patch("drift_watch.core.periods.datetime", wraps=datetime) as clock,
            AssetSource(self._wrapped, self.instance, None) as source,
        ):
            clock.now.return_value = morning
            build = Materialization(asset="orders", at=morning - timedelta(minutes=1))
            project.store.commit(record_builds, project, [build] if days else [])
            request = Task(kind="profile", asset="orders")
            self.changed = read_table(project, source, project.tables["orders"], [request])
        return list(dict.fromkeys(f.sentence for each in self.changed for f in each.findings))

    def occurrences(self):
        fields = ("asset", "period", "findings", "since", "read_at")
        return [
            DriftOccurrence(rows=each.profile.rows, **{n: getattr(each, n) for n in fields})
            for each in self.changed
            if each.findings
        ]

    def accept(self):
        accepted = Incident(table="orders", platform_owner="", origin=self.occurrences())
        self.store.commit(update_baseline, accepted.id, accepted.origin, is_healthy=True)
        self.store.commit(learn_from_acceptance, accepted)
        return accepted

    def unfixed(self, occurrences):
        project = self._wrapped.project
        with project.store.read() as tx:
            return [o.period.key for o in occurrences if not with_fix(tx, project, o).fixed_at]


@pytest.fixture
def table(tmp_path):
    with Table(tmp_path) as made:
        yield made


ORDINARY = {
    "late rows": f"{PLAIN} where i < 200 - 40 / (age * age)",
    "statuses that move on": "select id, day, amount, case when age < 2 then 'pending'"
    " when age < 4 then 'shipped' else 'done' end as status from source",
    "totals that grow": "select id, day, amount * (age + i % 5) as lifetime from source",
    "an age in days": "select id, day, amount, age from source",
    "a stamp and a run's id": "select id, day, now() as at,"
    " md5(concat(id, '-', age, '-6'))::uuid::text as run from source",
    "the oldest day expires": f"{PLAIN} where age <= 20",
}


@pytest.mark.parametrize("query", ORDINARY.values(), ids=ORDINARY)
def test_an_ordinary_revision_is_no_finding_before_or_after_it_is_learnt(table, query):
    table.start(query)
    for _ in range(8):
        assert table.rebuild(query) == []
        assert all(each.is_routine for each in table.changed if each.former)


NEWS = {
    f"{PLAIN} where i >= 2": "rows: 1.0% of rows are gone from all 25 days.",
    f"{PLAIN} union all {PLAIN} where i < 4": "rows: there are 2.0% more rows than before in all",
    PLAIN.replace(
        "amount", "amount * 1.01 as amount"
    ): "amount: its average is 1.0% above the previous",
    PLAIN.replace("kind", "replace(kind, 'a', 'z') as kind"): "kind: `a` became `z` in 3",
    PLAIN.replace("kind", "if(i < 10, null, kind) as kind"): "kind: nulls went from 0% to 5.0% of",
    PLAIN.replace(", kind", ""): "kind: the column is gone from all 25 days.",
    PLAIN.replace("id,", "id::varchar as id,"): "id: its type changed from number to text in all",
    f"{PLAIN} where age < 12 or i < 100": "rows: 50% of rows are gone from 15 of 25 days.",
}


@pytest.mark.parametrize(("query", "sentence"), NEWS.items())
def test_a_change_to_all_history_is_found_however_small_and_ends_when_undone(
    table, query, sentence
):
    table.start(PLAIN).rebuild(PLAIN)

    assert table.rebuild(query)[0].startswith(sentence)
    assert table.rebuild(PLAIN) == []
    assert not any(each.set_aside for each in table.changed)


def test_one_old_period_that_changes_a_little_is_found_once_the_table_is_known_to_stand_still(
    table,
):
    fewer = f"{PLAIN} where day <> '{FIRST + timedelta(10)}' or i >= 20"
    table.start(PLAIN)
    for _ in range(8):
        table.rebuild(PLAIN)

    assert table.rebuild(fewer) == ["rows: 10% of rows are gone from this day."]


def test_only_the_periods_that_changed_are_profiled(table):
    table.start(PLAIN).rebuild(PLAIN)
    table.rebuild(PLAIN)

    assert [each.period.key for each in table.changed] == [str(FIRST + timedelta(25))]


def test_where_few_periods_are_read_again_a_change_to_all_history_is_still_found(table):
    table.start(PLAIN, reread_periods=3).rebuild(PLAIN)

    assert table.rebuild(f"{PLAIN} where i >= 4") == [
        "rows: 2.0% of rows are gone from all 25 days."
    ]


def test_where_few_periods_are_read_again_each_old_one_has_its_turn_within_a_week(table):
    changed = f"{PLAIN} where day <> '{FIRST + timedelta(10)}' or i < 100"
    table.start(PLAIN, reread_periods=3)

    assert any(table.rebuild(changed) for _ in range(7))


TAXED = PLAIN.replace("amount", "amount * 1.19 as amount")
LATE, TOTALS = ORDINARY["late rows"], ORDINARY["totals that grow"]
FAULTS_IN_MOVING_TABLES = {
    "late rows": (LATE, f"{LATE} union all {PLAIN} where i < 10"),
    "totals that grow": (TOTALS, TOTALS.replace("amount *", "1.19 * amount *")),
    "the oldest day expires": (f"{PLAIN} where age <= 20", f"{TAXED} where age <= 20"),
}


@pytest.mark.parametrize(
    ("good", "bad"), FAULTS_IN_MOVING_TABLES.values(), ids=FAULTS_IN_MOVING_TABLES
)
def test_a_revision_ends_when_undone_though_the_table_has_moved_on_meanwhile(table, good, bad):
    table.start(good)
    for _ in range(3):
        table.rebuild(good)
    assert table.rebuild(bad)
    occurrences = table.occurrences()
    table.rebuild(bad)

    assert table.rebuild(good) == []
    assert table.unfixed(occurrences) == []


def test_a_revision_that_is_only_mostly_undone_goes_on(table):
    table.start(PLAIN).rebuild(PLAIN)
    table.rebuild(PLAIN)
    table.rebuild(f"{PLAIN} where i >= 60")
    occurrences = table.occurrences()

    assert table.rebuild(f"{PLAIN} where i >= 10 or age > 12")[0].startswith("rows: 5.0% of rows")
    assert table.unfixed(occurrences)


def test_a_column_that_changes_now_and_then_has_no_leeway_once_that_is_learnt(table):
    refunds = "select id, day, if(i < age // 10, 0, amount) as amount from source"
    table.start(refunds)
    for _ in range(9):
        table.rebuild(refunds)

    halved = refunds.replace("0, amount)", "0, amount * if(hash(id) % 5 = 0, 0.5, 1))")
    assert table.rebuild(halved)[0].startswith("amount: its average is ")


SHIPPED = "select id, day, day + interval 2 day + to_minutes(i * 7) as shipped_at from source"
NEXT_AMOUNT = "coalesce(lead(amount) over w, first(amount) over w) as amount"
UNSEEN_IN_A_PROFILE = {
    "shipped_at: times are 30 days later": (SHIPPED, SHIPPED.replace("2 day", "32 day")),
    "amount: its values have changed": (
        PLAIN,
        PLAIN.replace("amount", NEXT_AMOUNT) + " window w as (partition by day order by id)",
    ),
}


@pytest.mark.parametrize("sentence", UNSEEN_IN_A_PROFILE)
def test_a_change_that_moves_no_periods_figures_is_found(table, sentence):
    good, bad = UNSEEN_IN_A_PROFILE[sentence]
    table.start(good).rebuild(good)

    assert table.rebuild(bad)[0].startswith(sentence)


def since(number):
    return f"{PLAIN} where day >= '{FIRST + timedelta(number)}'"


def test_a_purge_of_old_days_is_a_finding_until_one_was_accepted(table):
    table.start(PLAIN).rebuild(PLAIN)
    assert table.rebuild(since(5)) == ["rows: 100% of rows are gone from 5 of 25 days."]
    table.accept()

    for first in (10, 15):
        table.rebuild(since(first - 5), days=40)
        assert table.rebuild(since(first)) == []


@pytest.mark.parametrize("is_in_the_middle", [True, False])
def test_a_purge_is_not_learnt_from_other_days_or_a_corrected_answer(table, is_in_the_middle):
    gap = f"day not between '{FIRST + timedelta(10)}' and '{FIRST + timedelta(13)}'"
    table.start(PLAIN).rebuild(PLAIN)
    assert table.rebuild(f"{PLAIN} where {gap}" if is_in_the_middle else since(4))
    accepted = table.accept()
    if not is_in_the_middle:
        table.store.commit(forget_acceptance, accepted)

    assert table.rebuild(f"{since(9)} and {gap}" if is_in_the_middle else since(9))


def test_a_fix_that_leaves_young_days_too_high_is_not_taken_for_late_rows(table):
    query = "select id, day, (amount + id % 997 / 997) * {} as amount from source"
    table.start(query.format(1)).rebuild(query.format(1))
    table.rebuild(query.format(1))
    table.rebuild(query.format(1.2))

    [left] = table.rebuild(query.format("if(age in (3, 4), 1.04, 1)"))

    assert left.startswith("amount: its average is 4.0% above the previous")


def test_a_lone_new_customer_is_no_change_of_mix_where_all_others_have_returned(table):
    query = """select id, day, amount * age as lifetime, if(age < 2, 'new', 'returning') as kind
        from source where i < if(day < '{}', 4, (id / 1000)::int % 2)"""
    table.start(query := query.format(FIRST + timedelta(20)), days=25)
    for _ in range(3):
        assert not [each for each in table.rebuild(query, days=2) if each.startswith("kind")]


def test_new_customers_are_no_finding_in_cohorts_so_small_that_most_stand_still(table):
    query = """select id, day, amount * (1 + (age + id // 1000 * 2) // 6) as lifetime,
            if(age < 2 and id >= 60000, 'new', 'returning') as kind
        from source where i < if(id >= 60000, 6, 2 + hash(day) % 5)"""
    table.start(query, days=60)

    assert table.rebuild(query) == []


@pytest.mark.parametrize("is_later", [False, True])
def test_a_few_corrections_in_a_small_table_do_not_excuse_its_new_days(table, is_later):
    query = "select id, day, {} as amount from source where i < 4"
    corrected = "amount + (id in (3000, 5000, 8000, 11000))::int"
    table.start(query.format("amount"), days=30)
    if is_later:
        assert table.rebuild(query.format(corrected)) == []

    assert table.rebuild(query.format(f"({corrected}) * if(age = 1, 100, 1)"))


def test_a_new_unit_is_found_in_a_young_period_of_a_total_that_keeps_growing(table):
    query = "select id, day, (amount + id % 97 / 97) * (10 + age) / 10 * {} as lifetime from source"
    table.start(query.format(1), days=40)
    for _ in range(3):
        assert table.rebuild(query.format(1)) == []

    faulty = query.format("if(age = 1, 100, 1)")
    assert table.rebuild(faulty)
    assert table.rebuild(f"{faulty} where age > 1 or i > 0", days=0, hour=9)


def shipping(hour, amount="amount"):
    """Today's orders so far, too. Each ships 20 hours after it came."""
    return f"""select id, day, {amount} as amount, if(waited > 20, 'ups', null) as carrier,
            if(waited > 20, 'shipped', 'preparing') as status
        from (select * replace (day + 1 as day), 24 * (age - 1) + {hour} - i * 0.12 as waited
              from source) where waited >= 0"""


def test_orders_that_have_not_shipped_yet_are_no_finding_at_any_hour(table):
    table.start(shipping(6))
    for days, hour in ((0, 9), (0, 15), (0, 23), (1, 1), (0, 2), (0, 12), (1, 18)):
        assert table.rebuild(shipping(hour), days, hour) == []

    [found] = table.rebuild(shipping(20, "amount * if(age = 1, 100, 1)"), 0, 20)
    assert found.startswith("amount")


def shipped(stopped=999, *, on_weekdays=False, rows=200, out="usual"):
    """Orders ship in one to three days, but none has since the table had so many days."""
    now = f"least(date '{FIRST}' + {stopped}, day + age::int)"
    now = f"{now} - greatest(isodow({now}) - 5, 0)::int" if on_weekdays else now
    return f"""select id, day, amount, if({out}, 'ups', null) as carrier,
            if({out}, 'shipped', 'preparing') as status
        from (select *, {now} - day > i % 3 as usual from source) where i < {rows}"""


@pytest.fixture
def last_day(table):
    """Of a table whose orders have shipped every day so far."""
    table.start(shipped(), days=16)
    assert not any(table.rebuild(shipped()) for _ in range(8))
    return table.days


STALL = "earlier rows have not been updated for 4 days, though they were on 8 of the 8 days before."
STALLS = [f"carrier: {STALL}", f"status: {STALL}"]


def test_orders_that_stop_shipping_are_found_until_they_have_caught_up(table, last_day):
    assert [table.rebuild(shipped(last_day)) for _ in range(6)] == [[]] * 5 + [STALLS]
    occurrences = table.occurrences()
    assert table.rebuild(shipped(last_day)) == []
    table.rebuild(shipped(last_day, out="usual or i < 4"), days=0, hour=7)
    assert table.unfixed(occurrences)

    assert table.rebuild(shipped()) == []
    assert not table.unfixed(occurrences)
    assert table.rebuild(shipped()) == []


def test_one_order_a_day_does_not_hide_that_the_others_have_stopped(table, last_day):
    trickle = shipped(last_day, out="usual or (i = 0 and age > 1)")
    assert [table.rebuild(trickle) for _ in range(6)][-1] == STALLS


def test_a_stop_that_was_accepted_is_not_reported_again(table, last_day):
    assert [table.rebuild(shipped(last_day)) for _ in range(6)][-1] == STALLS
    table.accept()

    one_row_less = shipped(last_day, rows=f"200 - (id // 1000 = {last_day})::int")
    found = table.rebuild(one_row_less) + table.rebuild(one_row_less)
    assert not [sentence for sentence in found if "moved on" in sentence]


def test_orders_that_go_back_during_a_pause_are_found(table, last_day):
    assert not any(table.rebuild(shipped(last_day)) for _ in range(2))

    found = table.rebuild(shipped(last_day, out="usual and (age > 7 or i % 10 >= 4)"))
    assert {sentence.split(":")[0] for sentence in found} == {"carrier", "status"}


def test_orders_that_do_not_ship_at_weekends_have_not_stopped(table):
    table.start(shipped(on_weekdays=True), days=22)
    for _ in range(18):
        assert table.rebuild(shipped(on_weekdays=True)) == []


def test_a_table_of_months_is_learnt_in_days(table):
    table.start(PLAIN, days=400, period="month")
    for _ in range(9):
        table.rebuild(PLAIN)

    found = table.rebuild(f"{PLAIN} where age not between 70 and 72")
    assert any("of rows are gone from this month" in sentence for sentence in found)


def test_rows_that_are_dated_months_ahead_belong_to_no_period(table):
    table.start(PLAIN).rebuild(PLAIN)
    table.rebuild(f"{PLAIN} union all select id, day + 200, amount, kind from source where age = 1")

    with table.store.read() as tx:
        [finding] = PROFILES.get(tx, asset="orders", period=UNDATED.key).findings
    assert finding.sentence.startswith("rows: 200 more rows have a null or implausible day")


def test_an_early_day_that_loses_half_its_rows_is_found_with_no_history_before_it(table):
    table.start(PLAIN).rebuild(PLAIN)

    found = table.rebuild(f"{PLAIN} where day <> '{FIRST + timedelta(1)}' or i < 100")
    assert found == ["rows: 100, which is 50% below the expected 200."]
