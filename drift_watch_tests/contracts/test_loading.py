import re
from pathlib import Path

import pytest

from drift_watch import DriftWatchError
from drift_watch.contracts.odcs.loading import load_base, load_schema, parse_contract
from drift_watch_tests.contracts.writing import CHECKOUT, contract, custom, saved, text


def rules(*properties, **rest):
    found = contract(*properties, **rest).schema().rules
    return [str(rule) for rule in found if rule.kind not in ("type", "undeclared")]


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("required: true, unique", "requird: true, unique", "line 8: .* Did you mean 'required'"),
        ("minimum", "minimun", "line 9: .*unknown key 'minimun'. Did you mean 'minimum'"),
        ("schema:", "shema:", "line 5: .*Did you mean 'schema'"),
        ("integer", "int", "line 9: .*Did you mean 'integer'"),
        ("unique: true", "unique: maybe", "line 8: .*expected true or false"),
        ("minimum: 0", "minimum: none", "line 9: .*expected a plain number"),
        ("v3.2.0", "v2.2.2", "line 1: apiVersion: only ODCS 3"),
        ("name: currency", "name: order_id", "line 10: .*'order_id' is declared twice"),
        ("unique: true", "quality: [{metric: nullValues}]", "line 8: .*give a comparison"),
        ("unique: true", "quality: [{metric: nullValues, mustbe: 0}]", "Did you mean 'mustBe'"),
        (
            "unique: true",
            "quality: [{metric: invalidValues, arguments: {validValue: [a]}, mustBe: 0}]",
            "line 8: .*Did you mean 'validValues'",
        ),
        ("unique: true", custom(warn="[uniqe]"), "line 8: .*Did you mean 'unique'"),
    ],
)
def test_a_mistake_is_an_error_with_its_line(right, wrong, message):
    with pytest.raises(DriftWatchError, match=message):
        parse_contract(text().replace(right, wrong), "c.yaml")


def test_values_stay_the_text_that_was_written():
    valid = "{metric: invalidValues, arguments: {validValues: [NO, ON, 010, 16:00]}, mustBe: 0}"
    assert rules(f"{{name: no, quality: [{valid}]}}") == ["one of '010', '16:00', 'NO', 'ON'"]


def test_what_cannot_be_enforced_is_listed():
    quality = (
        "[{type: sql, query: select 1, mustBe: 1}, {description: It is true., name: true},"
        " {type: custom, engine: soda, implementation: x}]"
    )
    options = r"{pattern: '\p{L}', format: hostname}"
    field = f"{{name: a, logicalType: string, logicalTypeOptions: {options}, quality: {quality}}}"

    schema = contract(field, top="slaProperties: [{property: latency, value: 1, unit: d}]").schema()

    assert [each.rule for each in schema.not_enforced] == [
        *("pattern", "format", "true", "a custom rule", "freshness")
    ]
    assert {rule.kind for rule in schema.rules} == {"type", "undeclared", "sql"}


def test_the_forms_of_odcs_3_0_are_read():
    field = (
        "{name: n, logicalType: number, logicalTypeOptions: {minimum: 0, exclusiveMinimum: true},"
        " quality: [{rule: validValues, validValues: [1, 2.0]},"
        " {rule: duplicateCount, mustBeLessThan: 1, unit: percent}]}"
    )
    assert rules(field, api="v3.0.2", top="status: active") == [
        "over 0",
        "one of '1', '2'",
        "unique, except in under 1% of rows",
    ]


def test_a_3_0_file_may_have_what_its_own_schema_allows():
    quality = (
        "[{rule: duplicateCount, mustBeGreaterThan: 1, mustBeLessThan: 9, owner: me},"
        " {type: sql, query: select 1}, {rule: rowCount}]"
    )
    top = (
        "status: active\nteam: [{name: Ann, phone: 1}]\ncustomProperties: [{property: a, note: b}]"
    )
    written = f"{{name: n, quality: {quality}}}"

    schema = contract(written, top=top, api="v3.0.1").schema()

    assert str(schema.rules[0]) == "unique, except in over 1 and under 9 rows"
    assert [each.rule for each in schema.not_enforced] == ["owner", "a sql rule", "rowCount"]
    with pytest.raises(DriftWatchError, match="unknown key"):
        contract(written, top=top, api="v3.1.0")
    with pytest.raises(DriftWatchError, match="Did you mean 'required'"):
        contract("{name: n, requird: true}", api="v3.0.1")


