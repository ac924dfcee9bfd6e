import dataclasses
import enum
import json
import subprocess
import sys
from datetime import date
from decimal import Decimal

import pydantic
import pytest

from drift_watch import DriftWatchError, assert_keeps_contract
from drift_watch.contracts.producer.check import check_sample
from drift_watch_tests.contracts.writing import AMOUNT, CURRENCY, ORDER_ID, saved
from drift_watch_tests.small_shop import outcome_of

EVENT = {"order_id": "007", "amount_cents": 500, "currency": "EUR"}
RENAMED = {"order_id": "007", "amount": 500}


@pytest.fixture
def file(tmp_path):
    return saved(tmp_path / "checkout.yaml")


def git(folder, *words):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
    subprocess.run(["git", *identity, *words], cwd=folder, check=True, capture_output=True)


def test_a_dict_a_model_a_dataclass_and_a_file_are_checked_alike(file, tmp_path):
    Currency = enum.Enum("Currency", {"EURO": "EUR", "YEN": "JPY"})

    class Model(pydantic.BaseModel):
        id: str = pydantic.Field("007", serialization_alias="order_id")
        amount_cents: int = 500
        currency: Currency

    Plain = dataclasses.make_dataclass("Plain", list(EVENT))

    def samples(currency):
        (tmp_path / "e.json").write_text(json.dumps(EVENT | {"currency": currency.value}), "utf-16")
        event = EVENT | {"currency": currency}
        return event, Model(currency=currency), Plain(**event), tmp_path / "e.json"

    for sample in samples(Currency.EURO):
        assert_keeps_contract(sample, file)
    for sample in samples(Currency.YEN):
        with pytest.raises(AssertionError, match="currency: it must be one of 'EUR', 'USD'"):
            assert_keeps_contract(sample, file)


def test_a_rename_fails_unless_the_same_change_raises_the_contract(file, tmp_path):
    (sample := tmp_path / "event.json").write_text(json.dumps(RENAMED))
    git(tmp_path, "init")
    git(tmp_path, "add", ".")
    git(tmp_path, "commit", "-m", "first")

    def check(contract=file):
        return outcome_of("contract", "check", contract, "--sample", sample, "--base", "HEAD")

    code, result = check()
    assert (code, result["change"], result["required_version"]) == (1, "breaking", "2.0.0")
    assert [(v["column"], v["rule"]) for v in result["violations"]] == [
        ("amount_cents", "required"),
        ("amount", "undeclared"),
    ]

    fields = (ORDER_ID, AMOUNT.replace("amount_cents", "amount"), CURRENCY)
    for path in (file, tmp_path / "moved.yaml"):
        code, result = check(saved(path, *fields, version="1.3.0"))
        assert (code, result["violations"], result["required_version"]) == (1, [], "2.0.0")

    code, result = check(saved(file, *fields, version="2.0.0"))
    lines = check_sample(str(file), sample, "HEAD").lines()
    assert code == 0
    assert f"the change may ship on {result['notice']['may_ship']}" in " ".join(lines)
    with pytest.raises(DriftWatchError, match="neither a file nor a git ref"):
        assert_keeps_contract(RENAMED, file, base="origin/nowhere")


