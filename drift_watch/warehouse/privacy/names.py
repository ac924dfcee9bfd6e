"""What a column's name says about its values.

A name is read by its last words: `customer_email` has addresses, and `email_domain` does not.
"""

import re
from functools import lru_cache

from drift_watch.warehouse.privacy.reasons import Category

_PEOPLE = (
    "applicant|attendee|author|beneficiary|borrower|buyer|candidate|cardholder|child|client|contact"
    "|cust|customer|doctor|donor|driver|emp|employee|father|guest|holder|kin|manager|member|mother"
    "|owner|parent|passenger|patient|payee|payer|person|physician|recipient|reviewer|rider|sender"
    "|spouse|staff|student|subscriber|teacher|user|visitor"
)
_NUMBER = "(number|num|nbr|no|nr)"
# Each is matched against the last words, run together, so `firstName` is `first_name`.
_ENDINGS: dict[Category, str] = {
    "email": f"({_PEOPLE})?e?mail(address|addr|id)?(es|s)?|courriel|correo",
    "phone": f"((tele|cell|mobile|home|work|{_PEOPLE})?phone|mobile|tel|fax|whatsapp|telefono?)"
    f"{_NUMBER}?s?|msisdn|(contact|cell){_NUMBER}",
    "card": f"(card|cc){_NUMBER}|(credit|debit)card{_NUMBER}?|pan|ccn|cvv|cvc|(card)?last(4|four)",
    "account": f"iban|bban|bankaccount|(account|acct|routing){_NUMBER}|sortcode",
    "national_id": f"(ssn|nino|itin|cpf|aadhaar|bsn|pesel|dni|mrn|passport|socialsecurity)"
    f"({_NUMBER}|id)?|(national|tax|taxpayer|government|citizen)id{_NUMBER}?|sin{_NUMBER}"
    f"|(nhs|ni|insurance|medicalrecord|idcard){_NUMBER}|driv(ers?|ing)licen[cs]e({_NUMBER}|id)?",
    "ip_address": "ip(v[46])?(address|addr)?|remoteaddr|macaddr(ess)?|imei",
    "birth_date": "dob|birth(date|day|dt|ts|year)|(date|year)(of)?birth|born(on|at)?|geburtsdatum",
    "person_name": "(first|last|full|given|family|middle|maiden|legal|nick|sur|fore|f|l)(name|nm)"
    "|name(first|last|given|family)"
    f"|({_PEOPLE}|billing|shipping)name|vorname|nachname|prenom|apellidos?",
    "address": "(street|address|addr|adresse)(line|name)?|(post|postal|zip)code|zip"
    f"|house{_NUMBER}|(home|{_PEOPLE})(latitude|longitude|lat|lon|lng)",
    "credential": "login|password|passwd|pwd|passphrase|secret|(api|secret|private)key"
    "|(access|auth|refresh|session|api)token",
    "pay": "salary|wage",
    "free_text": "comments?|notes?|remarks?|feedback|bio|freetext|transcript"
    "|(review|message|comment|email|ticket|chat)(text|body|content)",
}
_PATTERNS = {category: re.compile(ending) for category, ending in _ENDINGS.items()}
_QUALIFIER = re.compile(
    r"\d+|raw|clean(ed)?|lower|upper|normali[sz]ed|hash(ed)?|masked|encrypted|value|txt|str|e"
    "|primary|secondary|alt|old|new|home|work|from|to"
)
_ABOUT_IT = {"is", "has", "n", "num", "count", "total", "avg", "pct", "share", "valid"}
_MEASURES = {"clicks", "cost", "orders", "revenue", "sales", "sessions", "spend", "views", "visits"}
# Things whose names may look like those of people, but are not.
_THING = re.compile(
    "(airline|airport|app|album|area|bank|book|borough|branch|brand|business|campaign|carrier"
    "|categor(y|ie)|channel|cit(y|ie)|class|club|company|country|county|course|department|dest"
    "|destination|district|event|film|genre|holiday|hotel|industry|item|job|label|location|make"
    "|manufacturer|merchant|model|movie|neighbou?rhood|org|organi[sz]ation|origin|park|place|plan"
    "|product|province|reason|region|role|school|sector|segment|shop|site|sku|song|species|state"
    "|station|status|store|supplier|team|title|town|track|type|vendor|venue|warehouse|zone"
    "|description)s?"
)
_PLACE_OR_UNIT = re.compile(
    "region|provinc|countr|currenc|municip|territor|ticker|symbol|sensor|stock$"
)
_CALENDAR = {"date", "day", "week", "month", "quarter", "year", "time", "period", "ds", "dt", "at"}
_KEYS = {"id", "key", "uuid", "number", "num", "no", "code", "sku", "ref", "reference"}
_PRODUCT = "article|asset|catalog(ue)?|item|material|model|part|product|variant"
# Each is matched against the last one or two words. A `reference` may be typed by a person.
_KEY_OF_A_THING = re.compile(
    f"({_PRODUCT}|ad|batch|booking|campaign|cart|event|invoice|job|line|listing|lot|message|order"
    "|parcel|payment|po|post|receipt|request|run|serial|session|shipment|shop|sku|store|ticket"
    f"|tracking|transaction|trip|tweet|txn)(id|key|code|{_NUMBER})"
    "|sku|ean|upc|gtin|isbn|asin|mpn|ndc|barcode|serial|fips|geoid"
)
_QUANTITY = re.compile(
    "(amount|amt|area|asset|balance|bit|budget|byte|cap|capacity|cent|click|cost|count|cnt|debt"
    "|distance|dollar|download|duration|earning|elapsed|epoch|eur|expense|export|fee|follower|gbp"
    "|gdp|gmv|gross|import|impression|income|latency|length|loss|memory|micro|milli|ms|nano|ns"
    "|offset|pop|population|price|profit|qty|quantity|revenue|row|sale|second|share|size|spend|sum"
    "|supply|time|timestamp|total|traffic|ts|turnover|usage|usd|valuation|view|volume|weight|worth)s?"
    "|aum|average|avg|dau|deposits|ebitda|events|mau|mean|median|mrr|nav|notional|requests"
    "|sessions|visits|wau"
    "|arr|cash|equity|liabilities|liquidity|ltv|margin|premium|tax|tokens|tvl|used"
)
_ONLY_PEOPLE = re.compile(
    "(applicant|attendee|author|borrower|cardholder|doctor|employee|guest|judge|nurse|passenger"
    "|patient|person|physician|rider|spouse|student|teacher)s?"
)
_VERSION = re.compile("(version|ver|build|release|revision|firmware|fw|sdk|os|browser)s?")
_MOST_WORDS = 4


