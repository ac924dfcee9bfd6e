"""From a model's SQL text to its logic."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import sqlglot
from sqlglot import exp
from sqlglot.errors import ParseError, SqlglotError

from drift_watch.exposure.logic import Flow, Input, Keys, Logic, Mention, Unreadable
from drift_watch.exposure.sql.query import QueryReader
from drift_watch.exposure.sql.relation import (
    NOTHING,
    Field,
    NotUnderstoodError,
    Relation,
    line_of,
)
from drift_watch.exposure.sql.scope import Scope

MAX_SQL_CHARACTERS = 1_000_000


class Parent(NamedTuple):
    name: str
    table: tuple[str, ...]
    columns: tuple[str, ...] | None
    keys: Keys = frozenset()


def read_sql(
    sql: str,
    parents: Sequence[Parent],
    dialect: str,
    own_columns: Sequence[str] | None = None,
    moved: Input | None = None,
) -> Logic | Unreadable:
    """With `moved`, that input counts only where its moves can make a difference."""
    if len(sql) > MAX_SQL_CHARACTERS:
        return Unreadable(f"its SQL is longer than {MAX_SQL_CHARACTERS:,} characters")
    tables = _Tables(parents, moved)
    try:
        statement = _only_query(_parsed(sql, dialect))
        result = _result(statement, QueryReader(tables.read), own_columns)
        outputs: dict[str, Flow] = {}
        for name, flow in (
            result.fields if isinstance(statement, exp.Pivot) else result.all_fields()
        ):
            outputs[name] = outputs.get(name, NOTHING) | flow
    except NotUnderstoodError as error:
        return Unreadable(str(error))
    except ParseError as error:
        place = f" near line {error.errors[0]['line']}" if error.errors else ""
        return Unreadable(f"its SQL does not parse{place}")
    except SqlglotError:
        return Unreadable("its SQL does not parse")
    except RecursionError:
        return Unreadable("its SQL is nested too deeply")
    return Logic(outputs, result.rows, frozenset(tables.named), result.keys, not result.unlisted)


def tables_named_in(sql: str, dialect: str) -> set[str]:
    """In lower case, without schemas. Of SQL that does not parse, every word may be one."""
    try:
        statements = _parsed(sql, dialect) if len(sql) <= MAX_SQL_CHARACTERS else []
    except (SqlglotError, RecursionError):
        statements = []
    if not statements or any(isinstance(s, exp.Command) for s in statements) or "{" * 2 in sql:
        return set(re.findall(r"[\w$]+", sql.casefold()))
    tables = (
        table for statement in statements if statement for table in statement.find_all(exp.Table)
    )
    return {table.name.casefold() for table in tables if not _is_cte(table)}


def _is_cte(table: exp.Table) -> bool:
    """A CTE is seen by its query and by the CTEs after it; by itself only if it is recursive."""
    name, node = table.name.casefold(), table.parent
    inside: exp.Expr | None = None
    while node and not table.db:
        if isinstance(node, exp.CTE):
            inside = node
        elif clause := node.args.get("with_"):
            for cte in clause.expressions:
                if cte is inside and not clause.args.get("recursive"):
                    break
                if cte.alias.casefold() == name:
                    return True
        node = node.parent
    return False


@lru_cache(maxsize=4096)
def _parsed(sql: str, dialect: str) -> list[exp.Expr | None]:
    return sqlglot.parse(sql, read=dialect)


def _only_query(statements: Sequence[exp.Expr | None]) -> exp.Expr:
    """The one statement that reads, among the housekeeping that an idempotent load needs."""

    def is_housekeeping(statement: exp.Expr) -> bool:
        kinds = (exp.Delete, exp.Drop, exp.Create, exp.Transaction, exp.Commit, exp.Semicolon)
        reads = statement.find(exp.Query) or statement.args.get("using")
        return isinstance(statement, kinds) and not reads

    reading = [s for s in statements if s is not None and not is_housekeeping(s)]
    if len(reading) != 1:
        raise NotUnderstoodError(f"its SQL has {len(reading)} statements that read, not one")
    return reading[0]


def _result(
    statement: exp.Expr, reader: QueryReader, own_columns: Sequence[str] | None
) -> Relation:
    if not isinstance(statement, exp.Create | exp.Insert):
        return reader.read(statement, Scope())
    if (
        statement.expression is None
        or statement.args.get("conflict")
        or statement.args.get("alternative")
    ):
        raise NotUnderstoodError(f"this form of {statement.key.upper()} is not understood")
    result = reader.read(statement.expression, reader.with_ctes(statement, Scope()))
    if isinstance(statement.this, exp.Schema):
        return result.renamed([column.name for column in statement.this.expressions])
    if isinstance(statement, exp.Insert) and not statement.args.get("by_name"):
        if own_columns is None:
            raise NotUnderstoodError("it inserts by position into a table of unknown columns")
        return result.renamed(own_columns)
    return result


class _Tables:
    """Matches the tables that the SQL names to the model's parents."""

    def __init__(self, parents: Sequence[Parent], moved: Input | None) -> None:
        self._moved = moved
        self._parents = parents
        self.named: set[str] = set()

    def read(self, table: exp.Table) -> Relation:
        parents = self._matching([part.name.casefold() for part in table.parts])
        self.named.update(parent.name for parent in parents)
        line = line_of(table)
        rows = frozenset(Mention(Input(parent.name, None), "read", line) for parent in parents)

        def flow(column: str) -> Flow:
            mentions, moved = [], self._moved
            for parent in parents:
                if moved and (moved.table, moved.column) == (parent.name, column):
                    mentions += [Mention(moved, "select", 0, move) for move in moved.moves]
                elif not moved:
                    mentions.append(Mention(Input(parent.name, column), "select", 0))
            return frozenset(mentions)

        if len(parents) != 1 or parents[0].columns is None:
            return Relation(rows=rows, unlisted=flow)
        names = (column.casefold() for column in parents[0].columns)
        return Relation(
            tuple(Field(name, flow(name)) for name in names), rows, keys=parents[0].keys
        )

    def _matching(self, name: list[str]) -> list[Parent]:
        """Parents of that name; of several, those whose schema agrees too."""

        def agrees(parent: Parent, parts: int) -> bool:
            return [part.casefold() for part in parent.table[-parts:]] == name[-parts:]

        namesakes = [parent for parent in self._parents if agrees(parent, 1)]
        return [parent for parent in namesakes if agrees(parent, 2)] or namesakes
