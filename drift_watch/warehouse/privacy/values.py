"""Recognise personal values by their format."""

import ipaddress
import re
import unicodedata
from collections import Counter
from collections.abc import Collection
from datetime import date, timedelta
from functools import lru_cache
from typing import NamedTuple

from drift_watch.warehouse.privacy import names
from drift_watch.warehouse.privacy.common_names import COMMON_NAMES, COMMON_WORDS
from drift_watch.warehouse.privacy.reasons import Category

_CARD = r"4\d{15}|(5[1-5]|2[3-6])\d{14}|3[47]\d{13}|(6011|65\d\d|35\d\d)\d{12}"
_STREET = (
    "street|st|avenue|ave|road|rd|lane|ln|drive|dr|boulevard|blvd|way|court|ct|place|pl|terrace"
    "|close|crescent|highway|hwy|parkway|square|suite|apt"
)
_UNIT = r"[kmgt]b|[cm]m|in|inch|ft|oz|lbs?|kg|ml|pack|pcs?|piece|port|speed|wheel|year|month|day"
_NO_STREET = r"(hard|flash|usb|state|disk|thumb|ssd|wheel|test) drive|(office|software) suite"
# These are personal wherever they stand, even once.
_SURE: dict[Category, str] = {
    "email": r"[\w.+'-]@[\w-](?:[\w-]*\.[^\W\d_]{2}|[\w.-]*…)",
    "national_id": r"(?<![\w-])(\d{3}-\d\d-\d{4}|\d{3}\.\d{3}\.\d{3}-\d\d)(?![\w-])",
    "phone": r"(?<![\w+])\+\d([ .()-]{0,2}\d){8,14}(?![\d:])"
    r"|(?<![\w.-])(1[ .-])?(\(\d{3}\) ?|\d{3}[.-])\d{3}[.-]\d{4}(?![\d.-])",
    "address": rf"(?i)(?<![\w.-])\d{{1,5}}[a-z]?,? (?!({_UNIT})\b)"
    rf"((?!{_NO_STREET})[^\W\d_][\w.']* |\d+(st|nd|rd|th) ){{1,4}}"
    rf"({_STREET})\b|\b\d{{1,4}},? (rue|calle|via) \w|\w(stra(ss|ß)e|str\.|straat|weg|gatan) \d",
}
# These are personal only if most of a column's values are like them, as a code may be by chance.
_LIKELY: dict[Category, str] = {
    "card": rf"{_CARD}|\d{{4}}([ -]\d{{4}}){{3}}|\d{{4}}[ -]\d{{6}}[ -]\d{{5}}",
    "account": r"[A-Z]{2}\d\d ?[A-Z\d]{4}( ?\d){7}( ?[A-Z\d]){0,19}",
    "national_id": r"[A-CEGHJ-PR-TW-Z]{2}( ?\d\d){3} ?[A-D]|\d{3} \d\d \d{4}|\d{4} \d{4} \d{4}",
    "phone": r"(\(0\d{1,4}\) ?|0\d{1,4}[ /-])\d([ -]?\d){6,8}|\d{3} \d{3} \d{4}"
    r"|0\d([ .]\d\d){4}|(07|447)\d{9}",
    "ip_address": r"(?i)([\da-f]{2}[:-]){5}[\da-f]{2}",
    "address": r"[A-Z]{1,2}\d[A-Z\d]? \d[A-Z]{2}|(?=.*[a-z]).* [A-Z]{2} \d{5}(-\d{4})?",
}
_SURE_PATTERNS = {category: re.compile(pattern) for category, pattern in _SURE.items()}
_LIKELY_PATTERNS = {category: re.compile(pattern) for category, pattern in _LIKELY.items()}
_DIGIT_RUN = re.compile(r"(?<![\w.-])\d(?:[ -]?\d){14,15}(?![\w-])")
_IBAN = re.compile(r"\b[A-Z]{2}\d\d(?: ?[A-Z\d]{4}){2,7}(?: ?[A-Z\d]{1,3})?\b")
_IP = re.compile(
    r"(?i)(?<![\w./])(\d{1,3}(?:\.\d{1,3}){3}|[\da-f]{1,4}:[\da-f:]{4,}[\da-f])(?![\w.])"
)
_FIELD = re.compile(r"""\b(\w{1,64})["']?\s*[:=](?!\s*(?:true|false|null)\b)""")
_WRITTEN_DATE = re.compile(r"(\d{4})[-/]\d\d[-/]\d\d(?:[ T]00:00:00)?|\d\d?[./-]\d\d?[./-](\d{4})")
_CARD_OF_ANY_LENGTH = re.compile(r"[2-6](?:[ -]?\d){12,18}")
_CODE = re.compile(r"[A-Z\d .-]+")
_PART_OF_A_NAME = re.compile(r"[^\W\d_]+(['\u2019-][^\W\d_]+)*[.,]?")

