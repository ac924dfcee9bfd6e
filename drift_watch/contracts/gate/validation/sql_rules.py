"""A contract's `type: sql` rules: a query whose one value is compared."""

import math
import re
from collections.abc import Collection
from decimal import Decimal

from sqlglot import exp

from drift_watch.contracts.gate.validation.queries import (
    BATCH,
    BatchQueries,
    NoOtherTablesError,
    QueryError,
)
from drift_watch.contracts.gate.validation.samples import Sampler
from drift_watch.contracts.model import NotEnforced, Rule
from drift_watch.contracts.violation import Violation
from drift_watch.warehouse.adapters.base import Relation

# 3.0 writes ${object} and later versions {object}. Their examples also have {table} and {column}.
_PLACEHOLDER = re.compile(r"([\"`]?)\$?\{ *(?:(object|table)|property|column) *\}\1")


def evaluate(
    rule: Rule, queries: BatchQueries, batch: Relation, rows: int, sampler: Sampler
) -> list[Violation | NotEnforced]:
    name = rule.name or "a sql rule"

    def violation(count: int, message: str) -> Violation:
        return Violation(
            column=rule.column, rule="sql", rows=count, blocks=rule.blocks, message=message
        )

    try:
        tree = queries.parse(_filled_in(rule, batch))
        value = _value_of(tree, queries)
        if value is None and not rows:
            return [NotEnforced(rule.column, name, "there are no rows for its query to measure")]
        if value is None:
            raise QueryError("it gave no number")
    except NoOtherTablesError as error:
        return [NotEnforced(rule.column, name, str(error))]
    except QueryError as error:
        message = f"the query “{rule.name or rule.text}” could not be run: {error}."
        return [violation(0, message), NotEnforced(rule.column, name, "its query could not be run")]
    if value in rule.within:
        return []
    is_a_count = isinstance(tree, exp.Select) and isinstance(
        tree.selects[0].unalias(), exp.Count | exp.CountIf
    )
    gave = (
        f"gave {value:,.15g}"
        if is_a_count or _is_impersonal(tree, batch, sampler.hidden)
        else "gave a value that is not shown"
    )
    message = f"the query “{rule.name or rule.text}” {gave}; it must be {rule.within}."
    return [violation(int(value) if is_a_count and 0 in rule.within else rows, message)]


def _filled_in(rule: Rule, batch: Relation) -> str:
    def filled(match: re.Match[str]) -> str:
        if match[2]:
            return BATCH
        if rule.column is None:
            raise QueryError(f"it has {match[0]}, but is not a rule of a property")
        names = [c.name for c in batch.columns if c.name.casefold() == rule.column.casefold()]
        return batch.adapter.dialect.identifier(
            rule.column if rule.column in names or not names else names[0]
        )

    return _PLACEHOLDER.sub(filled, rule.query)


def _value_of(tree: exp.Query, queries: BatchQueries) -> float | None:
    found = queries.fetch(tree)
    if found[1:] or (found and len(found[0]) != 1):
        raise QueryError("it must give one row of one column")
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
