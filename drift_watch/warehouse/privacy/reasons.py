"""Why a column counts as personal, including the tags by which teams mark one."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Literal

from drift_watch.core.records import Record

Category = Literal[
    "email",
    "phone",
    "card",
    "account",
    "national_id",
    "ip_address",
    "birth_date",
    "person_name",
    "address",
    "credential",
    "pay",
    "free_text",
]

_WORDS: dict[Category, str] = {
    "email": "email addresses",
    "phone": "phone numbers",
    "card": "card numbers",
    "account": "bank account numbers",
    "national_id": "national ids",
    "ip_address": "IP or device addresses",
    "birth_date": "dates of birth or death",
    "person_name": "people's names",
    "address": "postal addresses",
    "credential": "logins or secrets",
    "pay": "people's pay",
    "free_text": "free text",
}

# Why a column may or may not be personal. Its values are not kept.
Doubt = Literal["long_numbers", "names", "old_dates"]

DOUBTS: dict[Doubt, str] = {
    "long_numbers": "long numbers, which could be phone numbers or national ids",
    "names": "capitalised words, which could be people's names",
    "old_dates": "old dates, which could be dates of birth",
}

# The fewest digits of such a number. A smaller one is a count, as of visits from a `mobile`.
FEWEST_DIGITS: dict[Category, int] = {
    "phone": 7,
    "account": 5,
    "national_id": 6,
    "ip_address": 8,
    "card": 3,
    "birth_date": 4,
    "address": 1,
    "pay": 1,
}
_PERSONAL = re.compile(
    r"((is|has|contains)_)?(pii|phi|pci|gdpr|personal|sensitive|confidential|restricted|secret)"
    r"(?!_(free|safe|reviewed)$)(_\w+)?"
)
_LEVEL = re.compile(r"(data_)?(classification|sensitivity|privacy)(_level)?")
_POLICY = re.compile(r"(masking_policy|policy_tags|column_mask)")
_NO = {"", "false", "n", "no", "none", "non_pii", "public", "0", "[]", "{}"}


class Reason(Record):
    """Why a column counts as personal."""

    by: Literal["marking", "name", "values", "lineage"]
    category: Category | None = None
    source: str | None = None  # by lineage: the column that has the same values, if one is known
    is_aggregated: bool = False  # on the way from there, so a number is a count or a total

    @property
    def is_recognised(self) -> bool:
        """Whether it follows from the column itself, and so outlasts changes to config or code."""
        return self.by in ("name", "values")

    @property
    def is_assumed(self) -> bool:
        """Whether it counts as personal only because code upstream cannot be read."""
        return self.by == "lineage" and not self.source

    @property
    def allows_averages(self) -> bool:
        """Whether its mean may be kept. That of card numbers or birth dates may be one of them."""
        return self.category in (None, "pay")

    @property
    def may_be_a_number(self) -> bool:
        return not self.is_aggregated and (self.category is None or self.category in FEWEST_DIGITS)

    def __str__(self) -> str:
        if self.category and self.is_recognised:
            hint = "its name suggests" if self.by == "name" else "its values look like"
            return f"{hint} {_WORDS[self.category]}"
        if self.by == "marking":
            return "it is marked as personal"
        if self.source:
            return f"it shares its values with {self.source}"
        return "a personal column may reach it through code that cannot be read"


def is_marked(tags: Iterable[object], properties: Mapping[str, object]) -> bool:
    """Whether a column's tags or its properties, such as `pii: true`, say that it is personal."""

    def says_so(key: str, value: str) -> bool:
        if _LEVEL.fullmatch(key):
            return bool(_PERSONAL.fullmatch(value)) or value == "high"
        return bool(_PERSONAL.fullmatch(key) or _POLICY.fullmatch(key)) and value not in _NO

    split = (str(tag).partition(":") for tag in tags)
    pairs = [*properties.items(), *((k, v or True) for k, _, v in split)]
    return any(says_so(_plain(key), _plain(value)) for key, value in pairs)


def marked_in_dbt(described: Mapping[str, Any]) -> Iterator[str]:
    """The columns of a manifest's model or source that are marked as personal."""
    for name, column in (described.get("columns") or {}).items():
        for part in (column, column.get("config") or {}):  # from dbt 1.10, they are under config
            properties = {**part, **(part.get("meta") or {})}
            if is_marked(part.get("tags") or (), properties) or _is_sensitive(_settings_in(part)):
                yield name.strip('"`')
    for part in (described, described.get("config") or {}, {"meta": described.get("source_meta")}):
        columns = _settings_in(part).get("columns")
        for name, settings in columns.items() if isinstance(columns, dict) else ():
            if _is_sensitive(settings):
                yield name


def _settings_in(part: Mapping[str, Any]) -> Mapping[str, Any]:
    settings = (part.get("meta") or {}).get("drift_watch")
    return settings if isinstance(settings, dict) else {}


def _is_sensitive(settings: object) -> bool:
    return isinstance(settings, dict) and _plain(settings.get("sensitive")) not in _NO


def _plain(text: object) -> str:
    return re.sub(r"[ -]", "_", str(text).strip().casefold())
