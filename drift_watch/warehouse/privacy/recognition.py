"""Whether a column is personal, going by its name and its profile."""

import re
from collections import Counter
from collections.abc import Collection
from datetime import date
from decimal import Decimal

from drift_watch.core.periods import now
from drift_watch.warehouse.privacy import values as by_values
from drift_watch.warehouse.privacy.names import (
    category_by_name,
    explains_long_numbers,
    is_keyed_by_people,
    words_of,
)
from drift_watch.warehouse.privacy.reasons import FEWEST_DIGITS, Category, Doubt, Reason
from drift_watch.warehouse.profiling.profile import ColumnProfile

_FEWEST = 5  # distinct dates or numbers, for their spread or their look to mean something
_OF_A_PERSON = ("email", "phone", "birth_date", "national_id")
# Names that are personal only in a table that has one of those.
_BESIDE_A_PERSON: dict[str, Category] = {
    **dict.fromkeys(("name", "first", "middle", "last", "maiden", "given"), "person_name"),
    **dict.fromkeys(("drivers", "licence", "license"), "national_id"),
    **dict.fromkeys(("lat", "latitude", "lon", "lng", "longitude"), "address"),
    **dict.fromkeys(("deathdate", "death date", "date of death"), "birth_date"),
}
_FEWEST_DIGITS, _MOST_DIGITS = 9, 19
_NUMBER = re.compile(
    r"(?<![\w.-])(?:[A-Za-z]{1,4}[_-]?)?(\d(?:[ ()/-]{0,2}\d){5,18})(?![\w:]|\.0*[1-9])"
)
_COMPACT_TIME = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])([0-2]\d|3[01])([01]\d|2[0-3])([0-5]\d\d*)?")
_EPOCH_DIGITS = (10, 13, 16, 19)  # of seconds, and so on to nanoseconds
_YEARS_AHEAD = 5 * 365 * 86400
_EXACT_FLOATS = 2**53
_MOST, _SEVERAL = 0.8, 3


def recognised(
    name: str, column: ColumnProfile, values: Collection[str], beside: Collection[str]
) -> Reason | None:
    """Why the column is personal, by its name, the columns `beside` it or some `values`."""
    if (category := category_by_name(name)) and can_contain(column, category):
        return Reason(by="name", category=category)
    category = _BESIDE_A_PERSON.get(" ".join(words_of(name.rpartition(".")[2])))
    is_possible = category and can_contain(column, category)
    if is_possible and any(category_by_name(other) in _OF_A_PERSON for other in beside):
        return Reason(by="name", category=category)
    category = _by_values(name, column, values)
    return Reason(by="values", category=category) if category else None


def doubted(name: str, column: ColumnProfile, values: Collection[str]) -> Doubt | None:
    """Why a column that is not recognised as personal might still be, if it might."""
    if are_long_numbers(name, column, values):
        return "long_numbers"
    return "names" if column.kind == "text" and by_values.may_be_names(name, values) else None


def are_people(name: str, keys: Collection[str]) -> bool:
    """Whether the keys of the objects under that name may be people, and not names of fields."""
    category = by_values.category_by_values(name, keys, now().date())
    return (
        is_keyed_by_people(name) or category == "person_name" or by_values.may_be_names(name, keys)
    )


def doubted_in_samples(name: str, values: Collection[str]) -> Doubt | None:
    """As `doubted`, for a few sample rows, which cannot show a spread of dates or many names."""
    if by_values.may_be_names(name, values, fewest=1):
        return "names"
    return "old_dates" if by_values.are_old_dates(name, values, now().date()) else None


def can_contain(column: ColumnProfile, category: Category) -> bool:
    """Whether a column of that type and size can have such values."""
    if column.kind == "number":
        sizes = [abs(float(band)) for band in column.magnitudes or ()]
        digits = FEWEST_DIGITS.get(category)
        return digits is not None and max(sizes, default=0) >= 10 ** (digits - 1)
    if column.kind == "time":
        return category == "birth_date"
    return column.kind != "boolean"


def _by_values(name: str, column: ColumnProfile, values: Collection[str]) -> Category | None:
    today = now().date()
    if column.kind == "text":
        return by_values.category_by_values(name, values, today)
    if column.kind == "number":
        digits = [number for number in _integers(column, values) if len(number) >= 12]
        # A large total may begin as a phone number does, so a few count only by a check digit.
        telling = digits if len(digits) >= _FEWEST else [*filter(by_values.personal_part, digits)]
        return by_values.category_by_values(name, telling, today)
    if column.kind == "time" and column.distinct >= _FEWEST and len(column.hours or ()) <= 2:
        times = [time for time in (column.min, column.mean_time, column.max) if time]
        days = [date.fromisoformat(str(time)[:10]) for time in times]
        if len(days) == 3 and by_values.are_birth_dates(name, days[0], days[1], days[2], today):
            return "birth_date"
    return None


def has_a_long_number(value: str, column: str) -> bool:
    """Whether the value has a number that may identify a person, in a column of that name."""
    return any(map(_may_be_an_id, _numbers_in(value))) and not explains_long_numbers(column)


def are_long_numbers(name: str, column: ColumnProfile, values: Collection[str]) -> bool:
    """Whether the column may be of people's ids. `values` are some of its distinct values."""
    if explains_long_numbers(name):
        return False
    if column.kind == "text":
        numbers = [max(_numbers_in(value), key=len, default="") for value in values]
    else:
        numbers = [*_integers(column, values)]
    widths = Counter(len(number) for number in numbers if _may_be_an_id(number))
    if not widths or widths.total() < min(_SEVERAL, len(numbers) / 2):
        return False
    # A measure tails off into shorter numbers. Ids do not, though a default such as 0 may be there.
    has_a_tail = any(_FEWEST_DIGITS - 3 <= len(number) < _FEWEST_DIGITS for number in numbers)
    large = sum(len(number) >= _FEWEST_DIGITS - 3 for number in numbers)
    longer = widths.total() - widths[_FEWEST_DIGITS]
    alike = max(widths[_FEWEST_DIGITS], longer) if has_a_tail else widths.total()
    return alike >= _MOST * large


def _integers(column: ColumnProfile, values: Collection[str]) -> set[str]:
    """The digits of the values that are known exactly, unless some are fractions."""
    largest = None if column.sensitive else column.max  # which would be rounded
    if not isinstance(largest, int | float) or largest < 10 ** (_FEWEST_DIGITS - 1):
        return set()
    quantiles = (q for q in column.quantiles or () if abs(q) < _EXACT_FLOATS)
    known = (Decimal(str(n)) for n in (*values, column.min, column.max, *quantiles))
    numbers = [n for n in known if n.is_finite()]
    are_integers = all(n == n.to_integral_value() for n in numbers)
    return {str(int(n)) for n in numbers} if are_integers else set()


def _numbers_in(text: str) -> list[str]:
    return [re.sub(r"\D", "", found) for found in _NUMBER.findall(text)]


def _may_be_an_id(digits: str) -> bool:
    """Whether the digits may be an id, and are not a time, a round number or a placeholder."""
    is_long = digits.isdigit() and _FEWEST_DIGITS <= len(digits) <= _MOST_DIGITS
    if not is_long or _COMPACT_TIME.fullmatch(digits):
        return False
    is_made_up = len(set(digits)) == 1 or len(digits.rstrip("0")) <= 4  # 999999999, or 2500000000
    seconds = int(digits[:10]) if len(digits) in _EPOCH_DIGITS else 0
    return not (is_made_up or 1e9 <= seconds <= now().timestamp() + _YEARS_AHEAD)
