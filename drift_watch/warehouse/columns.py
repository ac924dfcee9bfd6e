"""A column as the database describes it."""

from dataclasses import dataclass

from drift_watch.warehouse.profiling.profile import ColumnKind

_INTEGERS = ("TINYINT", "SMALLINT", "INTEGER", "BIGINT", "HUGEINT")
_FLOATS = ("FLOAT", "DOUBLE")


def quote(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def literal(text: str) -> str:
    """The text as a string literal in standard SQL."""
    return "'" + text.replace("'", "''") + "'"


@dataclass(frozen=True)
class Column:
    name: str
    type: str
    expression: str | None = None  # if it is computed rather than stored
    # What a contract says of a time column with no offset.
    zone: str | None = None  # of its clock, if that need not be the zone of the periods
    is_a_date_at_midnight: bool = False  # as pandas has no dates

    @property
    def sql(self) -> str:
        return f"({self.expression})" if self.expression else quote(self.name)

    @property
    def kind(self) -> ColumnKind:
        if self.type.endswith("]"):
            return "other"
        if self.is_integer or self.is_float or self.type.startswith("DECIMAL"):
            return "number"
        if self.type.startswith(("VARCHAR", "ENUM", "UUID")):
            return "text"
        if self.type == "DATE" or self.type.startswith("TIMESTAMP"):
            return "time"
        return "boolean" if self.type == "BOOLEAN" else "other"

    @property
    def subtype(self) -> str | None:
        """Not for numbers, as pandas turns integers into floats whenever one is missing."""
        if self.kind == "time":
            return "date" if self.type == "DATE" else "instant" if self.has_offset else "timestamp"
        if self.kind == "other":
            return "list" if self.type.endswith("]") else self.type.partition("(")[0].lower()
        return None

    @property
    def may_be_nested(self) -> bool:
        """Whether its values may be objects with fields."""
        return self.kind == "text" or self.subtype in ("struct", "map", "json", "variant")

    @property
    def is_integer(self) -> bool:
        return self.type.removeprefix("U") in _INTEGERS

    @property
    def is_float(self) -> bool:
        return self.type in _FLOATS

    @property
    def has_offset(self) -> bool:
        return self.type == "TIMESTAMP WITH TIME ZONE"
