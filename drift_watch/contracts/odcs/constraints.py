"""A field's options and the standard's quality metrics, as rules. Bad terms raise ValueError."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from drift_watch.contracts.model import NO_ROWS, NUMBERS, TIMES, Field, Interval, NotEnforced, Rule
from drift_watch.contracts.odcs import patterns, time_formats
from drift_watch.contracts.odcs.values import FORMATS, listed_values, normalized, number, seconds
from drift_watch.core.errors import unknown
from drift_watch.core.records import Json
from drift_watch.core.yaml_file import BOOLEANS

Term = Rule | NotEnforced

_WARNING = ("warn", "warning", "info", "low", "minor")
_ARGUMENTS = {
    "missingValues": "missingValues",
    "validValues": "invalidValues",
    "pattern": "invalidValues",
    "properties": "duplicateValues",
}
_UNENFORCED = {"text": "it is only a description", "custom": "it is for another engine"}
_BOUNDS = {
    "minimum": lambda n: Interval(low=n),
    "exclusiveMinimum": lambda n: Interval(low=n, is_low_open=True),
    "maximum": lambda n: Interval(high=n),
    "exclusiveMaximum": lambda n: Interval(high=n, is_high_open=True),
}
_COMPARISONS = {
    "mustBe": lambda n: Interval(n, n),
    "mustNotBe": lambda n: Interval(n, n, is_negated=True),
    "mustBeGreaterThan": _BOUNDS["exclusiveMinimum"],
    "mustBeGreaterOrEqualTo": _BOUNDS["minimum"],
    "mustBeLessThan": _BOUNDS["exclusiveMaximum"],
    "mustBeLessOrEqualTo": _BOUNDS["maximum"],
    "mustBeBetween": Interval,
    "mustNotBeBetween": lambda low, high: Interval(low, high, is_negated=True),
}
# These define mustBeBetween as mustBeGreaterThan together with mustBeLessThan.
_WITHOUT_ENDS = ("v3.0.", "v3.1.")
_NOTES = ("description", "tags", "name")
_QUALITY_KEYS = {
    *(*_NOTES, *_COMPARISONS, "type", "metric", "rule", "arguments", "query", "unit", "severity"),
    *("id", "dimension", "method", "businessImpact", "schedule", "scheduler"),
    *("authoritativeDefinitions", "customProperties"),
}


def option_terms(field: Field, options: Json) -> Iterator[Term]:
    own, kind = (field.column,), field.type
    for name, value in options.items():
        width = re.fullmatch(r"([iu])(\d{1,3})", str(value)) if name == "format" else None
        if name in _BOUNDS and kind in (*NUMBERS, *TIMES):
            bound = seconds(value, field) if kind in TIMES else number(value)
            yield Rule("range", own, text=kind, within=_BOUNDS[name](bound), zone=field.timezone)
        elif name in ("minLength", "maxLength") and kind in ("string", None):
            within = _BOUNDS["minimum" if name == "minLength" else "maximum"](number(value))
            yield Rule("length", own, within=within)
        elif name == "multipleOf" and kind in NUMBERS:
            yield Rule("multiple_of", own, text=str(number(value)))
        elif name == "pattern" or (name == "format" and kind == "string" and value in FORMATS):
            yield _pattern(field, value if name == "pattern" else FORMATS[value])
        elif name == "format" and kind in (*TIMES, "time"):
            yield _time_format(field, value)
        elif width and kind == "integer":
            low = -(2 ** (int(width[2]) - 1)) if width[1] == "i" else 0
            yield Rule("range", own, text=kind, within=Interval(low, low + 2 ** int(width[2]) - 1))
        elif name == "required":
            declared = {each.name for each in field.inside.fields} if field.inside else set()
            for missing in (each for each in _list(value) if each not in declared):
                reason = f"{missing} is not among its properties"
                yield NotEnforced(field.column, name, reason, str(missing))
        elif not (name == "defaultTimezone" and kind in TIMES):
            yield unchecked(field.column, name, value)


def unchecked(column: str | None, key: str, value: object) -> NotEnforced:
    return NotEnforced(column, key, "drift-watch has no check for it", as_text({key: value}))


def as_text(value: object) -> str:
    return json.dumps(normalized(value), sort_keys=True)


def quality_terms(
    rule: Json, field: Field | None, fields: Sequence[Field], api: str
) -> Iterator[Term]:
    """Yield what one `quality` entry comes to. `api` is the ODCS version that the file names."""
    column = field.column if field else None
    kind = rule.get("type", "library" if "metric" in rule else "text")
    terms = as_text({key: value for key, value in rule.items() if key not in _NOTES})
    name = str(rule.get("name") or rule.get("id") or rule.get("metric") or f"a {kind} rule")
    if kind in _UNENFORCED:
        words = as_text(rule.get("description")) if kind == "text" else ""
        yield NotEnforced(column, name, _UNENFORCED[kind], words + terms * (words in ("", "null")))
        return
    yield from (unchecked(column, key, rule[key]) for key in rule if key not in _QUALITY_KEYS)
    try:
        unit, limits = rule.get("unit", "rows").lower(), _limits(rule, api)
    except ValueError as error:
        if kind != "sql":
            raise
        yield NotEnforced(column, name, str(error), terms)  # the schema lets mustBe be anything
        return
    found: list[Term]
    if kind == "sql":
        query, label = str(rule["query"]), str(rule.get("name") or rule.get("id") or "")
        own = (field.column,) if field else ()
        found = [Rule("sql", own, text=" ".join(query.split()), query=query, name=label)]
    else:
        found = list(_metric_terms(rule["metric"], rule.get("arguments", {}), field, fields))
    if not (found and limits):
        reason = (
            "it has no comparison, such as mustBe"
            if found
            else "its metric does not apply at this level"
        )
        yield NotEnforced(column, name, reason, terms)
    elif kind != "sql" and unit not in ("rows", "percent", "%"):
        yield NotEnforced(column, name, f"its unit is {unit}, not rows or percent", terms)
    else:
        for each in found:
            if isinstance(each, NotEnforced):
                yield each
                continue
            each = replace(each, blocks=rule.get("severity", "").lower() not in _WARNING)
            yield from (_limited(each, limit, is_in_percent=unit != "rows") for limit in limits)


def _metric_terms(
    metric: str, arguments: Json, field: Field | None, fields: Sequence[Field]
) -> Iterator[Term]:
    own = (field.column,) if field else ()
    for key, value in arguments.items():
        if key not in _ARGUMENTS:
            raise ValueError(unknown("argument", key, _ARGUMENTS))
        if _ARGUMENTS[key] != metric or (key == "properties") == bool(field):
            yield unchecked(field.column if field else None, key, value)
    if metric == "rowCount" and field is None:
        yield Rule("row_count")
    elif metric == "duplicateValues":
        columns = {name: f.column for f in fields for name in (f.column, f.name)}
        names = own or _list(arguments.get("properties", list(columns)))
        for name in (str(name) for name in names if str(name) not in columns):
            raise ValueError(unknown("property", name, columns))
        yield from [Rule("unique", tuple(sorted({columns[n] for n in names})))] if names else []
    elif field and metric == "nullValues":
        yield Rule("missing_values", own, frozenset([None]))
    elif field and metric == "missingValues":
        missing: set[str | None] = set()
        for value in _list(arguments.get("missingValues", [None, ""])):
            with suppress(ValueError):  # a number cannot be 'N/A'
                missing |= {None} if value is None else listed_values([value], field)
        yield Rule("missing_values", own, frozenset(missing))
    elif field and metric == "invalidValues":
        if "validValues" in arguments:
            yield Rule("allowed_values", own, listed_values(_list(arguments["validValues"]), field))
        if "pattern" in arguments:
            yield _pattern(field, str(arguments["pattern"]))


def _limits(rule: Json, api: str) -> list[Interval]:
    limits = []
    for name, given in ((key, value) for key, value in rule.items() if key in _COMPARISONS):
        given = given if name.endswith("Between") else [given]
        values = (BOOLEANS.get(e.lower(), e) if isinstance(e, str) else e for e in _list(given))
        ends = [number(int(value) if isinstance(value, bool) else value) for value in values]
        if name.endswith("Between") and (len(ends) != 2 or ends != sorted(ends)):
            raise ValueError(f"{name}: give two limits, the lower one first")
        limit = _COMPARISONS[name](*ends)  # type: ignore[operator]
        is_open = name.endswith("Between") and api.startswith(_WITHOUT_ENDS)
        limits.append(replace(limit, is_low_open=True, is_high_open=True) if is_open else limit)
    if len(limits) > 1 and not any(limit.is_negated for limit in limits):
        low, is_low_open = max((limit.low, limit.is_low_open) for limit in limits)
        high, is_high_closed = min((limit.high, not limit.is_high_open) for limit in limits)
        return [Interval(low, high, is_low_open, not is_high_closed)]
    return limits


def _limited(rule: Rule, limit: Interval, *, is_in_percent: bool) -> Rule:
    if rule.kind in ("row_count", "sql"):
        return replace(rule, within=limit)
    if 0 in limit and not limit.is_negated:
        limit = limit.without_low()
        if limit.high == 0 or (not is_in_percent and 1 not in limit):
            return replace(rule, tolerance=NO_ROWS)
    return replace(rule, tolerance=limit, is_in_percent=is_in_percent)


def _pattern(field: Field, pattern: str) -> Term:
    if field.type not in (None, "string", "integer", "boolean", "date") and not field.is_text:
        reason = f"each database writes {field.type} values as text in its own way"
        return NotEnforced(field.column, "pattern", reason, pattern)
    try:
        patterns.compiled(pattern)
    except ValueError as error:
        return NotEnforced(field.column, "pattern", f"it cannot be read: {error}", pattern)
    return Rule("pattern", (field.column,), text=str(pattern))


def _time_format(field: Field, time_format: str) -> Term:
    try:
        time_formats.compiled(time_format)
    except ValueError as error:
        effect = "A value that is not in ISO 8601 is not checked as a time"
        reason = f"it cannot be read: {error}. {effect}"
        return NotEnforced(field.column, "format", reason, time_format)
    return Rule("format", (field.column,), text=str(time_format))


def _list(given: object) -> list[Any]:
    if not isinstance(given, list):
        raise TypeError("its argument must be a list")
    return given
