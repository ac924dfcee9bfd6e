"""What a variable may hold, other than data: constants, functions, and what is outside."""

import ast
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from drift_watch.lineage.flows import NotUnderstoodError, UnseenInputError
from drift_watch.lineage.python.known import is_pure
from drift_watch.lineage.sql.tables import HOLE

Value = object
PLACE = "{line}:"  # in a reason, before a line whose file is not yet known
DECLARE_THE_COLUMNS = "Declare the columns that it uses."
OUTSIDE_HOLE = f"{HOLE}_outside"  # in a Text, a part that comes from code that is not read

LITERAL_HOLE = f"{HOLE}_literal"  # one that is no text, so that it cannot name a column
# Those that stand for the partition that is being built, by where the code takes them from.
PARTITION_HOLES = {
    "context.partition_key": f"{HOLE}_partition_day",
    "context.partition_time_window.start": f"{HOLE}_partition_start",
    "context.partition_time_window.end": f"{HOLE}_partition_end",
}


class UnknownOperationError(NotUnderstoodError):
    """A library's method, attribute or argument that is in none of the tables."""


def lost(
    what: str,
    line: int,
    *,
    may_read_any_table: bool = False,
    kind: type[NotUnderstoodError] = NotUnderstoodError,
) -> NotUnderstoodError:
    """`what` ends the sentence "its code cannot be analyzed at this line, where it ..."."""
    error = UnseenInputError if may_read_any_table else kind
    reason = f"its code cannot be analyzed at {PLACE}{line}, where it {what}"
    return error(reason, DECLARE_THE_COLUMNS)


def not_understood(what: str, line: int, *, may_read_any_table: bool = False) -> NotUnderstoodError:
    reason = f"{what}, which drift-watch does not understand"
    return lost(reason, line, may_read_any_table=may_read_any_table, kind=UnknownOperationError)


class Text(str):
    """A string, with the stretches of source lines that it was put together from."""

    spans: tuple[tuple[int, int], ...] = ()
    inserted: tuple[Value, ...] = ()  # what stands in its holes

    @classmethod
    def of(
        cls, text: str, spans: Iterable[tuple[int, int]], inserted: Iterable[Value] = ()
    ) -> Self:
        made = cls(text)
        made.spans, made.inserted = tuple(dict.fromkeys(spans)), tuple(inserted)
        return made

    @classmethod
    def like(cls, source: str, text: str) -> Self:
        """Text that was made from `source`."""
        if isinstance(source, Text):
            return cls.of(text, source.spans, source.inserted)
        return cls(text)


class PathText(Text):
    """A `pathlib.Path`."""


@dataclass(frozen=True, eq=False)
class Plain:
    """A value that is known only when the asset runs, such as a setting or a partition's key."""

    parts: tuple[Value, ...] = ()  # that it was made from, and that could yet prove to be data

    @cached_property  # each branch in the code doubles the paths to the same parts
    def holds_lists(self) -> bool:
        return any(
            isinstance(part, list | dict) or (isinstance(part, Plain) and part.holds_lists)
            for part in self.parts
        )


class TextSet(Plain):
    """A set of the texts that are its parts. Their order is known only when the asset runs."""


class NoText(Plain):
    """One that is seen to be a number, a time or a collection. Text could name a column."""


class AssetKey(Plain):
    """Its one part is the text or the list that it was made from."""


UNKNOWN = Plain()
CONFIG = Plain()  # an asset's config that has only fields
GAP = Plain()  # among the items of a list or the keys of a dict: some of them may not be there


@dataclass(frozen=True)
class Outside:
    """Something whose code is not read: a module, a resource, a global. It may hold any data."""

    name: str  # dotted, from its import or its parameter
    is_library: bool = False  # so that its name says what it is

    @property
    def is_pure(self) -> bool:
        return self.is_library and is_pure(self.name)


@dataclass(frozen=True, eq=False)
class Function:
    node: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
    closure: Mapping[str, Value]
    defaults: Mapping[str, Value]
    bound: tuple[Value, ...] = ()  # `self`, if it is a method


@dataclass(frozen=True, eq=False)
class Template:
    text: str
    kind: str  # the dotted name of its class


@dataclass(frozen=True, eq=False)
class Namespace:
    """A class that only holds constants."""

    constants: Mapping[str, Value]


@dataclass(frozen=True, eq=False)
class Output:
    """A result that says which of a step's outputs it is."""

    value: Value
    name: str  # of the output, or of the asset
    is_of_asset: bool


def parts_of(values: Iterable[Value]) -> Iterator[Value]:
    """All that they hold or were made from, other than constants."""
    pending, seen = list(values), set()
    while pending:
        value = pending.pop()
        if id(value) in seen:
            continue
        seen.add(id(value))
        if isinstance(value, list | dict):
            pending += [*value, *value.values()] if isinstance(value, dict) else value
        elif isinstance(value, slice):
            pending += [value.start, value.stop, value.step]
        elif isinstance(value, Text | Plain):
            pending += value.inserted if isinstance(value, Text) else value.parts
        elif not isinstance(value, str | bytes | int | float | complex | None):
            yield value


class Fixed(list[Value]):
    """A tuple."""


class Partitions(dict[Value, Value]):
    """An input's frames by partition. One frame, under an unknown key, stands for each."""
