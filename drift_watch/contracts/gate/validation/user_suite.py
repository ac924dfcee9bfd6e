"""A user's own Great Expectations suite, with the verdicts that a SQL warehouse would give.

Great Expectations has no DuckDB engine. There it runs on a pandas frame, and what pandas cannot do
or does otherwise is made up for here.
"""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, time
from functools import cache
from typing import TYPE_CHECKING, Any

import duckdb
from sqlglot import exp

from drift_watch.contracts.gate.validation.queries import BATCH, BatchQueries, QueryError
from drift_watch.contracts.gate.validation.samples import Sampler
from drift_watch.contracts.model import Violation
from drift_watch.core.wording import plural
from drift_watch.warehouse.adapters.base import Relation
from drift_watch.warehouse.adapters.duckdb import DuckDBAdapter
from drift_watch.warehouse.columns import Column
from drift_watch.warehouse.privacy.policy import MASK, shown

if TYPE_CHECKING:
    from drift_watch.contracts.gate.validation.expectations import ExpectationResult, Validator

_UNEXPECTED_ROWS = "unexpected_rows_expectation"
_OF_TYPES = ("expect_column_values_to_be_of_type", "expect_column_values_to_be_in_type_list")
_NAMES = ("column", "column_A", "column_B", "column_list", "column_set")
_VALUES = ("min_value", "max_value", "value_set")
# SQLAlchemy, whose names a suite has, also calls these so.
_ALSO_NAMED = {"DOUBLE": "FLOAT", "TIMESTAMP WITH TIME ZONE": "TIMESTAMP"}
# Errors about the query or the expectation itself, which quote no row.
_OF_THE_QUERY = (
    *("AnalysisException", "MetricProviderError", "ParseException", "SyntaxError"),
    *("UndefinedColumn", "UndefinedFunction", "UndefinedTable", "InsufficientPrivilege"),
)
_MOST_VALUES, _LONGEST = 5, 100


