"""Is a period that drifted in good order again?"""

from drift_watch.drift.detect import compare
from drift_watch.incidents.incident import Sighting
from drift_watch.periods import ALL_TIME
from drift_watch.store.store import Transaction
from drift_watch.watching.records import OBSERVATIONS, Observation, observations_between


def with_mend(tx: Transaction, sighting: Sighting) -> Sighting:
    """It is mended once a later profile of the same rows was judged, and found in good order."""
    before = None
    if sighting.compared_with:
        before = OBSERVATIONS.get(tx, asset=sighting.asset, period=sighting.compared_with)
    sound = [
        run.sure_since for run in readings_of(tx, sighting) if _is_sound(run, sighting, before)
    ]
    mended_at = (sighting.mended_at or min(sound)) if sound else None
    return sighting.model_copy(update={"mended_at": mended_at})


def readings_of(tx: Transaction, sighting: Sighting) -> list[Observation]:
    """The period's current profile or, for a snapshot, that one and all since."""
    period = sighting.period
    if period.is_snapshot:
        return observations_between(tx, sighting.asset, period.start, ALL_TIME.end)
    current = OBSERVATIONS.get(tx, asset=sighting.asset, period=period.key)
    return [current] if current else []


def _is_sound(run: Observation, sighting: Sighting, before: Observation | None) -> bool:
    judgement, columns = run.judgement, sighting.columns
    if run.read_at <= sighting.read_at or judgement is None:
        return False
    if not run.profile.rows and columns != [None]:
        return False
    if before and any(finding.column in columns for finding in compare(before, run)):
        return False  # recent history has the drift too, so it cannot vouch for anything
    return all(column in run.explained or judgement.vouches_for(column) for column in columns)
