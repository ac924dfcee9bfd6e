"""The repair that evidently undoes a drift, under which its impact is measured."""

from collections.abc import Iterator

from drift_watch.incidents.triage.scope import DriftCandidate
from drift_watch.lineage.impact.repair import Repair
from drift_watch.monitoring.detection.explaining.causes import unit_factor
from drift_watch.monitoring.detection.explaining.contrast import Contrast
from drift_watch.monitoring.detection.signals.tally_labels import spelling_of

_NATURAL_REPEATS = 0.005  # above this, removing repeats would remove true rows as well


def evident_repair(candidate: DriftCandidate, column: str | None) -> Repair | None:
    """The repair for a column's drift, such as a factor or a respelling, if one is evident."""
    findings = candidate.findings_on(column)
    if column is None:
        is_replay = any(
            f.metric == "duplicate_share" and f.expected < _NATURAL_REPEATS for f in findings
        )
        return Repair() if is_replay else None
    profile, baseline = candidate.run.profile.columns.get(column), candidate.baseline(column)
    if profile is None or not baseline:
        return None
    if profile.kind == "text":
        pairs = candidate.moves_in(column).get(column) or tuple(_respellings(candidate, column))
        return Repair(column=column, respelt=pairs) if pairs else None
    if any(f.metric == "negative_share" and f.observed - f.expected > 0.9 for f in findings):
        return Repair(column=column, factor=-1)
    factor = unit_factor(profile, baseline)
    return Repair(column=column, factor=factor) if factor else None


def _respellings(candidate: DriftCandidate, column: str) -> Iterator[tuple[str, str]]:
    """Each usual value with its new spelling, if the profile lists every value."""
    run, profile = candidate.run, candidate.run.profile.columns[column]
    listed = sum((profile.values or {}).values()) + profile.nulls
    if profile.sensitive or listed < 0.99 * run.profile.rows:
        return
    values = Contrast(run, column, candidate.baseline(column), "values")
    new = [value for value in values.new() if not value.endswith("…")]
    for value in new:
        alike = [
            old for old in values.usual if old not in new and spelling_of(old) == spelling_of(value)
        ]
        if len(alike) == 1:
            yield alike[0], value
