"""The cases here are model-labelled."""

import json

import duckdb
import pytest

from drift_watch import DriftWatchError
from drift_watch.monitoring.detection.detect import evaluate_all
from drift_watch.monitoring.detection.finding import Tuning
from drift_watch.monitoring.meaning.check import review
from drift_watch.monitoring.meaning.reading import claims_in
from drift_watch.warehouse.privacy.policy import Privacy
from drift_watch_tests.monitoring.detection.histories import runs
from drift_watch_tests.small_shop import run_command

AMOUNT = "round(20 + 200 * u * u, 2)"
CENTS = "(2000 + 20000 * u * u)::int"
UUID = "md5(d || '-' || i)::uuid::text"
EMAIL = "'ann.lee' || d || i || '@example.org'"
TIME = "t + to_minutes((480 + 300 * (u + w))::int)"


def pick(*values):
    return f"{list(values)}[1 + i % {len(values)}]"


def some(wrong, right):
    return f"case when i % 3 = 0 then {wrong} else {right} end"


def reviewed(meaning, usual, last, privacy=None):
    history = runs(
        f"case when d = 15 then {last} else {usual} end as x", 16, "600", privacy=privacy
    )
    return review({"x": meaning}, history, evaluate_all(history, Tuning()))


STATUS = pick("paid", "open")
BROKEN = [
    ("allowed_values", "One of paid, open or void.", STATUS, pick("paid", "held"), "`held`"),
    ("allowed_values", "1 = card, 2 = cash", "1 + i % 2", "1 + i % 3", "200 of 600 rows are `3`"),
    ("upper_case", "Carrier, in upper case.", pick("UA", "DL"), pick("UA", "dl"), "`dl`"),
    ("lower_case", "Always lowercase.", STATUS, pick("Paid", "open"), "`Paid`"),
    ("currency_code", "ISO 4217 code.", pick("EUR", "USD"), pick("EUX", "USD"), "`EUX`"),
    ("country_code", "ISO 3166-1 alpha-2.", pick("GB", "NO"), pick("UK", "NO"), "`UK`"),
    ("country_code", "Two-letter ISO country code.", pick("GB"), pick("GBR"), "`GBR`"),
    ("uuid", "A UUID.", UUID, some("i::text", UUID), "characters long"),
    ("email", "The buyer's email address.", EMAIL, some("'ann' || i", EMAIL), "200 of 600"),
    ("at_least", "Never negative.", AMOUNT, some("-5", AMOUNT), "lowest value is -5"),
    ("above", "Must be positive.", AMOUNT, some("0", AMOUNT), "lowest value is 0"),
    ("at_most", "Rating, from 1 to 5.", "1 + i % 5", "1 + i % 10", "highest value is 10"),
    ("share", "Discount, as a fraction of the price.", "u / 2", "u * 50", "2 or more"),
    ("unit", "Price in cents.", CENTS, f"{CENTS} / 100", "fractions"),
    ("unique", "Unique.", "d * 1000 + i", "d * 1000 + i // 2", "300 distinct values in 600"),
    ("never_null", "Never null.", STATUS, some("null", STATUS), "200 of 600 rows are null"),
]
FITTING = [
    ("unit", "Discount in percent.", "u * 50", "u / 2", "as if in shares of 1"),
    ("unit", "Price in euros.", AMOUNT, f"{AMOUNT} * 100", "as if in cents"),
    ("unit", "Price in euros.", AMOUNT, some(f"{AMOUNT} * 100", AMOUNT), "some of its values"),
    ("unit", "Price in cents.", CENTS, f"{CENTS} // 100", "as if in whole units"),
    ("unit", "Wait, in seconds.", CENTS, f"{CENTS} * 1000", "as if in milliseconds"),
    ("unit", "Wait (ms).", CENTS, f"{CENTS} // 1000", "as if in seconds"),
    ("utc", "When it was placed, in UTC.", TIME, f"{TIME} - interval 5 hour", "5 h earlier"),
    ("without_tax", "Total, excl. VAT.", AMOUNT, f"{AMOUNT} * 1.25", "as if tax were added"),
    ("with_tax", "Total, including tax.", AMOUNT, f"{AMOUNT} / 1.25", "as if tax were left out"),
]


@pytest.mark.parametrize(("kind", "meaning", "usual", "last", "figure"), BROKEN + FITTING)
def test_each_kind_of_claim_is_caught_on_the_day_it_breaks(kind, meaning, usual, last, figure):
    result = reviewed(meaning, usual, last)

    [breach] = result.conflicts[-1]
    assert (breach.kind, breach.proved) == (kind, (kind, meaning, usual, last, figure) in BROKEN)
    assert breach.claim in meaning
    assert figure in breach.figure
    assert (any(result.conflicts[:-1]), result.stale) == (False, [])


