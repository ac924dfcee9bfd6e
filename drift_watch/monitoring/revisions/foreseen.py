"""Revisions that an owner accepted before their SQL was deployed, and whether a reading shows one.

A revision is the foreseen one if what is left of it, without the foreseen part, is no finding.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from itertools import pairwise
from math import isclose, log
from statistics import median

from drift_watch.core.periods import now
from drift_watch.core.records import Record
from drift_watch.core.state import tables
from drift_watch.core.state.audit_log import AuditLog
from drift_watch.core.state.repository import Repository
from drift_watch.core.state.store import Transaction
from drift_watch.lineage.code import Sql
from drift_watch.lineage.versions import digest_of, without_ephemerals
from drift_watch.monitoring.compiled_sql import COMPILED, without_values
from drift_watch.monitoring.detection.finding import Evaluation
from drift_watch.monitoring.project import Table
from drift_watch.monitoring.records import ProfileResult, Version
from drift_watch.monitoring.revisions.changes import Change, every_change
from drift_watch.monitoring.revisions.screening import LEAST_EVERYWHERE, LEAST_IN_ONE, MANY

VALID_FOR = timedelta(days=30)
_STEPS = 8  # the snapshots that show what is usual
_ROUGH = 0.05  # more leeway for a change whose size is only estimated from a digest
_MARGIN = 3  # times what is usual
# The database and the schema that dbt puts before a table's name.
_QUALIFIERS = re.compile(
    r"""(?:["`]?[\w$-]+["`]?\.){2}|(?i:(?<=from )|(?<=join ))["`]?[\w$-]+["`]?\."""
)

Shifts = dict[str, float]  # by figure: how far it moves, with its sign


class Acceptance(Record):
    """An entry of the audit log: an owner accepted a change or, with `table`, it arrived there."""

    change: int
    at: datetime
    name: str
    reason: str
    edited: tuple[str, ...]
    table: str | None = None
    periods: tuple[str, ...] = ()


class ForeseenRevision(Record):
    """What an accepted change was measured to do to one table. It has no value of the data."""

    id: int  # of the change
    asset: str
    accepted: Acceptance
    dialect: str
    sql: dict[str, tuple[str, ...]]  # of each edited model above it: digests of its new queries
    shifts: dict[str, Shifts]  # by period, or under "" for a table that has none
    arrived: tuple[str, ...] = ()  # the periods that have shown it. Each does so only once

    def accounts_for(
        self,
        pairs: Mapping[str, tuple[Version, Version]],
        usual: Callable[[str, Change], float],
        ignored: Sequence[str],
    ) -> bool:
        """Whether it is all that is unusual in these periods, each with its two versions."""
        by_figure: dict[str, list[float]] = defaultdict(list)
        for key, (old, new) in pairs.items():
            for figure, left in self._left_over(key, every_change(old, new, ignored), usual):
                if left > LEAST_IN_ONE:
                    return False
                by_figure[figure].append(left)
        padded = ([*sizes, *[0.0] * (len(pairs) - len(sizes))] for sizes in by_figure.values())
        return len(pairs) < MANY or all(median(sizes) <= LEAST_EVERYWHERE for sizes in padded)

    def _left_over(
        self, key: str, changes: Sequence[Change], usual: Callable[[str, Change], float]
    ) -> Iterator[tuple[str, float]]:
        """For each figure, how far it is from what was foreseen, beyond what is usual."""
        # A period that came later may move as much as any that was measured.
        alike = [self.shifts[key]] if key in self.shifts else list(self.shifts.values())
        seen = {_figure(change): change for change in changes}
        for figure in seen.keys() | {figure for each in alike for figure in each}:
            foreseen, change = [each.get(figure, 0) for each in alike], seen.get(figure)
            shift, leeway = (_shift(change), _MARGIN * usual(key, change)) if change else (0, 0)
            leeway += _ROUGH if figure.startswith("content") else 0
            yield figure, max(min(foreseen) - shift, shift - max(foreseen), 0) - leeway


FORESEEN = Repository(tables.foreseen, ForeseenRevision)
ACCEPTANCES = AuditLog(tables.acceptances, Acceptance)


def shifts_between(old: Version, new: Version, ignored: Sequence[str]) -> Shifts:
    return {_figure(c): round(_shift(c), 6) for c in every_change(old, new, ignored)}


def _figure(change: Change) -> str:
    """With a checksum of the type or the value that it gains."""
    gained = digest_of(change.gained)[:3] if change.gained else ""
    return f"{change.measure} {change.column or ''} {gained}{'ratio' * _is_a_ratio(change)}"


def _is_a_ratio(change: Change) -> bool:
    """Whether it is a level that stays well on one side of 0."""
    if change.measure not in ("rows", "mean") or change.before * change.after <= 0:
        return False
    return isclose(change.size, abs(change.after / change.before - 1))


def _shift(change: Change) -> float:
    """A ratio's logarithm, so that what is left over is a share of the new level."""
    if _is_a_ratio(change):
        return log(change.after / change.before)
    return change.size if change.after >= change.before else -change.size


def sql_digest(sql: str, dialect: str, *, is_of_dbt: bool, is_stored: bool = False) -> str:
    """The same for one query whatever its layout, and whichever dbt target it is for."""
    if is_of_dbt or not is_stored:
        sql = without_values(Sql(without_ephemerals(sql, dialect), "", dialect)) or sql
    sql = " ".join(sql.split())
    return digest_of((_QUALIFIERS.sub("", sql) if is_of_dbt else sql).replace(" ", ""))


def foreseen_in(tx: Transaction, asset: str) -> list[ForeseenRevision]:
    """Those that have not expired, and whose SQL is what production now has."""
    column = tables.compiled.c

    def is_deployed(model: str, foreseen: ForeseenRevision) -> bool:
        saved = COMPILED.find(tx, column.asset == model, order_by=column.at.desc(), limit=1)
        digests = (
            sql_digest(s.sql, foreseen.dialect, is_of_dbt=bool(s.template), is_stored=True)
            for s in saved
        )
        return any(digest in foreseen.sql[model] for digest in digests)

    found = FORESEEN.find(
        tx, tables.foreseen.c.asset == asset, order_by=tables.foreseen.c.id.desc()
    )
    valid = (each for each in found if now() < each.accepted.at + VALID_FOR)
    return [each for each in valid if all(is_deployed(model, each) for model in each.sql)]


def accepted_snapshot(
    table: Table,
    foreseen: Sequence[ForeseenRevision],
    earlier: Sequence[ProfileResult],
    new: ProfileResult,
) -> ProfileResult | None:
    """A table with no periods, if it differs from its last snapshot as was foreseen."""

    def usual(_: str, change: Change) -> float:
        steps = (every_change(a.version, b.version) for a, b in pairwise(earlier[-_STEPS:]))
        return max((c.size for step in steps for c in step if c[:2] == change[:2]), default=0)

    for each in (each for each in foreseen if not (each.arrived or earlier[-1].set_aside)):
        if each.accounts_for(
            {"": (earlier[-1].version, new.version)}, usual, table.unstable_columns
        ):
            return new.model_copy(update={"evaluation": Evaluation(), "accepted_change": each.id})
    return None


def record_arrivals(tx: Transaction, asset: str, results: Sequence[ProfileResult]) -> None:
    """Add to the audit log each accepted change that these results are the first to show."""
    for number in sorted({result.accepted_change for result in results if result.accepted_change}):
        if (foreseen := FORESEEN.get(tx, id=number, asset=asset)) is None:
            continue
        own = (result.period for result in results if result.accepted_change == number)
        keys = ["" if period.is_snapshot else period.key for period in own]
        if keys := [key for key in keys if key not in foreseen.arrived]:
            FORESEEN.put(tx, foreseen.model_copy(update={"arrived": (*foreseen.arrived, *keys)}))
            update = {"at": now(), "table": asset, "periods": tuple(filter(None, keys))}
            arrival = foreseen.accepted.model_copy(update=update)
            ACCEPTANCES.append(tx, None, lambda _, entry=arrival: entry)  # type: ignore[misc]