@lru_cache(maxsize=10_000)
def category_by_name(name: str) -> Category | None:
    """What kind of personal value a column of this name has, if its name says so."""
    words = words_of(name)
    if not words or words[0] in _ABOUT_IT or _is_of_no_person(words):
        return None
    while words:
        endings = ["".join(words[-count:]) for count in range(1, _MOST_WORDS + 1)]
        for category, pattern in _PATTERNS.items():
            if any(map(pattern.fullmatch, endings)):
                return category
        if not _QUALIFIER.fullmatch(words.pop()):
            break
    return None


def _is_of_no_person(words: list[str]) -> bool:
    """Whether it only sounds personal, like `revenue_mobile` or `product_full_name`."""
    if words[-1] in ("mobile", "4", "four"):
        return words[0] in _MEASURES
    is_a_name = words[-2:] in (["full", "name"], ["legal", "name"])
    return is_a_name and names_a_thing("".join(words[-3:-2]))


def words_of(name: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", " ", name)
    return re.findall(r"[^\W\d_]+|\d+", spaced.casefold())


def names_a_thing(name: str) -> bool:
    """Whether the column is about things, not people, like `city` or `product_name`."""
    return any(map(_THING.fullmatch, words_of(name)))


def names_a_place_or_thing(name: str) -> bool:
    """Whether a list of its values names no one, like `store`, `currency` or `nome_regione`."""
    is_a_place = any(map(_PLACE_OR_UNIT.match, words_of(name)))
    return (is_a_place or names_a_thing(name)) and not any(map(names_people, words_of(name)))


def names_a_product(name: str) -> bool:
    """Whether the column is about products, like `product` or `item_name`."""
    words = [word for word in words_of(name) if word not in ("name", "title", "description")]
    return any(re.fullmatch(f"({_PRODUCT}|sku)s?", word) for word in words[-1:])


def names_people(name: str) -> bool:
    """Whether the column may be about people, like `driver` or `approved_by`."""
    return any(re.fullmatch(f"({_PEOPLE})s?|by", word) for word in words_of(name)[-1:])


def identifies_people(name: str) -> bool:
    """Whether each of its values may stand for one person, as in `driver` or `patient_id`."""
    return names_people(" ".join(word for word in words_of(name) if word not in _KEYS))


def is_keyed_by_people(name: str) -> bool:
    """Whether it is like `hours_by_employee`."""
    return not {"by", "per"}.isdisjoint(words_of(name)[:-1]) and identifies_people(name)


def names_only_people(name: str) -> bool:
    """Whether it can only be about people, like `patient`. A `driver` may be software."""
    words = [word for word in words_of(name) if not word.isdigit()]
    return any(map(_ONLY_PEOPLE.fullmatch, words[-1:]))


def names_a_version(name: str) -> bool:
    return any(map(_VERSION.fullmatch, words_of(name)))


@lru_cache(maxsize=10_000)
def explains_long_numbers(name: str) -> bool:
    """Whether long numbers are harmless in it, as in `sku` or `size_bytes` but not `ref`."""
    words = [word for word in words_of(name) if not word.isdigit()]
    if any(_KEY_OF_A_THING.fullmatch("".join(words[-count:])) for count in (1, 2)):
        return True
    return _KEYS.isdisjoint(words[-1:]) and any(map(_QUANTITY.fullmatch, words))


def names_a_date_of_record(name: str) -> bool:
    """Whether it is like `date` or `created_at`, which may span as many years as birthdays."""
    return not _CALENDAR.isdisjoint(words_of(name)[-1:])


def names_a_key(name: str) -> bool:
    """Whether the column identifies rows but not people, like `order_id`."""
    words = words_of(name)
    is_of_a_person = any(re.fullmatch(_PEOPLE, word) for word in words)
    return not (is_of_a_person or _KEYS.isdisjoint(words[-1:]))


@lru_cache(maxsize=10_000)
def names_a_code(name: str) -> bool:
    """Whether numbers in it would name things and not measure them, as in `store` or `user_id`."""
    last = words_of(name)[-1:]
    return not _KEYS.isdisjoint(last) or any(map(_THING.fullmatch, last))
