"""Validate a document against the standard's own JSON Schema.

Scalars stay the text that was written, so `NO` and `010` are never false and 8. One without quotes
also passes for a number or a boolean, where the standard wants one.
"""

import json
import operator
import re
from collections.abc import Callable, Iterator
from functools import cache, partial, reduce
from importlib.resources import files
from typing import Any

from jsonschema import Draft201909Validator, ValidationError, validators
from jsonschema.exceptions import best_match

from drift_watch.contracts.odcs.version_3_0 import as_of_3_0, modernised
from drift_watch.core.errors import unknown
from drift_watch.core.records import Json
from drift_watch.core.yaml_file import BOOLEANS, NUMBER, PlainScalar, YamlOrigin

_WORDS = {"object": "a mapping", "array": "a list", "boolean": "true or false", "string": "text"}
_CLOSED = ("unevaluatedProperties", "additionalProperties")  # these refuse an unknown key


def validate(document: Json, origin: YamlOrigin, *, is_past: bool) -> None:
    """Raise an error that names the line, if the document is not valid.

    3.2 only adds to 3.1, so both use the latest schema. A past version of a 3.0 file may too.
    """
    is_3_0 = str(document["apiVersion"]).startswith("v3.0.")
    errors = list(_validator(is_3_0).iter_errors(document if is_3_0 else modernised(document)))
    fits_latest = bool(errors) and is_3_0 and _validator(False).is_valid(modernised(document))
    if not errors or (fits_latest and is_past):
        return
    # A misspelt key also leaves a required one missing, and is the better thing to be told.
    causes = (cause for error in errors for cause in _with_causes(error))
    misspelt = next((cause for cause in causes if cause.validator in _CLOSED), None)
    error = misspelt or best_match(errors)
    problem = _explained(error)
    if fits_latest:
        problem += " The file names ODCS 3.0. With `apiVersion: v3.2.0` it is valid as it is."
    raise origin.error(tuple(error.absolute_path), problem)


def _with_causes(error: ValidationError) -> Iterator[ValidationError]:
    yield error
    for cause in error.context:
        yield from _with_causes(cause)


def _explained(error: ValidationError) -> str:
    wanted: Any = error.validator_value
    if error.validator == "enum":
        return unknown("value", str(error.instance), map(str, wanted))
    if error.validator == "type" and list(error.absolute_path)[-2:-1] == ["enum"]:
        return "write each like {value: USD}."
    if error.validator == "type" and isinstance(wanted, str):
        return f"expected {_WORDS.get(wanted, f'a plain {wanted}')}."
    if error.validator in ("anyOf", "required") and "must" in str(wanted):
        return "give a comparison, such as mustBe, mustBeLessThan or mustBeBetween."
    return error.message[-300:].rstrip(".") + ("" if error.message.endswith("?") else ".")


@cache
def _validator(is_3_0: bool) -> Any:
    text = files("open_data_contract_standard").joinpath("schema.json").read_text("utf-8")
    schema = _corrected(json.loads(text))
    if is_3_0:
        as_of_3_0(schema)

    def is_plain(matches: Callable[[str], object], _checker: object, value: object) -> bool:
        return isinstance(value, PlainScalar) and bool(matches(value))

    types: dict[str, Any] = {
        "number": partial(is_plain, NUMBER.fullmatch),
        "integer": partial(is_plain, re.compile(r"[-+]?\d{1,30}", re.ASCII).fullmatch),
        "boolean": partial(is_plain, lambda word: word.lower() in BOOLEANS),
    }
    keywords = {
        "minimum": partial(_bound, operator.ge, "at least"),
        "exclusiveMinimum": partial(_bound, operator.gt, "over"),
        "maximum": partial(_bound, operator.le, "at most"),
        **dict.fromkeys(_CLOSED, partial(_known_keys, schema)),
    }
    extend: Any = validators.extend
    checker = Draft201909Validator.TYPE_CHECKER.redefine_many(types)
    return extend(Draft201909Validator, keywords, type_checker=checker)(schema)


def _corrected(schema: Json) -> Json:
    """Correct the schema where it contradicts the standard's text, which outranks it.

    As published, a rule cannot have two comparisons, and a property with no logicalType must meet
    the terms of every type at once.
    """
    definitions = schema["$defs"]
    operators = definitions["DataQualityOperators"]
    operators["anyOf"] = operators.pop("oneOf")
    base = definitions["SchemaBaseProperty"]
    for branch in (branch for branch in base["allOf"] if "if" in branch):
        branch["if"]["required"] = ["logicalType"]
        for nested in {"properties", "items"} & branch["then"]["properties"].keys():
            base["properties"][nested] = branch["then"]["properties"].pop(nested)
    definitions["SchemaItemProperty"].pop("properties", None)
    return schema


def _bound(
    compare: Callable[..., bool], words: str, _: object, limit: float, value: object, __: Json
) -> Iterator[ValidationError]:
    is_number = isinstance(value, PlainScalar) and NUMBER.fullmatch(value)
    if is_number and not compare(float(str(value)), limit):
        yield ValidationError(f"it must be {words} {limit}")


def _known_keys(
    root: Json, _: object, allows_others: object, value: object, schema: Json
) -> Iterator[ValidationError]:
    """Report unknown keys. jsonschema's own check is exponential, and blames every key for one."""
    if allows_others is False and isinstance(value, dict):
        known = set(_keys_of(root, schema))
        for key in (key for key in value if key not in known):
            yield ValidationError(unknown("key", key, known), path=[key])


def _keys_of(root: Json, schema: Json) -> Iterator[str]:
    yield from schema.get("properties", ())
    parts = [part for word in ("allOf", "anyOf", "oneOf") for part in schema.get(word, ())]
    parts += (schema[word] for word in ("then", "else") if word in schema)
    if "$ref" in schema:
        parts.append(reduce(operator.getitem, schema["$ref"].split("/")[1:], root))
    for part in parts:
        yield from _keys_of(root, part)
