"""From documentation in English to its claims. What is hedged or conditional is no claim."""

import re
from collections.abc import Iterator
from functools import lru_cache

from drift_watch.monitoring.meaning.claim import Claim, ClaimKind
from drift_watch.monitoring.meaning.exceptions import qualified
from drift_watch.monitoring.meaning.listed_values import listed_values
from drift_watch.monitoring.meaning.units import SPELLINGS

MAX_CHARACTERS = 10_000
_MOST_QUOTED = 200

_SENTENCE_END = re.compile(r"(?<!e\.g)(?<!i\.e)(?<![iI]ncl)(?<![eE]xcl)\.(?:\s|$)|[;!?]\s|\n\s*\n")
_HEDGE = r"usually|mostly|often|typically|sometimes|normally|generally|may|might|can|could"
_DENIAL = rf"not|never|no longer|non|isn't|aren't|rather than|instead of|without|from|{_HEDGE}"
_DENIED = re.compile(
    rf"\b(?:{_DENIAL})\b(?:[ -]+(?:be|always|necessarily|in|an?|the))*[ -]*$", re.IGNORECASE
)
_CONDITIONAL = re.compile(
    r",? ?(?:if|when|whenever|unless|except|only|once|until|where|per|within|together)\b",
    re.IGNORECASE,
)
_OF_SOMETHING_ELSE = re.compile(
    r"(?:if|whether|indicates|true if|(?:an? |the )?(?:\S+ )?(?:array|list|hash) of)\b",
    re.IGNORECASE,
)
_ELSEWHERE = re.compile(r"\b(?:source|upstream|downstream)\b[^,()]*$", re.IGNORECASE)
_FOR_SOME = re.compile(r" (?:for|on|in)\b(?! (?:every|each|all|any)\b)", re.IGNORECASE)

_TAX = r"(?:(?:any|all|sales|applicable|\w+ (?:and|or)|\w+,) ){0,4}(?:tax(?:es)?|VAT|GST)\b"
_EXCLUDING = r"excl(?:\.|uding|udes|usive of)?|without|before|net of|ex\.?"
_INCLUDING = r"incl(?:\.|uding|udes|usive of)?|with|gross of"
_SHARE = r"as an? (?:share|fraction|proportion|decimal \()|(?:share|fraction) of|probability"
_NULL = r"(?:null|nullable|missing|empty|blank)\b"
_NEVER = r"(?:never|not|non|cannot|can't)[ -](?:be )?"
_PHRASES: list[tuple[ClaimKind, str, bool]] = [  # with its wording, and if that only implies it
    ("upper_case", r"upper[- ]?cased?\b|capital letters|all[- ]caps\b|in capitals", False),
    ("lower_case", r"lower[- ]?cased?\b|small letters", False),
    ("currency_code", r"ISO[- ]?4217|ISO (?:\S+ )?currency", False),
    ("currency_code", r"(?:three|3)[- ]letter currency|currency code", True),
    ("country_code", r"ISO[- ]?3166(?!-2)|ISO (?:\S+ )?country", False),
    ("country_code", r"country code", True),
    ("uuid", r"[UG]UID(?:v?\d)?\b(?!,? or\b)", False),
    ("email", r"e-?mail address\b(?!,? or\b)", False),
    ("email", r"e-?mail$", True),
    ("share", _SHARE, True),
    ("utc", r"(?:UTC|GMT)\b(?![+-]\d)|Coordinated Universal Time", False),
    ("unique", r"unique(?:ly)? (?:\w+ )?(?:id\b|identif|key|code|number|name|reference)", True),
    ("unique", r"unique(?=$|[,)]| and\b| across| for e(?:ach|very) row)|no duplicates", False),
    ("unique", r"(?:primary|surrogate) key|PK\b", True),
    ("never_null", rf"{_NEVER}{_NULL}|no (?:nulls|missing values)", False),
    ("never_null", r"always (?:present|set|populated|filled)", False),
    ("never_null", r"(?:^|is |and |(?<=, ))(?:required|mandatory)(?=$|[,)]| and\b| field)", True),
    ("never_null", r"(?:primary|surrogate) key|PK\b", True),
    ("without_tax", rf"(?:{_EXCLUDING}) {_TAX}", False),
    ("without_tax", rf"not includ(?:e|ing) {_TAX}|pre-?tax|{_TAX}[ -](?:exclu|not includ)", False),
    ("with_tax", rf"(?:{_INCLUDING}) {_TAX}|{_TAX}[ -]inclu", False),
]

