"""Partitions that share the hour that comes twice when the clocks go back.

In a time column with no offset, nothing in the table says whose a row of that hour is. So a copy
of each such batch is kept, from which its rows are put back when its neighbour is replaced.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from drift_watch.contracts.gate import publications, quarantine
from drift_watch.contracts.gate.publishing import PublishTarget
from drift_watch.contracts.model import Violation
from drift_watch.warehouse.adapters.base import Relation, WarehouseAdapter

RULE = "repeated_hour"


def copy_name(batch_table: str) -> str:
    return f"{batch_table}_kept"


@dataclass(frozen=True)
class RepeatedHour:
    adapter: WarehouseAdapter
    asset: str
    partition: str
    neighbours: Mapping[str, Callable[[Relation], str]]  # SQL for the rows that may be each one's

    def plan(self, destination: PublishTarget) -> tuple[PublishTarget, Violation | None]:
        """How to publish without touching the neighbours' rows, and what stands in the way."""
        table = destination.find(self.adapter)

        def shared(rows: Relation) -> str:
            theirs = " or ".join(f"({test(rows)})" for test in self.neighbours.values())
            return f"({destination.replaces(rows)}) and ({theirs})"

        if table is None or not (present := table.count(shared(table))):
            return destination, None
        theirs = tuple(filter(None, map(self._copy, self.neighbours)))
        own = tuple(filter(None, [self._copy(self.partition)]))
        restoring = replace(destination, restores=theirs)
        if _are_the_rows_of(table, theirs, shared):
            has_others = present < table.count(destination.replaces(table))
            adding = replace(destination, replaces=lambda _: "false")
            return restoring if has_others else adding, None
        if _are_the_rows_of(table, (*theirs, *own), shared):
            return restoring, None
        if _are_the_rows_of(table, own, shared):  # someone has deleted the neighbours'
            return destination, None
        message = (
            f"it shares the repeated hour of a clock change with {' and '.join(self.neighbours)}."
            f" The table's {present:,} rows in that hour are not those that the gate published, so"
            " their partition is unknown. Release the batch to replace them with its rows and the"
            " other partition's last published rows, and then run that partition too."
        )
        return restoring, Violation(column=None, rule=RULE, rows=present, message=message)

    def keep_copy(self, rows: Relation, batch_table: str) -> str | None:
        """Copy the batch. Returns the name of the earlier copy, to drop once this is published."""
        name = copy_name(batch_table)
        quarantine.drop(self.adapter, name)
        self.adapter.write(f"create table {quarantine.SCHEMA}.{name} as select * from {rows.sql}")
        last = publications.latest(self.adapter, self.asset, partition_key=self.partition)
        return copy_name(last.batch_table) if last and last.batch_table != batch_table else None

    def _copy(self, partition: str) -> Relation | None:
        last = publications.latest(self.adapter, self.asset, partition_key=partition)
        return quarantine.find(self.adapter, copy_name(last.batch_table)) if last else None


def _are_the_rows_of(
    table: Relation, copies: Sequence[Relation], where: Callable[[Relation], str]
) -> bool:
    """Compares values, so that putting a copy back undoes nobody's update."""
    if not copies:
        return False
    adapter, sql = table.adapter, table.adapter.dialect
    common = {
        name: adapter.stored_type(table, column.name)
        for name, column in table.by_name.items()
        if all(name in copy.by_name for copy in copies)
    }

    def listed(rows: Relation, sign: int) -> str:
        casts = (f"cast({rows.by_name[name].sql} as {kind})" for name, kind in common.items())
        values = ", ".join(f"{sql.text(cast)} as v{n}" for n, cast in enumerate(casts))
        return f"select {values}, {sign} as n from {rows.sql} where {where(rows)}"

    parts = " union all ".join([listed(table, -1), *(listed(copy, 1) for copy in copies)])
    values = ", ".join(f"v{n}" for n in range(len(common)))
    unmatched = f"select 1 from ({parts}) as each_row group by {values} having sum(n) <> 0 limit 1"
    return not adapter.execute(unmatched)