@dataclass
class UserSuite:
    validator: "Validator"
    batch: Relation
    queries: BatchQueries
    sampler: Sampler
    has_types: bool  # a CSV or JSON file has none, so its integers are of any width

    def __post_init__(self) -> None:
        self._in_pandas = self.batch.adapter.GX_ENGINE == "pandas"
        self._columns = self.batch.by_name | {column.name: column for column in self.batch.columns}

    def violations(self, suite: object) -> Iterator[Violation]:
        adapter, in_pandas, runnable = self.batch.adapter, self._in_pandas, []
        for each in self.validator.expectations_of(suite):
            if in_pandas and each.expectation_type == _UNEXPECTED_ROWS:
                yield from self._run_query(each)
            elif each.expectation_type in _OF_TYPES and self._has_its_sql_type(each):
                continue
            elif each.expectation_type in _OF_TYPES and adapter.GX_ENGINE == "sql":
                yield self._failure(each, {})  # Great Expectations sees no types in a query
            elif in_pandas:
                runnable.append((each, self._without_like(self._adapted(each))))
            else:
                run = each if adapter.GX_ADAPTS_EXPECTATIONS else self._adapted(each)
                runnable.append((each, run))
        outcomes = self.validator.run_users(self.batch, [run for _, run in runnable])
        for (each, run), outcome in zip(runnable, outcomes, strict=True):
            if outcome.error and in_pandas and hasattr(each, "column_A"):
                [outcome] = self.validator.run_users(self._with_a_comparable_pair(run), [run])
            if outcome.error:
                yield _error(each, self._reason(each, outcome))
            elif not outcome.success:
                yield self._failure(each, outcome.result)

    def _column(self, name: object) -> Column | None:
        return self._columns.get(str(name)) or self._columns.get(str(name).casefold())

    def _has_its_sql_type(self, expectation: Any) -> bool:
        """Whether the column has that SQL type. If not, it may be a pandas or PySpark type."""
        column = self._column(expectation.column)
        names = getattr(expectation, "type_list", None) or [getattr(expectation, "type_", "")]
        return column is not None and any(self._is_of_type(column, str(name)) for name in names)

    def _is_of_type(self, column: Column, name: str) -> bool:
        wanted = Column("", _sql_type(name))
        if not self.has_types and wanted.kind == column.kind == "number":
            return column.is_integer or not wanted.is_integer
        own = (column.type, _sql_type(self.batch.adapter.stored_type(self.batch, column.name)))
        if name.upper() == _ALSO_NAMED.get(column.type):
            return True
        return wanted.type in own if "(" in name else _family(wanted.type) in map(_family, own)

    def _adapted(self, expectation: Any) -> Any:
        """A copy with column names in the batch's case, and times parsed."""
        column, changes = self._column(getattr(expectation, "column", None)), dict[str, Any]()
        for key, given in ((key, given) for key, given in expectation if given is not None):
            if key in _NAMES:
                changes[key] = _each(given, lambda n: c.name if (c := self._column(n)) else n)
            elif key in _VALUES:
                changes[key] = _each(given, lambda value: self._time(value, column))
            elif key == "row_condition":
                changes[key] = self._condition(given)
        return expectation.copy(update=changes)

    def _condition(self, condition: Any) -> Any:
        kind = getattr(condition, "type", None)
        if kind in ("and", "or"):
            parts = list(map(self._condition, condition.conditions))
            return condition.copy(update={"conditions": parts})
        if kind != "comparison" or not (column := self._column(condition.column.name)):
            return condition
        changes = {
            "column": condition.column.copy(update={"name": column.name}),
            "parameter": _each(condition.parameter, lambda value: self._time(value, column)),
        }
        # In pandas, a null differs from every value.
        is_negative = condition.operator in ("!=", "NOT_IN")
        condition = condition.copy(update=changes)
        return condition & self.validator.is_present(column.name) if is_negative else condition

    def _time(self, given: object, column: Column | None) -> object:
        """pandas has no dates, and compares times only if both or neither have an offset."""
        if not (column and column.kind == "time" and isinstance(given, str | date)):
            return given
        try:
            moment = datetime.fromisoformat(str(given))
        except ValueError:
            return given
        moment = moment.astimezone(UTC) if moment.tzinfo else moment
        if column.type == "DATE" and moment.time() == time() and not self._in_pandas:
            return moment.date()
        return moment.replace(tzinfo=UTC if column.has_offset else None)

    def _with_a_comparable_pair(self, expectation: Any) -> Relation:
        """pandas cannot compare a null integer, or times of which only one has an offset."""
        batch, sql = self.batch, self.batch.adapter.dialect

        def comparable(column: Column) -> Column:
            if column.name not in (expectation.column_A, expectation.column_B):
                return column
            is_inexact = f"{column.sql} not between {-(2**53)} and {2**53}"
            if column.is_integer and not batch.count(is_inexact):
                return Column(column.name, "DOUBLE", sql.double(column.sql))
            if column.kind == "time":
                return Column(column.name, "TIMESTAMP", sql.timestamp(column.sql))
            return column

        return Relation(batch.adapter, batch.sql, list(map(comparable, batch.columns)))

    def _without_like(self, expectation: Any) -> Any:
        if "like_pattern" not in expectation.expectation_type:
            return expectation
        arguments = dict(expectation.configuration.kwargs)
        escape = arguments.pop("escape", None) or "\\"
        if "like_pattern" in arguments:
            arguments["regex"] = _regex(arguments.pop("like_pattern"), escape)
        else:
            patterns = arguments.pop("like_pattern_list")
            arguments["regex_list"] = [_regex(pattern, escape) for pattern in patterns]
        name = expectation.expectation_type.replace("like_pattern", "regex")
        return self.validator.expectation(name.title().replace("_", ""), **arguments)

    def _run_query(self, expectation: Any) -> list[Violation]:
        try:
            [row] = self.queries.fetch(self._parsed(expectation), "count(*) as n")
        except QueryError as error:
            return [_error(expectation, str(error))]
        return [self._failure(expectation, {"observed_value": row["n"]})] if row["n"] else []

    def _parsed(self, expectation: Any) -> exp.Query:
        try:
            query = expectation.unexpected_rows_query.format(batch=BATCH)
        except (AttributeError, LookupError, ValueError):
            raise QueryError("the only placeholder allowed is {batch}") from None
        return self.queries.parse(query)

    def _failure(self, expectation: Any, result: dict[str, Any]) -> Violation:
        name, observed = expectation.expectation_type, result.get("observed_value")
        rows, values, samples = result.get("unexpected_count") or 0, [], []
        if name == _UNEXPECTED_ROWS:
            rows, samples = int(observed or 0), self._unexpected_rows(expectation)
        elif name in _OF_TYPES and (column := self._column(expectation.column)):
            values = [column.type]
        elif self._may_show(expectation):
            first = next(iter(_columns_of(expectation)), "")
            found = result.get("partial_unexpected_list") or observed
            found = found if isinstance(found, list) else [found]
            values = [_as_text(value, first) or "" for value in found]
        about = f" “{expectation.description}”" if expectation.description else ""
        extent = f" by {plural(rows, 'row')}" if rows else ""
        return Violation(
            column=getattr(expectation, "column", None),
            rule=name,
            rows=rows,
            blocks=expectation.severity.value == "critical",
            message=f"{name}{about} is not met{extent}.",
            values=tuple(dict.fromkeys(filter(None, values)))[:_MOST_VALUES],
            samples=tuple(samples),
        )

    def _unexpected_rows(self, expectation: Any) -> list[dict[str, str | None]]:
        """A result's column is shown only if it is sure to be the batch's column of that name."""
        try:
            tree = self._parsed(expectation)
            rows = self.queries.fetch(tree, limit=_MOST_VALUES)
        except QueryError:  # the warehouse ran it, and gave the verdict
            return []
        renamed = {alias.alias.casefold() for alias in tree.find_all(exp.Alias)}
        tables = [table.name for table in tree.find_all(exp.Table)]
        is_plain = tables == [BATCH] and not any(a.columns for a in tree.find_all(exp.TableAlias))

        def cell(name: str, value: object) -> str | None:
            column = self._column(name)
            is_own = is_plain and name not in renamed
            is_shown = is_own and column and column.name not in self.sampler.hidden
            return _as_text(value, name) if value is None or is_shown else MASK

        return [{name: cell(name, value) for name, value in row.items()} for row in rows]

    def _may_show(self, expectation: Any) -> bool:
        columns = list(map(self._column, _columns_of(expectation)))
        if not columns:  # of the table: its row count or its columns, unless it is a query
            return str(expectation.expectation_type).startswith("expect_table_")
        return all(column and column.name not in self.sampler.hidden for column in columns)

    def _reason(self, expectation: Any, outcome: "ExpectationResult") -> str:
        for name in (name for name in _columns_of(expectation) if not self._column(name)):
            return f"the batch has no column {name!r}"
        may_show = self._may_show(expectation) and not getattr(expectation, "row_condition", None)
        if outcome.error in _OF_THE_QUERY or (may_show and shown(outcome.detail) != MASK):
            return outcome.detail.rstrip(".")
        return f"{outcome.error}, whose text is hidden because it may contain personal data"


