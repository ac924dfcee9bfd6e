"""Nominate the columns that moved: new values, nulls, level, volume and schema."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from statistics import median

from drift_watch.drift.baseline import MIN_HISTORY, comparable, in_good_order
from drift_watch.drift.finding import Finding, Judgement, Measurement, Metric, Run
from drift_watch.drift.wording import explain

_SPREADS = 6  # how far from the median a metric may stray, in robust standard deviations
_LEAST_VOLUME_CHANGE = 0.15
_LEAST_LEVEL_CHANGE = 0.1  # of the mean, and of the column's standard deviation
_LEAST_SHARE_CHANGE = 0.02
_RECENT = 28


def judge(run: Run, earlier: Sequence[Run]) -> Judgement:
    """Judge a run by the runs before it, which are in order."""
    learning = [
        column
        for column in (None, *run.profile.columns)
        if len(in_good_order(earlier, column)) < MIN_HISTORY
    ]
    return Judgement(findings=_findings(run, earlier, MIN_HISTORY), learning=tuple(learning))


def compare(before: Run, after: Run) -> tuple[Finding, ...]:
    """What differs between two runs by more than chance."""
    return _findings(after, [before.model_copy(update={"set_aside": (), "complete": True})], 1)


def measure(run: Run, earlier: Sequence[Run], least: int = MIN_HISTORY) -> Iterator[Measurement]:
    """Every metric that has at least `least` runs of history."""
    whole = in_good_order(earlier, None)
    if len(whole) >= least and run.complete:
        yield _volume(run, whole)
    if not run.profile.rows:
        return
    if len(earlier) >= least:
        yield from _schema(run, earlier)
    for column in run.profile.columns:
        baseline = in_good_order(earlier, column)
        if len(baseline) >= least:
            yield _nulls(run, baseline, column)
            yield from _new_values(run, baseline, column)
            if run.complete:
                yield from _level(run, baseline, column)


def _findings(run: Run, earlier: Sequence[Run], least: int) -> tuple[Finding, ...]:
    unusual = (m for m in measure(run, earlier, least) if m.is_unusual)
    return tuple(explain(measurement, run, earlier) for measurement in unusual)


def _against(
    run: Run,
    baseline: Sequence[Run],
    column: str | None,
    metric: Metric,
    read: Callable[[Run], float],
    margin: Callable[[float], float],
) -> Measurement:
    past = [read(other) for other in comparable(run, baseline)]
    expected = median(past)
    spread = 1.4826 * median(abs(value - expected) for value in past)
    width = max(_SPREADS * spread, margin(expected))
    return Measurement(
        column=column,
        metric=metric,
        observed=read(run),
        expected=expected,
        low=expected - width if metric == "mean" else max(0, expected - width),
        high=expected + width,
        recent=tuple(read(other) for other in baseline[-_RECENT:]),
    )


def _volume(run: Run, baseline: Sequence[Run]) -> Measurement:
    def margin(rows: float) -> float:
        return max(_LEAST_VOLUME_CHANGE * rows, 4 * math.sqrt(rows), 1)

    volume = _against(run, baseline, None, "rows", lambda other: other.profile.rows, margin)
    if run.period.is_snapshot:
        counts = volume.recent
        steps = [after - before for before, after in pairwise(counts)] or [0]
        expected, growth = counts[-1] + median(steps), max(map(abs, steps))
        low, high = counts[-1] - margin(counts[-1]), expected + max(margin(expected), 2 * growth)
        return volume.model_copy(update={"expected": expected, "low": low, "high": high})
    if all(other.profile.rows for other in comparable(run, baseline)):
        return volume.model_copy(update={"low": max(volume.low, 1)})
    return volume


def _schema(run: Run, earlier: Sequence[Run]) -> Iterator[Measurement]:
    filled = [other for other in earlier if other.profile.rows]
    for column in dict.fromkeys(c for r in (*filled[-_RECENT:], run) for c in r.profile.columns):
        sound = [other for other in filled if column not in other.set_aside]
        if not sound:
            continue
        was, is_now = sound[-1].profile.columns.get(column), run.profile.columns.get(column)
        if was and is_now:
            is_typed = was.nulls < sound[-1].profile.rows and is_now.nulls < run.profile.rows
            changed = is_typed and was.kind != is_now.kind
        else:
            changed = was is not is_now
        if changed:
            yield Measurement(column=column, metric="schema", observed=1, expected=0, low=0, high=0)


def _nulls(run: Run, baseline: Sequence[Run], column: str) -> Measurement:
    rows = run.profile.rows

    def share(other: Run) -> float:
        return other.profile.columns[column].nulls / other.profile.rows

    def margin(usual: float) -> float:
        chance = _SPREADS * math.sqrt(usual * (1 - usual) / rows)
        return max(_LEAST_SHARE_CHANGE, chance, 2 / rows)

    return _against(run, baseline, column, "null_share", share, margin)


def _level(run: Run, baseline: Sequence[Run], column: str) -> Iterator[Measurement]:
    numeric = [other for other in baseline if other.profile.columns[column].mean is not None]
    now = run.profile.columns[column]
    if now.mean is None or not numeric:
        return
    history = [other.profile.columns[column] for other in numeric[-_RECENT:]]
    means = [past.mean or 0 for past in history]
    always_grows = len(means) > 2 and all(a < b for a, b in pairwise(means))
    is_date_part = run.profile.rows > 1 and not any(past.std for past in history)
    if always_grows or is_date_part:
        return
    std = median(past.std or 0 for past in history)

    def margin(usual: float) -> float:
        chance = _SPREADS * std / math.sqrt(run.profile.rows - now.nulls)
        return max(_LEAST_LEVEL_CHANGE * max(abs(usual), std), chance)

    def mean(other: Run) -> float:
        return other.profile.columns[column].mean or 0

    yield _against(run, numeric, column, "mean", mean, margin)


def _new_values(run: Run, baseline: Sequence[Run], column: str) -> Iterator[Measurement]:
    past = [other.profile.columns[column].values for other in baseline]
    known = [values for values in past if values is not None]
    if 2 * len(known) <= len(past):
        return
    seen = {value for values in known for value in values}
    if len(known) > 2 and not any(known[-1].keys() & values.keys() for values in known[:-1]):
        return  # every period brings values of its own, such as a batch label
    for value, count in (run.profile.columns[column].values or {}).items():
        if value not in seen:
            yield Measurement(
                column=column,
                metric="new_value",
                value=value,
                observed=count / run.profile.rows,
                expected=0,
                low=0,
                high=max(_LEAST_SHARE_CHANGE / 2, 2 / run.profile.rows),
                recent=(0,) * min(len(known), _RECENT),
            )
