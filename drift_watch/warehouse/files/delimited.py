"""Read CSV, TSV and other delimited text."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import chain, islice
from pathlib import Path

from drift_watch.core.errors import DriftWatchError
from drift_watch.warehouse.files.grid import CellGrid, table_in
from drift_watch.warehouse.files.layout import NumberedRow
from drift_watch.warehouse.files.options import MAX_FIELD_CHARACTERS, ReadOptions
from drift_watch.warehouse.files.text import lines_of

DELIMITERS = "\t;|,"  # the first wins a tie, as commas also turn up in numbers and text
_SEP_LINE = re.compile(r'"?sep=(.)"?[,;\t]*\s*', re.IGNORECASE)
_ONE_NUMBER = re.compile(r"-?([\d. ]*(,\d+)?|\d{1,3}(,\d{3})+(\.\d+)?)")
_SNIFFED_LINES = 200


class DelimitedFile:
    """Iterates once over the records of a file, each with the number of its first line."""

    def __init__(
        self,
        path: Path,
        options: ReadOptions,
        delimiter_of: Callable[[list[str]], str],
        longest_field: int,
        *,
        skips_spaces: bool = False,
    ) -> None:
        """`delimiter_of` is given the first lines."""
        self._path, self._longest_field = path, longest_field
        self._rest = lines_of(path, options)
        self._head = head = list(islice(self._rest, _SNIFFED_LINES))
        self._last = "\n"
        if head and (declared := _SEP_LINE.fullmatch(head[0])):
            self.delimiter, head[0] = declared[1], "\n"
        else:
            self.delimiter = delimiter_of(head)
        self._skips_spaces = skips_spaces or self._is_spaced()

    def ends_in_mid_line(self) -> bool:
        return not self._last.endswith(("\n", "\r"))

    def __iter__(self) -> Iterator[NumberedRow]:
        csv.field_size_limit(self._longest_field)
        lines, skips = self._lines(), self._skips_spaces
        reader = csv.reader(lines, delimiter=self.delimiter, skipinitialspace=skips, strict=True)
        start = 1
        try:
            for cells in reader:
                yield start, cells
                start = reader.line_num + 1
        except csv.Error as error:
            problem = (
                "its quotes do not pair up, or the file is cut short."
                " A quote inside a quoted field is written twice"
            )
            if "limit" in str(error):
                limit = f"the limit of {self._longest_field:,} characters"
                problem = f"a quote is never closed, or a field is longer than {limit}"
            raise DriftWatchError(f"{self._path}, line {start}: {problem}.") from None

    def _lines(self) -> Iterator[str]:
        for line in filter(None, chain(self._head, self._rest)):
            self._last = line
            yield line

    def _is_spaced(self) -> bool:
        """`a, b, c` has a space after every delimiter. Elsewhere a space belongs to its value."""
        mark = self.delimiter
        cut = [line for line in self._head if mark in line.strip(f"{mark} \r\n")]
        # A title may be written so, above a table that is not.
        return bool(cut) and not any(
            re.search(rf"{re.escape(mark)}[^ \r\n]", re.sub(r'"[^"]*("|$)', '""', line))
            for line in cut[:2]
        )


def read_delimited(path: Path, options: ReadOptions) -> tuple[CellGrid, str]:
    """Read the table in a delimited file. Also returns its delimiter."""
    file = DelimitedFile(path, options, _best_delimiter, MAX_FIELD_CHARACTERS)
    return table_in(str(path), file, options, may_be_cut=file.ends_in_mid_line), file.delimiter


def _best_delimiter(head: list[str]) -> str:
    return max(DELIMITERS, key=lambda candidate: _fit(head, candidate))


def _fit(head: list[str], delimiter: str) -> tuple[float, int]:
    """The share of the lines that it cuts into the same number of fields, and that number."""
    try:
        rows = csv.reader(head, delimiter=delimiter, skipinitialspace=True)
        sizes = [len(row) for row in rows if any(row)]
    except csv.Error:
        return 0, 0
    widths = Counter(sizes)
    lines, width = max(((n, w) for w, n in widths.items() if w > 1), default=(0, 0))
    # A header that it does not cut at all rules it out, as for one column of decimal commas.
    if not lines or (sizes[0] == 1 and all(_ONE_NUMBER.fullmatch(x.strip()) for x in head[1:])):
        return 0, 0
    if next(size for size in sizes if size > 1) == max(sizes):  # rows may leave off empty fields
        return max(lines, len(sizes) - widths[1] - 0.5) / len(sizes), min(width, 2)
    return lines / len(sizes), min(width, 2)