_NUMBER = r"[$€£]?([-\u2212]?(?:\d{1,3}(?:,\d{3})+|\d+)(?:\.\d+)?|zero|one)%?"
_THEN = r"(?! (?:thousand|[mb]illion))(?=$|[,)]| and\b| inclusive| where\b| \(|(?: \w+)?$)"
_OF_THE_VALUE = r"(?:^|(?<=[,(:]) ?|\b(?:always|be|is|are|values?|and|number|integer) )"
_RANGES = (
    rf"\bbetween {_NUMBER} and {_NUMBER}{_THEN}",
    (
        rf"(?:{_OF_THE_VALUE}|\b(?:from|range|scale)(?: of)? )"
        rf"{_NUMBER} ?(?:to|\.\.|[-\u2013]) ?{_NUMBER}{_THEN}"
    ),
    rf"\[{_NUMBER}, ?{_NUMBER}\]",
)
_BOUNDS: dict[ClaimKind, str] = {
    "at_least": r"at least|>=|≥|(?:never|no|not) (?:less than|below)"
    r"|greater than or equal to|minimum(?: of)?",
    "above": r">|greater than|more than|above",
    "at_most": r"at most|<=|≤|(?:never|no|not) (?:more than|above|greater than)"
    r"|less than or equal to|up to|maximum(?: of)?",
    "below": r"<|less than|below",
}
_SIGNS: dict[ClaimKind, str] = {
    "at_least": rf"{_NEVER}negative|(?:zero|0) or (?:more|greater|positive)|positive or zero",
    "above": r"(?:always |strictly |must be |^|(?<=, ))positive(?! or)(?=$|[,)]| and\b| \w+$)"
    r"|an? positive (?:integer|number|amount|value)(?! (?:means|indicates|is|shows|represents))",
    "at_most": rf"{_NEVER}positive|negative or zero|(?:zero|0) or (?:less|negative)"
    r"|stored as an? negative",
    "below": r"(?:always|strictly|must be) negative(?! or)",
}
_CODE_FORMS = {
    "alpha_2": r"alpha[- ]?2|(?:two|2)[- ]letter",
    "alpha_3": r"alpha[- ]?3|(?:three|3)[- ]letter",
}


@lru_cache(maxsize=1024)
def claims_in(meaning: str) -> tuple[Claim, ...]:
    """The claims that a column's documentation makes, at most one of each kind."""
    meaning = meaning[:MAX_CHARACTERS]
    sentences = [" ".join(part.replace("*", "").split()) for part in _SENTENCE_END.split(meaning)]
    found = [claim for text in filter(None, sentences) for claim in _in_sentence(text, meaning)]
    if listed := listed_values(meaning):
        text, values = listed
        found.insert(0, Claim("allowed_values", _quoted(text), values))
    found = list(filter(None, (qualified(claim, meaning) for claim in found)))
    kinds = {claim.kind for claim in found}
    opposed = [{"upper_case", "lower_case"}, {"with_tax", "without_tax"}]
    unclear = {kind for pair in opposed if pair <= kinds for kind in pair}
    first_of_each: dict[ClaimKind, Claim] = {}
    for claim in sorted(found, key=lambda claim: claim.is_implied):
        first_of_each.setdefault(claim.kind, claim)
    return tuple(claim for kind, claim in first_of_each.items() if kind not in unclear)


def _in_sentence(sentence: str, meaning: str) -> Iterator[Claim]:
    if _OF_SOMETHING_ELSE.match(sentence):
        return
    text = _quoted(sentence)
    for kind, wording, is_implied in _PHRASES:
        match = _asserted(rf"\b(?:{wording})", sentence)
        if match and not (kind == "never_null" and _FOR_SOME.match(sentence, match.end())):
            words = _code_forms(meaning) if kind in ("currency_code", "country_code") else ()
            yield Claim(kind, text, words, is_implied=is_implied)
    for unit, spelling in SPELLINGS.items():
        if _asserted(spelling, sentence):
            yield Claim("unit", text, (unit,), is_implied=True)
    for match in filter(None, (_asserted(wording, sentence) for wording in _RANGES)):
        low, high = map(_number, match.groups())
        if low < high:
            yield Claim("at_least", text, bound=low)
            yield Claim("at_most", text, bound=high)
    for kind, wording in _BOUNDS.items():
        if match := _asserted(rf"{_OF_THE_VALUE}(?:{wording}) ?{_NUMBER}{_THEN}", sentence):
            yield Claim(kind, text, bound=_number(match[1]))
    for kind, wording in _SIGNS.items():
        match = _asserted(rf"\b(?:{wording})", sentence)
        if match and not _FOR_SOME.match(sentence, match.end()):
            yield Claim(kind, text)


def _asserted(wording: str, sentence: str) -> re.Match[str] | None:
    for match in re.finditer(wording, sentence, re.IGNORECASE):
        is_denied = _DENIED.search(sentence[max(match.start() - 60, 0) : match.start()])
        is_elsewhere = _ELSEWHERE.search(sentence, max(match.start() - 60, 0), match.start())
        if not (is_denied or is_elsewhere) and not _CONDITIONAL.match(sentence, match.end()):
            return match
    return None


def _code_forms(meaning: str) -> tuple[str, ...]:
    named = [form for form, said in _CODE_FORMS.items() if re.search(said, meaning, re.IGNORECASE)]
    return tuple(named or [*_CODE_FORMS, "numeric"])


def _number(text: str) -> float:
    written = {"zero": "0", "one": "1"}.get(text.lower(), text)
    return float(written.replace(",", "").replace("\u2212", "-"))


def _quoted(text: str) -> str:
    text = " ".join(text.split())
    return text if len(text) <= _MOST_QUOTED else text[: _MOST_QUOTED - 1] + "…"
