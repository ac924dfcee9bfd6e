"""The repairs under which impact is measured: an evident inverse, or a person's."""

from collections.abc import Iterator

from drift_watch.core.errors import DriftWatchError, unknown
from drift_watch.core.state.store import Store
from drift_watch.incidents import records
from drift_watch.incidents.triage.scope import DriftCandidate
from drift_watch.lineage.impact.repair import Repair, checked_expression, columns_in
from drift_watch.monitoring.detection.explaining.causes import unit_factor
from drift_watch.monitoring.detection.explaining.contrast import Contrast
from drift_watch.monitoring.detection.signals.tally_labels import spelling_of
from drift_watch.monitoring.records import state_of

_NATURAL_REPEATS = 0.005  # above this, removing repeats would remove true rows as well


def proposed(nomination: DriftCandidate, column: str | None) -> Repair | None:
    findings = nomination.findings_on(column)
    if column is None:
        is_replay = any(
            f.metric == "duplicate_share" and f.expected < _NATURAL_REPEATS for f in findings
        )
        return Repair() if is_replay else None
    profile, baseline = nomination.run.profile.columns.get(column), nomination.baseline(column)
    if profile is None or not baseline:
        return None
    if profile.kind == "text":
        pairs = nomination.moves_in(column).get(column) or tuple(_respellings(nomination, column))
        return Repair(column=column, respelt=pairs) if pairs else None
    if any(f.metric == "negative_share" and f.observed - f.expected > 0.9 for f in findings):
        return Repair(column=column, factor=-1)
    factor = unit_factor(profile, baseline)
    return Repair(column=column, factor=factor) if factor else None


def _respellings(nomination: DriftCandidate, column: str) -> Iterator[tuple[str, str]]:
    """Only if the profile has every value, so that none is left as it was."""
    run, profile = nomination.run, nomination.run.profile.columns[column]
    listed = sum((profile.values or {}).values()) + profile.nulls
    if profile.sensitive or listed < 0.99 * run.profile.rows:
        return
    values = Contrast(run, column, nomination.baseline(column), "values")
    new = [value for value in values.new() if not value.endswith("…")]
    for value in new:
        alike = [
            old for old in values.usual if old not in new and spelling_of(old) == spelling_of(value)
        ]
        if len(alike) == 1:
            yield alike[0], value


def give_repair(
    store: Store, incident_id: int, subject: str, expression: str, dialect: str
) -> None:
    """It replaces any other for that column, and the sensor then has the impact measured again."""
    expression = checked_expression(expression, dialect)
    with store.write() as tx:
        incident = records.load(tx, incident_id)
        wanted = subject.removeprefix(f"{incident.table}.")
        known = state_of(tx, incident.table).columns or incident.columns
        column = next((name for name in known if name.casefold() == wanted.casefold()), None)
        if column is None:
            raise DriftWatchError(f"{incident.table}: {unknown('column', wanted, known)}")
        every = state_of(tx, incident.table).columns
        for name in columns_in(expression, dialect) if every else ():
            if name.casefold() not in map(str.casefold, known):
                raise DriftWatchError(f"The repair names an {unknown('column', name, known)}")
        if not incident.reach.includes(column):
            raise DriftWatchError(
                f"Incident {incident.id} is about {', '.join(incident.columns)}, not {column}."
            )
        if incident.is_source_mended or incident.state == "settled":
            raise DriftWatchError(f"Incident {incident.id} has no drift left to repair.")
        others = [repair for repair in incident.repairs if repair.column != column]
        incident.repairs = [*others, Repair(column=column, expression=expression)]
        records.save(tx, incident)
