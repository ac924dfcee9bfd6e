from datetime import UTC, datetime, timedelta

import pytest

from drift_watch.contracts.odcs.loading import parse_contract
from drift_watch.contracts.versioning.changes import diff_contracts
from drift_watch_tests.contracts.writing import CHECKOUT, CURRENCY, custom, saved, text
from drift_watch_tests.small_shop import outcome_of

ROWS = "quality: [{metric: rowCount, mustBeBetween: [2, 1000]}]"
FRESH = "slaProperties: [{property: latency, value: 6, unit: h}]"
NESTED = "{name: buyer, logicalType: object, properties: [{name: zip, logicalType: string}]}"
BASE = text(*CHECKOUT, NESTED, table=ROWS, top=FRESH)
AS_A_RULE = "quality: [{metric: invalidValues, arguments: {validValues: [EUR, USD]}, mustBe: 0}]"


@pytest.mark.parametrize(
    ("was", "becomes", "kind"),
    [
        ("", "", "none"),
        ("{value: USD}, {value: EUR}", "{value: EUR}, {value: USD}", "none"),
        ("Without tax.", "'Without   tax.'", "none"),
        ("id: checkout", "id: checkout\ntags: [orders]", "patch"),
        ("enum: [{value: USD}, {value: EUR}]", AS_A_RULE, "patch"),
        ("Without tax.", f"Net of tax., {custom(rewordedFrom='Without tax.')}", "patch"),
        ("name: currency", "name: currency, description: ISO 4217.", "patch"),
        ("required: true", "required: True", "none"),
        ("minimum: 0", "minimum: 0.0", "none"),
        (CURRENCY, f"{CURRENCY}\n      - {{name: refund_reason, logicalType: string}}", "additive"),
        ("minimum: 0", "minimum: 1", "additive"),
        ("minimum: 0", "minimum: 0, maximum: 9", "additive"),
        ("[2, 1000]", "[5, 1000]", "additive"),
        ("value: 6", "value: 2", "additive"),
        (f"      - {CURRENCY}\n", "", "breaking"),
        ("amount_cents", "amount", "breaking"),
        ("name: currency", "name: currency, physicalName: ccy", "breaking"),
        ("integer", "number", "breaking"),
        ("zip, logicalType: string", "zip, logicalType: integer", "breaking"),
        ("required: true, unique", "unique", "breaking"),
        ("name: currency", "name: currency, required: true", "breaking"),
        (CURRENCY, f"{CURRENCY}\n      - {{name: region, required: true}}", "breaking"),
        (
            CURRENCY,
            f"{CURRENCY}\n      - {{name: r, quality: [{{metric: nullValues, mustBe: 0}}]}}",
            "breaking",
        ),
        (", unique: true", "", "breaking"),
        ("unique: true", f"unique: true, {custom(warn='[unique]')}", "breaking"),
        ("unique: true", f"unique: true, {custom(warn='[required]')}", "breaking"),
        ("minimum: 0", "minimum: -1", "breaking"),
        ("[2, 1000]", "[5, 2000]", "breaking"),
        ("value: 6", "value: 12", "breaking"),
        (FRESH, "", "breaking"),
        ("{value: EUR}", "{value: EUR}, {value: JPY}", "breaking"),
        (", {value: EUR}", "", "breaking"),
        (", enum: [{value: USD}, {value: EUR}]", "", "breaking"),
        ("Without tax.", "With tax.", "breaking"),
        ("Without tax.", f"With tax., {custom(rewordedFrom='Net.')}", "breaking"),
        (" description: Without tax.,", "", "breaking"),
    ],
)
def test_the_kind_of_each_change(was, becomes, kind):
    assert was in BASE
    change = diff_contracts(*(parse_contract(t, "c") for t in (BASE, BASE.replace(was, becomes))))
    needed = {"none": "1.2.0", "patch": "1.2.1", "additive": "1.3.0", "breaking": "2.0.0"}[kind]
    assert (change.kind, str(change.required_version)) == (kind, needed), change.changes


