"""Did rows only move from known values to new ones? A shift in shares alone never shows that."""

import math
from collections.abc import Mapping, Sequence
from statistics import fmean, pstdev

from drift_watch.monitoring.detection.finding import Finding, PeriodProfile
from drift_watch.monitoring.detection.signals.tally_labels import spelling_of

_OF_VALUES = {"new_values", "gone_values", "value_mix", "format", "distinct_share"}
_LEAST_PERIODS, _MOST_PERIODS = 7, 28
_DEVIATIONS = 4

Shares = Mapping[str | None, float]  # None is the share of nulls


def established_moves(
    current: PeriodProfile, earlier: Sequence[PeriodProfile], findings: Sequence[Finding]
) -> tuple[tuple[str, str], ...]:
    """Each old value with its new one, if undoing those moves leaves every share as usual."""
    column = findings[0].column if findings else None
    if column is None or not {finding.metric for finding in findings} <= _OF_VALUES:
        return ()
    now = _shares(current, column)
    past = [_shares(r, column) for r in earlier if column not in r.set_aside and r.profile.rows]
    history = [shares for shares in past[-_MOST_PERIODS:] if shares]
    needed = max(_LEAST_PERIODS, len(past[-_MOST_PERIODS:]))
    if not now or not current.complete or len(history) < needed:
        return ()
    usual = {value for shares in history for value in shares}

    def distance(value: str | None, share: float) -> float:
        """From its usual share, where 1 is as far as chance takes it."""
        shares = [period.get(value, 0) for period in history]
        mean = fmean(shares)
        spread = max(pstdev(shares), math.sqrt(mean * (1 - mean) / current.profile.rows), 1e-12)
        return (share - mean) / (_DEVIATIONS * spread)

    moves = []
    undone = dict(now)
    for new in sorted(value for value in now if value is not None and value not in usual):
        known = [value for value in usual if value is not None]
        sources = [old for old in known if spelling_of(old) == spelling_of(new)]
        sources = sources or [old for old in known if distance(old, now.get(old, 0)) < -1]
        if len(sources) != 1:
            return ()
        moves.append((sources[0], new))
        undone[sources[0]] = undone.get(sources[0], 0) + undone.pop(new)
    distances = (distance(value, undone.get(value, 0)) for value in usual)
    return tuple(moves) if all(abs(each) <= 1 for each in distances) else ()


def _shares(current: PeriodProfile, column: str) -> Shares | None:
    """Each value's share, if the profile counted every row under its value, uncut."""
    profile, rows = current.profile.columns.get(column), current.profile.rows
    if not profile or profile.kind != "text" or profile.sensitive or profile.sample or not rows:
        return None
    values = profile.values or {}
    if sum(values.values()) + profile.nulls != rows or any(v.endswith("…") for v in values):
        return None
    return {None: profile.nulls / rows} | {value: count / rows for value, count in values.items()}
