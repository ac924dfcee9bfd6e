"""Tell a table's header, units, totals and footnotes from its data, by the kinds of the cells."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import pairwise, zip_longest
from typing import Literal

from drift_watch.warehouse.files import spellings as s

NumberedRow = tuple[int, list[str]]  # its number in the file, and its cells
CellKind = Literal["blank", "time", "value", "word"]

_MOSTLY = 0.8
_BLANK = re.compile(rf"{s.ERROR_CELL}|\.+|:|")
_TIME = re.compile(
    rf"\d{{1,4}}([-/.])\d\d?\1\d{{1,4}}([T ,].*)?|\d\d?:\d\d.{{0,12}}|{s.NAMED_MONTH.pattern}"
    rf"|{s.MONTH.pattern}"
)
_VALUE = re.compile(
    rf"\W*({s.CURRENCY}\W*)?\d[\d\W]*([eE][-+]?\d+)?{s.CURRENCY}?\W*|(?i:true|false|nan|-?inf)"
    r"|\S+@\S+\.\w+|https?://\S+|[0-9a-fA-F]{8}-[-0-9a-fA-F]{27}"
)
_YEAR = re.compile(r"(1[89]|2[01])\d\d(\W.*)?")
_PERCENTAGE = re.compile(r".*%")
_BAND = re.compile(r"\d+ ?[-\u2013] ?\d+|\d+\+|[<>]=? ?\d+")
_TOTAL = re.compile(r"(grand |sub)?totals?:?|sum|summe|gesamt", re.IGNORECASE)
_UNIT = re.compile(
    rf"[(\[%°].*|{s.CURRENCY}|\S+/\S+|[kcm]?[gml]|m?s|[htCFK]|k?Wh?|h?Pa|pcs|units?|count|percent"
    r"|(?i:y{4}.*|in .*|int(eger)?|float|double|string|number)"
)
_TITLE = re.compile(r"(title|table|report|data ?set|series|source)\b", re.IGNORECASE)
_PROSE = re.compile(r"[^\W\d]{2}\S* \S|\S [^\W\d]{2}")
_LABEL = r"(data )?sources?|(foot)?notes?|quelle|fuente|fonte|copyright|(last )?(updated|generated)"
_NOTE = re.compile(rf"(?i)({_LABEL})(\s*:|$| on\b)|[*†©¹²³#]+\s|[(\[]\w\w?[)\]]\s|[-_=*]{{3}}")


def kind_of(cell: str) -> CellKind:
    """Classify a cell. A "value" cannot be a heading: a number, boolean, email, URL or UUID."""
    cell = cell.strip()[:200]
    if cell.lower() in s.BLANKS or _BLANK.fullmatch(cell):
        return "blank"
    return "time" if _TIME.fullmatch(cell) else "value" if _VALUE.fullmatch(cell) else "word"


def filled(cells: Sequence[str]) -> int:
    return sum(1 for cell in cells if cell.strip())


class Layout:
    """What the first lines of a file show about its columns."""

    def __init__(self, head: Sequence[NumberedRow]) -> None:
        """`head` has no empty lines."""
        self._head = head
        body = [cells for _, cells in head[max(len(head) // 4, 1) :]]
        widths = sorted(map(filled, body or [head[0][1]]))
        self._usual = widths[len(widths) * 3 // 4]
        self._typed: dict[int, CellKind] = {}  # the columns that are mostly times or values
        rows = [cells for cells in body if 2 * filled(cells) > self._usual]
        # Rows with only words are left out: in a short file, headers and notes would outweigh data.
        rows = [row for row in rows if set(map(kind_of, row)) & {"time", "value"}] or rows
        for n, column in enumerate(zip_longest(*rows, fillvalue="")):
            kinds = Counter(kind for kind in map(kind_of, column) if kind != "blank")
            for kind, count in kinds.most_common(1):
                if kind != "word" and count >= _MOSTLY * kinds.total():
                    self._typed[n] = kind

    def header_position(self, declared: Collection[str]) -> int:
        """The header is the line with most `declared` names, or else the one under the titles."""
        names = {name.casefold() for name in declared}
        found = [len(names & {c.strip().casefold() for c in cells}) for _, cells in self._head]
        position = self._first_wide_line()
        if max(found) > max(found[position], len(names) > 1):
            return found.index(max(found))
        if found[position]:
            return found.index(found[position]) if found[position] > 1 else position
        for below in range(position + 1, len(self._head) - 1):
            if self.is_data(self._head[below][1]):
                break
            if self._replaces(below, position):
                position = below
        return position

    def is_data(self, cells: Sequence[str]) -> bool:
        """Whether it has values of their kind in the typed columns, and nothing else there."""
        return self._fits(cells) > 0 and not self.misfits(cells)

    def may_be_data(self, cells: Sequence[str]) -> bool:
        """Whether it is not plainly a title."""
        is_wide = 2 * filled(cells) > self._usual
        is_errors = any(re.fullmatch(s.ERROR_CELL, cell) for cell in cells)
        return is_errors or (is_wide and (self._fits(cells) > 0 or not self._typed))

    def may_be_a_row(self, cells: Sequence[str]) -> bool:
        """Whether it is not plainly a header."""
        return self._fits(cells) > 0 or not self.misfits(cells)

    def misfits(self, cells: Sequence[str]) -> int:
        """How many typed columns have something of another kind in this row."""
        return sum(kind not in (wanted, "blank") for kind, wanted in self._kinds(cells))

    def header_is_data(self, position: int) -> bool:
        header, below = self._head[position][1], [c for _, c in self._head[position + 1 :]]
        if not below:
            return any(kind_of(cell) in ("time", "value") for cell in header)
        if ("time", "time") in self._kinds(header):
            return True
        if 0 < self.misfits(header) >= self._fits(header):  # and not just one bad value in a row
            return False
        columns = list(zip_longest(*(row for row in below if row != header), fillvalue=""))
        pairs = [(name.strip(), column) for name, column in zip(header, columns, strict=False)]
        if self._fits(header):
            return not _are_headings([p for p in pairs if kind_of(p[0]) == "value"], header)
        return any(_is_one_of(name, column) for name, column in pairs if name)

    def is_units(self, position: int) -> bool:
        """Whether the line gives units: words above two typed columns, or bracketed above one."""
        cells = self._head[position][1]
        if len(self._head) < position + 4 or self._fits(cells):
            return False
        typed = (cell for n, cell in enumerate(cells) if n in self._typed)
        words = [cell.strip() for cell in typed if kind_of(cell) == "word"]
        return len(words) >= 2 or any(word[0] in "([$€£%" for word in words)

    def footnotes_start(self, tail: Sequence[NumberedRow]) -> int:
        """The position among a file's last lines where notes begin, or their number."""
        start = len(tail)
        for position in range(len(tail) - 1, 0, -1):
            number, cells = tail[position]
            is_wide = 2 * filled(cells) > self._usual
            if self.is_data(cells) or all(kind_of(cell) == "blank" for cell in cells):
                break
            if self._is_note(cells, is_set_apart=number > tail[position - 1][0] + 1):
                start = position
            elif is_wide and not self._typed:
                break
        return start

    def _is_note(self, cells: Sequence[str], *, is_set_apart: bool) -> bool:
        text = next(cell.strip() for cell in cells if cell.strip())
        if self._fits(cells) or is_total(cells):
            return False
        if _NOTE.match(text):
            return bool(self._typed) or filled(cells) < self._usual
        if not _PROSE.search(" ".join(cells)):
            return False
        is_alone = filled(cells) == 1 < self._usual
        if misfits := self.misfits(cells):
            is_cut_at_commas = misfits > 1 and any(cell.startswith(" ") for cell in cells)
            is_unlike_a_row = misfits == len(cells) > 1 or filled(cells) != self._usual
            return is_cut_at_commas or is_alone or is_set_apart or is_unlike_a_row
        return is_alone and (is_set_apart or (len(text.split()) > 4 and text.endswith(".")))

    def _first_wide_line(self) -> int:
        """The position of the first line that is not a title. Most have one or two cells."""
        for position, ((number, cells), (after, below)) in enumerate(pairwise(self._head)):
            width = filled(cells)
            is_set_apart = after > number + 1 and width < filled(below)
            is_title = (width == 1 and self._usual > 1) or (
                width < self._usual and (is_set_apart or (2 * width <= self._usual and width <= 2))
            )
            if not (is_title or (cells[0].startswith("# ") and width != self._usual)):
                return position
        return len(self._head) - 1

    def _replaces(self, below: int, above: int) -> bool:
        """Whether the lower line is the header, and the upper a title as wide as the table."""
        (_, upper), (number, lower) = self._head[above], self._head[below]
        names = [cell.strip() for cell in lower if cell.strip()]
        typed = [lower[n].strip() for n in self._typed if n < len(lower)]
        if (
            not typed
            or any(kind_of(cell) != "word" for cell in typed)
            or len(set(names)) < max(len(names), self._usual)
            or lower == upper
        ):
            return False
        is_under_a_title = above > 0 and filled(self._head[above - 1][1]) == len(names)
        is_title = (
            (is_under_a_title and len(typed) > 1)
            or 1 + filled(upper[1:]) < len(names)  # an index has no heading
            or bool(_TITLE.match(upper[0]) and any(cell.split()[2:] for cell in upper))
            or number > self._head[below - 1][0] + 1
            or any(": " in f"{cell} " or kind_of(cell) in ("time", "value") for cell in upper)
        )
        if is_title:
            return not all(map(_UNIT.fullmatch, typed))
        is_names = " " not in "".join(map(str.strip, upper)) and (
            " " in "".join(names) or not _TITLE.match(upper[0])
        )
        return len(typed) > 1 and not is_names and not any(map(_UNIT.fullmatch, typed))

    def _fits(self, cells: Sequence[str]) -> int:
        return sum(kind == wanted for kind, wanted in self._kinds(cells))

    def _kinds(self, cells: Sequence[str]) -> list[tuple[CellKind, CellKind]]:
        return [(kind_of(cells[n]), kind) for n, kind in self._typed.items() if n < len(cells)]


