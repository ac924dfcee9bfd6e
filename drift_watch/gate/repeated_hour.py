"""Partitions that share the hour that comes twice when the clocks go back.

In a time column with no offset, nothing in the table says whose a row of that hour is. So a copy
of each such batch is kept, from which its rows are put back when its neighbour is replaced.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from drift_watch.contracts.violation import Violation
from drift_watch.gate import publications, quarantine
from drift_watch.gate.publishing import Destination, count
from drift_watch.profiles.engine import Engine, Relation

RULE = "repeated_hour"


def copy_name(batch_table: str) -> str:
    return f"{batch_table}_kept"


@dataclass(frozen=True)
class RepeatedHour:
    engine: Engine
    asset: str
    partition: str
    neighbours: Mapping[str, Callable[[Relation], str]]  # SQL for the rows that may be each one's

    def plan(self, destination: Destination) -> tuple[Destination, Violation | None]:
        """How to publish without touching the neighbours' rows, and what stands in the way."""
        table = destination.find(self.engine)

        def shared(rows: Relation) -> str:
            theirs = " or ".join(f"({test(rows)})" for test in self.neighbours.values())
            return f"({destination.replaces(rows)}) and ({theirs})"

        if table is None or not (present := count(table, shared(table))):
            return destination, None
        copies = tuple(filter(None, map(self._copy, self.neighbours)))
        theirs = sum(count(copy, shared(copy)) for copy in copies)
        if theirs == present == count(table, destination.replaces(table)):
            return replace(destination, replaces=lambda _: "false"), None
        own = self._copy(self.partition)
        known = theirs + (count(own, shared(own)) if own else 0)
        message = (
            f"it shares an hour that comes twice with {' and '.join(self.neighbours)}. The table"
            f" has {present:,} rows of that hour, but the gate published {known:,}, so it cannot"
            " tell whose they are. Release it to replace those that the gate did not publish, and"
            " then run the other partition too."
        )
        violation = Violation(column=None, rule=RULE, rows=present, message=message)
        return replace(destination, restores=copies), None if known == present else violation

    def keep_copy(self, rows: Relation, batch_table: str) -> str | None:
        """Returns the name of the copy that it makes useless, once it has been published."""
        name = copy_name(batch_table)
        quarantine.drop(self.engine, name)
        self.engine.write(f"create table {quarantine.SCHEMA}.{name} as select * from {rows.sql}")
        last = publications.latest(self.engine, self.asset, partition_key=self.partition)
        return copy_name(last.batch_table) if last and last.batch_table != batch_table else None

    def _copy(self, partition: str) -> Relation | None:
        last = publications.latest(self.engine, self.asset, partition_key=partition)
        return quarantine.find(self.engine, copy_name(last.batch_table)) if last else None
