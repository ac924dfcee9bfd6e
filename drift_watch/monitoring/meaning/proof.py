"""Check one claim against one profile. Only what the profile proves breaks it."""

import re
from collections.abc import Callable
from enum import Enum
from functools import cache
from typing import get_args

from drift_watch.core.wording import plural, quoted
from drift_watch.monitoring.meaning.claim import BoundKind, Claim, ClaimKind
from drift_watch.warehouse.profiling.profile import ColumnProfile

_UUID = re.compile(r"\{?[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}\}?", re.IGNORECASE)
_UUID_LENGTHS = (32, 36, 38)
_ESTIMATE_ERROR = 0.35  # of a distinct count, on the least exact engine


class Unbroken(Enum):
    KEPT = "kept"
    UNKNOWN = "unknown"  # the profile does not hold what it would take to tell


ClaimResult = str | Unbroken  # text is the figure that breaks the claim


def check_claim(claim: Claim, column: ColumnProfile, rows: int) -> ClaimResult:
    if claim.kind == "never_null":
        return f"{_rows(column.nulls, rows)} null" if column.nulls else Unbroken.KEPT
    if column.nulls == rows:
        return Unbroken.UNKNOWN
    if claim.kind == "utc":  # only a step in its hours can speak against that
        return Unbroken.KEPT if column.hours else Unbroken.UNKNOWN
    return _PROOFS[claim.kind](claim, column, rows) if claim.kind in _PROOFS else Unbroken.KEPT


def _allowed_values(claim: Claim, column: ColumnProfile, rows: int) -> ClaimResult:
    allowed = {*claim.words}
    if column.kind != "text":
        allowed |= {re.sub(r"\.0+$", "", word).lower() for word in claim.words}
    spell = str.casefold if claim.any_case else str
    result = _by_value(column, rows, lambda value: spell(value) in map(spell, allowed))
    is_countable = not (column.sample or claim.any_case)
    if result is Unbroken.UNKNOWN and is_countable and column.distinct > len(claim.words):
        return f"it has {column.distinct:,} distinct values"
    return result


def _case(claim: Claim, column: ColumnProfile, rows: int) -> ClaimResult:
    is_upper = claim.kind == "upper_case"
    if column.kind != "text":
        return Unbroken.UNKNOWN
    result = _by_value(column, rows, lambda v: v == (v.upper() if is_upper else v.lower()))
    if result is not Unbroken.UNKNOWN:
        return result
    symbol, letters = ("a", "lower-case letters") if is_upper else ("A", "capitals")
    return _by_shape(column, rows, lambda shape: symbol not in shape, f"written with {letters}")


def _iso_code(claim: Claim, column: ColumnProfile, rows: int) -> ClaimResult:
    codes, any_case = _codes(claim.kind, claim.words), claim.any_case
    result = _by_value(column, rows, lambda v: (v.upper() if any_case else v) in codes)
    if result is not Unbroken.UNKNOWN or column.kind != "text":
        return result
    shapes = ("A", "9", "a") if any_case else ("A", "9")
    result = _by_shape(column, rows, shapes.__contains__, "not in the format of that ISO code")
    return result if isinstance(result, str) else Unbroken.UNKNOWN


@cache
def _codes(kind: ClaimKind, forms: tuple[str, ...]) -> frozenset[str]:
    import pycountry

    register = pycountry.currencies if kind == "currency_code" else pycountry.countries
    codes = {getattr(entry, form, "") for entry in register for form in forms}
    return frozenset(codes | {code.lstrip("0") for code in codes}) - {""}


def _uuid(claim: Claim, column: ColumnProfile, rows: int) -> ClaimResult:
    if column.kind == "number":
        return "it contains numbers"
    result = _by_value(column, rows, lambda value: bool(_UUID.fullmatch(value)))
    if result is not Unbroken.UNKNOWN or column.mean_length is None:
        return result
    if column.mean_length not in _UUID_LENGTHS:
        return f"its values are {column.mean_length:.6g} characters long on average"
    return _by_shape(column, rows, set("Aa9-…{}").issuperset, "not in UUID format")


