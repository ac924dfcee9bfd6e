"""Count the rows that break a contract's rules, in queries that only read and return no value."""

from collections import Counter
from typing import NamedTuple

from drift_watch.contracts.gate.validation import suite, typed
from drift_watch.contracts.model import Rule, Schema
from drift_watch.warehouse.adapters.base import Relation


class BrokenRows(NamedTuple):
    rows: int  # in all
    by_rule: Counter[Rule]
    left_out: list[Rule]  # that need a batch of their own, or values outside the warehouse


def broken_rows(table: Relation, schema: Schema) -> BrokenRows:
    present = typed.declared_columns(table, schema, "table")
    fields = (field for field in schema.fields if field.column in present)
    columns = {f.column: typed.read_as(f, present[f.column], table, "table") for f in fields}
    left_out = [rule for rule in schema.rules if rule.kind in ("sql", "freshness", "row_count")]
    conditions, found = list[tuple[Rule, str]](), Counter[Rule]()
    for rule in (rule for rule in schema.rules if rule.kind == "type"):
        if own := columns.get(rule.column or ""):
            is_wrong = f"{own.column.sql} is not null" if own.is_wrongly_text else own.is_wrong
            conditions.append((rule, is_wrong or "false"))
    for check in suite.checks(schema, columns, table.adapter):
        if isinstance(check, suite.SqlCheck):
            conditions.append((check.rule, check.is_broken))
        elif isinstance(check, suite.ExpectationCheck) and check.rule.kind == "unique":
            found[check.rule] += _repeated(table, check)
        elif isinstance(check, suite.ExpectationCheck) and (where := _unmet(table, check)):
            conditions.append((check.rule, where))
        else:
            left_out.append(check.rule)
    sums = (
        f", sum(case when {c} then 1 else 0 end) as n{n}" for n, (_, c) in enumerate(conditions)
    )
    [row] = table.adapter.execute(f"select count(*) as n{''.join(sums)} from {table.sql}")
    for n, (rule, _) in enumerate(conditions):
        found[rule] += int(row[f"n{n}"] or 0)
    return BrokenRows(int(row["n"]), found, left_out)


def _repeated(table: Relation, check: suite.ExpectationCheck) -> int:
    keys, skips_nulls = ", ".join(check.values), check.arguments.get("ignore_row_if") != "never"
    present = [f"{value} is not null" for value in check.values if skips_nulls] or ["true"]
    groups = f"select count(*) as n from {table.sql} where {' and '.join(present)} group by {keys}"
    [row] = table.adapter.execute(f"select sum(n) as n from ({groups}) as each_key where n > 1")
    return int(row["n"] or 0)


def _unmet(table: Relation, check: suite.ExpectationCheck) -> str | None:
    """SQL for the rows that fail an expectation. None for a pattern that only Python can match."""
    [value], given, sql = check.values, check.arguments, table.adapter.dialect
    if "value_set" in given:
        listed = " or ".join(f"{value} = {sql.constant(each)}" for each in given["value_set"])
        is_allowed = check.rule.kind == "allowed_values"
        return f"{value} is not null and {'not ' * is_allowed}({listed or 'false'})"
    if "regex" in given:
        is_native = table.adapter.GX_ENGINE != "pandas"
        return f"not {sql.matches(value, given['regex'])}" if is_native else None
    if "max_value" not in given:
        return f"({value}) is null"
    ends = (
        (given.get("min_value"), "<=" if given.get("strict_min") else "<"),
        (given["max_value"], ">=" if given.get("strict_max") else ">"),
    )
    return (
        " or ".join(f"{value} {sign} {end!r}" for end, sign in ends if end is not None) or "false"
    )
