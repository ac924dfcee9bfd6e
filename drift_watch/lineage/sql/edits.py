"""What an edit to a model's SQL can change, by the signatures of its two versions."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from difflib import SequenceMatcher
from functools import partial
from typing import Literal

from pydantic import Field
from sqlglot import TokenError, tokenize

from drift_watch.core.records import Record
from drift_watch.lineage.code import MAX_CHARACTERS
from drift_watch.lineage.flows import NotUnderstoodError, merged
from drift_watch.lineage.logic import Reach
from drift_watch.lineage.sql.signatures import Signer
from drift_watch.lineage.sql.signed import SignedQuery
from drift_watch.lineage.sql.tables import Parent

ColumnChange = Literal["changed", "added", "removed"]


class SqlDiff(Record):
    """What can differ between two versions. If the rows can, so can any column."""

    rows: bool = False
    columns: dict[str, ColumnChange] = Field(default_factory=dict)

    def __bool__(self) -> bool:
        return self.rows or bool(self.columns)

    def __or__(self, other: "SqlDiff") -> "SqlDiff":
        columns = dict(sorted((other.columns | self.columns).items()))
        return SqlDiff(rows=self.rows or other.rows, columns=columns)

    @property
    def reach(self) -> Reach:
        """Nothing reads an added column yet."""
        names = sorted(name for name, change in self.columns.items() if change != "added")
        return Reach(rows=self.rows, columns=tuple(names))


def diff_sql(before: str, after: str, dialect: str, parents: Sequence[Parent] = ()) -> SqlDiff:
    """An edit to SQL that is not understood can change the rows."""
    texts = (before, after)
    if is_only_respaced(before, after, dialect):
        return SqlDiff()
    with suppress(Exception):  # sqlglot raises more than its own errors
        if max(map(len, texts)) <= MAX_CHARACTERS:
            with suppress(NotUnderstoodError):
                signer = partial(Signer, dialect, parents)
                return compared(
                    lambda exact: [signer(tells_sources=exact).read(sql) for sql in texts], dialect
                )
            old, new = (Signer(dialect, parents).unresolved(sql) for sql in texts)
            return SqlDiff(rows=old != new)
    return SqlDiff(rows=True)


def is_only_respaced(before: str, after: str, dialect: str) -> bool:
    """Whether they differ in nothing but white space and comments."""
    if before.strip() == after.strip():
        return True
    try:
        one, other = (
            [(t.token_type, t.text) for t in tokenize(s, dialect)] for s in (before, after)
        )
    except TokenError:
        return False
    return one == other


def changed_lines(before: str, after: str) -> list[tuple[Literal["-", "+"], int, str]]:
    """The lines removed and added, each with its number in its own version."""
    old, new = (
        [(n, line.strip()) for n, line in enumerate(sql.split("\n"), 1) if line.strip()]
        for sql in (before, after)
    )
    matcher = SequenceMatcher(None, [line for _, line in old], [line for _, line in new])
    lines: list[tuple[Literal["-", "+"], int, str]] = []
    for kind, start, end, new_start, new_end in matcher.get_opcodes():
        if kind != "equal":
            lines += [("-", *line) for line in old[start:end]]
            lines += [("+", *line) for line in new[new_start:new_end]]
    return lines


def compared(signed: Callable[[bool], Sequence[SignedQuery]], dialect: str) -> SqlDiff:
    """`signed` gives both versions, for that value of `tells_sources`.

    Where the rows can differ, only the columns that are computed otherwise are named.
    """
    before, after = signed(True)
    if (diff := _compare(before, after, dialect)).rows:
        before, after = signed(False)
        return SqlDiff(rows=True, columns=_compare(before, after, dialect).columns)
    return diff


def _compare(before: SignedQuery, after: SignedQuery, dialect: str) -> SqlDiff:
    old, new = (dict(reversed(query.columns.fields)) for query in (before, after))
    # Columns that are unlisted, or whose name is taken, cannot be reported by name.
    old_rest, new_rest = (
        [f for n, f in enumerate(fields) if f.name == "*" or f.name in dict(fields[:n])]
        for fields in (before.columns.fields, after.columns.fields)
    )
    diff = SqlDiff(rows=before.rows != after.rows or old_rest != new_rest)
    for name in sorted({*old, *new} - {"*"}):
        if name not in new:
            diff.columns[name] = "removed"
        elif name not in old:  # in DuckDB it may take the name of an unlisted column
            hides = dialect == "duckdb" and not merged(before.columns.lookup(name)) <= new[name]
            diff.columns[name] = "changed" if hides else "added"
        elif old[name] != new[name]:
            diff.columns[name] = "changed"
    return diff