_ONE_IN_FIVE, _HALF, _MOST = 0.2, 0.5, 0.8
_FEWEST_DIGITS_OF_A_PHONE = 7
_WORDS_IN_PROSE = 6
_SEVERAL, _MANY_NAMES = 5, 20
_YEAR = timedelta(days=365)
_GENERATION = 15 * _YEAR
_DEFAULT_DATES = (date(1900, 1, 1), date(1970, 1, 1))


class _Traits(NamedTuple):
    likely: Category | None
    is_like_a_name: bool  # two to five words with capitals
    has_a_common_name: bool
    has_a_common_word: bool
    is_one_word: bool


def personal_part(value: str, column: str = "") -> Category | None:
    """What in this one value is personal, unless the name of its column gives another reading."""
    found = _personal_part(value)
    return found if found == "card" else _unless_explained(found, value, column)


def _unless_explained(category: Category | None, value: str, column: str) -> Category | None:
    match category:
        case "ip_address" if names.names_a_version(column):
            return None
        case "address" if names.names_a_product(column):
            return None
        case "phone" | "national_id" | "card" if names.explains_long_numbers(column):
            return None if _CODE.fullmatch(value) else category
    return category


@lru_cache(maxsize=50_000)
def _personal_part(value: str) -> Category | None:
    if value.lstrip().startswith(("{", "[")):  # JSON, or a nested value written out
        for field in _FIELD.findall(value):
            if named := names.category_by_name(field):
                return named
    for category, pattern in _SURE_PATTERNS.items():
        if pattern.search(value):
            return category
    if any(map(_is_a_card_number, _DIGIT_RUN.findall(value))):
        return "card"
    if any(map(_is_an_iban, _IBAN.findall(value))):
        return "account"
    return "ip_address" if any(map(_is_an_ip_address, _IP.findall(value))) else None


def may_be_personal(value: str, column: str = "") -> bool:
    """Whether the value has a personal part or is a full name, which may be in any column."""
    traits = _traits_of(value)
    is_a_full_name = traits.has_a_common_name and not traits.is_one_word
    return bool(personal_part(value, column)) or is_a_full_name


def may_be_from_a_person(value: str) -> bool:
    """A cautious test for one value from another column, with no others to compare it with."""
    words = re.findall(r"[^\W\d_]{2,}", value)
    return (
        sum(map(str.isdigit, value)) >= _FEWEST_DIGITS_OF_A_PHONE
        or sum(map(str.istitle, words)) > 1
        or not COMMON_NAMES.isdisjoint(map(str.casefold, words))
    )


