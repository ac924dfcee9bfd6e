"""The first pass over a log: which days it covers, and how it defines views and routines."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime
from functools import cache
from itertools import chain

from drift_watch.core.errors import DriftWatchError
from drift_watch.lineage.query_logs import catalog
from drift_watch.lineage.query_logs.catalog import LogCatalogEntry, NameParts
from drift_watch.lineage.query_logs.query_log import Query
from drift_watch.lineage.query_logs.reader import Stretch, joined
from drift_watch.lineage.query_logs.shapes import QuerySplitter

_KINDS = ("view", "dynamic", "stream", "function", "procedure", "macro")
_DEFINES = re.compile(
    rf"\b(?:create|alter)\s(?:\s*\w+){{0,4}}?\s*\b(?:{'|'.join(_KINDS)})\s|\srename\s+to\s"
)
_ALTER_VIEW = re.compile(r"\Aalter(?=\s+view\s+\S+\s+as\s)", re.IGNORECASE)
_RENAME = re.compile(r"alter\s.*?(\S+)\s+rename\s+to\s+(\S+)", re.IGNORECASE | re.DOTALL)
_DATE = re.compile(r"\d{4}-\d\d-\d\d(?:[ T][\d:.]+)?")


@dataclass(frozen=True)
class LogSpan:
    stretches: tuple[Stretch, ...]
    queries: int
    views: Sequence[tuple[datetime, LogCatalogEntry]]  # each new definition, in order
    routines: Sequence[LogCatalogEntry]

    @property
    def last(self) -> date:
        return self.stretches[-1][1]


def span_of(queries: Iterable[Query], known: Iterable[LogCatalogEntry], dialect: str) -> LogSpan:
    days, count, changes, texts = set[date](), 0, [], dict[str, str]()
    for at, _, text, _ in queries:
        days.add(at.date())
        count, lower = count + 1, text.lower()
        if ("create" in lower or "alter" in lower) and _DEFINES.search(lower):
            changes.append((at, texts.setdefault(text, text)))
    if not count:
        raise DriftWatchError("The query log has no queries, so no readers can be found.")
    changes.sort(key=lambda change: change[0])
    statements = chain.from_iterable(map(QuerySplitter(dialect).statements, texts))
    views = list(_definitions(changes, known, dialect))
    routines = list(filter(None, map(catalog.routine_made_by, statements)))
    return LogSpan(joined((d, d) for d in days), count, views, routines)


def _definitions(
    changes: Iterable[tuple[datetime, str]], known: Iterable[LogCatalogEntry], dialect: str
) -> Iterator[tuple[datetime, LogCatalogEntry]]:
    """One that only repeats the last, or moves a date in it, is left out."""
    splitter, gists = QuerySplitter(dialect), dict[NameParts, str]()
    latest: dict[str, list[LogCatalogEntry]] = {}
    for entry in (each for each in known if each.query):
        latest.setdefault(entry.name[-1], []).insert(0, entry)

    @cache
    def created(statement: str) -> list[LogCatalogEntry]:
        parsed = catalog.parse(_ALTER_VIEW.sub("create", statement), dialect) or ()
        return [entry for entry in catalog.created_by(parsed) if entry.query]

    def renamed(names: re.Match[str]) -> list[LogCatalogEntry]:
        """dbt builds a view under another name first."""
        old, new = map(catalog.name_given, names.groups())
        views = [each for each in latest.get(old[-1], ()) if catalog.agree(each.name, old)][:1]
        return [replace(v, name=(*v.name[: -len(new)], *new)) for v in views]

    for at, text in changes:
        for statement in splitter.statements(text):
            names = _RENAME.fullmatch(statement)
            for entry in renamed(names) if names else created(statement):
                gist = _DATE.sub("", entry.definition(dialect))
                if gists.get(entry.name) != gist:
                    gists[entry.name] = gist
                    latest.setdefault(entry.name[-1], []).insert(0, entry)
                    yield at, entry
