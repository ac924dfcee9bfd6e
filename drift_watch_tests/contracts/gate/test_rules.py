import json
import logging
from datetime import UTC, date, datetime

import pandas as pd
import pytest

from drift_watch.contracts.gate import frames
from drift_watch.contracts.gate.validation.audit import AuditSubject, audit, validator_type
from drift_watch.warehouse.adapters.duckdb import DuckDBAdapter
from drift_watch_tests.contracts.gate.test_on_every_engine import broken, sql_rule
from drift_watch_tests.contracts.writing import contract, saved
from drift_watch_tests.small_shop import outcome_of


def of_frame(columns, *fields, table="", top="", **subject):
    frame = pd.DataFrame(columns)
    schema = contract(*(f"{{{field}}}" for field in fields), table=table, top=top).schema()
    with DuckDBAdapter() as engine:
        rows = frames.registered(engine, frame)
        return audit(
            AuditSubject(rows, "frame", not_text=frames.not_text(frame), **subject), schema
        )


@pytest.mark.parametrize(
    ("kind", "values", "rows"),
    [
        ("integer", [1, 2, None, "x"], 1),
        ("integer", [1, 2, "3"], 1),
        ("integer", ["1", "2", "x"], 1),
        ("integer", ["1", "2", "3"], 3),
        ("number", [1.5, 2, "x"], 1),
        ("boolean", [True, False, "x"], 1),
        ("date", [date(2026, 3, 14), date(2026, 3, 15), "soon"], 1),
        ("string", ["a", "b", 7], 1),
    ],
)
def test_one_bad_value_in_a_frame_is_one_violation(kind, values, rows):
    report = of_frame({"a": values}, f"name: a, logicalType: {kind}, unique: true")
    assert broken(report) == [("a", "type", rows)]


def test_other_rules_still_see_the_good_values_beside_a_bad_one():
    rule = sql_rule("select count(*) from {object} where a > 5")
    field = f"name: a, logicalType: integer, logicalTypeOptions: {{minimum: 0}}, quality: [{rule}]"
    report = of_frame({"a": [1, -1, "x"]}, field)
    assert [(v.rule, v.rows, v.values) for v in report.violations] == [
        ("type", 1, ("x",)),
        ("range", 1, ("-1",)),
    ]


def test_a_sql_rule_gives_no_personal_value_and_a_frame_has_no_other_tables():
    queries = (
        "select max(pin) from {object}",
        "select max(email::int) from {object}",
        "select count(*) from users",
    )
    report = of_frame(
        {"pin": [7391], "email": ["s3cret"]},
        *(f"name: {name}, tags: [pii]" for name in ("pin", "email")),
        table=f"quality: [{', '.join(map(sql_rule, queries))}]",
    )
    assert len(report.violations) == 2
    assert not any(value in str(report.violations) for value in ("7391", "7,391", "s3cret"))
    assert report.not_enforced[-1].reason == "it reads users, and only the batch is available"


def test_a_count_on_an_open_end_says_what_was_asked():
    quality = "quality: [{metric: duplicateValues, mustBeGreaterThan: 0, mustBeLessThan: 5}]"
    [violation] = of_frame({"a": [1, 2]}, f"name: a, {quality}").violations
    assert violation.message.endswith("requires that number to be over 0 and under 5 rows.")


def test_freshness_reads_text_in_its_format_and_zone():
    options = "{format: dd.MM.yyyy HH:mm, defaultTimezone: Asia/Tokyo}"

    def run(hour):
        return of_frame(
            {"at": ["14.03.2026 09:00"]},
            f"name: at, logicalType: timestamp, logicalTypeOptions: {options}",
            top="slaProperties: [{property: latency, value: 2, unit: h}]",
            as_of=datetime(2026, 3, 14, hour, tzinfo=UTC),
        ).passed

    assert (run(2), run(3)) == (True, False)


def test_freshness_of_times_that_cannot_be_read_is_not_enforced():
    report = of_frame(
        {"at": ["14.03.2026"]},
        "name: at, logicalType: date, logicalTypeOptions: {format: '%d.%m.%Y'}",
        top="slaProperties: [{property: latency, value: 2, unit: h}]",
    )
    assert report.passed
    assert [each.rule for each in report.not_enforced] == ["format", "freshness"]


@pytest.mark.parametrize(
    ("field", "values", "rules"),
    [
        ("logicalType: integer, physicalType: varchar(3)", ["12", "0012", "x"], ["type", "length"]),
        ("logicalType: boolean, physicalType: smallint", [0, 1], []),
        ("logicalType: date, logicalTypeOptions: {format: '%d/%m/%Y'}", ["04/03/2026"], []),
    ],
)
def test_events_and_files_may_have_such_values_too(tmp_path, field, values, rules):
    path, frame = saved(tmp_path / "c.yaml", f"{{name: a, {field}}}"), pd.DataFrame({"a": values})
    frame.to_csv(tmp_path / "b.csv", index=False)
    frame.to_json(tmp_path / "b.jsonl", orient="records", lines=True)

    for command in (
        ["gate", path, tmp_path / "b.csv"],
        ["gate", path, tmp_path / "b.jsonl"],
        ["check", path, "--sample", tmp_path / "b.jsonl"],
    ):
        violations = outcome_of("contract", *command)[1]["violations"]
        assert {each["rule"] for each in violations} == set(rules)