def _email(claim: Claim, column: ColumnProfile, rows: int) -> ClaimResult:
    def may_be_one(shape: str) -> bool:  # the middle of a long shape is cut out
        return bool(re.fullmatch(r"[^@ ]+@[^@ ]+\.[Aa]+|[^ @][^ ]*…[Aa]", shape))

    if column.kind != "text":
        return Unbroken.UNKNOWN
    return _by_shape(column, rows, may_be_one, "not in email address format")


def _bound(claim: Claim, column: ColumnProfile, rows: int) -> ClaimResult:
    if column.kind != "number":
        return Unbroken.UNKNOWN
    sign = 1 if claim.kind in ("at_least", "above") else -1
    extreme, is_strict = column.min if sign > 0 else column.max, claim.kind in ("above", "below")

    def is_outside(value: float) -> bool:
        return sign * value < sign * claim.bound or (is_strict and value == claim.bound)

    if isinstance(extreme, int | float) and not column.sensitive:
        end = "lowest" if sign > 0 else "highest"
        return f"its {end} value is {extreme:,.12g}" if is_outside(extreme) else Unbroken.KEPT
    # A sensitive column keeps no exact extremes, but a band may lie wholly outside.
    bands = (column.magnitudes or {}).items()
    outside = sum(n for b, n in bands if is_outside(float(b)) and is_outside(float(b) * 2.5))
    if outside:
        return f"{_rows(outside, rows)} outside that limit"
    return Unbroken.KEPT if claim.bound == 0 else Unbroken.UNKNOWN


def _share(claim: Claim, column: ColumnProfile, rows: int) -> ClaimResult:
    if column.magnitudes is None:
        return Unbroken.UNKNOWN
    # A share may stray a little over 1 and still be a share.
    over = sum(n for band, n in column.magnitudes.items() if float(band) >= 2)
    return f"{_rows(over, rows)} 2 or more" if over >= rows / 20 else Unbroken.KEPT


def _unit(claim: Claim, column: ColumnProfile, rows: int) -> ClaimResult:
    if column.kind != "number":
        return Unbroken.UNKNOWN
    seen = () if column.sensitive else (*(column.values or ()), *(column.quantiles or ()))
    fractions = [value for value in map(float, seen) if value % 1 > 0]
    if claim.is_whole and fractions:
        return f"it contains fractions, such as {fractions[0]}"
    return Unbroken.KEPT


def _unique(claim: Claim, column: ColumnProfile, rows: int) -> ClaimResult:
    present = rows - column.nulls
    leeway = _ESTIMATE_ERROR if column.sample else 0.1 if claim.is_implied else 0
    if column.distinct < present * (1 - leeway):
        about = "about " if column.sample else ""
        return f"it has {about}{plural(column.distinct, 'distinct value')} in {present:,} rows"
    if column.sample and column.values:  # which are kept only if the sample repeats them
        return f"one value appears in about {max(column.values.values()):,} rows"
    return Unbroken.UNKNOWN if column.sample else Unbroken.KEPT


def _by_value(column: ColumnProfile, rows: int, is_right: Callable[[str], bool]) -> ClaimResult:
    if column.sensitive or not column.values:
        return Unbroken.UNKNOWN
    if wrong := {value: n for value, n in column.values.items() if not is_right(value)}:
        named = ", ".join(map(quoted, list(wrong)[:3])) + (" or others" if len(wrong) > 3 else "")
        return f"{_rows(sum(wrong.values()), rows)} {named}"
    return Unbroken.KEPT if len(column.values) >= column.distinct else Unbroken.UNKNOWN


def _by_shape(
    column: ColumnProfile, rows: int, is_right: Callable[[str], bool], fault: str
) -> ClaimResult:
    wrong = sum(n for shape, n in (column.shapes or {}).items() if not is_right(shape))
    return f"{_rows(wrong, rows)} {fault}" if wrong else Unbroken.KEPT


def _rows(count: int, rows: int) -> str:
    return f"{count:,} of {plural(rows, 'row')} {'is' if count == 1 else 'are'}"


_PROOFS: dict[ClaimKind, Callable[[Claim, ColumnProfile, int], ClaimResult]] = {
    "allowed_values": _allowed_values,
    "upper_case": _case,
    "lower_case": _case,
    "currency_code": _iso_code,
    "country_code": _iso_code,
    "uuid": _uuid,
    "email": _email,
    **dict.fromkeys(get_args(BoundKind), _bound),
    "share": _share,
    "unit": _unit,
    "unique": _unique,
}
