"""How fresh a table is, and how each of its recent periods went."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Literal, NamedTuple

from drift_watch.core.periods import Period, now
from drift_watch.core.records import Record
from drift_watch.core.state import tables
from drift_watch.core.state.repository import Repository
from drift_watch.core.state.store import Transaction
from drift_watch.core.wording import moment
from drift_watch.incidents.incident import Incident
from drift_watch.monitoring.detection.finding import Evaluation
from drift_watch.monitoring.records import IS_DATED, state_of

RECENT = 30
PeriodStatus = Literal["incident", "not_evaluated", "unusual", "settled", "healthy"]
# From worst to best, with a character for a terminal.
PERIOD_STATUSES: dict[PeriodStatus, tuple[str, str]] = {
    "incident": ("open incident", "X"),
    "unusual": ("unusual, with no incident", "!"),
    "settled": ("settled incident", "s"),
    "not_evaluated": ("history, not evaluated", "·"),
    "healthy": ("healthy", "■"),
}


class _Rows(Record):
    rows: int


class _Reading(Record):
    """As much of a stored profile as is needed here, which is far quicker to read."""

    period: Period
    profile: _Rows
    evaluation: Evaluation | None = None
    glance: Evaluation | None = None


class RecentPeriod(NamedTuple):
    period: str
    status: PeriodStatus
    rows: int


class Freshness(NamedTuple):
    periods: list[RecentPeriod]  # oldest first
    latest: str | None  # the latest of them that has rows
    read_at: datetime | None


def freshness_of(tx: Transaction, table: str, incidents: Iterable[Incident]) -> Freshness:
    """A period that is read in segments has the status of the worst of them."""
    state, column = state_of(tx, table), tables.profiles.c
    of_series = column.segment != "" if state.segments else column.segment == ""
    where = (column.asset == table, IS_DATED, of_series, column.start < now().timestamp())
    most = RECENT * max(len(state.segments), 1)
    together: dict[datetime, list[_Reading]] = {}
    readings = Repository(tables.profiles, _Reading, inherited=lambda reading: reading)
    for reading in readings.find(tx, *where, order_by=column.start.desc(), limit=most):
        together.setdefault(reading.period.start, []).append(reading)
    related = [i for i in incidents if table == i.table or table in i.trace.affected]
    periods = [_merged(table, own, related) for own in list(together.values())[:RECENT]]
    latest = next((each.period for each in periods if each.rows), None)
    return Freshness(periods[::-1], latest, state.read_at)


def _merged(
    table: str, readings: Sequence[_Reading], incidents: Sequence[Incident]
) -> RecentPeriod:
    statuses = {_status(table, each, incidents) for each in readings}
    worst = next(status for status in PERIOD_STATUSES if status in statuses)
    return RecentPeriod(_name(readings[0].period), worst, sum(r.profile.rows for r in readings))


def _status(table: str, reading: _Reading, incidents: Sequence[Incident]) -> PeriodStatus:
    if states := {each.state for each in incidents if each.reached(table, reading.period)}:
        return "settled" if states == {"settled"} else "incident"
    evaluation = reading.evaluation or reading.glance
    if evaluation is None or evaluation.status == "learning":
        return "not_evaluated"
    return "unusual" if evaluation.findings else "healthy"


def _name(period: Period) -> str:
    """Its key, without its segment."""
    if period.is_snapshot:
        return moment(period.start)
    keys = {key for _, key in period.segment}
    return "|".join(part for part in period.key.split("|") if part not in keys)
