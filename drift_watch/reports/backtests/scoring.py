"""Count a candidate's alerts against a budget, and the incidents that it catches."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from typing import Any, Generic, TypeVar, get_args

from drift_watch.monitoring.annotations import Annotation, by_day
from drift_watch.monitoring.detection.bands import Band, bands
from drift_watch.monitoring.detection.detect import evaluate_all
from drift_watch.monitoring.detection.finding import PeriodProfile, Sensitivity, Tuning
from drift_watch.monitoring.metrics.daily import MetricKey
from drift_watch.monitoring.metrics.history import History
from drift_watch.reports.commitments.terms import Commitment
from drift_watch.reports.coverage.outline import Outline

CandidateValue = TypeVar("CandidateValue", float, str)

KS = (2.0, 2.5, 3.0, 4.0)
DAYS = 90
BUDGET = 6  # alerts in the window: two a month
ROWS = MetricKey(None, "rows")


@dataclass(frozen=True)
class Score(Generic[CandidateValue]):
    setting: CandidateValue
    days: tuple[date, ...]  # on which it alerts
    false_days: tuple[date, ...]
    caught: int
    incidents: int

    def as_json(self, name: str) -> dict[str, Any]:
        return {
            name: self.setting,
            "alerts": len(self.days),
            "caught": self.caught,
            "incidents": self.incidents,
            "false": len(self.false_days),
            "days": [day.isoformat() for day in self.days],
        }


class Scorer:
    def __init__(self, last: date, days: int, annotations: Iterable[Annotation]) -> None:
        self.first, self.last = last - timedelta(min(days, last.toordinal()) - 1), last
        self.marked = by_day(annotations)
        in_window = ((day, a) for day, a in self.marked.items() if self.first <= day <= last)
        self._incidents = {day: a for day, a in in_window if a.kind == "incident"}

    def score(
        self, setting: CandidateValue, days: Iterable[date], *, is_annotated: bool
    ) -> Score[CandidateValue]:
        """An incident of several days is one, and is caught on any of them."""
        silenced = self.marked.keys() - self._incidents.keys() if is_annotated else ()
        alerts = sorted(d for d in set(days) if self.first <= d <= self.last and d not in silenced)
        false = tuple(day for day in alerts if day not in self._incidents)
        caught = {self._incidents[day] for day in alerts if day in self._incidents}
        return Score(setting, tuple(alerts), false, len(caught), len(set(self._incidents.values())))


@dataclass(frozen=True)
class Backtest(Generic[CandidateValue]):
    """Each candidate's score, without and with the annotations."""

    scorer: Scorer
    budget: int
    plain: Sequence[Score[CandidateValue]]
    annotated: Sequence[Score[CandidateValue]]
    loosest_first: Sequence[CandidateValue]
    scored: Sequence[Band] = ()  # with annotations

    @property
    def for_warnings(self) -> Score[CandidateValue] | None:
        """The candidate that catches the most within the budget. A tie goes to the looser."""
        fitting = (score for score in self._in_order if len(score.days) <= self.budget)
        return max(fitting, key=lambda score: score.caught, default=None)

    @property
    def for_blocking(self) -> Score[CandidateValue] | None:
        """Of the candidates looser than that, the tightest with the fewest false alerts."""
        warning = self.for_warnings
        looser = self._in_order[: self._in_order.index(warning)] if warning else []
        return min(reversed(looser), key=lambda score: len(score.false_days), default=None)

    @property
    def _in_order(self) -> list[Score[CandidateValue]]:
        return sorted(self.annotated, key=lambda score: self.loosest_first.index(score.setting))

    def as_json(self, name: str) -> dict[str, Any]:
        warning, blocking = self.for_warnings, self.for_blocking
        return {
            "plain": [score.as_json(name) for score in self.plain],
            "annotated": [score.as_json(name) for score in self.annotated],
            f"recommended_{name}": warning and warning.setting,
            f"blocking_{name}": blocking and blocking.setting,
            "from": self.scorer.first.isoformat(),
            "to": self.scorer.last.isoformat(),
            "budget": self.budget,
        }


def backtest(
    history: Mapping[date, float],
    annotations: Iterable[Annotation],
    ks: Sequence[float] = KS,
    days: int = DAYS,
    budget: int = BUDGET,
) -> Backtest[float]:
    """Score each k over the last days of one metric's history."""
    scorer = Scorer(max(history), days, annotations)
    plain = [band for band in bands(history, ()) if band.day >= scorer.first]
    annotated = [band for band in bands(history, scorer.marked) if band.day >= scorer.first]

    def scores(scored: Sequence[Band], is_annotated: bool) -> list[Score[float]]:
        alerts = {k: [band.day for band in scored if band.is_outside(k)] for k in ks}
        return [scorer.score(k, alerts[k], is_annotated=is_annotated) for k in ks]

    both = scores(plain, is_annotated=False), scores(annotated, is_annotated=True)
    return Backtest(scorer, budget, *both, sorted(ks, reverse=True), annotated)


def backtest_detector(
    periods: Sequence[PeriodProfile],
    tuning: Tuning,
    annotations: Sequence[Annotation],
    days: int,
    budget: int,
) -> Backtest[str]:
    """Score each sensitivity over the last days of a table's profiles."""
    scorer = Scorer(periods[-1].period.start.date(), days, annotations)
    segments = dict.fromkeys(each.period.segment for each in periods)
    series = [[each for each in periods if each.period.segment == s] for s in segments]

    def alerts_in(own: list[PeriodProfile], level: Sensitivity, is_annotated: bool) -> list[date]:
        dates, given = [each.period.start.date() for each in own], []
        first = sum(day < scorer.first for day in dates)
        for day, each in zip(dates, own, strict=True):
            marked = scorer.marked.get(day) if is_annotated else None
            set_aside = (marked.columns or (None, *each.profile.columns)) if marked else ()
            given.append(each.model_copy(update={"set_aside": set_aside}))
        evaluations = evaluate_all(given, replace(tuning, sensitivity=level), first)
        return [dates[n] for n, each in enumerate(evaluations, first) if each.findings]

    def score(level: Sensitivity, *, is_annotated: bool) -> Score[str]:
        alerts = sorted(day for own in series for day in alerts_in(own, level, is_annotated))
        return scorer.score(str(level), alerts, is_annotated=is_annotated)

    levels = get_args(Sensitivity)
    plain, annotated = ([score(s, is_annotated=flag) for s in levels] for flag in (False, True))
    return Backtest(scorer, budget, plain, annotated, levels)


def backtest_each(
    history: History, annotations: Sequence[Annotation], ks: Sequence[float], days: int, budget: int
) -> dict[MetricKey, Backtest[float]]:
    """A backtest of each metric, with the row count first and the rest by column."""
    results = {}
    for key in sorted(history, key=lambda key: (key.column or "", key != ROWS, key.metric)):
        its_own = [annotation for annotation in annotations if annotation.is_about(key.column)]
        results[key] = backtest(history[key], its_own, ks, days, budget)
    return results


def tightest_deadline(outline: Outline | None, table: str) -> Commitment | None:
    """Of the deadlines that blocking this table would put at risk, the one with least to spare."""
    if outline is None or table not in outline.assets:
        return None
    reached = {table, *outline.graph().descendants(table)}
    at_risk = (c for c in outline.commitments if c.deadline and c.table in reached)
    return min(at_risk, key=lambda commitment: commitment.spare / commitment.window, default=None)
