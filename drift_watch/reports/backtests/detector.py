"""The same backtest for the default detector, with its sensitivity in place of k."""

from collections.abc import Sequence
from dataclasses import replace
from typing import get_args

from drift_watch.monitoring.annotations import Annotation
from drift_watch.monitoring.detection.detect import judge_all
from drift_watch.monitoring.detection.finding import PeriodProfile
from drift_watch.monitoring.detection.tuning import Sensitivity, Tuning
from drift_watch.reports.backtests.scoring import Backtest, Score, Scorer


def backtest_detector(
    runs: Sequence[PeriodProfile],
    tuning: Tuning,
    annotations: Sequence[Annotation],
    days: int,
    budget: int,
) -> Backtest[str]:
    scorer = Scorer(runs[-1].period.start.date(), days, annotations)
    first = next(n for n, run in enumerate(runs) if run.period.start.date() >= scorer.first)

    def set_aside(run: PeriodProfile) -> tuple[str | None, ...]:
        annotation = scorer.marked.get(run.period.start.date())
        return (annotation.columns or (None, *run.profile.columns)) if annotation else ()

    def scores(*, is_annotated: bool) -> list[Score[str]]:
        given = [
            r.model_copy(update={"set_aside": set_aside(r) if is_annotated else ()}) for r in runs
        ]
        found = []
        for level in get_args(Sensitivity):
            judged = zip(
                given[first:],
                judge_all(given, replace(tuning, sensitivity=level), first),
                strict=True,
            )
            alerts = (run.period.start.date() for run, judgement in judged if judgement.findings)
            found.append(scorer.score(str(level), alerts, is_annotated=is_annotated))
        return found

    return Backtest(
        scorer, budget, scores(is_annotated=False), scores(is_annotated=True), get_args(Sensitivity)
    )
