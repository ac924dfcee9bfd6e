"""Run SQL that someone else wrote on a batch, such as a contract's `type: sql` rules."""

import math
import re
from collections.abc import Callable, Collection, Sequence
from contextlib import ExitStack
from decimal import Decimal
from functools import cached_property

from sqlglot import exp
from sqlglot.errors import ParseError, SqlglotError
from sqlglot.optimizer.scope import traverse_scope

from drift_watch.contracts.gate.validation.samples import Sampler
from drift_watch.contracts.model import NotEnforced, Rule, Violation
from drift_watch.core.errors import DriftWatchError, without_values
from drift_watch.lineage.flows import NotUnderstoodError
from drift_watch.lineage.sql.syntax.parsing import parse_sql
from drift_watch.warehouse.adapters.base import Limits, Relation
from drift_watch.warehouse.adapters.duckdb import DuckDBAdapter
from drift_watch.warehouse.columns import Column
from drift_watch.warehouse.profiling.passes import Row

BATCH = "drift_watch_batch"  # its name in a query
_WRITES = (exp.DML, exp.DDL, exp.Command, exp.Into, exp.Lock, exp.NextValueFor)
_CALL = re.compile(r"([\w$]+)[\"`]?\s*\(")
_HARMLESS = {"random", "clock_timestamp", "gen_random_uuid", "system", "bernoulli"}
# 3.0 writes ${object} and later versions {object}. Their examples also have {table} and {column}.
_PLACEHOLDER = re.compile(r"([\"`]?)\$?\{ *(?:(object|table)|property|column) *\}\1")


class QueryError(Exception):
    """Says why the query could not be run, and quotes no value."""


class NoOtherTablesError(QueryError):
    """It reads another table, and the batch is a file or a frame."""


class BatchQueries(ExitStack):
    def __init__(
        self,
        batch: Relation,
        columns: Sequence[Column],
        seconds: float,
        names: Collection[str] = (),
        published: Callable[[], Collection[str]] = tuple,
    ) -> None:
        """A table with one of those `names`, or that is the `published` one, means the batch."""
        super().__init__()
        self._adapter, self._batch, self._seconds = batch.adapter, batch, seconds
        self._names, self._published = {name.casefold() for name in names}, published
        self._dialect = batch.adapter.dialect.rule_dialect or batch.adapter.dialect.name
        listed = (f"{c.sql} as {batch.adapter.dialect.identifier(c.name)}" for c in columns)
        self._rows = f"select {', '.join(listed)} from {batch.sql}"
        self._copies: dict[str, str] = {}

    def parse(self, query: str) -> exp.Query:
        try:
            parsed = parse_sql(query, self._dialect)
        except NotUnderstoodError as error:
            raise QueryError(f"it is not understood: {str(error).rstrip('.')}") from None
        except (SqlglotError, RecursionError) as error:
            place = error.errors[0] if isinstance(error, ParseError) and error.errors else {}
            near = f" near {place['highlight']!r}" if place.get("highlight") else ""
            raise QueryError(f"it is not valid {self._dialect} SQL{near}") from None
        statements = [each for each in parsed if each and not isinstance(each, exp.Semicolon)]
        tree = statements[0] if len(statements) == 1 else None
        if not isinstance(tree, exp.Query) or any(isinstance(n, _WRITES) for n in tree.walk()):
            raise QueryError("it must be a single read-only SELECT")
        return tree

    def fetch(self, tree: exp.Query, select: str = "*", limit: int = 2) -> list[Row]:
        """Select from the query's result. The SQL is written from the tree that was checked."""
        try:
            is_sandboxed = not self._adapter.SUPPORTS_UNTRUSTED_SQL
            dialect = DuckDBAdapter.dialect.name if is_sandboxed else self._dialect
            query = self._on_the_batch(tree.copy()).sql(dialect, comments=False)
            query = f"select {select} from ({query}) as drift_watch_result limit {limit}"
            if is_sandboxed:
                return self._sandbox.fetch(query)
            self._refuse_side_effects(query)
            return self._adapter.execute(f"with {BATCH} as ({self._rows}) {query}")
        except QueryError:
            raise
        except DriftWatchError as error:
            raise QueryError(str(error).rstrip(".")) from None
        except Exception as error:  # noqa: BLE001 - each driver has its own
            if type(error).__name__ == "PermissionException":
                raise QueryError("it may not read files or the network") from None
            raise QueryError(f"it failed with {without_values(error).rstrip('.')}") from None

    def _on_the_batch(self, tree: exp.Query) -> exp.Query:
        of_ctes = {
            id(table)
            for scope in traverse_scope(tree)
            for table in scope.tables
            if not table.db and table.name.casefold() in map(str.casefold, scope.cte_sources)
        }
        for table in list(tree.find_all(exp.Table)):
            if id(table) in of_ctes or not isinstance(table.this, exp.Identifier):
                continue
            other = self._other_table(table)
            if not self._adapter.SUPPORTS_UNTRUSTED_SQL:
                _rename(table, self._copy(f"select * from {other.sql}" if other else self._rows))
            elif other is None:
                _rename(table, BATCH)
        for column in tree.find_all(exp.Column):  # as in raw.orders.amount
            column.set("db", None)
            column.set("catalog", None)
        return tree

    def _other_table(self, table: exp.Table) -> Relation | None:
        """None if it means the batch."""
        is_named_so = table.name.casefold() in self._names
        if table.name == BATCH or (is_named_so and not table.db):
            return None
        name = tuple(part.name for part in table.parts)
        written, is_alone = ".".join(name), not self._adapter.has_database()
        found = None if is_alone else self._adapter.find(name)
        if found is None and not is_named_so:
            if is_alone:
                raise NoOtherTablesError(f"it reads {written}, and only the batch is available")
            raise QueryError(f"there is no table {written}")
        return None if not found or found.sql in (self._batch.sql, *self._published()) else found

    @cached_property
    def _sandbox(self) -> DuckDBAdapter:
        """An embedded database that can reach no file or host, for copies of the tables read."""
        sandbox = self.enter_context(DuckDBAdapter(limits=Limits(seconds=self._seconds)))
        sandbox.connection.execute("set enable_external_access = false")
        sandbox.connection.execute("set lock_configuration = true")
        return sandbox

    def _copy(self, rows: str) -> str:
        if rows not in self._copies:
            sandbox, name = self._sandbox, f"drift_watch_copy_{len(self._copies)}"
            with sandbox.stopping(sandbox.interrupt):
                sandbox.connection.from_arrow(self._adapter.arrow_stream(rows)).create(name)
            self._copies[rows] = name
        return self._copies[rows]

    def _refuse_side_effects(self, query: str) -> None:
        """A read-only transaction would still let a function read files or end other sessions."""
        called = {name.lower() for name in _CALL.findall(query)} - _HARMLESS
        if called and (refused := self._adapter.with_side_effects(called)):
            raise QueryError(f"it calls {min(refused)}, which may have side effects")