def category_by_values(name: str, values: Collection[str], today: date) -> Category | None:
    """What kind of personal value a column has, going by some of its distinct values."""
    values = [value for value in values if value.strip()]
    if not (traits := [*map(_traits_of, values)]):
        return None
    # One number in ten has the check digit by chance, so only many of them prove anything.
    if sum(map(_has_a_check_digit, values)) >= max(_MOST * len(values), _SEVERAL):
        return "card"
    sure: Counter[Category] = Counter(filter(None, (personal_part(v, name) for v in values)))
    if names.explains_long_numbers(name) and sure["card"] < _MOST * len(values):
        del sure["card"]
    # One stray value, or one long label, does not cost the column its others.
    enough = max(_ONE_IN_FIVE * len(traits), min(len(traits), 2))
    if sure.total() >= enough:
        return sure.most_common(1)[0][0]
    guesses = (_unless_explained(_traits_of(value).likely, value, name) for value in values)
    likely: Counter[Category] = Counter(filter(None, guesses))
    if likely["free_text"] >= enough:
        return "free_text"
    if max(likely.values(), default=0) >= _MOST * len(traits):
        return likely.most_common(1)[0][0]
    if _are_names(name, traits):
        return "person_name"
    years = sorted(int(m[1] or m[2]) for m in map(_WRITTEN_DATE.fullmatch, values) if m)
    if len(years) >= _MOST * len(traits) and years[0] > 0:
        first, middle, last = (date(years[n], 1, 1) for n in (0, len(years) // 2, -1))
        return "birth_date" if are_birth_dates(name, first, middle, last, today) else None
    return None


def may_be_names(name: str, values: Collection[str], fewest: int = _MANY_NAMES) -> bool:
    """Whether many values look like names and have no common words. No list has all names."""
    traits = [*map(_traits_of, values)]
    if names.names_only_people(name):  # so a surname alone will do
        alone = (value.isalpha() and value.istitle() for value in values)
        pairs = zip(traits, alone, strict=True)
        traits = [each._replace(is_like_a_name=each.is_like_a_name or so) for each, so in pairs]
        fewest = min(fewest, _SEVERAL)
    return not names.names_a_thing(name) and _are_like_names(traits, fewest)


def are_old_dates(name: str, values: Collection[str], today: date) -> bool:
    """Whether most are dates of a generation ago or more."""
    years = (int(m[1] or m[2]) for m in map(_WRITTEN_DATE.fullmatch, values) if m)
    old = sum(_DEFAULT_DATES[0].year < year <= (today - _GENERATION).year for year in years)
    return old > _HALF * len(values) and not names.names_a_date_of_record(name)


def are_birth_dates(name: str, first: date, middle: date, last: date, today: date) -> bool:
    """Whether dates are spread over a generation or more, and lie mostly 25 years back."""
    is_spread = last - first >= _GENERATION and today - middle >= 25 * _YEAR
    # A default among recent dates spreads them just as far.
    has_a_default = first <= _DEFAULT_DATES[0] or first in _DEFAULT_DATES
    is_plausible = not has_a_default or today - last >= _GENERATION
    return is_spread and is_plausible and not names.names_a_date_of_record(name)


def _are_names(name: str, traits: list[_Traits]) -> bool:
    known = sum(each.has_a_common_name and not each.has_a_common_word for each in traits)
    if names.names_a_thing(name):
        return known >= max(_MOST * len(traits), _MANY_NAMES)
    if names.names_people(name) and _are_like_names(traits, _SEVERAL):
        return True
    if known < 2 and all(each.is_one_word for each in traits):  # such as Jan, or hit and miss
        return False
    is_no_chance = _are_like_names(traits, 1) or known >= _SEVERAL
    return known >= (_ONE_IN_FIVE if is_no_chance else _HALF) * len(traits)


def _are_like_names(traits: list[_Traits], fewest: int) -> bool:
    shaped = sum(each.is_like_a_name for each in traits)
    worded = sum(each.has_a_common_word for each in traits)
    return shaped >= max(_MOST * len(traits), fewest) and worded < _ONE_IN_FIVE * len(traits)


@lru_cache(maxsize=50_000)
def _traits_of(value: str) -> _Traits:
    words = value.split()
    likely = next((c for c, p in _LIKELY_PATTERNS.items() if p.fullmatch(value.strip())), None)
    is_prose = len(words) >= _WORDS_IN_PROSE and 2 * sum(map(str.islower, words)) >= len(words)
    may_be_a_name = 0 < len(words) <= 5 and all(map(_PART_OF_A_NAME.fullmatch, words))
    capitalised = sum(word[0].isupper() and not word.isupper() for word in words)
    plain = unicodedata.normalize("NFKD", value).encode("ascii", "ignore").decode().casefold()
    parts = re.findall(r"\w+", plain)
    # ALI or LEE alone is more often a code.
    is_a_code = len(value) <= 3 and not value.istitle()
    return _Traits(
        "free_text" if is_prose else likely,
        may_be_a_name and capitalised >= max(2, len(words) - 1),
        may_be_a_name and not is_a_code and not COMMON_NAMES.isdisjoint(parts),
        not COMMON_WORDS.isdisjoint(parts),
        len(words) == 1,
    )


def _is_a_card_number(text: str) -> bool:
    """Of the commonest lengths, by its issuer's prefix and its check digit."""
    return bool(re.fullmatch(_CARD, re.sub(r"\D", "", text))) and _has_a_check_digit(text)


def _has_a_check_digit(text: str) -> bool:
    """Whether it is as long as a card number, and passes Luhn's test."""
    if not _CARD_OF_ANY_LENGTH.fullmatch(text):
        return False
    digits = re.sub(r"\D", "", text)
    doubled = (int(d) * (1 + place % 2) for place, d in enumerate(reversed(digits)))
    return sum(n // 10 + n % 10 for n in doubled) % 10 == 0


def _is_an_iban(text: str) -> bool:
    plain = text.replace(" ", "")
    return int("".join(str(int(sign, 36)) for sign in plain[4:] + plain[:4])) % 97 == 1


def _is_an_ip_address(text: str) -> bool:
    try:
        address = ipaddress.ip_address(text)
    except ValueError:
        return False
    if address.version == 6:
        return True
    # Versions are made of small numbers, as 14.2.1.3 and 120.0.0.0 are. Few addresses are.
    first, second, third, last = address.packed
    is_small = max(second, third) < 20 and (first < 40 or last < 20)
    return first == 10 or not (first < 10 or (is_small and first < 172))
