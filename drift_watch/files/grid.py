"""Find the table in a grid of cells: past the titles, without empty rows, up to a total."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import NamedTuple

from drift_watch.errors import DriftWatchError
from drift_watch.files.options import MAX_COLUMNS, MAX_FIELD_CHARACTERS, TOO_LONG, ReadOptions
from drift_watch.files.spellings import BLANKS

Line = tuple[int, list[str]]  # its number in the file, and its cells

_LOOK_AHEAD = 200
_TOTAL = re.compile(r"(grand |sub)?totals?:?|sum|summe|gesamt", re.IGNORECASE)
_FIGURE = re.compile(r"[^\w]*\d[^A-DF-Za-df-z]*")
_DATE_OR_AMOUNT = re.compile(r"\d{1,4}([-/.])\d\d?\1\d{1,4}.*|-?\d+[.,]\d+(e[-+]\d+)?")


class Grid(NamedTuple):
    names: list[str]  # "" for a column without a heading
    rows: Iterator[list[str]]


def table_in(place: str, lines: Iterable[Line], options: ReadOptions, unit: str = "line") -> Grid:
    filled = (line for line in lines if any(map(str.strip, line[1])))
    head = list(islice(filled, _LOOK_AHEAD))
    if not head:
        raise DriftWatchError(f"{place}: it is empty.")
    start = _header_position(head)
    number, header = head[start]
    names = [" ".join(cell.split()) if "\n" in cell else cell.strip() for cell in header]
    _check_header(f"{place}, {unit} {number}", names)
    if start:
        options.notify(
            f"{place}: the header is taken to be {unit} {number}; what is above it is left out."
        )
    if _is_units(head[start + 1 :]):
        start += 1
        options.notify(f"{place}, {unit} {head[start][0]}: this looks like units, and is left out.")
    return Grid(names, _rows(f"{place}, {unit}", header, chain(head[start + 1 :], filled), options))


def _filled(cells: list[str]) -> int:
    return sum(1 for cell in cells if cell.strip())


def _header_position(head: list[Line]) -> int:
    """A title has one or two cells. The header is the first row with more, or with as many."""
    widths = sorted(_filled(cells) for _, cells in head[len(head) // 2 :])
    usual = widths[len(widths) * 3 // 4]
    for position, (number, cells) in enumerate(head[:-1]):
        filled = _filled(cells)
        is_set_apart = head[position + 1][0] > number + 1 and filled < _filled(
            head[position + 1][1]
        )
        is_title = (filled == 1 and usual > 1) or (
            filled < usual and (is_set_apart or (2 * filled <= usual and filled <= 2))
        )
        if not (is_title or (cells[0].startswith("# ") and filled != usual)):
            return position
    return len(head) - 1


def _check_header(place: str, names: list[str]) -> None:
    if re.search(r"[\x00-\x08\x0e-\x1a]", "".join(names)):
        raise DriftWatchError(f"{place}: this is not a kind of file that drift-watch reads.")
    given = [name for name in names if name]
    if len(given) > MAX_COLUMNS:
        raise DriftWatchError(
            f"{place}: {len(given):,} columns are more than the limit of {MAX_COLUMNS:,}."
        )
    if repeated := next((name for n, name in enumerate(given) if name in given[:n]), None):
        raise DriftWatchError(f"{place}: two columns are called {repeated!r}. Rename one.")
    is_data = [name for name in given if _DATE_OR_AMOUNT.fullmatch(name)]
    if is_data and (2 * len(is_data) <= len(given) or len(is_data) == len(given)):
        raise DriftWatchError(
            f"{place}: {is_data[0]!r} looks like data. Add a header row with the columns' names."
        )


def _rows(
    place: str, header: list[str], lines: Iterator[Line], options: ReadOptions
) -> Iterator[list[str]]:
    width = len(header)
    named = max(n for n, cell in enumerate(header, start=1) if cell.strip())
    held: Line | None = None  # one row back, so that the last can be told from the others
    for number, cells in lines:
        if held:
            yield held[1]
        held = None
        if cells == header:
            options.notify(f"{place} {number}: the header comes again, and is left out.")
            continue
        if len(cells) != width:
            if len(cells) < named or any(map(str.strip, cells[width:])):
                raise DriftWatchError(
                    f"{place} {number}: it has {len(cells)} fields, where the header has {named}."
                    " Mend or remove that row."
                )
            cells = (cells + [""] * width)[:width]
        if max(map(len, cells)) > MAX_FIELD_CHARACTERS:
            raise DriftWatchError(f"{place} {number}: a field is {TOO_LONG}.")
        held = number, cells
    if held and _is_total(held[1]) and all(map(str.strip, held[1])):  # Total is a company too
        options.notify(
            f"{place} {held[0]}: this may be a row of totals. It is kept; remove it if so."
        )
        yield held[1]
    elif held and _is_total(held[1]):
        options.notify(f"{place} {held[0]}: this looks like a row of totals, and is left out.")
    elif held:
        yield held[1]


def _is_total(cells: list[str]) -> bool:
    """Such a word, and figures."""
    filled = [cell.strip() for cell in cells if cell.strip()]
    words = [cell for cell in filled if not _FIGURE.fullmatch(cell)]
    return len(cells) > 1 and len(words) == 1 and bool(_TOTAL.fullmatch(words[0]))


def _is_units(lines: list[Line]) -> bool:
    """A row with no digit in it, above rows that are all figures in two of its filled columns."""
    if len(lines) < 4 or any(character.isdigit() for cell in lines[0][1] for character in cell):
        return False
    units, *rows = (cells for _, cells in lines)
    above_figures = [
        unit
        for unit, *below in zip(units, *rows, strict=False)
        if unit.strip() and unit.strip().lower() not in (*BLANKS, "nan", "inf")
        if any(below) and all(_FIGURE.fullmatch(cell.strip()) for cell in below if cell.strip())
    ]
    return len(above_figures) >= 2 or any(unit.strip()[0] in "([$€£%" for unit in above_figures)
