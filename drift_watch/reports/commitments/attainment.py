"""How a commitment stands, partition by partition."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, Literal, NamedTuple

from drift_watch.contracts.gate import batches
from drift_watch.core.periods import ALL_TIME, Calendar, Period, Window
from drift_watch.core.state.store import Transaction
from drift_watch.core.wording import moment
from drift_watch.incidents import records
from drift_watch.incidents.incident import Incident
from drift_watch.incidents.recovery.corrections import corrections
from drift_watch.incidents.recovery.rebuilt_reports import PUBLISHED, Published
from drift_watch.monitoring.records import (
    builds_since,
    deployment_state,
    profiles_between,
    state_of,
)
from drift_watch.reports.commitments.terms import Commitment

DayResult = Literal["kept", "missed", "not_counted", "not_checked"]
CommitmentState = Literal["met", "no_spare", "missed", "not_checked"]
_LOOKBACKS = (2, 40, 400, 4000, 40000)  # in days, for partitions of any length


class Day(NamedTuple):
    partition: str
    result: DayResult
    reason: str = ""


@dataclass(frozen=True)
class Attainment:
    """A commitment, with the result of each partition in its window."""

    commitment: Commitment
    days: tuple[Day, ...]

    def those(self, result: DayResult) -> list[Day]:
        return [day for day in self.days if day.result == result]

    @property
    def counted(self) -> int:
        return len(self.those("kept")) + len(self.those("missed"))

    @property
    def spare_days(self) -> int:
        return max(self.commitment.spare - len(self.those("missed")), 0)

    @property
    def state(self) -> CommitmentState:
        if len(self.those("missed")) > self.commitment.spare:
            return "missed"
        if not self.counted or len(self.those("not_checked")) > self.spare_days:
            return "not_checked"
        return "met" if self.spare_days else "no_spare"

    def as_json(self) -> dict[str, Any]:
        kept = len(self.those("kept"))
        return {
            **self.commitment.model_dump(include={"table", "indicator", "target", "window"}),
            "state": self.state,
            "kept": kept,
            "counted": self.counted,
            "attainment": kept / self.counted if self.counted else None,
            "spare_days": self.spare_days,
            "days": [day._asdict() for day in self.days],
        }


def attainment(
    tx: Transaction, commitment: Commitment, calendar: Calendar, at: datetime
) -> Attainment:
    """How a commitment stood at that moment."""
    periods = _due_periods(commitment, calendar, at)
    builds = builds_since(tx, [commitment.table], periods[0].start) if periods else []
    of = _Operational(tx, commitment) if commitment.deadline else _Quality(tx, commitment, at)
    builds, pruned = [b for b in builds if b.at <= at], deployment_state(tx).builds_pruned_before
    kept = state_of(tx, commitment.table).segments

    def day(period: Period) -> Day:
        if pruned and period.start < pruned and commitment.deadline:
            return Day(period.key, "not_counted", "its build history has been pruned")
        # An unpartitioned build counts only if it came late enough.
        earliest = period.end if commitment.due(period) >= period.end else period.start
        own = [b for b in builds if (b.window.overlaps(period) if b.window else b.at >= earliest)]
        # A period is there once each of the segments that have begun is.
        begun = (b for b in builds if b.window and b.window.start <= period.start)
        expected = {build.segment for build in begun if build.segment in kept}
        firsts = [min((b.at for b in own if b.segment == s), default=None) for s in expected]
        whole_at = (
            max(filter(None, firsts), default=ALL_TIME.start) if all(firsts) else ALL_TIME.end
        )
        return of.day(period, [build.at for build in own if build.at >= whole_at])

    return Attainment(commitment, tuple(map(day, periods)))


def _due_periods(commitment: Commitment, calendar: Calendar, at: datetime) -> list[Period]:
    due: list[Period] = []
    for days in _LOOKBACKS:
        periods = calendar.periods(Window(start=at - timedelta(days), end=at))
        due = [period for period in periods if commitment.due(period) <= at]
        if len(due) >= commitment.window:
            break
    return due[-commitment.window :]


class _Operational:
    def __init__(self, tx: Transaction, commitment: Commitment) -> None:
        self._commitment = commitment
        self._since = deployment_state(tx).since
        self._quarantined = batches.ever_held(tx, commitment.table)

    def day(self, period: Period, builds: Sequence[datetime]) -> Day:
        due, published = self._commitment.due(period), next(iter(builds), None)
        if published and published <= due:
            return Day(period.key, "kept")
        if due < self._since:
            return Day(period.key, "not_counted", "it was due before watching began")
        reason = "not published"
        if published:
            reason = f"published {(published - due) / timedelta(hours=1):,.1f} h late"
        reason += f"; it was due {moment(due)}"
        for batch in self._quarantined:
            is_after = batch.partition is None and batch.at >= period.end
            if (batch.partition == period.key or is_after) and batch.at <= (published or batch.at):
                reason = f"the gate quarantined batch {batch.id}, and it was {reason}"
                break
        return Day(period.key, "missed", reason)


class _Quality:
    def __init__(self, tx: Transaction, commitment: Commitment, at: datetime) -> None:
        self._tx = tx
        self._table = commitment.table
        self._corrections = [c for c in corrections(tx, commitment.table) if c.at <= at]
        self._state, self._at = state_of(tx, commitment.table), at
        self._incidents = [each for each in records.followed(tx) if each.opened_at <= at]

    def day(self, period: Period, builds: Sequence[datetime]) -> Day:
        known = self._published(period)
        if not (builds or any(each.fingerprint.rows for each in known)):
            return Day(period.key, "not_counted", "it has not been published")
        for correction in (c for c in self._corrections if c.is_of(period)):
            reason = f"corrected {moment(correction.at)}: {correction.reason.rstrip('.')}"
            return Day(period.key, "missed", reason)
        for incident in (suspects := [i for i in self._incidents if self._is_wrong(i, period)]):
            answers = [r for r in incident.reviews if r.asset is None and r.at <= self._at]
            if answers and answers[-1].reply == "defect":
                why = f"it has the defect of incident {incident.id}, and has not been corrected"
                return Day(period.key, "missed", why)
        if not known or (builds and builds[-1] > max(each.read_at for each in known)):
            why = "it has not been read since it was last built"
        elif any(each.is_in_doubt for each in known):
            why = "it was rebuilt, with no earlier version to compare with"
        else:
            doubt = f"incident {suspects[0].id} may show that it is wrong" if suspects else ""
            return Day(period.key, "kept", doubt)
        return Day(period.key, "not_checked", self._state.fingerprint_problem or why)

    def _is_wrong(self, incident: Incident, period: Period) -> bool:
        """Whether the period still has the incident's drift, which was not shown to be harmless."""
        own = (p for p in incident.affected_partitions if p.asset == self._table and p.is_affected)
        windows = [window for each in own if not each.is_passed_over for window in each.windows]
        unfixed = (
            each for each in incident.origin if each.asset == self._table and not each.fixed_at
        )
        windows += (each.period.rows_window for each in unfixed)
        effect = incident.effects.get(self._table)
        measured = (d for d in (effect.differences if effect else ()) if d.period in (None, period))
        is_unchanged = {difference.changed for difference in measured} == {False}
        return not (incident.is_harmless or is_unchanged) and any(map(period.overlaps, windows))

    def _published(self, period: Period) -> list[Published]:
        """What was read of the period, or of each of its segments."""
        keys = {period.key}
        for segment in self._state.segments:
            read = profiles_between(self._tx, self._table, period.start, period.end, segment)
            keys.update(each.period.key for each in read)
        found = (PUBLISHED.get(self._tx, asset=self._table, period=key) for key in keys)
        return [each for each in found if each]
