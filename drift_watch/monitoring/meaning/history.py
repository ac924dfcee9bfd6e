"""The meaning check over the periods of a file, for commands that run no triage."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from drift_watch.monitoring.detection.finding import Evaluation, PeriodProfile
from drift_watch.monitoring.meaning.check import (
    BASELINE_PERIODS,
    claim_baseline,
    check,
    healthy_periods,
    step_from,
)
from drift_watch.monitoring.meaning.claim import Breach
from drift_watch.monitoring.meaning.steps import LevelStep


class ColumnBreach(Breach):
    column: str
    proved: bool = True  # and not just a step that fits


@dataclass
class MeaningReview:
    conflicts: list[list[ColumnBreach]] = field(default_factory=list)  # of each period
    stale: list[ColumnBreach] = field(default_factory=list)  # as of the last period
    unread: list[str] = field(default_factory=list)  # columns with no claim that could be checked


def review(
    meanings: Mapping[str, str], periods: Sequence[PeriodProfile], evaluations: Sequence[Evaluation]
) -> MeaningReview:
    """Check each period's columns against their documentation, given by column in `meanings`."""
    result, earlier, read = MeaningReview(), list[PeriodProfile](), set[str]()
    for each, evaluation in zip(periods, evaluations, strict=True):
        drifted = {finding.column for finding in evaluation.findings}
        found, stale = list[ColumnBreach](), list[ColumnBreach]()
        for column in (name for name in each.profile.columns if name in meanings):
            healthy = healthy_periods(earlier[-2 * BASELINE_PERIODS :], column)
            if not (healthy and each.profile.rows) or column in evaluation.learning:
                continue
            meaning, profile = meanings[column], each.profile.columns[column]
            baseline = claim_baseline(meaning, column, healthy)
            step = step_from(healthy, each, column) if column in drifted else LevelStep()
            outcome = check(meaning, profile, each.profile.rows, baseline.not_kept, step)
            if column not in evaluation.continuing:
                found += _of(column, outcome.broken or outcome.fitting, proved=bool(outcome.broken))
            stale += _of(column, baseline.stale)
            read.update([column] if outcome.checked or baseline.stale else [])
        result.conflicts.append(found)
        result.stale = stale if each.profile.rows else result.stale
        earlier.append(each.model_copy(update={"set_aside": (*drifted, *evaluation.continuing)}))
    result.unread = [column for column in meanings if column not in read]
    return result


def _of(column: str, breaches: Sequence[Breach], *, proved: bool = True) -> list[ColumnBreach]:
    return [ColumnBreach(column=column, proved=proved, **dict(breach)) for breach in breaches]
