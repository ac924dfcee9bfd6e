"""Bare numbers of nine digits or more. A phone number or a national id looks like any other."""

import re
from collections import Counter
from collections.abc import Collection
from decimal import Decimal

from drift_watch.core.periods import now
from drift_watch.warehouse.privacy.names import explains_long_numbers
from drift_watch.warehouse.profiling.profile import ColumnProfile

_FEWEST_DIGITS, _MOST_DIGITS = 9, 19
_NUMBER = re.compile(
    r"(?<![\w.-])(?:[A-Za-z]{1,4}[_-]?)?(\d(?:[ ()/-]{0,2}\d){5,18})(?![\w:]|\.0*[1-9])"
)
_COMPACT_TIME = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])([0-2]\d|3[01])([01]\d|2[0-3])([0-5]\d\d*)?")
_EPOCH_DIGITS = (10, 13, 16, 19)  # of seconds, and so on to nanoseconds
_YEARS_AHEAD = 5 * 365 * 86400
_EXACT_FLOATS = 2**53
_MOST, _SEVERAL = 0.8, 3


def has_a_long_number(value: str, column: str) -> bool:
    """Whether it has one that may be a person's, in a column of that name."""
    return any(map(_may_be_an_id, _numbers_in(value))) and not explains_long_numbers(column)


def are_long_numbers(name: str, column: ColumnProfile, values: Collection[str]) -> bool:
    """Whether the column may be of such ids. `values` are some of its distinct values."""
    if explains_long_numbers(name):
        return False
    if column.kind == "text":
        numbers = [max(_numbers_in(value), key=len, default="") for value in values]
    else:
        numbers = [*whole_numbers(column, values)]
    widths = Counter(len(number) for number in numbers if _may_be_an_id(number))
    if not widths or widths.total() < min(_SEVERAL, len(numbers) / 2):
        return False
    # A measure tails off into shorter numbers. Ids do not, though a default such as 0 may be there.
    has_a_tail = any(_FEWEST_DIGITS - 3 <= len(number) < _FEWEST_DIGITS for number in numbers)
    large = sum(len(number) >= _FEWEST_DIGITS - 3 for number in numbers)
    longer = widths.total() - widths[_FEWEST_DIGITS]
    alike = max(widths[_FEWEST_DIGITS], longer) if has_a_tail else widths.total()
    return alike >= _MOST * large


def whole_numbers(column: ColumnProfile, values: Collection[str]) -> set[str]:
    """The digits of the values that are known exactly, unless some are fractions."""
    largest = None if column.sensitive else column.max  # which would be rounded
    if not isinstance(largest, int | float) or largest < 10 ** (_FEWEST_DIGITS - 1):
        return set()
    quantiles = (q for q in column.quantiles or () if abs(q) < _EXACT_FLOATS)
    known = (Decimal(str(n)) for n in (*values, column.min, column.max, *quantiles))
    numbers = [n for n in known if n.is_finite()]
    is_whole = all(n == n.to_integral_value() for n in numbers)
    return {str(int(n)) for n in numbers} if is_whole else set()


def _numbers_in(text: str) -> list[str]:
    return [re.sub(r"\D", "", found) for found in _NUMBER.findall(text)]


def _may_be_an_id(digits: str) -> bool:
    """Not a time, nor a round number or a placeholder."""
    is_long = digits.isdigit() and _FEWEST_DIGITS <= len(digits) <= _MOST_DIGITS
    if not is_long or _COMPACT_TIME.fullmatch(digits):
        return False
    is_made_up = len(set(digits)) == 1 or len(digits.rstrip("0")) <= 4  # 999999999, or 2500000000
    seconds = int(digits[:10]) if len(digits) in _EPOCH_DIGITS else 0
    return not (is_made_up or 1e9 <= seconds <= now().timestamp() + _YEARS_AHEAD)
