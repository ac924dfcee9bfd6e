"""CSV and its relatives."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

from drift_watch.errors import DriftWatchError
from drift_watch.files.grid import Grid, Line, table_in
from drift_watch.files.options import MAX_FIELD_CHARACTERS, TOO_LONG, ReadOptions
from drift_watch.files.text import encoding_of, lines_of

_DELIMITERS = "\t;|,"  # the first wins a tie, as commas also turn up in numbers and text
_SEP_LINE = re.compile(r'"?sep=(.)"?[,;\t]*\s*', re.IGNORECASE)
_SNIFFED_LINES = 200


def read_delimited(path: Path, options: ReadOptions) -> tuple[Grid, str]:
    """The table, and its delimiter."""
    csv.field_size_limit(MAX_FIELD_CHARACTERS)
    lines = lines_of(path, encoding_of(path, options))
    head = list(islice(lines, _SNIFFED_LINES))
    if head and (declared := _SEP_LINE.fullmatch(head[0])):
        delimiter, head[0] = declared[1], "\n"
    else:
        delimiter = max(_DELIMITERS, key=lambda candidate: _fit(head, candidate))
    # "a, b, c" has a space after every delimiter. Anywhere else a space belongs to its value.
    with_delimiter = [line for line in head if delimiter in line.strip(f"{delimiter} \r\n")]
    is_spaced = bool(with_delimiter) and not re.search(
        rf"{re.escape(delimiter)}[^ \r\n]", with_delimiter[0]
    )
    records = _records(path, chain(head, lines), delimiter, is_spaced)
    return table_in(str(path), records, options), delimiter


def _fit(head: list[str], delimiter: str) -> tuple[float, int]:
    """The share of the lines that it cuts into the same number of fields, and that number."""
    widths: Counter[int] = Counter()
    try:
        widths.update(
            len(row)
            for row in csv.reader(head, delimiter=delimiter, skipinitialspace=True)
            if any(row)
        )
    except csv.Error:
        return 0, 0
    width, lines = max(
        ((w, n) for w, n in widths.items() if w > 1), key=lambda pair: pair[::-1], default=(0, 0)
    )
    # A header that it does not cut at all rules it out, as for one column of decimal commas.
    is_only_in_data = widths[1] == 1 and lines == widths.total() - 1 and _is_all_numbers(head[1:])
    return (0, 0) if is_only_in_data else (lines / max(widths.total(), 1), min(width, 2))


def _is_all_numbers(lines: list[str]) -> bool:
    return all(re.fullmatch(r"[-\d.,\s]*", line) for line in lines)


def _records(path: Path, lines: Iterator[str], delimiter: str, is_spaced: bool) -> Iterator[Line]:
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=is_spaced, strict=True)
    start = 1
    try:
        for cells in reader:
            yield start, cells
            start = reader.line_num + 1
    except csv.Error as error:
        problem = "its quotes do not pair up. A quote inside a quoted field is written twice"
        if "limit" in str(error):
            problem = f"a quote is never closed, or a field is {TOO_LONG}"
        raise DriftWatchError(f"{path}, line {start}: {problem}.") from None
