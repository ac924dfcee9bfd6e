"""Find the readers of one or more tables, in two passes over a query log."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from pathlib import Path

from drift_watch.core.errors import DriftWatchError, unknown
from drift_watch.lineage.code import DIALECTS
from drift_watch.lineage.query_logs import catalog
from drift_watch.lineage.query_logs.catalog import LogCatalog, LogCatalogEntry, agree
from drift_watch.lineage.query_logs.inventory import InventoryBuilder
from drift_watch.lineage.query_logs.query_log import Query, queries_in
from drift_watch.lineage.query_logs.reader import Inventory
from drift_watch.lineage.query_logs.span import span_of
from drift_watch.warehouse.files.options import ReadOptions

# Given the queries of one pass, and their number if that is known.
Progress = Callable[[Iterable[Query], int | None], Iterable[Query]]


@dataclass(frozen=True)
class Survey:
    logs: Sequence[Path]
    schema: Path | None
    dialect: str
    until: date | None = None  # by default, the log's last day
    days: int | None = None  # by default, 13 months
    latest: date | None = None  # a log with a later day is refused
    views: Sequence[str] = ()  # known from earlier. The schema and the log may redefine them
    own_tag: str = "drift-watch"  # whose queries are no reader's
    database: str | None = None  # the tables', unless their names give it
    options: ReadOptions = field(default_factory=ReadOptions)
    progress: Progress = lambda queries, _total: queries

    def of(self, tables: Mapping[str, LogCatalogEntry | None]) -> dict[str, Inventory]:
        """Each table's inventory. A table with no entry is looked up in the schema."""
        if self.dialect not in DIALECTS:
            raise DriftWatchError(unknown("dialect", self.dialect, DIALECTS))
        schema = catalog.read_schema(self.schema, self.dialect) if self.schema else None
        entries, routines, unread = schema or ([], [], [])
        creations = (s for view in self.views for s in catalog.parse(view, self.dialect) or ())
        earlier = catalog.created_by(creations)
        entries = [v for v in earlier if not any(agree(v.name, e.name) for e in entries)] + entries
        skipped = "Skipped a schema statement that does not parse"
        warnings = [f"{skipped}: {start}..." for start in unread]
        try:
            targets = {name: self._target(name, e, entries) for name, e in tables.items()}
        except DriftWatchError as error:
            hint = [warnings[0], f"Is {self.dialect} the right --dialect?"] if warnings else []
            raise DriftWatchError(" ".join([str(error), *hint])) from None
        named = {t.name[-3] if t.name[2:] else self.database for t in targets.values()}
        database = named.pop() if len(named) == 1 else None
        queries = queries_in(self.logs, replace(self.options, notify=warnings.append), database)
        span = span_of(self.progress(queries, None), entries, self.dialect)
        if self.latest and span.last > self.latest + timedelta(1):
            raise DriftWatchError(f"The log has a query dated {span.last}, which is in the future.")
        span = replace(span, routines=[*routines, *span.routines])
        builders = {}
        for name, target in targets.items():
            known = LogCatalog(target, entries)
            builders[name] = InventoryBuilder(known, span, self.dialect, self.until, self.days)
        own = f"/* {self.own_tag} */"
        for query in self.progress(queries_in(self.logs, self.options, database), span.queries):
            for builder in builders.values() if not query.text.startswith(own) else ():
                builder.add(query)
        notes = {"notes": tuple(warnings)}
        return {name: b.inventory(name).model_copy(update=notes) for name, b in builders.items()}

    def _target(
        self, name: str, given: LogCatalogEntry | None, entries: Sequence[LogCatalogEntry]
    ) -> LogCatalogEntry:
        if given and not any(agree(entry.name, given.name) for entry in entries):
            return given
        assert self.schema
        found = catalog.target_among(entries, ".".join(given.name) if given else name, self.schema)
        if not (columns := found.columns or (given.columns if given else ())):
            raise DriftWatchError(f"{self.schema}: it does not list the columns of {name}.")
        return LogCatalogEntry(found.name, columns)