@pytest.mark.parametrize(
    ("options", "right", "wrong", "rule"),
    [
        ("format: dd/MM/yyyy", "04/03/2026", "2026-03-04", "format"),
        ("format: dd/MM/yyyy, maximum: 31/03/2026", "04/03/2026", "03/04/2026", "range"),
        (
            "defaultTimezone: Asia/Tokyo, maximum: '2026-03-14T00:00:00Z'",
            "2026-03-14 09:00:00",
            "2026-03-14T08:00:00Z",
            "range",
        ),
    ],
)
def test_a_files_times_are_read_as_the_contract_says(tmp_path, options, right, wrong, rule):
    file = saved(
        tmp_path / "c.yaml",
        f"{{name: at, logicalType: timestamp, logicalTypeOptions: {{{options}}}}}",
    )
    for name, rows in {
        "b.csv": f"at\n{right}\n{right}\n{wrong}\n",
        "b.jsonl": "\n".join(json.dumps({"at": at}) for at in (right, right, wrong)),
    }.items():
        (tmp_path / name).write_text(rows)
        found = outcome_of("contract", "gate", file, tmp_path / name)[1]["violations"]
        assert [(v["rule"], v["rows"]) for v in found] == [(rule, 1)], name


def test_a_users_suite_on_a_frame_leaves_their_context_alone():
    validator_type()
    import great_expectations as gx
    from great_expectations.data_context import project_manager

    theirs, expect = gx.get_context(mode="ephemeral"), gx.expectations
    level = logging.getLogger("great_expectations").level
    suite = gx.ExpectationSuite(
        "own",
        [
            expect.ExpectColumnValuesToBeOfType(column="n", type_="BIGINT"),
            expect.ExpectColumnValuesToBeOfType(column="n", type_="int64"),
            expect.ExpectColumnValuesToBeOfType(column="at", type_="TIMESTAMP"),
            expect.ExpectColumnValuesToBeBetween(column="at", min_value=date(2026, 3, 14)),
            expect.ExpectColumnValuesToBeOfType(column="n", type_="VARCHAR"),
            expect.ExpectColumnValuesToMatchLikePattern(column="code", like_pattern="A_%"),
            expect.ExpectColumnMeanToBeBetween(column="n", max_value={"$PARAMETER": "most"}),
            expect.ExpectColumnValuesToBeBetween(column="code", min_value=1),
        ],
        suite_parameters={"most": 1},
    )
    columns = {"n": [1, 2], "code": ["AB", "A"], "at": pd.to_datetime(["2026-03-14"] * 2)}

    report = of_frame(columns, "name: n", "name: code", "name: at", suite=suite)

    assert [(v.rows, v.values) for v in report.violations] == [
        (0, ("BIGINT",)),
        (1, ("A",)),
        (0, ("1.5",)),
        (0, ()),
    ]
    assert "of the same type" in report.violations[-1].message
    assert project_manager._project is theirs
    assert logging.getLogger("great_expectations").level == level


@pytest.mark.parametrize(
    ("terms", "values", "sentence"),
    [
        ("required: true", ["x", None], "1 row is null."),
        ("unique: true", ["x", "x"], "2 rows have the same value as another row."),
        ("logicalType: integer", [1, "x"], "1 row is not of type integer."),
        ("enum: [{value: x}]", ["y", "z"], "2 rows are not one of 'x'."),
        ("quality: [{metric: nullValues, mustBe: 0}]", ["x", None, None], "2 rows are null."),
        (
            "quality: [{metric: missingValues, mustBe: 0}]",
            ["x", ""],
            "1 row has a missing value ('', null).",
        ),
        (
            "quality: [{metric: nullValues, mustBeLessOrEqualTo: 1}]",
            ["x", None, None],
            "2 rows are null. The contract allows this in at most 1 row.",
        ),
        (
            "quality: [{metric: nullValues, mustBeLessThan: 5, unit: percent}]",
            ["x", None],
            "1 row is null. The contract allows this in under 5% of rows.",
        ),
        (
            "quality: [{metric: nullValues, mustNotBe: 0}]",
            ["x"],
            "0 rows are null. The contract requires that number to be other than 0 rows.",
        ),
        (
            "logicalType: integer, logicalTypeOptions: {minimum: 0}",
            [-1],
            "1 row is out of range: values must be at least 0.",
        ),
        (
            "logicalType: date, logicalTypeOptions: {minimum: '2026-01-01'}",
            [date(2025, 1, 1)],
            "1 row is out of range: values must be no earlier than 2026-01-01.",
        ),
        (
            "logicalType: integer, logicalTypeOptions: {multipleOf: 5}",
            [1, 2],
            "2 rows are not a multiple of 5.",
        ),
        (
            "logicalType: string, logicalTypeOptions: {maxLength: 1}",
            ["xy"],
            "1 row has the wrong length: values must be at most 1 character long.",
        ),
        (
            "logicalType: string, logicalTypeOptions: {pattern: '^x$'}",
            ["y"],
            "1 row does not match the pattern ^x$.",
        ),
    ],
)
def test_a_violation_reads_as_a_sentence(terms, values, sentence):
    [violation] = of_frame({"a": values}, f"name: a, {terms}").violations
    assert violation.message.partition(" The column's type")[0] == sentence


def test_a_row_count_violation_gives_the_count_and_the_limit():
    table = "quality: [{metric: rowCount, mustBeGreaterOrEqualTo: 2}]"
    [violation] = of_frame({"a": [1]}, "name: a", table=table).violations
    assert violation.message == "the batch has 1 row, but must have at least 2 rows."