@pytest.mark.parametrize(
    ("field", "right", "wrong"),
    [
        ("logicalType: integer", [5, 5.0, Decimal(5)], [True, "5", 5.5, float("nan")]),
        ("logicalType: string", ["007", ""], [7]),
        ("logicalType: boolean, enum: [{value: true}]", [True], [False, 1, "true"]),
        ("required: true", [0, "", False], [None]),
        ("logicalType: number, enum: [{value: 1.0}]", [1, 1.0], [2]),
        ("logicalType: number, logicalTypeOptions: {multipleOf: 0.01}", [19.99], [0.005]),
        ("logicalType: integer, logicalTypeOptions: {format: i8}", [0, -128], [128]),
        ("logicalType: string, logicalTypeOptions: {pattern: '^\\d+$'}", ["1"], ["1\n", "\u0661"]),
        (
            "logicalType: string, logicalTypeOptions: {format: email, maxLength: 6}",
            ["a@b.co"],
            ["a", "ab@c.de"],
        ),
        (
            "logicalType: date, logicalTypeOptions: {exclusiveMinimum: 2026-01-01}",
            [date(2026, 1, 2), "2026-01-01T00:00:01Z"],
            ["2026-01-01", "soon", 20260102],
        ),
        ("logicalType: string, physicalType: varchar(3)", ["abc"], ["abcdefgh"]),
        (
            "logicalType: number, physicalType: 'decimal(4,2)'",
            [99.99, Decimal("0.10")],
            [100, 0.001],
        ),
        ("physicalType: smallint", [-32768], [32768, 1.5, "1"]),
        ("logicalType: date, physicalType: date", ["2026-03-14"], ["2026-03-14T10:00"]),
        (
            "logicalType: date, logicalTypeOptions: {format: dd/MM/yyyy, maximum: 2026-03-31}",
            ["04/03/2026", date(2026, 3, 4)],
            ["03/04/2026", "2026-03-04", "30/02/2026", "4/3/2026"],
        ),
        (
            (
                "logicalType: timestamp,"
                " logicalTypeOptions: {defaultTimezone: Asia/Tokyo, maximum: '2026-03-14T00:00Z'}"
            ),
            ["2026-03-14T09:00", "2026-03-14T00:00Z"],
            ["2026-03-14T09:01", "2026-03-14T08:00Z"],
        ),
        ("enum: [{value: True}]", [True, "true"], [False]),
        (
            "logicalType: array, items: {properties: [{name: sku, required: true}]}",
            [[], [{"sku": 1}]],
            [[{"sku": 1}, {}], [{"sku": 1, "more": 2}], {"sku": 1}],
        ),
    ],
)
def test_each_rule_of_a_row(tmp_path, field, right, wrong):
    file = str(saved(tmp_path / "c.yaml", f"{{name: x, {field}}}"))
    passes = [check_sample(file, {"x": value}).passed for value in (*right, *wrong)]
    assert passes == [True] * len(right) + [False] * len(wrong)


def test_a_sensitive_value_is_not_printed_and_batch_rules_are_not_passed(tmp_path):
    file = saved(tmp_path / "c.yaml", ORDER_ID, CURRENCY.replace("{name", "{tags: [PII], name", 1))
    told = " ".join(check_sample(str(file), {"order_id": "1", "currency": "s3cret"}).lines())
    assert ("s3cret" in told, "Not checked: order_id: unique" in told) == (False, True)


def test_an_unmarked_personal_value_is_not_printed(tmp_path):
    short = "logicalType: string, logicalTypeOptions: {maxLength: 2}"
    file = saved(tmp_path / "c.yaml", *(f"{{name: {n}, {short}}}" for n in ("full_name", "a", "b")))
    event = {"full_name": "Ada Lovelace", "a": "ada@example.org", "b": "long"}
    assert [v.values for v in check_sample(str(file), event).violations] == [
        (),
        ("•••",),
        ("long",),
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"a": 1, "a": 2}', "given twice"),
        ("{\n,", "line 2"),
        ("[]", "an event"),
        ("[" * 9999, "nested"),
    ],
    ids=["twice", "broken", "empty", "deep"],
)
def test_a_bad_sample_is_refused(file, tmp_path, content, message):
    (tmp_path / "e.json").write_text(content)
    with pytest.raises(DriftWatchError, match=message):
        assert_keeps_contract(tmp_path / "e.json", file)


def test_the_producers_path_imports_neither_dagster_nor_great_expectations(file, tmp_path):
    (sample := tmp_path / "e.json").write_text(json.dumps(EVENT))
    command = ["contract", "check", file, "--sample", sample, "--base", file]
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "drift_watch.cli", *command],
        capture_output=True,
        text=True,
        check=True,
    )
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "jsonschema" in imported
    assert not imported & {"dagster", "great_expectations", "pandas", "duckdb", "sqlalchemy"}
