"""Read one object of an ODCS document into its fields and rules."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import get_args

from drift_watch.contracts.model import ITEM, TIMES, Field, NotEnforced, Rule, RuleKind, Schema
from drift_watch.contracts.odcs import constraints, time_formats
from drift_watch.contracts.odcs.constraints import Term
from drift_watch.contracts.odcs.physical_types import PhysicalType, physical_terms, stored_as
from drift_watch.contracts.odcs.values import listed_values, normalized
from drift_watch.core.errors import unknown
from drift_watch.core.periods import known_zone
from drift_watch.core.records import Json
from drift_watch.core.yaml_file import BOOLEANS, KeyPath, YamlOrigin
from drift_watch.warehouse.privacy.reasons import is_marked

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
_PUBLIC = re.compile(r"public|open|no[nt]?[-_ ]?(pii|personal|sensitive)")
# Customers' addresses are often just `internal`, so that level settles nothing.
_UNCLASSIFIED = ("", "internal", "none", "unclassified")


def custom_properties(element: Json) -> Json:
    return {each.get("property"): each.get("value") for each in element.get("customProperties", ())}


@dataclass(frozen=True)
class SchemaReader:
    origin: YamlOrigin  # for errors that name the line
    servers: frozenset[str]  # their types
    api: str  # the ODCS version that the file names

    def schema(self, element: Json, place: KeyPath) -> Schema:
        declared = enumerate(element.get("properties", ()))
        properties = [(each, (*place, "properties", n)) for n, each in declared]
        if "items" in element:
            item = {**element["items"], "name": ITEM, "physicalName": ITEM}
            properties = [(item, (*place, "items"))]
        needed = element.get("logicalTypeOptions", {}).get("required", ())
        fields, found, key = dict[str, Field](), list[Term](), list[str]()
        for each, at in properties:
            field = self._field(each, at, is_needed=each["name"] in needed)
            if field.column in fields:
                raise self.origin.error(at, f"{field.column!r} is declared twice.")
            fields[field.column] = field
            if _is(each, "primaryKey"):
                key.append(field.column)
            found += self._with_warnings(each, at, list(self._field_terms(field, each, at)))
        own: list[Term] = [Rule("undeclared")] if fields and ITEM not in fields else []
        if key:
            own.append(Rule("unique", tuple(sorted(key))))
        if len(place) == 2:  # a nested object's own terms are its field's
            own += self._quality(element, place, None, list(fields.values()))
        found += self._with_warnings(element, place, own)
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
        options, stored = element.get("logicalTypeOptions", {}), element.get("physicalType")
        stored_kind = PhysicalType.parse(stored).kind
        kind = element.get("logicalType", stored_kind if stored_kind != "string" else None)
        kind = "time" if (kind, stored_kind) == ("date", "time") else kind  # as 3.0 writes a time
        has_format, time_format = kind in (*TIMES, "time") and "format" in options, None
        with suppress(ValueError):  # it is then listed as not enforced
            if has_format and time_formats.compiled(options["format"]):
                time_format = str(options["format"])
        meanings = {}
        for each in (each for each in element.get("enum", ()) if "description" in each):
            value = each["value"] if kind == "string" else normalized(each["value"])
            meanings[str(value)] = _words(each["description"])
        return Field(
            name=str(element["name"]),
            column=str(element.get("physicalName", element["name"])),
            id=element.get("id"),
            type=kind and str(kind),
            physical_type=stored,
            is_required=is_needed or _is(element, "required") or _is(element, "primaryKey"),
            meaning=_words(element.get("description", "")),
            value_meanings=meanings,
            reworded_from=tuple(map(_words, _listed(element, "rewordedFrom"))),
            is_sensitive=_is_sensitive(element),
            timezone=options.get("defaultTimezone"),
            time_format=time_format,
            has_unknown_format=has_format and not time_format,
            is_text=kind not in (None, "string")
            and (stored_kind == "string" if stored_kind else has_format),
            stored_as=stored_as(kind, stored_kind),
            inside=inside,
        )

    def _field_terms(self, field: Field, element: Json, place: KeyPath) -> Iterator[Term]:
        own = (field.column,)
        if field.is_required:
            yield Rule("required", own)
        if field.type:
            yield Rule("type", own, text=field.type)
        with self._errors_at((*place, "logicalTypeOptions", "defaultTimezone")):
            known_zone(field.timezone or "UTC")
        if _is(element, "unique"):
            yield Rule("unique", own)
        with self._errors_at((*place, "enum")):
            if values := listed_values((each["value"] for each in element.get("enum", ())), field):
                yield Rule("allowed_values", own, values)
        with self._errors_at((*place, "logicalTypeOptions")):
            options = list(constraints.option_terms(field, element.get("logicalTypeOptions", {})))
        yield from options
        yield from physical_terms(field, self.servers, options) if field.physical_type else ()
        yield from self._quality(element, place, field, [field])
        for key in (key for key in element if key not in (*_READ, *DESCRIPTIVE_KEYS)):
            yield constraints.unchecked(field.column, key, element[key])
        if "items" in element and "properties" in element:
            yield constraints.unchecked(field.column, "properties", element["properties"])

    def _quality(
        self, element: Json, place: KeyPath, field: Field | None, fields: list[Field]
    ) -> Iterator[Term]:
        for n, rule in enumerate(element.get("quality", ())):
            with self._errors_at((*place, "quality", n)):
                yield from constraints.quality_terms(rule, field, fields, self.api)
        column = field.column if field else None
        for terms in map(constraints.as_text, element.get("relationships", ())):
            yield NotEnforced(column, "relationship", "it involves another table", terms)

    def _with_warnings(self, element: Json, place: KeyPath, found: list[Term]) -> list[Term]:
        """The custom property `warn` lists the kinds of rule that do not block, or is true."""
        kinds, known = _listed(element, "warn"), get_args(RuleKind)
        if len(kinds) == 1 and kinds[0].lower() in BOOLEANS:
            kinds = list(known) if BOOLEANS[kinds[0].lower()] else []
        for kind in (kind for kind in kinds if kind not in known):
            raise self.origin.error((*place, "customProperties"), unknown("rule", kind, known))
        return [
            replace(each, blocks=False) if isinstance(each, Rule) and each.kind in kinds else each
            for each in found
        ]

    @contextmanager
    def _errors_at(self, place: KeyPath) -> Iterator[None]:
        try:
            yield
        except (ValueError, TypeError, OverflowError) as error:
            raise self.origin.error(place, re.sub(r"(?<![.?])$", ".", str(error))) from None


def _is_sensitive(element: Json) -> bool | None:
    """Whether the field, or a part of it, is marked as sensitive. None if nothing says."""
    parts = [*element.get("properties", ()), *element.get("map", {}).values()]
    parts += [element["items"]] if "items" in element else []
    custom = {_snake_case(name or ""): value for name, value in custom_properties(element).items()}
    is_tagged = is_marked(map(_snake_case, element.get("tags", ())), custom)
    if is_tagged or element.get("encryptedName") or any(map(_is_sensitive, parts)):
        return True
    level = element.get("classification", "").strip().lower()
    return None if level in _UNCLASSIFIED else not _PUBLIC.fullmatch(level)


def _snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name)


def _is(element: Json, key: str) -> bool:
    return BOOLEANS[element.get(key, "false").lower()]


def _listed(element: Json, name: str) -> list[str]:
    value = custom_properties(element).get(name) or []
    return list(map(str, value if isinstance(value, list) else [value]))


def _words(text: str) -> str:
    return " ".join(text.split())
