"""Compare a table that has no periods with its last snapshot. That needs no history."""

import re
from collections.abc import Container, Iterator, Sequence
from itertools import pairwise

from drift_watch.core.wording import quoted, share
from drift_watch.monitoring.detection.detect import compare
from drift_watch.monitoring.detection.explaining.causes import unit_factor
from drift_watch.monitoring.detection.finding import Finding
from drift_watch.monitoring.project import Table
from drift_watch.monitoring.records import ProfileResult
from drift_watch.monitoring.revisions.changes import Change, changes_between
from drift_watch.monitoring.revisions.wording import finding_of, in_words
from drift_watch.warehouse.profiling.profile import ColumnProfile, TableProfile
from drift_watch.warehouse.profiling.query import SAMPLE_ROWS

SMALL = SAMPLE_ROWS  # up to here, every figure of a profile is exact
_REMEMBERED = 7  # snapshots, which show what is ordinary for the table
_MANY_LOST = 0.1
_MANY_NULLS = 0.2
_LEAST_VALUE = 0.02  # of the rows: a rarer value may go with the last row that had it
_LEAST_AFTER_AN_EDIT = 0.1
_MARGIN = 3  # times the largest change of late
_KEY_NAME = re.compile(r"(?i)(^|[_ ])(id|key|sku|code)$")
_VERSION_NAME = re.compile(r"(?i)(valid|effective)_?(to|until)$|is_?current$")
_FEW_ROWS = 3
_WHERE = "the table"


def alarming_changes(
    table: Table, earlier: Sequence[ProfileResult], new: ProfileResult
) -> list[Finding]:
    """What no ordinary update does to the last of the `earlier` snapshots, which are accepted."""
    old, profiles = earlier[-1], [each.profile for each in earlier[-_REMEMBERED:]]
    usual_loss = max((a.rows - b.rows for a, b in pairwise(profiles)), default=0)
    found = [*_broken_keys(profiles, new.profile, only_the_first=True)]
    for change in changes_between(old.version, new.version, table.unstable_columns):
        is_loss = change.before - change.after >= max(2, _MANY_LOST * change.before, 2 * usual_loss)
        is_blanked = change.before == 0 and change.after >= _MANY_NULLS
        is_grave = {"rows": is_loss or not change.after, "null_share": is_blanked, "schema": True}
        if change.measure == "mean" and change.column:
            was, now = (each.profile.columns[change.column] for each in (old, new))
            is_grave["mean"] = unit_factor(now, [(old, was)]) is not None
        if is_grave.get(change.measure):
            found.append(finding_of(change, in_words([change], _WHERE)))
    if not any(finding.column is None for finding in found):
        found += _vanished_values(profiles, new.profile)
    found += (_as_revision(f) for f in compare(old, new, table.tuning) if f.cause_code and f.column)
    return _one_for_each_column(table, found)


def changes_to_old_rows(table: Table, old: ProfileResult, new: ProfileResult) -> list[Finding]:
    """Any change but added rows. It is news only if a table that reads it has been revised."""
    found = [*_broken_keys([old.profile], new.profile, only_the_first=False)]
    for change in changes_between(old.version, new.version, table.unstable_columns):
        is_in_place = old.profile.rows == new.profile.rows
        if (
            change.is_rename
            or is_in_place
            or (change.column is None and change.after < change.before)
        ):
            found.append(finding_of(change, in_words([change], _WHERE)))
    return _one_for_each_column(table, found)


def unusual_changes(
    table: Table, earlier: Sequence[ProfileResult], new: ProfileResult, builds: int
) -> list[Finding]:
    """Figures that moved further than so many builds move them. That is news after an edit."""

    def changes(old: ProfileResult, later: ProfileResult) -> list[Change]:
        return changes_between(old.version, later.version, table.unstable_columns)

    usual = [each for pair in pairwise(earlier[-_REMEMBERED:]) for each in changes(*pair)]
    found = []
    for change in (each for each in changes(earlier[-1], new) if each.measure != "content"):
        alike = (each.size for each in usual if each[:2] == change[:2])
        if change.size > max(_LEAST_AFTER_AN_EDIT, (_MARGIN + builds - 1) * max(alike, default=0)):
            found.append(finding_of(change, in_words([change], _WHERE)))
    return _one_for_each_column(table, found)