@pytest.mark.parametrize(
    ("meaning", "usual", "last"),
    [
        ("Total, excluding tax.", AMOUNT, f"{AMOUNT} / 1.25"),
        ("Total, excluding tax.", AMOUNT, f"{AMOUNT} * 2"),
        ("Delay, in minutes.", AMOUNT, f"{AMOUNT} * 8"),
        ("ISO 4217 code.", pick("EUR", "USD"), pick("EUR", "JPY")),
        ("ISO 4217 code, lowercased.", pick("eur", "usd"), pick("eur", "jpy")),
        ("Time, in UTC.", TIME, some("null", TIME)),
        ("A UUID.", UUID, f"upper({UUID})"),
        ("One of 1, 2, 3; 99 if unknown.", "1 + i % 3", some("99", "1")),
        ("One of paid or open (case-insensitive).", STATUS, pick("PAID", "open")),
        ("Rating from 1 to 5, or -1 if not rated.", "1 + i % 5", some("-1", "3")),
        ("Average order value in cents.", CENTS, f"{CENTS} + 0.5"),
        ("Amount in dollars (the source stores it in cents).", CENTS, f"{CENTS} + 0.5"),
        ("Share of voice in percent.", "u", "u * 4"),
    ],
)
def test_drift_that_the_documentation_allows_is_no_conflict(meaning, usual, last):
    result = reviewed(meaning, usual, last)
    assert (any(result.conflicts), result.stale, result.unread) == (False, [], [])


@pytest.mark.parametrize("meaning", ["Total in USD, converted from cents", "In dollars and cents"])
def test_of_two_units_the_columns_own_is_taken(meaning):
    assert [claim.words for claim in claims_in(meaning)] == [("whole units",)]


def test_a_claim_that_the_baseline_never_kept_does_not_count():
    assert not any(reviewed("One of a or b.", "null", pick("x", "y")).conflicts)


def test_what_the_baseline_already_broke_is_stale_and_the_rest_still_counts():
    mixed = pick("EUR", "usd")
    result = reviewed("In upper case. Never null.", mixed, some("null", mixed))
    assert [b.kind for b in result.conflicts[-1]] == ["never_null"]
    assert [(b.claim, b.figure) for b in result.stale] == [
        ("In upper case", "in 2025-09-15, 300 of 600 rows are `usd`")
    ]


@pytest.mark.parametrize(("kind", "meaning", "usual", "last", "figure"), BROKEN)
def test_no_figure_holds_a_value_of_a_sensitive_column(kind, meaning, usual, last, figure):
    result = reviewed(meaning, usual, last, Privacy({"x": True}, b"k"))
    told = " ".join(breach.figure for breach in result.conflicts[-1])
    assert not any(sign in told for sign in ("`", "value is", "such as"))


@pytest.mark.parametrize(
    "meaning",
    [
        "Negative times represent early departures.",
        "Positive for charges, and may be negative.",
        "Not unique: a customer can order twice.",
        "Unique per customer and day.",
        "Not null when the order has shipped.",
        "Never null for paid orders.",
        "Usually upper case.",
        "Local time, not UTC.",
        "Whether the customer has verified their email address.",
        "One of several channels, such as web, app or store.",
        "Can be used to join to weather, or to airports.",
        "Customers with at least 3 orders in the year.",
        "An array of ISO 4217 codes.",
        "Foreign key to the primary key of customers.",
        "Unique identifier of the customer. References customers.",
        "Together with line_number, forms the primary key.",
        "Must be positive; -1 means unknown.",
        "ISO country code; 'ZZ' when unknown.",
        "ISO 4217 currency code, or BTC for crypto payments.",
        "Email address or phone number used to log in.",
        "UUID for web orders, numeric id for till orders.",
        "Share price at close.",
        "Number of approvals required.",
        "Name as typed; downstream models convert it to lowercase.",
        "Previously one of a, b or c. Now free text.",
        "Phone number without country code.",
        "Local time, converted from UTC.",
        "Between 0 and 1 million.",
    ],
)
def test_what_is_hedged_or_about_something_else_is_no_claim(meaning):
    assert claims_in(meaning) == ()


@pytest.mark.parametrize(
    "meaning",
    [
        "Either 'new' or 'in stock'.",
        "Allowed values: new | in stock",
        "Valid values - new, in stock.",
        "Can be `new` (just in) or `in stock`.",
        "One of the following:\n- new: just in\n- in stock: on the shelf\n\nSet by the app.",
        "One of these states:\n\n| state | meaning |\n|---|---|\n| new | a |\n| `in stock` | b |",
    ],
)
def test_allowed_values_as_people_list_them(meaning):
    assert [claim.words for claim in claims_in(meaning)] == [("new", "in stock")]


def test_a_file_is_held_to_the_descriptions_in_a_dbt_file(tmp_path):
    for name, values in (("orders", pick("EUR", "USD")), ("later", pick("eur", "USD"))):
        query = f"select {values} as Currency, -i as n, i as note from range(99) r(i)"
        duckdb.sql(query).write_csv(str(tmp_path / f"{name}.csv"))
    described = {"currency": "ISO 4217.", "n": "Not negative.", "note": "Free text.", "gone": "x"}
    columns = [{"name": name, "description": text} for name, text in described.items()]
    docs = tmp_path / "schema.yml"
    tables = [{"name": "rates", "columns": []}, {"name": "orders", "columns": columns}]
    docs.write_text(json.dumps({"sources": [{"name": "raw", "tables": tables}]}))
    command = ("compare", tmp_path / "orders.csv", tmp_path / "later.csv", "--meanings", docs)

    result = json.loads(run_command(*command, "--json"))

    assert [c["column"] for c in result["conflicts"]] == ["Currency"]
    assert ([s["column"] for s in result["stale"]], result["meaning_not_checked"]) == (
        ["n"],
        ["note"],
    )
    assert "“ISO 4217”, but 50 of 99 rows are eur." in run_command(*command)

    docs.write_text("curency: ISO 4217.")
    with pytest.raises(DriftWatchError, match="Did you mean 'Currency'"):
        run_command(*command)
