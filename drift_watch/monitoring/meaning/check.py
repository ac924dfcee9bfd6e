"""A claim counts against the data only if the baseline kept it and this profile breaks it."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from drift_watch.core.wording import period_name
from drift_watch.monitoring.detection.finding import Evaluation, PeriodProfile
from drift_watch.monitoring.meaning.claim import Breach, Claim, ClaimKind
from drift_watch.monitoring.meaning.proof import ClaimResult, Unbroken, check_claim
from drift_watch.monitoring.meaning.reading import claims_in
from drift_watch.monitoring.meaning.steps import LevelStep, fit, step_of
from drift_watch.warehouse.profiling.profile import ColumnProfile

BASELINE_PERIODS = 56


@dataclass(frozen=True)
class ClaimBaseline:
    """Which claims the healthy periods before this one had already broken."""

    stale: tuple[Breach, ...]
    not_kept: tuple[ClaimKind, ...]  # the stale claims, and the wordings that meant something else


@dataclass(frozen=True)
class MeaningResult:
    """The claims that a profile breaks, and those whose change would explain its step."""

    broken: tuple[Breach, ...]
    fitting: tuple[Breach, ...]
    unchecked: tuple[str, ...]  # claims of which the profile cannot tell
    checked: int


def healthy_periods(earlier: Sequence[PeriodProfile], column: str) -> list[PeriodProfile]:
    """The latest periods in which the column had rows and no drift."""
    with_it = (each for each in earlier if each.profile.rows and column in each.profile.columns)
    return [each for each in with_it if column not in each.set_aside][-BASELINE_PERIODS:]


def claim_baseline(meaning: str, column: str, periods: Sequence[PeriodProfile]) -> ClaimBaseline:
    """Check the documentation against healthy periods, to find the claims that do not count."""
    stale, not_kept = list[tuple[Claim, str]](), list[ClaimKind]()
    for claim in claims_in(meaning):
        if all(each.profile.columns[column].nulls == each.profile.rows for each in periods):
            not_kept += [claim.kind] if claim.kind != "never_null" else []
        for each in reversed(periods):
            profile = each.profile.columns[column]
            if isinstance(figure := check_claim(claim, profile, each.profile.rows), str):
                not_kept.append(claim.kind)
                if not _may_be_misread(claim, profile):
                    stale.append((claim, f"in {period_name(each.period.key)}, {figure}"))
                break
    return ClaimBaseline(_breaches(stale), tuple(not_kept))


def step_from(periods: Sequence[PeriodProfile], current: PeriodProfile, column: str) -> LevelStep:
    """How far the column's level in `current` is from that in `periods`."""
    earlier = [other.profile.columns[column] for other in periods]
    table = current.profile
    return step_of(table.columns[column], table.rows, earlier, current.period.start.date())


def check(
    meaning: str, column: ColumnProfile, rows: int, not_kept: Collection[ClaimKind], step: LevelStep
) -> MeaningResult:
    """Check one profile of a column against its documentation."""
    claims = [claim for claim in claims_in(meaning) if claim.kind not in not_kept]
    results = {claim: check_claim(claim, column, rows) for claim in claims}
    # That cents were once fractions does not excuse a step of a hundredfold.
    steps = {claim: fit(claim, step) for claim in claims_in(meaning)}
    unknown = [claim for claim, result in results.items() if result is Unbroken.UNKNOWN]
    return MeaningResult(
        broken=_breaches(results.items()),
        fitting=_breaches(steps.items()),
        unchecked=tuple(dict.fromkeys(claim.text for claim in unknown if not claim.is_implied)),
        checked=len(claims) - len(unknown),
    )


def _may_be_misread(claim: Claim, column: ColumnProfile) -> bool:
    """A list that has none of the column's values is probably a list of something else."""
    if claim.kind != "allowed_values" or column.sensitive:
        return claim.is_implied
    return not {w.casefold() for w in claim.words} & {v.casefold() for v in column.values or ()}


def _breaches(results: Iterable[tuple[Claim, ClaimResult | None]]) -> tuple[Breach, ...]:
    """The first breach of each sentence of the documentation."""
    first: dict[str, Breach] = {}
    for claim, figure in results:
        if isinstance(figure, str):
            first.setdefault(claim.text, Breach(kind=claim.kind, claim=claim.text, figure=figure))
    return tuple(first.values())


class ColumnBreach(Breach):
    """A documented claim that a column's values break."""

    column: str
    proved: bool = True  # and not just a step that fits


@dataclass
class MeaningReview:
    """The result of comparing some periods with their columns' descriptions."""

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
