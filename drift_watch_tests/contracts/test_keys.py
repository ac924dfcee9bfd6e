"""No key of the standard's schema that constrains data is ignored without a word."""

import json
from importlib.resources import files

import pytest

from drift_watch.contracts.odcs.schemas import DESCRIPTIVE_KEYS
from drift_watch.contracts.producer.check import not_checked
from drift_watch_tests.contracts.writing import contract

SCHEMA = json.loads(files("open_data_contract_standard").joinpath("schema.json").read_text("utf-8"))
FIELD = SCHEMA["$defs"]["SchemaBaseProperty"]
OF_A_FIELD = {
    "logicalType": "string",
    "physicalType": "geography",
    "required": "true",
    "unique": "true",
    "primaryKey": "true",
    "enum": "[{value: a}]",
    "quality": "[{description: It is right.}]",
    "relationships": "[{to: other.id}]",
    "properties": "[{name: b, unique: true}]",
    "items": "{quality: [{description: It is right.}]}",
    "map": "{key: {logicalType: string}, value: {required: true}}",
}


def options():
    for branch in (each for each in FIELD["allOf"] if "if" in each):
        conditions = branch["if"].get("anyOf", [branch["if"]])
        listed = branch["then"]["properties"].get("logicalTypeOptions", {}).get("properties", {})
        for kind in (each["properties"]["logicalType"]["const"] for each in conditions):
            for key, terms in listed.items():
                of_type = {"boolean": "true", "array": "[b]", "string": "'2026-03-14'"}
                value = terms.get("enum", [of_type.get(terms["type"], "2")])[0]
                yield kind, key, "Asia/Tokyo" if key == "defaultTimezone" else value


def effect(field):
    schema = contract(f"{{name: a, {field}}}").schema()
    return set(schema.rules), set(not_checked(schema)), schema.fields[0].timezone


def test_each_key_of_a_field_is_enforced_or_listed_or_only_describes():
    branches = (each.get("then", {}) for each in FIELD["allOf"])
    parts = (FIELD, SCHEMA["$defs"]["SchemaElement"], *branches)
    keys = {key for part in parts for key in part.get("properties", ())}

    assert keys - {"name", "physicalName", "logicalTypeOptions", *DESCRIPTIVE_KEYS} == {*OF_A_FIELD}
    for key, value in OF_A_FIELD.items():
        assert effect(f"{key}: {value}") != effect("tags: []"), key


@pytest.mark.parametrize(("kind", "key", "value"), list(options()))
def test_each_option_of_each_type_is_enforced_or_listed(kind, key, value):
    needed = {"dimensions": 3} if kind == "vector" else {}

    def with_options(given):
        written = ", ".join(f"{name}: {each}" for name, each in given.items())
        return effect(f"logicalType: {kind}, logicalTypeOptions: {{{written}}}")

    assert with_options(needed | {key: value}) != with_options(needed)


def test_the_keys_of_an_object_are_the_known_ones():
    read = {"properties", "quality", "relationships", "physicalName", "dataGranularityDescription"}
    assert SCHEMA["$defs"]["SchemaObject"]["properties"].keys() - read == {"logicalType", "context"}


@pytest.mark.parametrize(
    ("field", "listed"),
    [
        ("logicalType: string, physicalType: bigint", "a: physicalType"),
        ("logicalType: date, logicalTypeOptions: {format: yyyy-mm-dd}", "a: format"),
        ("logicalType: date, logicalTypeOptions: {format: '%Y-%m-%d'}", "a: format"),
        ("quality: [{metric: nullValues, arguments: {pattern: a}, mustBe: 0}]", "a: pattern"),
        ("quality: [{type: sql, query: select 1, mustBe: 1}]", "a: sql"),
        ("quality: [{type: sql, query: select 1, mustBe: ok}]", "a: a sql rule"),
        ("properties: [{name: b, physicalType: xml}]", "a.b: physicalType"),
        ("items: {unique: true}", "a[]: unique"),
    ],
)
def test_the_producer_is_told_what_was_not_checked(field, listed):
    assert [f"{each.column}: {each.rule}" for each in effect(field)[1]] == [listed]
