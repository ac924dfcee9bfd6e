"""From an object of the standard to its fields and rules."""

import math
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any, get_args

from drift_watch.contracts.interval import Interval
from drift_watch.contracts.model import ITEM, TIMES, Field, NotEnforced, Rule, RuleKind, Schema
from drift_watch.contracts.odcs import time_formats
from drift_watch.contracts.odcs.constraints import (
    Found,
    of_options,
    of_quality,
    terms_of,
    unchecked,
)
from drift_watch.contracts.odcs.physical_types import PhysicalType, of_physical_type, stored_as
from drift_watch.contracts.odcs.sensitivity import is_sensitive
from drift_watch.contracts.odcs.values import listed_values, normalized
from drift_watch.core.errors import unknown
from drift_watch.core.periods import known_zone
from drift_watch.core.yaml_file import BOOLEANS, KeyPath, YamlOrigin

Json = dict[str, Any]

# A key of a field that is in neither list is reported as not enforced.
_READ = (
    *("name", "physicalName", "logicalType", "logicalTypeOptions", "physicalType", "required"),
    *("unique", "primaryKey", "enum", "quality", "relationships", "properties", "items"),
)
DESCRIPTIVE_KEYS = (
    *("id", "description", "businessName", "deprecated", "synonyms", "examples", "tags"),
    *("authoritativeDefinitions", "customProperties", "classification", "encryptedName"),
    *("criticalDataElement", "semanticType", "primaryKeyPosition", "partitioned"),
    *("partitionKeyPosition", "transformSourceObjects", "transformLogic", "transformDescription"),
)


def custom_properties(element: Json) -> Json:
    return {each.get("property"): each.get("value") for each in element.get("customProperties", ())}


