"""What a person can tell us about a file, and the limits on what is read."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

MAX_COLUMNS = 1000
MAX_FIELD_CHARACTERS = 1_000_000
MAX_LINE_CHARACTERS = 8_000_000
MAX_NESTING = 32
MAX_WHOLE_FILE_BYTES = 500_000_000  # of a workbook or a JSON array, which is read into memory

TOO_LONG = f"longer than the limit of {MAX_FIELD_CHARACTERS:,} characters"
TOO_LARGE = f"over the limit of {MAX_WHOLE_FILE_BYTES:,} bytes"


def _ignore(_message: str) -> None: ...


@dataclass(frozen=True)
class ReadOptions:
    table: str | None = None  # of a DuckDB file, or the sheet of a workbook
    dates: Literal["day-first", "month-first"] | None = None
    decimal: Literal["point", "comma"] | None = None
    encoding: str | None = None
    text: tuple[str, ...] = ()  # columns to leave as text
    nulls: tuple[str, ...] = ()  # more words for "no value"
    hidden: tuple[str, ...] = ()  # columns whose values no message may show
    notify: Callable[[str], None] = _ignore  # told of anything left out or read in a special way
