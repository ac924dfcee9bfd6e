"""The options for reading a file, and the limits on what is read."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Literal

MAX_COLUMNS = 1000
MAX_FIELD_CHARACTERS = 1_000_000
MAX_LINE_CHARACTERS = 8_000_000
MAX_NESTING = 32
MAX_WHOLE_FILE_BYTES = 500_000_000  # of a workbook or a JSON document, which is read into memory

TOO_LONG = f"longer than the limit of {MAX_FIELD_CHARACTERS:,} characters"
TOO_DEEP = f"nested more than {MAX_NESTING} levels deep"
TOO_WIDE = f"columns are more than the limit of {MAX_COLUMNS:,}"
TOO_LARGE = f"over the limit of {MAX_WHOLE_FILE_BYTES:,} bytes"


def _ignore(_message: str) -> None: ...


@dataclass(frozen=True)
class ReadOptions:
    table: str | None = None  # of a DuckDB file; a workbook's sheet; a list in a JSON object
    dates: Literal["day-first", "month-first"] | None = None
    decimal: Literal["point", "comma"] | None = None
    encoding: str | None = None
    text: tuple[str, ...] = ()  # columns to leave as text
    nulls: tuple[str, ...] = ()  # more words for "no value"
    hidden: tuple[str, ...] = ()  # columns whose values no message may show
    notify: Callable[[str], None] = _ignore  # told of anything left out or read in a special way
    # For a gate: no row is left out, and no value is read as null unless `nulls` names it.
    is_strict: bool = False
    declared: Mapping[str, str | None] = field(default_factory=dict)  # a contract's column types
    count_not_text: Callable[[str], None] = _ignore  # told the column of each JSON non-string

    def type_of(self, heading: str) -> str | None:
        """The logical type that the contract gives this column."""
        folded = {name.casefold(): kind for name, kind in self.declared.items()}
        return self.declared.get(heading, folded.get(heading.casefold()))
