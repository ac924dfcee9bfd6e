"""Wording elsewhere in the documentation that takes a claim back, or makes an exception to it."""

import re
from dataclasses import replace

from drift_watch.monitoring.meaning.claim import Claim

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
_FORMS = ("upper_case", "lower_case", "currency_code", "country_code", "uuid", "email")
_SIDES = {"at_least": 1, "above": 1, "at_most": -1, "below": -1}


def qualified(claim: Claim, meaning: str) -> Claim | None:
    found = ("".join(groups) for groups in _STAND_IN.findall(meaning))
    stand_ins = [word for word in found if word.upper() not in ("NULL", "UUID", "UTC", "ID")]
    any_case = bool(_ANY_CASE.search(meaning))
    match claim.kind:
        case "allowed_values" if not _NO_LONGER.search(meaning):
            words = tuple(dict.fromkeys((*claim.words, *stand_ins)))
            return replace(claim, words=words, any_case=any_case)
        case "allowed_values":
            return None
        case "unique":
            return None if _NOT_A_KEY.search(meaning) else claim
        case "never_null":
            return None if claim.is_implied and _NOT_A_KEY.search(meaning) else claim
        case "share":
            return None if re.search(r"per ?cent|% ?[).]?$", meaning, re.IGNORECASE) else claim
        case "unit":
            is_whole = claim.words == ("cents",) and not _AVERAGED.search(claim.text)
            return replace(claim, is_whole=is_whole)
    if claim.kind in _FORMS:
        is_mixed = stand_ins or _TWO_FORMS.search(meaning)
        any_case |= bool(re.search(r"lower[- ]?case", meaning, re.IGNORECASE))
        return None if is_mixed else replace(claim, any_case=any_case)
    numbers = [float(word) for word in stand_ins if re.fullmatch(r"-?\d+", word)]
    side = _SIDES.get(claim.kind)
    gaps = [side * (number - claim.bound) for number in numbers] if side else []
    is_strict = claim.kind in ("above", "below")
    return None if any(gap < 0 or (is_strict and gap == 0) for gap in gaps) else claim
