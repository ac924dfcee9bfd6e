"""Whether a finding's bad rows are still there, though good ones may have outnumbered them."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from drift_watch.monitoring.detection.finding import Finding
from drift_watch.warehouse.profiling.profile import TableProfile

LEVELS = ("rows", "mean")
_LEFT_OVER = 0.1  # of the bad rows: so few are within what sampling and chance allow
_SAMPLING_ERROR = 0.03  # of a count that rests on a sample, as a share of the rows
_TALLY_OF = {"new_values": "values", "format": "shapes"}


def is_only_diluted(
    finding: Finding,
    rows: int | None,
    profiles: Sequence[TableProfile],
    former: TableProfile | None = None,
) -> bool:
    """Whether the bad rows are still there, though the last of the profiles looks healthy.

    `rows` is how many there were at the finding. For a table with no periods, `profiles` are its
    snapshots from that one on. `former` is the version that the last of them was compared with.
    """
    if finding.metric == "lost_store":
        return finding.revision  # with nothing left to compare it with
    latest, is_snapshots = profiles[-1], len(profiles) > 1
    rows = profiles[0].rows if is_snapshots else rows
    if rows is None or finding.metric == "schema":
        return False
    if finding.revision and finding.metric in LEVELS and not is_snapshots:
        # A comparison with a version from before the revision has already shown that it is undone.
        return _is_still_off(finding, latest) and _is_still_off(finding, former or latest)
    if finding.revision and finding.metric not in ("rows", "null_share", "new_values"):
        return False
    if finding.metric == "rows":
        if finding.revision and finding.observed > finding.expected:
            return False  # they came with a key that repeats, which has a finding of its own
        gap = finding.expected - finding.observed
        steps = ((after.rows - before.rows) / gap for before, after in pairwise(profiles))
        return is_snapshots and bool(gap) and max(steps) < 0.5
    excess = (finding.observed - finding.expected) * rows
    count = _bad_rows(finding, latest) if is_snapshots or finding.metric in _TALLY_OF else None
    if count is not None and excess > 0:
        return latest.rows > rows and count - finding.expected * latest.rows > _LEFT_OVER * excess
    return is_snapshots and all(_only_grew(finding.column, *pair) for pair in pairwise(profiles))


def may_still_show(finding: Finding, profile: TableProfile) -> bool:
    """False only if the profile's own figures show that the drift is gone."""
    column = profile.columns.get(finding.column or "")
    if finding.metric in LEVELS:
        return _is_still_off(finding, profile)
    if finding.revision and finding.metric == "distinct_share" and column:
        return column.distinct < profile.rows - column.nulls
    count = _bad_rows(finding, profile) if finding.observed > finding.expected else None
    middle = 0 if finding.metric in _TALLY_OF else (finding.observed + finding.expected) / 2
    return count is None or count > middle * profile.rows


def is_undone_by(finding: Finding, later: Finding, profile: TableProfile) -> bool:
    """Whether a later revision is the way back, as it seems where the drift was once accepted."""
    if not (later.revision and (later.column, later.metric) == (finding.column, finding.metric)):
        return False
    if finding.metric in _TALLY_OF:
        return not may_still_show(finding, profile)
    gap = abs(finding.observed - finding.expected)
    was_off = abs(later.expected - finding.observed) < gap / 2
    leeway = _LEFT_OVER * gap
    return was_off and finding.low - leeway <= later.observed <= finding.high + leeway


def _is_still_off(revision: Finding, profile: TableProfile) -> bool:
    """Whether the figure is nearer to what the revision made it than to what it was."""
    column = profile.columns.get(revision.column or "")
    figure = profile.rows if revision.column is None else column and column.mean
    if not isinstance(figure, int | float) or revision.observed == revision.expected:
        return False
    return (figure - revision.expected) / (revision.observed - revision.expected) > 0.5


def _bad_rows(finding: Finding, profile: TableProfile) -> int | None:
    """How many rows are as the finding describes, if the profile counts those."""
    if finding.metric == "duplicate_share":
        return profile.duplicates
    if (column := profile.columns.get(finding.column or "")) is None:
        return None
    if finding.metric == "null_share":
        return column.nulls
    tally = getattr(column, _TALLY_OF[finding.metric]) if finding.metric in _TALLY_OF else None
    return tally.get(finding.value, 0) if tally and finding.value is not None else None


def _only_grew(name: str | None, before: TableProfile, after: TableProfile) -> bool:
    """Whether all the column's counts are as they would be if rows had only been added."""
    old, new = before.columns.get(name or ""), after.columns.get(name or "")
    if old is None or new is None or after.rows < before.rows or new.nulls < old.nulls:
        return False
    error = _SAMPLING_ERROR * before.rows if old.sample or new.sample else 0
    tallies = ["shapes", "magnitudes", "hours"]
    tallies += ["values"] if len(new.values or ()) >= new.distinct else []
    lost = (Counter(getattr(old, each)) - Counter(getattr(new, each)) for each in tallies)
    return all(max(counts.values(), default=0) <= error for counts in lost)
