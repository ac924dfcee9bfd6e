"""The rules of ODCS 3.0, put in the form that later versions give them."""

from copy import deepcopy
from typing import Any

from drift_watch.core.yaml_file import BOOLEANS, PlainScalar

_METRICS = {
    "duplicateCount": "duplicateValues",
    "validValues": "invalidValues",
    "nullCheck": "nullValues",
    **{
        m: m
        for m in ("rowCount", "nullValues", "missingValues", "invalidValues", "duplicateValues")
    },
}


def modernised(document: dict[str, Any]) -> dict[str, Any]:
    document = deepcopy(document)
    for each in _listed(document.get("schema")):
        _modernise(each)
    return document


def _modernise(element: Any) -> None:
    """In place, for an object or a property and all inside it."""
    if not isinstance(element, dict):
        return
    for rule in _listed(element.get("quality")):
        is_of_a_library = isinstance(rule, dict) and rule.get("type", "library") == "library"
        if is_of_a_library and "rule" in rule and "metric" not in rule:
            _modernise_rule(rule)
    options = element.get("logicalTypeOptions")
    for flag, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        is_flag = isinstance(options, dict) and str(options.get(flag)).lower() in BOOLEANS
        if options and is_flag and BOOLEANS[options.pop(flag).lower()] and bound in options:
            options[flag] = options.pop(bound)
    for part in (*_listed(element.get("properties")), element.get("items")):
        _modernise(part)


def _modernise_rule(rule: dict[str, Any]) -> None:
    if metric := _METRICS.get(str(rule["rule"])):
        rule["metric"] = metric
        if "validValues" in rule:
            rule["arguments"] = {"validValues": rule.pop("validValues")}
        if metric != "rowCount" and not any(key.startswith("must") for key in rule):
            rule["mustBe"] = PlainScalar("0")
    else:  # the name of a rule in some other tool's library
        rule |= {"type": "text", "name": rule.get("name", rule["rule"])}


def _listed(value: object) -> list[Any]:
    return value if isinstance(value, list) else []
