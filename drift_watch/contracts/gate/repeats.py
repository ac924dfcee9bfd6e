"""Tell whether a batch that is to be appended has been appended before.

Equal rows alone do not show that, as a source may send the same batch twice and mean it. So a
batch is compared only with publications whose delivery someone had a reason to repeat.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Literal, NamedTuple

from drift_watch.contracts.gate import publications
from drift_watch.contracts.gate.batches import Batch
from drift_watch.contracts.model import Violation
from drift_watch.warehouse.adapters.base import Relation
from drift_watch.warehouse.columns import Column

RULE = "repeat"
_MODULUS = 2**31 - 1  # so that no engine's sum overflows
# Of the run that delivered a published batch. `unreported`: it told Dagster of no materialization.
DeliveryOutcome = Literal["succeeded", "unreported", "in doubt"]
_OutcomeOf = Callable[[publications.Publication], DeliveryOutcome]


class SuspectedRepeat(NamedTuple):
    publication: publications.Publication
    why: str
    is_rerun: bool = False  # the same rows would be the same delivery, and not a second one


def fingerprint(rows: Relation) -> str:
    """Return the row count and a hash of every value, whatever the order of rows and columns."""
    sql = rows.adapter.dialect
    columns = sorted(rows.columns, key=lambda column: column.name.casefold())
    hashed = sql.row_hash([sql.text(sql.plain(column)) for column in columns])
    query = f"select count(*) as n, sum({hashed} % {_MODULUS}) as total from {rows.sql}"
    [row] = rows.adapter.execute(query)
    return f"{row['n']}:{int(row['total'] or 0)}"


@dataclass(frozen=True)
class Delivery:
    """A batch, beside the table that it is to be added to."""

    batch: Batch
    rows: Relation
    table: Relation
    is_taken_up: bool  # from the quarantine, by a person
    unstable: Collection[str]  # columns that may differ when the same rows come again
    _counts: dict[tuple[Column, ...], tuple[int, int]] = field(default_factory=dict, init=False)

    def earlier(self, outcome_of: _OutcomeOf) -> publications.Publication | Violation | None:
        """The publication that it repeats for certain, or why it may repeat one, or neither."""
        suspects = list(self._suspects(outcome_of)) if self.batch.rows else []
        if not suspects:
            return None
        same = [s for s in suspects if s.publication.fingerprint == self.batch.fingerprint]
        rerun = next((suspect for suspect in same if suspect.is_rerun), None)
        if rerun and not self._compared(self.rows.columns)[1]:  # the table may have been emptied
            return rerun.publication
        steady = [column for column in self.rows.columns if not self._may_differ(column)]
        known, new = self._compared(steady)
        if known:
            overlap = f"{'some' if new else 'all'} of its rows are in the table already"
            as_long = [s for s in suspects if s.publication.rows == self.batch.rows]
            return self._violation(known, overlap, (same or as_long or suspects)[0])
        others = [suspect for suspect in suspects if suspect not in same]
        for suspect in others:
            is_retried = suspect.publication.root_run_id == self.batch.root_run_id
            if suspect.publication.rows == self.batch.rows and (is_retried or not new):
                return self._violation(self.batch.rows, "it has the same number of rows", suspect)
        found = (self._except_for_generated_values(steady, suspect) for suspect in others)
        return next(filter(None, found), None)

    def _except_for_generated_values(
        self, columns: Sequence[Column], suspect: SuspectedRepeat
    ) -> Violation | None:
        """A loader may number or stamp its rows, or give them ids, so that all of them look new."""
        rows, before = self.batch.rows or 0, suspect.publication.rows
        if suspect.is_rerun:  # anything may be generated, even one value for the entire load
            generated = [c for c in columns if self._is_new(c, 1)]
        elif rows >= before:
            generated = [c for c in columns if c.kind != "time" and self._is_new(c, rows / 2)]
        else:
            return None
        if not generated:
            return None
        known, new = self._compared([column for column in columns if column not in generated])
        # Columns with only a few values, such as a currency, match in any two batches.
        is_telling = known > max(before / 2, 1)
        if suspect.is_rerun:  # it is added only if what is left shows that its rows are new
            may_repeat = is_telling or known >= max(new, 1) or (rows == before and not new)
        else:
            may_repeat = is_telling and (known >= before or (rows == before and not new))
        if not may_repeat:
            return None
        names = ", ".join(column.name for column in generated)
        found = f"it matches rows of the table except in {names}, which a loader may generate"
        return self._violation(min(rows, before), found, suspect)

    def _is_new(self, column: Column, fewest: float) -> bool:
        known, new = self._compared([column])
        return new >= fewest and new > 10 * known  # a few random values may come twice

    def _suspects(self, outcome_of: _OutcomeOf) -> Iterator[SuspectedRepeat]:
        adapter, batch = self.rows.adapter, self.batch
        if own := publications.latest(adapter, batch.asset, root_run_id=batch.root_run_id):
            yield SuspectedRepeat(own, "is an earlier attempt at the same run", is_rerun=True)
        for later in publications.since(adapter, batch.asset, batch.at) if self.is_taken_up else ():
            why = "was published after this one arrived"
            yield SuspectedRepeat(later, why, is_rerun=batch.held_at is None)
        last = publications.latest(adapter, batch.asset)
        if last and (outcome := outcome_of(last)) != "succeeded":
            yield SuspectedRepeat(last, "is not known to have succeeded", outcome == "unreported")
        twin = publications.latest(adapter, batch.asset, fingerprint=batch.fingerprint)
        if twin and twin != last and outcome_of(twin) != "succeeded":
            yield SuspectedRepeat(twin, "is not known to have succeeded")
        for older in publications.as_long(adapter, batch.asset, batch.rows or 0):
            if older not in (last, twin) and outcome_of(older) == "unreported":
                yield SuspectedRepeat(older, "is not known to have succeeded")

    def _compared(self, columns: Sequence[Column]) -> tuple[int, int]:
        """Of its distinct rows in those columns, how many the table has, and how many it lacks."""
        if (key := tuple(columns)) in self._counts:  # each suspect asks the same
            return self._counts[key]
        adapter, casts, theirs = self.rows.adapter, list[str](), list[str]()
        for column in columns:
            if other := self.table.by_name.get(column.name.casefold()):
                value = f"cast({column.sql} as {adapter.stored_type(self.table, other.name)})"
                # Some nested types cannot be compared as they are.
                plain = adapter.dialect.text if other.kind == "other" else str
                casts.append(f"{plain(value)} as c{len(casts)}")
                theirs.append(plain(other.sql))
        if not casts:
            return 0, 0
        own = f"select distinct {', '.join(casts)} from {self.rows.sql}"
        lacking = f"{own} except select {', '.join(theirs)} from {self.table.sql}"
        every, new = (Relation(adapter, f"({q}) as counted", ()).count() for q in (own, lacking))
        return self._counts.setdefault(key, (every - new, new))

    def _may_differ(self, column: Column) -> bool:
        """Whether the column may differ between equal deliveries, as a load's time or id does."""
        if column.name.casefold() in map(str.casefold, self.unstable) or column.type == "UUID":
            return True
        if column.kind not in ("time", "text"):
            return False
        adapter, began = self.rows.adapter, self.batch.at
        sql = adapter.dialect
        value = sql.epoch_of(column) if column.kind == "time" else sql.text(column.sql)
        query = f"select min({value}) as low, max({value}) as high from {self.rows.sql}"
        low, high = adapter.execute(query)[0].values()
        if low is None or column.kind == "text":
            return low == high and self.batch.run_id in (low or "")
        # One value may be today's date, or the time in any zone.
        return bool(low >= (began - timedelta(days=2 if low == high else 0)).timestamp())

    def _violation(self, rows: int, found: str, suspect: SuspectedRepeat) -> Violation:
        message = (
            f"this batch may repeat the batch of run {suspect.publication.run_id[:8]}, which"
            f" {suspect.why}: {found}. If it is a repeat, discard it, or delete the repeated rows"
            " and retry it. If all its rows are new, release it."
        )
        return Violation(column=None, rule=RULE, rows=rows, message=message)
