"""Runs made by really profiling generated rows."""

from datetime import UTC, datetime, timedelta

from drift_watch.core.periods import GrainCalendar, Window
from drift_watch.monitoring.detection.detect import evaluate_all
from drift_watch.monitoring.detection.finding import PeriodProfile, Tuning
from drift_watch.warehouse.adapters.duckdb import DuckDBAdapter, DuckDBRelation
from drift_watch.warehouse.privacy.policy import Privacy
from drift_watch.warehouse.profiling.grouping import Grouping
from drift_watch.warehouse.profiling.sampled.history import ProfileHistory

MONDAY = datetime(2025, 9, 1, tzinfo=UTC)


def runs(
    columns="1 as x",
    periods=29,
    rows="1000",
    grain="day",
    where="true",
    privacy=None,
    segment_by=(),
):
    """The SQL may use `d`, the period's number; `t`, its start; `i`, the row's; and `u` and `w`,
    which are random from 0 to 1."""
    longest = timedelta({"week": 7, "month": 31}.get(grain, 1))
    calendar = GrainCalendar(grain).periods(Window(start=MONDAY, end=MONDAY + periods * longest))
    source = f"""(
        select d as period_number, {columns} from (
            select *, hash(d, i) % 100000 / 1e5 as u, hash(i, 7, d) % 99991 / 99991 as w from (
                select d, t, unnest(range(({rows})::bigint)) as i from (
                    select d, timestamp '2025-09-01' + d * interval 1 {grain} as t
                    from range({periods}) r(d))))
        where {where})"""
    with DuckDBAdapter() as engine:
        described = DuckDBRelation(engine, source).columns
        table = DuckDBRelation(engine, source, described[1:])
        profiles = table.profile(
            Grouping("period_number", "true", periods),
            privacy or Privacy(key=b"k"),
            ProfileHistory((), segment_by),
        )
    return [
        PeriodProfile(period=period, profile=profile)
        for period, profile in zip(calendar, profiles, strict=False)
    ]


def found(history, **tuning):
    """The findings, by the number of their run."""
    evaluations = evaluate_all(history, Tuning(**tuning))
    return {
        n: evaluation.findings for n, evaluation in enumerate(evaluations) if evaluation.findings
    }