def _rename(table: exp.Table, name: str) -> None:
    if not table.alias:
        table.set("alias", exp.TableAlias(this=table.this.copy()))
    table.set("this", exp.to_identifier(name))
    table.set("db", None)
    table.set("catalog", None)


def evaluate_rule(
    rule: Rule, queries: BatchQueries, batch: Relation, rows: int, sampler: Sampler
) -> list[Violation | NotEnforced]:
    name = rule.name or "a sql rule"
    try:
        tree = queries.parse(_filled_in(rule, batch))
        value = _value_of(tree, queries)
        if value is None and not rows:
            return [NotEnforced(rule.column, name, "there are no rows for its query to measure")]
        if value is None:
            raise QueryError("it returned no number")
    except NoOtherTablesError as error:
        return [NotEnforced(rule.column, name, str(error))]
    except QueryError as error:
        message = f"the query “{rule.name or rule.text}” could not be run: {error}."
        skipped = NotEnforced(rule.column, name, "its query could not be run")
        return [rule.violation(0, message), skipped]
    if value in rule.within:
        return []
    first = tree.selects[0].unalias() if isinstance(tree, exp.Select) else None
    is_a_count = isinstance(first, exp.Count | exp.CountIf)
    is_shown = is_a_count or _is_impersonal(tree, batch, sampler.hidden)
    gave = f"gave {value:,.15g}" if is_shown else "gave a value that is not shown"
    message = f"the query “{rule.name or rule.text}” {gave}; it must be {rule.within}."
    return [rule.violation(int(value) if is_a_count and 0 in rule.within else rows, message)]


def _filled_in(rule: Rule, batch: Relation) -> str:
    def filled(match: re.Match[str]) -> str:
        if match[2]:
            return BATCH
        if rule.column is None:
            raise QueryError(f"it uses {match[0]}, which only works in a property's rule")
        names = [c.name for c in batch.columns if c.name.casefold() == rule.column.casefold()]
        name = rule.column if rule.column in names or not names else names[0]
        return batch.adapter.dialect.identifier(name)

    return _PLACEHOLDER.sub(filled, rule.query)


def _value_of(tree: exp.Query, queries: BatchQueries) -> float | None:
    found = queries.fetch(tree)
    if found[1:] or (found and len(found[0]) != 1):
        raise QueryError("it must return one row of one column")
    value = next(iter(found[0].values())) if found else None
    if not isinstance(value, int | float | Decimal) or math.isnan(value):
        return None
    return int(value) if math.isfinite(value) and value == int(value) else float(value)


def _is_impersonal(tree: exp.Query, batch: Relation, hidden: Collection[str]) -> bool:
    """Whether it reads nothing but columns of the batch that may be shown."""
    shown = {column.name.casefold() for column in batch.columns if column.name not in hidden}
    stars = (star for star in tree.find_all(exp.Star) if not isinstance(star.parent, exp.Count))
    return (
        len(list(tree.find_all(exp.Table))) <= 1
        and not any(stars)
        and not tree.find(exp.Columns, exp.PositionalColumn)
        and all(column.name.casefold() in shown for column in tree.find_all(exp.Column))
    )
