"""From documentation in English to its claims. What is hedged or conditional is no claim."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from typing import get_args

from drift_watch.monitoring.meaning.claim import SPELLINGS, Claim, ClaimKind, FormKind

MAX_CHARACTERS = 10_000
_MOST_QUOTED = 200

_SENTENCE_END = re.compile(r"(?<!e\.g)(?<!i\.e)(?<![iI]ncl)(?<![eE]xcl)\.(?:\s|$)|[;!?]\s|\n\s*\n")
_HEDGE = r"usually|mostly|often|typically|sometimes|normally|generally|may|might|can|could"
_DENIAL = rf"not|never|no longer|non|isn't|aren't|rather than|instead of|without|from|{_HEDGE}"
_DENIED = re.compile(rf"(?i)\b(?:{_DENIAL})\b(?:[ -]+(?:be|always|necessarily|in|an?|the))*[ -]*$")
_CONDITIONAL = re.compile(
    r"(?i),? ?(?:if|when|whenever|unless|except|only|once|until|where|per|within|together)\b"
)
_OF_SOMETHING_ELSE = re.compile(
    r"(?i)(?:if|whether|indicates|true if|(?:an? |the )?(?:\S+ )?(?:array|list|hash) of)\b"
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
# As in "or -1 if not rated", and "'ZZ' when unknown".
_STAND_IN = re.compile(
    r"""(?:^|[.;,(] ?|\b(?:or|[Uu]se) )(?:['"`]([^'"`\n]{1,20})['"`]|(-?\d+|[A-Z]{2,8}))"""
    r" (?:if|when|where|for|means|indicates|stands for)\b"
)
_NO_LONGER = re.compile(r"(?i)\b(?:previously|formerly|used to be|no longer|free text)\b")
_NOT_A_KEY = re.compile(
    r"(?i)\b(?:foreign key|FK|references|refers to|together with|composite|compound|part of)\b"
)
_TWO_FORMS = re.compile(r"(?i)\bfor\b[^.]{1,60}[,;] [^.]{1,60}\bfor\b|\b(?:unless|except)\b")
_ANY_CASE = re.compile(r"(?i)any case|case[- ]insensitive|regardless of case")
_AVERAGED = re.compile(r"(?i)\b(?:average|avg|mean|median|per|rate|fractional|decimal)\b")
_SIDES = {"at_least": 1, "above": 1, "at_most": -1, "below": -1}
_INTRODUCTION = re.compile(
    r"(?i)\b(?:one of(?: (?:the following|these)(?: \w+)?)?|either"
    r"|(?:allowed|accepted|valid|possible|permitted) (?:values?|codes|options)(?: (?:are|is))?"
    r"|(?:values|options|enum)(?: are|(?=:))|(?:can|must|will) (?:only )?be(?! one of| either))"
    r"[ \t]*(?::|- )?"
)
_OPEN_ENDED = re.compile(
    r"\b(?:e\.g|etc\b|such as|for example|and so on|others\b|includ)|\.\.\.|…", re.IGNORECASE
)
_QUOTED = re.compile(r"""`([^`\n]+)`|"([^"\n]+)"|(?<!\w)'([^'\n]+)'|[“\u2018]([^”\u2019\n]+)""")
_SEPARATOR = re.compile(r",? (?:or|and) |[,|/]")
_ROW = re.compile(
    r"\s*(?:\||[-*+] )\s*[*`'\"]*([^|:=(*`'\"\n]+?)(?:\s*(?:[|:=(*`'\"]|$)| [-\u2013\u2014] )"
)
_RULE = re.compile(r"\s*\|?[ :]*-{2,}[-|: ]*$")
_CODE = re.compile(r"(?<![\w=])['\"`]?(\w{1,3})['\"`]? ?= ?[^\W\d]")
_FLAG = re.compile(r"\b(Y)/(N)\b|\b([01]) if [^.;]{1,100}[,;] (?:and )?([01]) (?:otherwise|if not)")
_NO_VALUE = {"null", "empty", "missing", "blank"}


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


def qualified(claim: Claim, meaning: str) -> Claim | None:
    found = ("".join(groups) for groups in _STAND_IN.findall(meaning))
    stand_ins = [word for word in found if word.upper() not in ("NULL", "UUID", "UTC", "ID")]
    any_case = bool(_ANY_CASE.search(meaning))
    match claim.kind:
        case "allowed_values":
            words = tuple(dict.fromkeys((*claim.words, *stand_ins)))
            is_outdated = _NO_LONGER.search(meaning)
            return None if is_outdated else replace(claim, words=words, any_case=any_case)
        case "unique":
            return None if _NOT_A_KEY.search(meaning) else claim
        case "never_null":
            return None if claim.is_implied and _NOT_A_KEY.search(meaning) else claim
        case "share":
            return None if re.search(r"per ?cent|% ?[).]?$", meaning, re.IGNORECASE) else claim
        case "unit":
            is_whole = claim.words == ("cents",) and not _AVERAGED.search(claim.text)
            return replace(claim, is_whole=is_whole)
    if claim.kind in get_args(FormKind):
        is_mixed = stand_ins or _TWO_FORMS.search(meaning)
        any_case |= bool(re.search(r"lower[- ]?case", meaning, re.IGNORECASE))
        return None if is_mixed else replace(claim, any_case=any_case)
    numbers = [float(word) for word in stand_ins if re.fullmatch(r"-?\d+", word)]
    side = _SIDES.get(claim.kind)
    gaps = [side * (number - claim.bound) for number in numbers] if side else []
    is_strict = claim.kind in ("above", "below")
    return None if any(gap < 0 or (is_strict and gap == 0) for gap in gaps) else claim


def listed_values(meaning: str) -> tuple[str, tuple[str, ...]] | None:
    """The words that list them, and the values."""
    for match in _INTRODUCTION.finditer(meaning):
        rest = meaning[match.end() :]
        if rest.lstrip(" \t").startswith("\n") and (values := _rows(rest)):
            return f"{match[0]} {', '.join(values)}", values
        passage = re.split(r"(?<!e\.g)\.(?:\s|$)|;\s|\n\s*\n", rest)[0]
        is_loose = match[0].lower().rstrip(": ").endswith(" be")
        values = _in_passage(passage, must_be_quoted=is_loose)
        if len(values) > 1 and not _OPEN_ENDED.search(passage):
            return match[0] + passage, values
    if flag := _FLAG.search(meaning):
        return flag[0], tuple(filter(None, flag.groups()))
    codes = tuple(_CODE.findall(meaning))
    return (meaning, codes) if len(codes) > 1 and not _OPEN_ENDED.search(meaning) else None


def _in_passage(passage: str, *, must_be_quoted: bool) -> tuple[str, ...]:
    if quoted := ["".join(groups) for groups in _QUOTED.findall(passage)]:
        return tuple(quoted)
    plain = re.sub(r"(?<=\w) \([^()]*\)", "", " ".join(passage.split()))
    items = [item.partition("=")[0].strip(" ()[]{}") for item in _SEPARATOR.split(plain)]
    items = [item for item in items if item and item.lower() not in _NO_VALUE]
    is_prose = any(len(item.split()) > 3 or re.match(r"(?:an?|the) \w", item) for item in items)
    return () if must_be_quoted or is_prose else tuple(items)


def _rows(text: str) -> tuple[str, ...]:
    values: list[str] = []
    for line in filter(None, (" ".join(line.split())[:200] for line in text.splitlines())):
        if _RULE.match(line):
            values.clear()  # what came before it was the table's heading
        elif row := _ROW.match(line):
            values.append(row[1])
        else:
            break
    return tuple(values) if len(values) > 1 else ()
