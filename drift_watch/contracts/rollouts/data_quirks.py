"""What is odd about a table's data: duplicates, nulls, numbers as text, mixed spellings."""

import re
from collections.abc import Iterator

from drift_watch.contracts.inference import distinct_texts
from drift_watch.core.wording import in_prose, plural
from drift_watch.warehouse.adapters.base import Relation
from drift_watch.warehouse.columns import Column
from drift_watch.warehouse.privacy.values import personal_part
from drift_watch.warehouse.profiling.profile import ColumnProfile, TableProfile

_OFTEN = 0.05
_NEARLY_ALL = 0.95
_TO_AMERICAN = {r"(?<=\w{4})ll": "l", r"(?<=\w{3})is(?=e|at)": "iz", r"(?<=\w{3})our": "or"}
_MOST_SPELLINGS = 200
_STORED_AS_TEXT = {
    "numbers": r"^ *-?(0|[1-9][0-9]*)([.][0-9]+)? *$",  # 007 is a code
    "dates": r"^[0-9]{4}-[0-9]{2}-[0-9]{2}([ T].*)?$",
}
_FOR_NULL = {"", "null", "none", "n/a", "-"}


def find_quirks(table: Relation, profile: TableProfile) -> Iterator[str]:
    """Yield a sentence for each quirk in the table's data."""
    if profile.duplicates:
        yield f"{plural(profile.duplicates, 'row is', 'rows are')} identical to another row."
    for column in table.columns:
        found = profile.columns[column.name]
        if found.nulls == profile.rows:
            yield f"{column.name} is always null."
            continue
        if found.nulls >= _OFTEN * profile.rows:
            yield f"{column.name} is null in {found.nulls / profile.rows:.0%} of rows."
        if column.kind == "text":
            yield from _of_text(table, column, found, profile.rows - found.nulls)


def categories(profile: TableProfile) -> list[str]:
    """Return the columns that have few values and are not sensitive."""
    return [name for name, column in profile.columns.items() if _is_category(column)]


def is_same_word(one: str, other: str) -> bool:
    """Whether two values differ only in case, spacing, or British or American spelling."""
    return _normal_spelling(one) == _normal_spelling(other)


def _normal_spelling(text: str) -> str:
    word = re.sub(r"(?<=[^\W\d])[\s_-]+(?=[^\W\d])", "", text.strip().casefold())
    for british, american in _TO_AMERICAN.items():
        word = re.sub(british, american, word)
    return word


def _is_category(column: ColumnProfile) -> bool:
    return not column.sensitive and column.distinct <= _MOST_SPELLINGS


def _of_text(table: Relation, column: Column, found: ColumnProfile, filled: int) -> Iterator[str]:
    sql = table.adapter.dialect
    text = sql.text(column.sql)
    counts = ", ".join(
        f"count(case when {text} <> '' and {sql.replace_all(text, pattern, '')} = '' then 1 end)"
        f" as {name}"
        for name, pattern in _STORED_AS_TEXT.items()
    )
    [row] = table.adapter.execute(f"select {counts} from {table.sql}")
    for name in (name for name in _STORED_AS_TEXT if row[name] >= _NEARLY_ALL * filled):
        yield f"{column.name} stores {name} as text."
    if not _is_category(found):
        return
    values = distinct_texts(table, column, 2 * _MOST_SPELLINGS)
    spellings: dict[str, list[str]] = {}
    for value in (v for v in values if len(v) <= 100 and not personal_part(v)):
        spellings.setdefault(_normal_spelling(value), []).append(value)
    for group in (group for group in spellings.values() if group[1:]):
        yield f"{column.name} spells one value as {in_prose(map(repr, group))}."
    if blanks := [value for value in values if value.strip().lower() in _FOR_NULL]:
        yield f"{column.name} has {in_prose(map(repr, blanks))}, which may stand for null."
