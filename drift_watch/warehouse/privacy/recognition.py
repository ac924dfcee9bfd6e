"""Whether a column is personal, going by its name and its profile."""

from collections.abc import Collection
from datetime import date

from drift_watch.core.periods import now
from drift_watch.warehouse.privacy.long_numbers import are_long_numbers, whole_numbers
from drift_watch.warehouse.privacy.names import category_by_name, words_of
from drift_watch.warehouse.privacy.reasons import FEWEST_DIGITS, Category, Doubt, Reason
from drift_watch.warehouse.privacy.values import (
    are_birth_dates,
    are_old_dates,
    category_by_values,
    may_be_names,
    personal_part,
)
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


def recognised(
    name: str, column: ColumnProfile, values: Collection[str], beside: Collection[str]
) -> Reason | None:
    """`values` are some of its distinct values, and `beside` the table's other columns."""
    if (category := category_by_name(name)) and can_hold(column, category):
        return Reason(by="name", category=category)
    category = _BESIDE_A_PERSON.get(" ".join(words_of(name)))
    is_possible = category and can_hold(column, category)
    if is_possible and any(category_by_name(other) in _OF_A_PERSON for other in beside):
        return Reason(by="name", category=category)
    category = _by_values(name, column, values)
    return Reason(by="values", category=category) if category else None


def doubted(name: str, column: ColumnProfile, values: Collection[str]) -> Doubt | None:
    """What in a column that is not recognised cannot be told from personal values."""
    if are_long_numbers(name, column, values):
        return "long_numbers"
    return "names" if column.kind == "text" and may_be_names(name, values) else None


def doubted_in_samples(name: str, values: Collection[str]) -> Doubt | None:
    """A few sampled rows are too few to show a spread of dates, or many names."""
    if may_be_names(name, values, fewest=1):
        return "names"
    return "old_dates" if are_old_dates(name, values, now().date()) else None


def can_hold(column: ColumnProfile, category: Category) -> bool:
    """Whether a column of that type and size can have such values."""
    if column.kind == "number":
        sizes = [abs(float(band)) for band in column.magnitudes or ()]
        return category in FEWEST_DIGITS and max(sizes, default=0) >= 10 ** (
            FEWEST_DIGITS[category] - 1
        )
    if column.kind == "time":
        return category == "birth_date"
    return column.kind != "boolean"


def _by_values(name: str, column: ColumnProfile, values: Collection[str]) -> Category | None:
    today = now().date()
    if column.kind == "text":
        return category_by_values(name, values, today)
    if column.kind == "number":
        digits = [number for number in whole_numbers(column, values) if len(number) >= 12]
        # A large total may begin as a phone number does, so a few count only by a check digit.
        telling = digits if len(digits) >= _FEWEST else [*filter(personal_part, digits)]
        return category_by_values(name, telling, today)
    if column.kind == "time" and column.distinct >= _FEWEST and len(column.hours or ()) <= 2:
        times = [time for time in (column.min, column.mean_time, column.max) if time]
        days = [date.fromisoformat(str(time)[:10]) for time in times]
        if len(days) == 3 and are_birth_dates(name, days[0], days[1], days[2], today):
            return "birth_date"
    return None
