"""Names of columns and tables, which must be written out in the code to be followed."""

from drift_watch.lineage.python.values import Text, TextSet, Value, lost
from drift_watch.lineage.sql.tables import HOLE


def is_plain_text(value: Value) -> bool:
    return isinstance(value, str) and HOLE not in value


def is_key(value: Value) -> bool:
    return is_plain_text(value) or isinstance(value, int | float | None)


def texts_among(value: Value) -> list[Value] | None:
    """Those of a list or a set that holds nothing else."""
    items = list(value.parts) if isinstance(value, TextSet) else value
    return items if isinstance(items, list) and all(map(is_plain_text, items)) else None


def names_in(value: Value, line: int) -> list[str]:
    names = list(value) if isinstance(value, list) else [value]
    if not all(map(is_plain_text, names)):
        raise lost("uses column names that are only known at run time", line)
    return names


def line_of(name: str, fallback: int) -> int:
    """Where the name was written, if that is in the statement that uses it."""
    spans = name.spans if isinstance(name, Text) else ()
    return spans[0][0] if spans and spans[0][0] > fallback else fallback


def name_in(value: Value, line: int) -> str:
    return names_in([value], line)[0]
