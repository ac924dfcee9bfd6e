"""A likely cause, where the profiles show one."""

import math
from collections.abc import Mapping
from statistics import median
from typing import NamedTuple

from drift_watch.core.wording import quoted, shaped
from drift_watch.monitoring.detection.explaining.contrast import BaselineProfiles, Contrast
from drift_watch.monitoring.detection.finding import CauseCode, PeriodProfile
from drift_watch.monitoring.detection.signals.tally_labels import spelling_of
from drift_watch.warehouse.profiling.profile import ColumnProfile

_UNIT_FACTORS = (60, 100, 1000, 3600, 10**6, 10**9)


class LikelyCause(NamedTuple):
    code: CauseCode
    words: str
    parameter: str | None = None


def respelling(values: Contrast) -> LikelyCause | None:
    known = [label for label, seen in values.seen_in.items() if seen > 0.1]
    for new in values.new()[:1]:
        if any(new.casefold() == old.casefold() for old in known):
            return LikelyCause("letter_case", "a change of letter case")
        if any(new.strip() == old.strip() for old in known):
            return LikelyCause("padding", "padding with spaces")
        if any(spelling_of(new) == spelling_of(old) for old in known):
            return LikelyCause("punctuation", "a change of punctuation")
    return None


def default_for_null(
    current: PeriodProfile, column: str, baseline: BaselineProfiles
) -> LikelyCause | None:
    """The nulls have gone, and one value has gained as many rows."""
    profile = current.profile.columns[column]
    usual = median(p.nulls / r.profile.rows for r, p in baseline)
    lost = usual - profile.nulls / current.profile.rows
    if lost < 0.5 * usual or lost <= 0:
        return None
    values = Contrast(current, column, baseline, "shapes" if profile.values is None else "values")
    for label in values.by_change()[-1:]:
        if 0.5 * lost <= values.change(label) <= 3 * lost:
            name, default = ("a default", None) if profile.sensitive else (quoted(label), label)
            if default and profile.values is None:
                name = f"a default {shaped(label)}"
            return LikelyCause("default_for_null", f"{name} in place of nulls", default)
    return None


def unit_change(profile: ColumnProfile, baseline: BaselineProfiles) -> LikelyCause | None:
    if (factor := unit_factor(profile, baseline)) is None:
        return None
    way = f"multiplied by {factor:,.0f}" if factor > 1 else f"divided by {1 / factor:,.0f}"
    return LikelyCause("unit", f"a change of unit, with values {way}", f"{factor:g}")


def unit_factor(profile: ColumnProfile, baseline: BaselineProfiles) -> float | None:
    """The familiar factor, such as 100 or 1/60, by which its numbers have changed, if any."""
    sizes = [p.geometric_mean for _, p in baseline[-14:] if p.geometric_mean]
    # With hardly any numbers but 0 before, nothing shows what their size was.
    if not (profile.geometric_mean and 2 * len(sizes) > len(baseline[-14:])):
        return None
    step = math.log(profile.geometric_mean / median(sizes))
    on_the_way = (math.log(size / median(sizes)) / (step or 1) for size in sizes[-3:])
    if any(0.25 < part < 0.75 for part in on_the_way):
        return None  # a unit changes at once, and this has grown
    factor = min(_UNIT_FACTORS, key=lambda factor: abs(abs(step) - math.log(factor)))
    if abs(abs(step) - math.log(factor)) > 0.25:
        return None
    return factor if step > 0 else 1 / factor


def is_swap(
    current: PeriodProfile, one: str, other: str, baselines: Mapping[str, BaselineProfiles]
) -> bool:
    """Each column now looks far more like the other did than like itself."""

    def distance(column: str, like: str) -> float:
        now, (then_period, then) = current.profile.columns[column], baselines[like][-1]
        if now.kind != then.kind or not (now.distinct and then.distinct):  # or it was renamed
            return math.inf
        tally = "values" if now.values and then.values else "shapes"
        tally = "magnitudes" if now.kind == "number" else tally
        counts, earlier = getattr(now, tally) or {}, getattr(then, tally) or {}
        rows, then_rows = current.profile.rows, then_period.profile.rows
        labels = {*counts, *earlier}
        apart = sum(abs(counts.get(k, 0) / rows - earlier.get(k, 0) / then_rows) for k in labels)
        return float(apart) + 10 * abs(now.nulls / rows - then.nulls / then_rows)

    crossed = distance(one, other) + distance(other, one)
    return 3 * crossed < distance(one, one) + distance(other, other)
