"""One cause is one incident: find the incident, if any, that accounts for a drift."""

from collections.abc import Sequence

from drift_watch.drift.finding import Finding
from drift_watch.incidents.incident import Incident, Sighting
from drift_watch.periods import Period


def accounts_for(
    incident: Incident, asset: str, period: Period, findings: Sequence[Finding]
) -> bool:
    """`findings` are those of one column, or of the table as a whole."""
    column = findings[0].column
    if asset == incident.table:
        return any(_continues(sighting, period, findings) for sighting in incident.origin)
    model = incident.trace.verdicts.get(asset)
    if model is None or not model.reach.includes(column):
        return False
    drifted = [s.period.rows_window for s in incident.origin if not s.mended_at]
    drifted += [w for c in incident.copies if c.asset == asset and c.holds_drift for w in c.windows]
    return any(window.overlaps(period.rows_window) for window in drifted)


def add_sighting(incident: Incident, sighting: Sighting) -> None:
    """Add to the incident, as one with any earlier sighting of the same period."""
    sightings = incident.origin if sighting.asset == incident.table else incident.downstream
    for earlier in list(sightings):
        if (earlier.asset, earlier.period.key) == (sighting.asset, sighting.period.key):
            kept = [f for f in earlier.findings if f.column not in sighting.columns]
            since = min(earlier.since, sighting.since)
            sighting = sighting.model_copy(
                update={"findings": (*kept, *sighting.findings), "since": since}
            )
            sightings.remove(earlier)
    sightings.append(sighting)
    sightings.sort(key=lambda s: s.period.start)


def _continues(sighting: Sighting, period: Period, findings: Sequence[Finding]) -> bool:
    if sighting.period.key == period.key:
        return findings[0].column in sighting.columns
    is_next = period.touches(sighting.period) or (period.is_snapshot and not sighting.mended_at)
    return any(
        new.is_same_drift(old) and (is_next or new.metric in ("new_value", "schema"))
        for new in findings
        for old in sighting.findings
    )