@pytest.mark.parametrize(
    ("version", "drops_a_value", "code"),
    [("1.10.0", True, 1), ("2.0.0", True, 0), ("1.10.0", False, 0), ("1.8.0", False, 1)],
)
def test_a_version_that_is_too_low_fails(tmp_path, version, drops_a_value, code):
    old = saved(tmp_path / "old.yaml", CURRENCY, version="1.9.0")
    field = CURRENCY.replace(", {value: EUR}", "") if drops_a_value else CURRENCY
    new = saved(tmp_path / "new.yaml", field, version=version, top="tags: [a]")
    assert outcome_of("contract", "diff", old, new)[0] == code


@pytest.mark.parametrize(
    ("old", "new", "code"),
    [
        ("1.2", "2", 0),
        ("v1", "1.9", 1),
        ("1.2.0", "2.0.0-rc.1+7", 0),
        ("2026-01-05", "2026-03-14", 0),
        ("spring", "spring", 1),
    ],
)
def test_any_version_is_accepted(tmp_path, old, new, code):
    files = (
        saved(tmp_path / "a.yaml", version=old),
        saved(tmp_path / "b.yaml", CURRENCY, version=new),
    )
    assert outcome_of("contract", "diff", *files)[0] == code


def sql(query="select count(*) from {object}", limit="mustBeLessThan: 5"):
    return f"quality: [{{type: sql, query: '{query}', {limit}}}]"


@pytest.mark.parametrize(
    ("was", "becomes", "kind"),
    [
        (
            "enum: [{value: True, description: Paid.}]",
            "enum: [{value: true, description: Paid.}]",
            "none",
        ),
        (
            *(
                f"logicalType: array, logicalTypeOptions: {{uniqueItems: {b}}}"
                for b in ("TRUE", "true")
            ),
            "none",
        ),
        (sql(limit="mustBe: True"), sql(limit="mustBe: true"), "none"),
        (sql(), sql("select  count(*) from {object}"), "none"),
        (sql(), sql(limit="mustBeLessThan: 2"), "additive"),
        (sql(), sql(limit="mustBeLessThan: 9"), "breaking"),
        (sql(), sql("select 0"), "breaking"),
        ("logicalType: string", "logicalType: string, physicalType: varchar(3)", "additive"),
        ("physicalType: varchar(3)", "physicalType: varchar(4)", "breaking"),
        ("physicalType: int", "physicalType: int, logicalTypeOptions: {minimum: 0}", "additive"),
        (
            "logicalType: date",
            "logicalType: date, logicalTypeOptions: {format: dd/MM/yy}",
            "additive",
        ),
        (
            *(
                f"logicalType: date, logicalTypeOptions: {{format: {f}}}"
                for f in ("d/M/y", "M/d/y")
            ),
            "breaking",
        ),
        (
            "logicalType: timestamp",
            "logicalType: timestamp, logicalTypeOptions: {defaultTimezone: Asia/Tokyo}",
            "breaking",
        ),
    ],
)
def test_the_kind_of_each_change_to_a_field(was, becomes, kind):
    old, new = (parse_contract(text(f"{{name: a, {each}}}"), "c") for each in (was, becomes))
    assert diff_contracts(old, new).kind == kind


def test_the_notice_has_dates_and_its_length_is_a_setting(tmp_path):
    def may_ship(*options, old="", new=""):
        files = (
            saved(tmp_path / "old.yaml", top=old),
            saved(tmp_path / "new.yaml", CURRENCY, version="2.0.0", top=new),
        )
        return outcome_of("contract", "diff", *files, *options)[1]["notice"]["may_ship"]

    started, in_30_days = custom(noticeStart="2026-03-14"), datetime.now(UTC) + timedelta(30)
    assert may_ship() == may_ship(old=started, new=started) == f"{in_30_days:%F}"
    assert may_ship(new=started) == "2026-04-13"
    assert may_ship("--notice-days", 7, new=started) == "2026-03-21"
    assert may_ship(old=custom(noticeDays=1), new=started) == "2026-03-15"
    assert may_ship(new=custom(noticeStart="2026-03-14", noticeDays=1)) == "2026-04-13"


def test_a_new_field_that_leaves_freshness_without_its_own_is_breaking():
    times = [f"{{name: {name}, logicalType: timestamp}}" for name in ("placed", "refunded")]
    old, new = (parse_contract(text(*times[:n], top=FRESH), "c") for n in (1, 2))
    assert diff_contracts(old, new).kind == "breaking"