def _error(expectation: Any, reason: str) -> Violation:
    name, column = expectation.expectation_type, getattr(expectation, "column", None)
    message = f"{name} could not be evaluated: {reason}."
    return Violation(column=column, rule=name, rows=0, message=message)


def _columns_of(expectation: Any) -> Sequence[str]:
    if expectation.expectation_type.startswith("expect_table_"):
        return ()
    single = (getattr(expectation, key, None) for key in ("column", "column_A", "column_B"))
    return [*filter(None, single), *(getattr(expectation, "column_list", None) or ())]


@cache
def _sql_type(name: str) -> str:
    """One name for each type, so that INT8 is BIGINT and TEXT is VARCHAR."""
    with DuckDBAdapter() as adapter:
        for spelling in (name, name.replace("_", " ")):
            with suppress(duckdb.Error):
                return str(adapter.connection.sqltype(spelling))
    return name.upper().replace(" ", "")


def _family(sql_type: str) -> str:
    """Without its size, or the unit that pandas gave it."""
    return re.sub(r"\(.*|_(NS|MS|S)$", "", sql_type)


def _each(given: Any, convert: Callable[[Any], object]) -> object:
    return list(map(convert, given)) if isinstance(given, list | set | tuple) else convert(given)


def _regex(like: str, escape: str) -> str:
    parts = re.findall(f"{re.escape(escape)}.|.", like, re.DOTALL)
    written = ({"%": ".*", "_": "."}.get(part) or re.escape(part[-1]) for part in parts)
    return rf"(?s)\A{''.join(written)}\Z"


def _as_text(value: object, column: str) -> str | None:
    if isinstance(value, float) and math.isnan(value):  # as pandas has a null
        return None
    if isinstance(value, dict):
        value = tuple(value.values())
    if isinstance(value, list | tuple):
        return ", ".join(str(_as_text(part, column)) for part in value)[:_LONGEST]
    if isinstance(value, datetime):
        value = str(value).removesuffix(" 00:00:00")
    return None if value is None else shown(str(value), column)[:_LONGEST]
