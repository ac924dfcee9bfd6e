"""The signatures of a query's rows and columns, and the ways to combine them."""

from collections.abc import Sequence
from functools import cache
from hashlib import blake2b
from typing import NamedTuple

from drift_watch.lineage.sql.relation import OutputColumn, QueryResult

Signature = frozenset[str]  # one hash, or one for each thing that a name may mean
Columns = QueryResult[str]  # a field named `*` holds the place of those that are unlisted
NONE: Signature = frozenset()


class SignedQuery(NamedTuple):
    columns: Columns
    rows: Signature = NONE
    order: Signature = NONE  # counts only where a limit or a function depends on it
    key: tuple[Signature, ...] = ()  # columns that are unique together, by construction

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(field.name for field in self.columns.fields)


def digest(*parts: object) -> Signature:
    text = repr([sorted(part) if isinstance(part, frozenset) else part for part in parts])
    return frozenset({blake2b(text.encode(), digest_size=16).hexdigest()})


def extended(base: Signature, *parts: object) -> Signature:
    """A step that does nothing leaves no trace, so `select * from x` is signed as `x`."""
    return digest(base, *parts) if any(parts) else base


def either(meanings: Sequence[Signature]) -> Signature:
    first, *others = [*dict.fromkeys(filter(None, meanings))] or [NONE]
    return extended(first, *others)


def whole(columns: Columns) -> Signature:
    return digest(*(digest(*field) for field in columns.fields))


def unknown_columns(*seed: object) -> Columns:
    return QueryResult((OutputColumn("*", digest(*seed)),), unlisted=lambda n: digest(n, *seed))


def tagged(columns: Columns, tag: object, *, by_name: bool = False) -> Columns:
    """Tell these columns from the same ones of another source."""

    def mark(name: str, flow: Signature) -> Signature:
        return flow and digest(tag, flow, by_name and name)

    rest = columns.unlisted
    fields = tuple(OutputColumn(name, mark(name, flow)) for name, flow in columns.fields)
    return QueryResult(fields, unlisted=cache(lambda n: mark(n, rest(n))) if rest else None)