@pytest.mark.parametrize(
    ("field", "top", "problem"),
    [
        ("enum: [{value: a}]", "status: a", "line 8.*unknown key 'enum'"),
        ("id: n", "status: a", "unknown key 'id'"),
        ("logicalType: timestamp", "status: a", "unknown value 'timestamp'"),
        ("quality: [{metric: nullValues, mustBe: 0}]", "status: a", "'rule' is a required"),
        ("logicalType: number, logicalTypeOptions: {exclusiveMinimum: 0}", "status: a", "true or"),
        ("", "status: a\nteam: {name: checkout}", "expected a list"),
        ("", "status: a\nservers: [{server: s, type: hive, host: h, database: d}]", "'hive'"),
        ("", "", "'status' is a required"),
    ],
)
def test_a_3_0_file_may_not_have_what_came_later(field, top, problem):
    written = text(f"{{name: n, {field}}}", top=top, api="v3.0.2")

    with pytest.raises(DriftWatchError, match=f"{problem}.*With `apiVersion: v3.2.0` it is valid"):
        parse_contract(written, "c.yaml")

    corrected = parse_contract(written.replace("v3.0.2", "v3.2.0"), "c.yaml")
    assert parse_contract(written, "c.yaml", is_past=True).schemas == corrected.schemas


def test_such_a_file_is_still_the_base_of_its_correction(tmp_path):
    old, new = saved(tmp_path / "old.yaml", api="v3.0.2"), saved(tmp_path / "new.yaml")
    assert load_base(str(old), new).schemas == contract().schemas


@pytest.mark.parametrize(
    ("api", "inside"), [("v3.0.2", [2]), ("v3.1.0", [2]), ("v3.2.0", [1, 2, 3])]
)
def test_the_ends_of_between_follow_the_version_of_the_standard(api, inside):
    def allowed(comparison):
        table = f"quality: [{{rule: rowCount, {comparison}}}]"
        rule = contract("{name: n}", table=table, top="status: a", api=api).schema().rules[-1]
        return [rows for rows in range(5) if rows in rule.within]

    assert allowed("mustBeBetween: [1, 3]") == inside
    assert allowed("mustNotBeBetween: [1, 3]") == [n for n in range(5) if n not in inside]
    assert allowed("mustBeGreaterOrEqualTo: 1, mustBeLessOrEqualTo: 3") == [1, 2, 3]


@pytest.mark.parametrize(
    ("team", "owners"),
    [
        ("{name: checkout, members: [{username: a}]}", ("checkout",)),
        ("{name: checkout, members: [{username: a}, {username: b, role: Owner}]}", ("b",)),
        ("[{username: a, role: owner, dateOut: 2020-01-01}, {username: b}]", ("b",)),
    ],
)
def test_owners(team, owners):
    assert contract(top=f"team: {team}").owners == owners


def test_one_of_several_objects_is_named(tmp_path):
    path = saved(tmp_path / "c.yaml", *CHECKOUT, top="  - {name: refunds, physicalName: rfnd}")
    assert load_schema(f"{path}#refunds")[1].table == load_schema(str(path), "RFND")[1].table
    with pytest.raises(DriftWatchError, match=re.escape(f"Name one: {path}#orders")):
        load_schema(str(path))


def test_deep_nesting_is_read_once():
    field = "{name: leaf, logicalType: string, requird: true}"
    for _ in range(7):
        field = f"{{name: inner, logicalType: object, properties: [{field}]}}"
    with pytest.raises(DriftWatchError, match="Did you mean 'required'"):
        contract(field)


def test_the_manuals_contract_loads():
    manual = (Path(__file__).parents[2] / "docs/contracts.md").read_text()
    [written] = re.findall(r"```odcs\n(.*?)```", manual, re.DOTALL)
    assert parse_contract(written, "manual").owners == ("team:checkout",)