def not_undone(
    last: ProfileResult, new: ProfileResult, deployed: Container[str | None]
) -> Iterator[Finding]:
    """The revised averages that this one build did not take most of the way back.

    While the edit that moved a column is `deployed`, only growth can have done that.
    """
    for finding in (f for f in last.findings if f.metric == "mean" and f.column in last.revised):
        columns = (each.profile.columns.get(finding.column or "") for each in (last, new))
        was, now = (column.mean if column else None for column in columns)
        error = finding.observed - finding.expected
        is_off = was is not None and now is not None and error and (was - now) / error < 0.5
        if is_off or finding.column in deployed:
            yield finding


def _broken_keys(
    earlier: Sequence[TableProfile], new: TableProfile, *, only_the_first: bool
) -> Iterator[Finding]:
    """A column can be unique by chance, so without more evidence only one is taken for the key."""
    old = earlier[-1]
    unique = [name for name in old.columns if all(_could_be_a_key(name, p) for p in earlier)]
    if only_the_first and any(map(_VERSION_NAME.search, old.columns)):
        return  # it keeps a row for each version of a key
    if only_the_first:
        unique = [n for n in unique if n == next(iter(old.columns)) or _KEY_NAME.search(n)][:1]
    for name in unique:
        now = new.columns.get(name)
        if now and not now.sample and (repeats := new.rows - now.nulls - now.distinct) > 0:
            rows = "1 row repeats" if repeats == 1 else f"{repeats:,} rows repeat"
            change = Change(name, "value_mix", 0, repeats / new.rows, repeats / new.rows)
            yield finding_of(change, f"it is no longer unique: {rows} a value", "distinct_share")
            if new.rows > old.rows:
                more = Change(None, "rows", old.rows, new.rows, 0)
                yield finding_of(more, f"{new.rows:,}, up from {old.rows:,}")
            return


def _could_be_a_key(name: str, table: TableProfile) -> bool:
    if (column := table.columns.get(name)) is None:
        return False
    is_exact = column.kind in ("text", "time") or (column.kind == "number" and not column.shapes)
    return is_exact and not column.sample and column.distinct == table.rows > 1


def _vanished_values(earlier: Sequence[TableProfile], new: TableProfile) -> Iterator[Finding]:
    """Of the columns whose values do not come and go, as those of a status do."""
    for name in new.columns:
        *before, was, values = (_tally(each.columns.get(name)) for each in (*earlier, new))
        if not (was and values) or any(t.keys() - was.keys() for t in before):
            continue
        gone = [v for v in was if v not in values and was[v] >= _LEAST_VALUE * earlier[-1].rows]
        if not gone:
            continue
        lost, fresh = max(gone, key=was.__getitem__), [v for v in values if v not in was]
        size = was[lost] / earlier[-1].rows
        if gained := min(fresh, key=lambda value: abs(values[value] - was[lost]), default=None):
            change = Change(
                name, "value_mix", 0, values[gained] / new.rows, size, lost, gained, True
            )
            yield finding_of(
                change, f"{quoted(lost)} became {quoted(gained)} in {share(size)} of rows"
            )
        elif was[lost] > _FEW_ROWS or size >= _MANY_LOST:
            change = Change(name, "value_mix", 0, size, size, gained=lost)
            text = f"{quoted(lost)} has disappeared; it was {share(size)} of rows"
            yield finding_of(change, text, "gone_values")


def _tally(column: ColumnProfile | None) -> dict[str, int]:
    """The rows for each value, if it is a column of categories and all of them are listed."""
    if not (column and column.kind == "text" and column.values) or column.sensitive:
        return {}
    is_a_category = column.distinct <= len(column.values) and max(column.values.values()) > 1
    return column.values if is_a_category and not column.sample else {}


def _as_revision(finding: Finding) -> Finding:
    return finding.model_copy(update={"revision": True})


def _one_for_each_column(table: Table, findings: Sequence[Finding]) -> list[Finding]:
    first: dict[str | None, Finding] = {}
    for finding in findings:
        if not table.tuning.is_muted(finding.column, finding.kind):
            first.setdefault(finding.column, finding)
    return list(first.values())
