"""Whether two versions of a table hold the same facts, clean-ups aside."""

from collections.abc import Sequence
from typing import NamedTuple

from drift_watch.contracts.model import NUMBERS, Field, Schema
from drift_watch.contracts.rollouts.breaks import changes_meaning, respellings
from drift_watch.contracts.versioning.changes import allowed_values, successor_of
from drift_watch.core.errors import DriftWatchError, unknown
from drift_watch.core.wording import plural
from drift_watch.warehouse.adapters.base import Relation
from drift_watch.warehouse.columns import Column

_A_NUMBER = r"^ *-?[0-9]+([.][0-9]+)? *$"


class Side(NamedTuple):
    """One of the two tables that are compared, with its contract's schema."""

    rows: Relation
    schema: Schema

    def column(self, name: str) -> Column | None:
        return next((c for c in self.rows.columns if c.name.casefold() == name.casefold()), None)


class Reconciliation(NamedTuple):
    """How two versions of a table differ."""

    rows: int
    problems: tuple[str, ...]
    not_compared: tuple[str, ...]  # columns


def reconcile(old: Side, new: Side, key: Sequence[str]) -> Reconciliation:
    """Join the two tables on `key`, and report lost rows and values that differ."""
    adapter, sql = old.rows.adapter, old.rows.adapter.dialect
    pairs = {field.column: pair for field in old.schema.fields if (pair := _pair(old, new, field))}
    for name in (name for name in key if name not in pairs):
        raise DriftWatchError(f"The key must be in both tables: {unknown('column', name, pairs)}")
    tests = {name: _is_different(old, new, name, *pair) for name, pair in pairs.items()}
    compared = {name: test for name, test in tests.items() if test and name not in key}
    same = " and ".join(
        f"{sql.text('a.' + sql.quote(a.name))} = {sql.text('b.' + sql.quote(b.name))}"
        for a, b, _ in (pairs[name] for name in key)
    )
    a, b = (f"(select * from {side.rows.sql})" for side in (old, new))
    numbered = enumerate(compared.values())
    counts = "".join(f", count(case when {test} then 1 end) as c{n}" for n, test in numbered)
    [found] = adapter.execute(f"select count(*) as n{counts} from {a} as a join {b} as b on {same}")
    [sizes] = adapter.execute(
        f"select (select count(*) from {a} as a) as was, (select count(*) from {b} as b) as now,"
        f" (select count(*) from {a} as a where not exists (select 1 from {b} as b where {same}))"
        " as lost"
    )
    was, now, problems = sizes["was"], sizes["now"], []
    if was != now:
        problems.append(f"The old table has {plural(was, 'row')}, but the new one has {now:,}.")
    if sizes["lost"]:
        problems.append(f"The new table lacks {plural(sizes['lost'], 'key')} of the old one.")
    elif found["n"] != was:
        problems.append(f"The key ({', '.join(key)}) is not unique.")
    differing = {name: found[f"c{n}"] for n, name in enumerate(compared)}
    problems += (
        f"{name} differs in {plural(rows, 'row')}." for name, rows in differing.items() if rows
    )
    left = (f.column for f in old.schema.fields if f.column not in (*compared, *key))
    return Reconciliation(was, tuple(problems), tuple(left))


def _pair(old: Side, new: Side, field: Field) -> tuple[Column, Column, Field] | None:
    later = successor_of(field, new.schema)
    a, b = old.column(field.column), new.column(later.column) if later else None
    return (a, b, later) if a and b and later else None


def _is_different(old: Side, new: Side, name: str, one: Column, other: Column, later: Field) -> str:
    """SQL that is true where a value differs; empty if the contracts do not say what it becomes."""
    sql, field = old.rows.adapter.dialect, old.schema.field_of(name)
    a, b = f"a.{sql.quote(one.name)}", f"b.{sql.quote(other.name)}"
    assert field
    before, after = allowed_values(old.schema, name), allowed_values(new.schema, later.column)
    if changes_meaning(field, later):
        return ""
    if one.kind == "text" and later.type in NUMBERS:
        is_number = f"{a} <> '' and {sql.replace_all(a, _A_NUMBER, '')} = ''"
        a, b = f"case when {is_number} then {sql.double(a)} end", sql.double(b)
    elif one.kind != other.kind or one.kind == "other":
        return ""
    elif one.kind == "text" and before != after:
        if not (becomes := respellings(before, after)):
            return ""
        expected = {value: sql.literal(to) if to else b for value, to in becomes.items()}
        cases = (f"when {sql.literal(value)} then {to}" for value, to in expected.items())
        a = f"case {a} {' '.join(cases)} else {a} end"
    filled = f"({a}) is not null and " if later.is_required and not field.is_required else ""
    return f"{filled}({a}) is distinct from ({b})"
