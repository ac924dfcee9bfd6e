from datetime import UTC, datetime, timedelta

from drift_watch.core.periods import GrainCalendar
from drift_watch.incidents.analysis.propagation import propagate
from drift_watch.incidents.facts import (
    DriftOccurrence,
    Fix,
    ModelVerdict,
    Recheck,
    RecheckOutcome,
    Trace,
)
from drift_watch.incidents.incident import Incident
from drift_watch.lineage.graph import LineageGraph, LineageNode
from drift_watch.lineage.logic import TimeReach
from drift_watch.monitoring.records import Materialization

DAYS, MONTHS = GrainCalendar("day"), GrainCalendar("month")


def at(hour):
    return datetime(2026, 4, 1, hour, tzinfo=UTC)


def build(asset, hour, key=None, calendar=DAYS):
    return Materialization(
        asset=asset, at=at(hour), partition=key, window=key and calendar.named(key)
    )


def copies(nodes, builds, mended=None, span=None, **known):
    """The source's 14 March drifts at 5 o'clock."""
    drift = DriftOccurrence(
        asset="source",
        period=DAYS.named("2026-03-14"),
        findings=(),
        since=at(5),
        read_at=at(5),
        fix=mended and Fix(earliest=mended, read_at=mended),
        fixed_at=mended,
    )
    trace = Trace(
        verdicts={
            node.name: ModelVerdict(verdict="exposed", span=span or TimeReach()) for node in nodes
        }
    )
    incident = Incident(table="source", platform_owner="", origin=[drift], trace=trace, **known)
    found = propagate(LineageGraph([LineageNode("source"), *nodes]), incident, builds).partitions
    return {(c.asset, c.partition): c.is_affected for c in found if c.asset != "source"}


def test_only_builds_that_cover_the_period_and_follow_the_drift_hold_it():
    builds = [
        build("daily", 4, "2026-03-14"),
        build("monthly", 6, "2026-02-01", MONTHS),
        build("monthly", 6, "2026-03-01", MONTHS),
        build("daily", 7, "2026-03-15"),
    ]
    nodes = [LineageNode("daily", ("source",)), LineageNode("monthly", ("source",))]
    assert copies(nodes, builds) == {("monthly", "2026-03-01"): True}


def test_a_report_built_from_a_stale_but_healthy_parent_does_not_hold_it():
    nodes = [LineageNode("staged", ("source",)), LineageNode("report", ("staged",))]
    assert copies(nodes, [build("report", 6), build("staged", 7)]) == {("staged", None): True}


def test_a_trailing_window_reaches_later_partitions():
    nodes = [LineageNode("trailing", ("source",), spans={"source": TimeReach(back=timedelta(2))})]
    builds = [build("trailing", 6, f"2026-03-{day}") for day in range(13, 18)]
    assert [key for _, key in copies(nodes, builds)] == ["2026-03-14", "2026-03-15", "2026-03-16"]


def test_drift_passes_through_a_view_which_is_fixed_with_its_table():
    nodes = [LineageNode("view", ("source",), is_live=True), LineageNode("report", ("view",))]
    assert copies(nodes, [build("report", 6)], mended=at(8)) == {
        ("view", None): False,
        ("report", None): True,
    }
    assert not any(copies(nodes, [build("report", 6), build("report", 9)], mended=at(8)).values())


def test_an_incremental_model_keeps_the_drift_until_its_profile_shows_it_fixed():
    nodes = [
        LineageNode("kept", ("source",), keeps_history=True),
        LineageNode("whole", ("source",)),
    ]
    builds = [build(name, hour) for hour in (6, 8) for name in ("kept", "whole")]
    refresh = Materialization(asset="kept", at=at(9), is_full_refresh=True)

    assert copies(nodes, builds, mended=at(7)) == {("kept", None): True, ("whole", None): False}

    def profile(hour, result):
        outcome = RecheckOutcome(result=result)
        return [
            Recheck(asset="kept", partition=None, built_at=at(hour), windows=(), comparison=outcome)
        ]

    def holds(builds, **known):
        return copies(nodes, builds, mended=at(7), **known)["kept", None]

    assert holds([*builds, refresh])
    assert holds([*builds, refresh], verifications=profile(9, "not_checked"))
    assert not holds([*builds, refresh], verifications=profile(9, "passed"))
    assert not holds(builds, verifications=profile(8, "passed"), rechecks=profile(6, "failed"))
    assert holds(builds, verifications=profile(8, "passed"), rechecks=profile(6, "passed"))


def test_a_trailing_window_in_its_code_takes_the_drift_into_later_partitions():
    builds = [build("rolling", 6, f"2026-03-{day}") for day in (13, 20, 21)]
    found = copies([LineageNode("rolling", ("source",))], builds, span=TimeReach(back=timedelta(6)))
    assert found == {("rolling", "2026-03-20"): True}
