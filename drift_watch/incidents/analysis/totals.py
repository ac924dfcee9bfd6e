"""How far off a table's totals are, by its profiles alone. That needs no repair."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from drift_watch.lineage.impact.result import Difference, Effect, Figures
from drift_watch.lineage.logic import Reach
from drift_watch.monitoring.records import ProfileResult
from drift_watch.monitoring.revisions.changes import changes_between
from drift_watch.warehouse.profiling.profile import TableProfile


def revised_totals(results: Sequence[ProfileResult], since: datetime) -> Effect | None:
    """Each period's exact figures against those from before `since`, where both were read."""
    differences = []
    for result in (each for each in results if each.complete and each.fingerprint):
        interims = (version for version in reversed(result.interims) if version.as_of < since)
        former = next(interims, result.former) if result.read_at >= since else result.version
        is_before = former and (former.as_of < since or result.revised)
        if former and is_before and (former.profile.rows or result.profile.rows):
            now, before = _totals(result.profile), _totals(former.profile)
            measures = {
                n: Figures(now=now.get(n, 0), repaired=total) for n, total in before.items()
            }
            rows = Figures(now=result.profile.rows, repaired=former.profile.rows)
            changed = bool(changes_between(former, result.version))
            differences.append(
                Difference(period=result.period, changed=changed, rows=rows, measures=measures)
            )
    changed_ones = tuple(difference for difference in differences if difference.changed)
    return Effect(differences=changed_ones, basis="revision") if changed_ones else None


def totals_against_usual(results: Sequence[ProfileResult], reach: Reach) -> Effect | None:
    """The figures of each period that drifted, against those that its findings expected."""
    differences = []
    for result in results:
        expected = {f.column: f.expected for f in result.findings if f.metric in ("rows", "mean")}
        expected = dict(_means_by_ratios(result, reach)) | expected
        if not expected:
            continue
        rows, measures = result.profile.rows, {}
        for name, total in _totals(result.profile).items():
            mean = result.profile.columns[name].mean
            factor = (
                expected.get(None, rows) / rows * (expected.get(name, mean) / mean if mean else 1)
            )
            measures[name] = Figures(now=total, repaired=total * factor)
        counted = Figures(now=rows, repaired=round(expected.get(None, rows)))
        differences.append(
            Difference(period=result.period, changed=True, rows=counted, measures=measures)
        )
    return Effect(differences=tuple(differences), basis="baseline") if differences else None


def _means_by_ratios(result: ProfileResult, reach: Reach) -> Iterator[tuple[str | None, float]]:
    """Where the drift can reach one column of a ratio and not the other, that one is off."""
    for ratio in (f for f in result.findings if f.metric == "relation" and len(f.others) == 1):
        pair = (ratio.column or "", ratio.others[0])
        reached = [name for name in pair if reach.includes(name)]
        if len(reached) == 1 and not reach.rows and ratio.observed and ratio.expected:
            factor = (ratio.expected / ratio.observed) ** (1 if reached[0] == pair[0] else -1)
            if (column := result.profile.columns.get(reached[0])) and column.mean:
                yield reached[0], column.mean * factor


def totals_as_read(results: Sequence[ProfileResult]) -> Effect:
    """The figures of each of those periods, which is what a rebuilt one was restated to."""
    differences = (
        Difference(
            period=None if each.period.is_snapshot else each.period,
            changed=False,
            rows=Figures(now=each.profile.rows, repaired=each.profile.rows),
            measures={n: Figures(now=t, repaired=t) for n, t in _totals(each.profile).items()},
        )
        for each in results
    )
    return Effect(differences=tuple(differences), basis="revision")


def _totals(profile: TableProfile) -> dict[str, float]:
    return {
        name: float(f"{column.mean * (profile.rows - column.nulls):.11g}")
        for name, column in profile.columns.items()
        if column.mean is not None and not column.may_be_personal
    }
