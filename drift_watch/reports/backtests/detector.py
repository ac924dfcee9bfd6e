"""The same backtest for the default detector, with its sensitivity in place of k."""

from collections.abc import Sequence
from dataclasses import replace
from typing import get_args

from drift_watch.monitoring.annotations import Annotation
from drift_watch.monitoring.detection.detect import evaluate_all
from drift_watch.monitoring.detection.finding import PeriodProfile
from drift_watch.monitoring.detection.tuning import Sensitivity, Tuning
from drift_watch.reports.backtests.scoring import Backtest, Score, Scorer


def backtest_detector(
    periods: Sequence[PeriodProfile],
    tuning: Tuning,
    annotations: Sequence[Annotation],
    days: int,
    budget: int,
) -> Backtest[str]:
    """Score each sensitivity over the last days of a table's profiles."""
    scorer = Scorer(periods[-1].period.start.date(), days, annotations)
    dates = [run.period.start.date() for run in periods]
    first = next(n for n, day in enumerate(dates) if day >= scorer.first)

    def score(level: Sensitivity, *, is_annotated: bool) -> Score[str]:
        given = []
        for day, run in zip(dates, periods, strict=True):
            marked = scorer.marked.get(day) if is_annotated else None
            set_aside = (marked.columns or (None, *run.profile.columns)) if marked else ()
            given.append(run.model_copy(update={"set_aside": set_aside}))
        evaluations = evaluate_all(given, replace(tuning, sensitivity=level), first)
        alerts = (dates[n] for n, each in enumerate(evaluations, first) if each.findings)
        return scorer.score(str(level), alerts, is_annotated=is_annotated)

    levels = get_args(Sensitivity)
    plain, annotated = ([score(s, is_annotated=flag) for s in levels] for flag in (False, True))
    return Backtest(scorer, budget, plain, annotated, levels)
