import json
from datetime import UTC, datetime, timedelta

import dagster as dg
import pytest

from drift_watch import DriftWatchError, gated_asset
from drift_watch.core.periods import GrainCalendar, now
from drift_watch.monitoring.records import DEPLOYMENT_STATES, deployment_state
from drift_watch.reports.commitments.terms import Commitment
from drift_watch_tests.contracts.gate.checkout import FIELDS, Checkout, orders_of
from drift_watch_tests.contracts.writing import custom, saved
from drift_watch_tests.small_shop import day, days_ago

RECENT = dg.DailyPartitionsDefinition(days_ago(6))


@pytest.fixture
def checkout(tmp_path):
    with Checkout(tmp_path) as project:
        yield project


def standing(project, *options):
    found = json.loads(project.command("commitments", "--json", *options))["commitments"]
    return {each["indicator"]: each for each in found}


def test_held_late_corrected_and_rerun_partitions_against_both_indicators(checkout):
    """A day is due two days after it ends, so that the days up to the third last are overdue."""
    shared = {"table": "orders", "window": 4}
    commitments = [
        shared | {"indicator": "operational", "deadline": "+48h", "target": 2},
        shared | {"indicator": "quality", "target": "75%"},
    ]

    @gated_asset(checkout.contract, partitions_def=RECENT, metadata={"partition_expr": "day"})
    def orders(context, staging) -> None:
        checkout.create(staging.table, orders_of(context.partition_key, **checkout.feed))

    checkout.wrap(dg.Definitions([orders]), watch="orders", commitments=commitments)
    with checkout.store.write() as tx:
        DEPLOYMENT_STATES.put(
            tx, deployment_state(tx).model_copy(update={"since": now() - timedelta(9)})
        )
    late, held, corrected, rerun = map(days_ago, (4, 3, 2, 1))
    loads = [(late, {}), (held, {"currency": "eur"}), (corrected, {}), (rerun, {})]
    for key, checkout.feed in [*loads, (corrected, {"cents": 501}), (rerun, {})]:
        checkout.build("orders", partition=key)
        checkout.settle()

    def results(commitment):
        return [each["result"] for each in commitment["days"]]

    quality = standing(checkout)["quality"]
    assert results(quality) == ["kept", "not_counted", "missed", "kept"]
    assert (quality["state"], quality["spare_days"]) == ("no_spare", 0)
    assert checkout.badge("orders", "quality") == "passed"
    said = checkout.evaluation("orders", "quality").description
    assert said.startswith("Met, but one more miss would break it")

    assert (
        standing(checkout)["operational"]["days"][-1]["partition"] == held
    )  # later ones are not due
    assert checkout.badge("orders", "operational") == "ERROR"
    operational = standing(checkout, "--as-of", days_ago(-2))["operational"]
    assert results(operational) == ["missed", "missed", "kept", "kept"]
    assert "h late" in operational["days"][0]["reason"]
    assert "the gate quarantined batch 2" in operational["days"][1]["reason"]
    assert (operational["attainment"], operational["state"]) == (0.5, "no_spare")

    checkout.command(
        "corrections", "add", "orders", late, "--name", "finance", "--reason", "by SQL"
    )
    checkout.settle()
    logged = json.loads(checkout.command("corrections", "--json"))["corrections"]
    assert [(c["partition"], c["how"]) for c in logged] == [
        (corrected, "rebuild"),
        (late, "by_hand"),
    ]
    assert checkout.badge("orders", "quality") == "ERROR"
    assert "corrected" in checkout.command("commitments")
    with pytest.raises(DriftWatchError, match="no past period"):
        checkout.command("corrections", "add", "orders", "soon", "--name", "a", "--reason", "b")


@pytest.mark.parametrize(
    ("change", "settings", "corrected"),
    [
        ("set built_at = now()", {}, []),
        ("set amount = amount + 1e-14", {}, []),
        ("set amount = amount + 0.01 where ago = 3 and id = 0", {}, [3]),
        ("set amount = 1 - amount where ago = 1 and id < 2", {}, [1]),  # they change places
        ("set run = 'b'", {"unstable_columns": "run"}, []),
        ("set id = id + 9 where ago in (1, 3)", {"late_hours": 48}, [3]),
        ("set id = id + 9 where ago = 0", {}, []),  # today is not over
    ],
)
@pytest.mark.stories
def test_what_a_rebuild_of_an_unpartitioned_report_corrects(checkout, change, settings, corrected):
    checkout.sql(f"""create table report as
        select date '{days_ago(0)}' - ago::int as day, ago, id, id::double as amount, 'a' as run,
               now() - interval 1 hour as built_at
        from range(5) a(ago), range(3) b(id)""")

    @dg.asset
    def report() -> None: ...

    tables = {"report": {"time_column": "day", **settings}}
    checkout.wrap(dg.Definitions([report]), watch="report", reports="report", tables=tables).build(
        "report"
    )
    checkout.settle()
    checkout.sql(f"update report {change}")
    checkout.build("report")
    checkout.settle()

    logged = json.loads(checkout.command("corrections", "--json"))["corrections"]
    assert [c["partition"] for c in logged] == list(map(days_ago, corrected))


def test_fixing_an_incident_is_logged_once_and_as_that(shop):
    shop.start().load(0, euro="eur")
    shop.settle()
    shop.load(0)
    shop.settle()
    logged = json.loads(shop.command("corrections", "--json"))["corrections"]
    assert [(c["asset"], c["partition"], c["incident"]) for c in logged] == [("revenue", day(0), 1)]


@pytest.mark.parametrize(
    ("partition", "deadline", "due"),
    [
        ("2026-03-27", "06:00", "2026-03-28T05:00"),
        ("2026-03-28", "06:00", "2026-03-29T04:00"),  # the clocks have gone forward
        ("2026-03-28", "02:30", "2026-03-29T01:30"),  # and skipped this time
        ("2026-10-24", "02:30", "2026-10-25T00:30"),  # this one comes twice
        ("2026-10-24", "09:00-08:00", "2026-10-25T17:00"),
        ("2026-10-25", "+2h", "2026-10-26T01:00"),
    ],
)
def test_deadlines_survive_clock_changes(partition, deadline, due):
    terms = {"table": "t", "indicator": "operational", "target": 29, "timezone": "Europe/Berlin"}
    period = GrainCalendar("day", "Europe/Berlin").named(partition)
    commitment = Commitment(**terms, deadline=deadline)
    assert commitment.due(period) == datetime.fromisoformat(due).replace(tzinfo=UTC)
    assert commitment.spare == 1


def test_a_contracts_service_levels_are_commitments(checkout):
    levels = (
        f"{{property: timeOfAvailability, value: 06:00, {custom(target=28, timezone='Asia/Tokyo')}"
        "}, {property: neverCorrected, value: 90, unit: percent}"
    )
    saved(checkout.contract, *FIELDS, top=f"slaProperties: [{levels}]")
    checkout.start().settle()

    found = standing(checkout)
    assert [(each["spare_days"], each["state"]) for each in found.values()] == [
        (2, "not_checked"),
        (3, "not_checked"),
    ]
    assert "28 of 30 published by 06:00 Asia/Tokyo the next day" in checkout.command("commitments")