class SchemaReader:
    def __init__(self, origin: YamlOrigin, servers: frozenset[str], api: str) -> None:
        self._origin = origin
        self._servers = servers
        self._api = api

    def schema(self, element: Json, place: KeyPath) -> Schema:
        properties = [
            (each, (*place, "properties", n))
            for n, each in enumerate(element.get("properties", ()))
        ]
        if "items" in element:
            properties = [
                ({**element["items"], "name": ITEM, "physicalName": ITEM}, (*place, "items"))
            ]
        needed = element.get("logicalTypeOptions", {}).get("required", ())
        fields, found = dict[str, Field](), list[Found]()
        for each, at in properties:
            field = self._field(each, at, is_needed=each["name"] in needed)
            if field.column in fields:
                raise self._origin.error(at, f"{field.column!r} is declared twice.")
            fields[field.column] = field
            found += self._marked(each, at, list(self._of_field(field, each, at)))
        own: list[Found] = [Rule("undeclared")] if fields and ITEM not in fields else []
        if key := tuple(
            f.column
            for f, (e, _) in zip(fields.values(), properties, strict=True)
            if _is(e, "primaryKey")
        ):
            own.append(Rule("unique", tuple(sorted(key))))
        if len(place) == 2:  # a nested object's own terms are its field's
            own += self._quality(element, place, None, list(fields.values()))
        found += self._marked(element, place, own)
        return Schema(
            name=str(element.get("name", ITEM)),
            table=str(element.get("physicalName", element.get("name", ITEM))),
            fields=tuple(fields.values()),
            rules=tuple(dict.fromkeys(each for each in found if isinstance(each, Rule))),
            not_enforced=tuple(each for each in found if isinstance(each, NotEnforced)),
            grain=_words(element.get("dataGranularityDescription", "")),
            reworded_from=tuple(map(_words, _listed(element, "rewordedFrom"))),
        )

    def _field(self, element: Json, place: KeyPath, *, is_needed: bool) -> Field:
        is_nested = "properties" in element or "items" in element
        inside = self.schema(element, place) if is_nested else None
        described = (each for each in element.get("enum", ()) if "description" in each)
        options, stored = element.get("logicalTypeOptions", {}), element.get("physicalType")
        stored_kind = PhysicalType.parse(stored).kind
        kind = element.get("logicalType", stored_kind if stored_kind != "string" else None)
        kind = "time" if (kind, stored_kind) == ("date", "time") else kind  # as 3.0 writes a time
        has_format, time_format = kind in (*TIMES, "time") and "format" in options, None
        with suppress(ValueError):  # it is then listed as not enforced
            if has_format and time_formats.compiled(options["format"]):
                time_format = str(options["format"])
        return Field(
            name=str(element["name"]),
            column=str(element.get("physicalName", element["name"])),
            id=element.get("id"),
            type=kind and str(kind),
            physical_type=stored,
            is_required=is_needed or _is(element, "required") or _is(element, "primaryKey"),
            meaning=_words(element.get("description", "")),
            value_meanings={
                str(normalized(e["value"]) if kind != "string" else e["value"]): _words(
                    e["description"]
                )
                for e in described
            },
            reworded_from=tuple(map(_words, _listed(element, "rewordedFrom"))),
            is_sensitive=is_sensitive(element),
            timezone=options.get("defaultTimezone"),
            time_format=time_format,
            has_unknown_format=has_format and not time_format,
            is_text=kind not in (None, "string")
            and (stored_kind == "string" if stored_kind else has_format),
            stored_as=stored_as(kind, stored_kind),
            inside=inside,
        )

    def _of_field(self, field: Field, element: Json, place: KeyPath) -> Iterator[Found]:
        own = (field.column,)
        if field.is_required:
            yield Rule("required", own)
        if field.type:
            yield Rule("type", own, text=field.type)
        with self._at((*place, "logicalTypeOptions", "defaultTimezone")):
            known_zone(field.timezone or "UTC")
        if _is(element, "unique"):
            yield Rule("unique", own)
        with self._at((*place, "enum")):
            if values := listed_values((each["value"] for each in element.get("enum", ())), field):
                yield Rule("allowed_values", own, values)
        with self._at((*place, "logicalTypeOptions")):
            options = list(of_options(field, element.get("logicalTypeOptions", {})))
        yield from options
        for each in of_physical_type(field, self._servers) if field.physical_type else ():
            yield from _beyond(each, options) if isinstance(each, Rule) else [each]
        yield from self._quality(element, place, field, [field])
        for key in (key for key in element if key not in (*_READ, *DESCRIPTIVE_KEYS)):
            yield unchecked(field.column, key, element[key])
        if "items" in element and "properties" in element:
            yield unchecked(field.column, "properties", element["properties"])

    def _quality(
        self, element: Json, place: KeyPath, field: Field | None, fields: list[Field]
    ) -> Iterator[Found]:
        for n, rule in enumerate(element.get("quality", ())):
            with self._at((*place, "quality", n)):
                yield from of_quality(rule, field, fields, self._api)
        for relationship in element.get("relationships", ()):
            terms = terms_of(relationship)
            yield NotEnforced(
                field.column if field else None, "relationship", "it is of another table", terms
            )

    def _marked(self, element: Json, place: KeyPath, found: list[Found]) -> list[Found]:
        """The custom property `warn` lists the kinds of rule that do not block, or is true."""
        kinds, known = _listed(element, "warn"), get_args(RuleKind)
        if len(kinds) == 1 and kinds[0].lower() in BOOLEANS:
            kinds = list(known) if BOOLEANS[kinds[0].lower()] else []
        for kind in (kind for kind in kinds if kind not in known):
            raise self._origin.error((*place, "customProperties"), unknown("rule", kind, known))
        return [
            replace(each, blocks=False) if isinstance(each, Rule) and each.kind in kinds else each
            for each in found
        ]

    @contextmanager
    def _at(self, place: KeyPath) -> Iterator[None]:
        try:
            yield
        except (ValueError, TypeError, OverflowError) as error:
            raise self._origin.error(place, re.sub(r"(?<![.?])$", ".", str(error))) from None


def _beyond(rule: Rule, options: list[Found]) -> Iterator[Rule]:
    """What a physical type adds to the field's own bounds, so that a value breaks only one."""
    if rule.kind not in ("range", "length"):
        yield rule
        return
    left = rule.within
    for own in (
        each.within for each in options if isinstance(each, Rule) and each.kind == rule.kind
    ):
        if own.lies_within(replace(left, high=math.inf)):
            left = replace(left, low=-math.inf, is_low_open=False)
        if own.lies_within(replace(left, low=-math.inf)):
            left = replace(left, high=math.inf, is_high_open=False)
    if left != Interval():
        yield replace(rule, within=left)


def _is(element: Json, key: str) -> bool:
    return BOOLEANS[element.get(key, "false").lower()]


def _listed(element: Json, name: str) -> list[str]:
    value = custom_properties(element).get(name) or []
    return list(map(str, value if isinstance(value, list) else [value]))


def _words(text: str) -> str:
    return " ".join(text.split())