def is_total(cells: Sequence[str]) -> bool:
    """Whether the row is a word such as "Total", with only figures beside it."""
    words = [cell.strip() for cell in cells if kind_of(cell) == "word"]
    return len(cells) > 1 and len(words) == 1 and bool(_TOTAL.fullmatch(words[0]))


def _are_headings(numbered: Sequence[tuple[str, Sequence[str]]], header: Sequence[str]) -> bool:
    """Whether numbers are headings: years, percentages, bands, or a series in even steps."""
    for pattern in (_YEAR, _PERCENTAGE, _BAND):
        if all(pattern.fullmatch(n) and not _mostly(pattern, c) for n, c in numbered):
            return len(header) > 1
    numbers = [int(name) if name.isdecimal() else -1 for name, _ in numbered]
    steps = {b - a for a, b in pairwise(numbers)}
    is_even = len(numbers) > 2 and len(steps) == 1 and min(steps) > 0
    return is_even and (numbers[0] == 0 or filled(header) > len(numbers))


def _mostly(pattern: re.Pattern[str], column: Sequence[str]) -> bool:
    return 2 * sum(bool(pattern.fullmatch(cell.strip())) for cell in column) >= filled(column)


def _is_one_of(name: str, column: Sequence[str]) -> bool:
    """Whether a heading turns up again below, or is a code like all those below."""
    shape = re.sub(r"\d", "9", name)
    is_code = "99" in shape and all(re.sub(r"\d", "9", cell.strip()) == shape for cell in column)
    return is_code or name in map(str.strip, column)
