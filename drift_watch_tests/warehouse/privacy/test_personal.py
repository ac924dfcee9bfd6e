"""Personal columns are recognised unasked, and other columns are left alone."""

import pytest

from drift_watch.warehouse.adapters.duckdb import DuckDBAdapter
from drift_watch.warehouse.privacy.names import category_by_name
from drift_watch.warehouse.privacy.policy import MASK, STRAY, Privacy, shown
from drift_watch.warehouse.privacy.reasons import is_marked
from drift_watch.warehouse.privacy.values import personal_part


def one_of(*values):
    return f"{list(values)}[1 + i % {len(values)}]"


def cards(prefix, length):
    """Each with the check digit that Luhn's test asks for."""
    for n in range(8):
        body = prefix + f"{n * 7919 + 1234567:07}".rjust(length - len(prefix) - 1, "5")
        total = sum(sum(divmod(int(d) * (2 - at % 2), 10)) for at, d in enumerate(body[::-1]))
        yield f"{body}{-total % 10}"


def joined(firsts, seconds):
    return one_of(*(f"{first} {second}" for first in firsts.split() for second in seconds.split()))


PERSONAL = {
    "'person' || i || '@clinic.example'": "email",
    "upper('p' || i || '@a-very-long-name-of-a-clinic-that-is-cut-off-here.example')": "email",
    "if(i % 3 = 0, 'p' || i || '@x.example', 'user' || i)": "email",
    "'+44 7700 9001' || lpad(i::text, 2, '0')": "phone",
    "'(415) 555-01' || lpad(i::text, 2, '0')": "phone",
    "'020 7946 00' || lpad(i::text, 2, '0')": "phone",
    "447700900100 + i": "phone",
    "4111111111110000 + i * 7": "card",
    "(5500000000000004 + i * 1000)::double": "card",
    "'4111-1111-1111-11' || lpad(i::text, 2, '0')": "card",
    "'DE893704004405320130' || lpad(i::text, 2, '0')": "account",
    "'078-05-' || (1000 + i)": "national_id",
    "'AB 12 34 ' || lpad(i::text, 2, '0') || ' C'": "national_id",
    "'203.0.113.' || i": "ip_address",
    "'2001:db8::' || i": "ip_address",
    "date '1950-03-17' + (i * 400)::int": "birth_date",
    "(date '1950-03-17' + (i * 400)::int)::timestamp": "birth_date",
    "strftime(date '1950-03-17' + (i * 400)::int, '%d/%m/%Y')": "birth_date",
    one_of("Jane Doe", "José García", "Tuva Lindqvist"): "person_name",
    one_of("SMITH, JOHN", "NGUYEN, ANH"): "person_name",
    one_of("Maria", "Ahmed", "Yuki", "Tuva"): "person_name",
    one_of(*cards("4", 13)): "card",
    one_of(*cards("36", 14)): "card",
    one_of(*cards("62", 19)): "card",
    f"{one_of(*cards('36', 14))}::bigint": "card",
    f"{one_of(*cards('62', 19))}::bigint": "card",
    "'81.2.69.' || i": "ip_address",
    "(i + 1) || ' Elm Tree Road'": "address",
    "'Hauptstraße ' || i": "address",
    "'JOHN SMITH'": "person_name",
    "if(i = 0, 4111111111111111, i)": "card",
    "'the parcel came late and was left with flat ' || i": "free_text",
    """'{"surname": "x' || i || '"}'""": "person_name",
}
DOUBTFUL = {
    "4155550100 + i": "long_numbers",
    "(2125550100 + i * 123456789)::text": "long_numbers",
    "(2125550100 + i * 123456789)::double": "long_numbers",
    "if(i < 30, i % 3, 4155550100 + i)": "long_numbers",
    "if(i < 30, 'n/a', 'tel:' || (4155550100 + i))": "long_numbers",
    "if(i % 2 = 0, 14155550100, 4915112345600) + i": "long_numbers",
    "78051120 + i * 19876543": "long_numbers",
    "lpad((78051120 + i)::text, 9, '0')": "long_numbers",
    "4222222222200 + i": "long_numbers",
    "(6221260000000000100 + i)::text": "long_numbers",
    "4155550123": "long_numbers",
    joined("Tuva Oyin Eskil Thandi Ruslan", "Oyelaran Virtanen Dlamini Bekov"): "names",
}
KEPT = [
    "1767225600 + i * 86401",
    "(1767225600123 + i * 86400007)::text",
    "20260314100001 + i",
    "round(exp(13 + i / 4))::bigint",
    "2345678901.25 + i * 1000",
    "(21 + i) * 100000000",
    "if(i < 20, 999999999, i)",
    "'14.2.' || i % 9 || '.' || i",
    "'120.0.' || i % 2 || '.0'",
    one_of("10 GB Hard Drive", "64 GB Flash Drive", "2 Port USB Drive", "1 Year Office Suite"),
    joined("Fort Lake San North Port", "Charles Antonio Bergen Arthur Wayne"),
    joined("Wireless Bamboo Compact Vintage Ergonomic", "Mouse Lamp Kettle Tripod Easel"),
]
ORDINARY = [
    one_of("EUR", "USD", "ALL", "LEE"),
    one_of("Credit Card", "Bank Transfer", "Gift Card"),
    one_of("New York", "San Francisco", "Los Angeles", "Chicago", "Salt Lake City", "Jackson"),
    one_of("1.4.2.0", "2.0.0.1"),
    one_of("Chrome/120.0.0.0", "Chrome/121.0.0.0"),
    one_of("react@18.2.0", "left-pad@1.3.0"),
    one_of("2026-03-14 10:00:00+01:00", "12:30:45", "2026-03-14"),
    "'N' || (100 + i) || 'UA'",
    "'ORD-2026-' || (1000 + i)",
    "'112-' || (1234567 + i) || '-7654321'",
    "md5(i::text)::uuid",
    "1767225600000000 + i * 86400000000",
    "4006381333931 + i",
    "i * 19.99",
    "if(i = 0, 447123456789, i * 1000000)",
    "'Jan'",
    one_of("hit", "miss"),
    one_of("paid", "shipped", "returned", "we could not reach the customer"),
    one_of('{"mobile": true}', '{"notes": null}'),
    "if(i % 2 = 0, date '1900-01-01', current_date + i::int)",
    "if(i % 2 = 0, date '1970-01-01', current_date + i::int)",
]


def profile(select, privacy=None):
    """Three rows to each value."""
    with DuckDBAdapter() as engine:
        engine.write(f"create table t as select {select}, n from range(40) a(i), range(3) b(n)")
        return engine.find(("t",)).profile_all(privacy or Privacy(key=b""))


@pytest.fixture(scope="module")
def columns():
    every = [*PERSONAL, *DOUBTFUL, *KEPT, *ORDINARY]
    found = profile(", ".join(f"{value} as c{n}" for n, value in enumerate(every))).columns
    return dict(zip(every, found.values(), strict=False))


@pytest.mark.parametrize("value", PERSONAL)
def test_a_column_is_personal_by_its_values_and_keeps_only_counts_and_shapes(columns, value):
    column = columns[value]
    assert (column.personal.by, column.personal.category) == ("values", PERSONAL[value])
    kept = column.model_dump(exclude_none=True).keys()
    assert kept.isdisjoint({"values", "min", "max", "quantiles", "mean", "mean_time", "std"})
    assert column.most_frequent >= 3


@pytest.mark.parametrize("value", DOUBTFUL)
def test_what_cannot_be_told_from_personal_values_is_not_kept_nor_called_personal(columns, value):
    column = columns[value]
    assert (column.doubt, column.personal) == (DOUBTFUL[value], None)
    figures = filter(None, (column.min, column.max, *(column.quantiles or ())))
    assert column.values is None
    assert all(len(str(int(figure)).rstrip("0")) <= 4 for figure in figures)


def test_a_measure_of_long_numbers_keeps_its_figures_to_four_digits():
    found = profile("4123456789 + i * 10000003 as value, 4155550123 as ref").columns
    many, one = found["value"], found["ref"]
    assert (many.min, many.max, many.mean) == (4_123_000_000, 4_513_000_000, 4_318_456_847.5)
    assert (one.min, one.quantiles[3], one.mean, one.std) == (4_156_000_000,) * 3 + (0,)


@pytest.mark.parametrize("value", KEPT)
def test_times_measures_versions_places_and_products_keep_their_values(columns, value):
    column = columns[value]
    assert sum(column.values.values()) == 120
    assert not column.sensitive
    assert STRAY not in column.values


def test_a_telling_name_settles_the_doubt():
    told = {
        "sku": "'123-456-78' || (10 + i)",
        "product_id": "4155550100 + i",
        "order_id": "4111111111110000 + i * 7",
        "size_bytes": "4155550100 + i * 12345",
        "population": "331449281 + i * 12345",
        **dict.fromkeys(("mrr", "n_events", "avg_deposits"), "331449281 + i * 12345"),
        "amount_cents": "447700900100 + i",
        "app_version": "'10.2.0.' || i",
        "product": "(i + 1) || ' Elm Tree Road'",
        "city": joined("Tuva Oyin Eskil Thandi Ruslan", "Oyelaran Virtanen Dlamini Bekov"),
    }
    found = profile(", ".join(f"{value} as {name}" for name, value in told.items())).columns
    assert [n for n, column in found.items() if column.sensitive or STRAY in column.values] == []


def test_a_telling_name_does_not_excuse_what_is_plainly_personal():
    names = joined("Tuva Oyin Eskil", "Oyelaran Virtanen")
    found = profile(
        f"{one_of(*cards('4', 16))} as order_id, '+44 7700 9001' || (10 + i) as sku,"
        f" {names} as driver"
    ).columns
    kinds = [column.personal.category for column in found.values() if column.personal]
    assert kinds == ["card", "phone", "person_name"]


def test_bare_surnames_are_not_kept_under_a_name_that_can_only_mean_people():
    surnames = one_of("Oyelaran", "Virtanen", "Dlamini", "Bekov", "Haugen")
    found = profile(f"{surnames} as patient, {surnames} as client").columns
    assert (found["patient"].doubt, found["client"].doubt) == ("names", None)


def test_a_stray_long_number_is_hidden_unless_the_name_explains_it():
    column = profile("if(i = 0, '4155550123', 'shop' || i % 8) as source").columns["source"]
    assert (column.sensitive, column.values[STRAY]) == (False, 3)
    assert [shown("4155550123", name) for name in ("ref", "order_id")] == [MASK, "4155550123"]


@pytest.mark.parametrize("value", ORDINARY)
def test_codes_places_and_measures_are_not_personal(columns, value):
    assert columns[value].personal is None


@pytest.mark.parametrize(
    ("names", "category"),
    [
        ("email customer_email E-Mail EMAIL_ADDRESS email2 user.email to_email_raw", "email"),
        ("phone phoneNumber mobile_no TEL home_phone contact_number phone_e164", "phone"),
        ("card_number creditCard cc_num pan", "card"),
        ("iban account_no routing_number", "account"),
        ("ssn national_id passport_no nhs_number drivers_license", "national_id"),
        ("ip client_ip IPAddress", "ip_address"),
        ("dob date_of_birth birthDate patient_dob", "birth_date"),
        ("full_name FirstName surname customer_name username", "person_name"),
        ("street address_line_1 billing_address postcode zip", "address"),
        ("useremail customeremail", "email"),
        ("homephone customer_mobile", "phone"),
        ("birth_year year_of_birth", "birth_date"),
        ("first_nm name_last customer_full_name", "person_name"),
        ("revenue_mobile sales_last_4 product_full_name company_legal_name", None),
        ("password login api_key", "credential"),
        ("comment delivery_notes review_text", "free_text"),
        ("email_domain has_email n_comments phone_type email_sent_at card_type ip_country", None),
        ("order_id tailnum product_name customer_id hotel tip ship company_name", None),
    ],
)
def test_a_name_is_read_by_its_last_words(names, category):
    assert {name: category_by_name(name) for name in names.split()} == dict.fromkeys(
        names.split(), category
    )


def test_a_name_counts_only_where_the_column_can_hold_such_values():
    found = profile("i % 2 = 0 as email, i as mobile, i as comments, 'x' || i % 2 as phone")
    assert [name for name, column in found.columns.items() if column.personal] == ["phone"]


@pytest.mark.parametrize(
    ("name", "value"), [("name", "'x' || i % 2"), ("last", "'x' || i % 2"), ("lat", "42.1 + i")]
)
def test_a_bare_name_is_personal_beside_other_personal_columns(name, value):
    assert profile(f"{value} as {name}, 'y' as email").columns[name].personal
    assert not profile(f"{value} as {name}, 'y' as sku").columns[name].personal


def test_a_long_series_of_days_is_not_taken_for_birthdays():
    assert profile("date '1950-03-17' + (i * 400)::int as date").columns["date"].min == "1950-03-17"


def test_a_stray_personal_value_is_hidden_and_the_others_are_kept():
    column = profile("if(i = 0, 'bob@example.com', 'shop' || i % 8) as source").columns["source"]
    assert (column.personal, column.values[STRAY], column.values["shop1"]) == (None, 3, 15)
    assert "bob" not in column.model_dump_json()


@pytest.mark.parametrize("start", ["", "{"])
def test_a_personal_value_is_found_at_the_end_of_a_very_long_text(start):
    assert personal_part(f"{start}{'a' * 200_000} bob@example.com") == "email"


def test_a_full_name_is_masked_in_whichever_column_it_lands():
    assert [*map(shown, ["MARY SMITH", "PG-13", "Credit Card"])] == [MASK, "PG-13", "Credit Card"]


def test_an_id_keeps_no_values_but_is_not_personal():
    column = profile("'order ' || i || '-' || n as order_id").columns["order_id"]
    assert (column.sensitive, column.personal, column.values) == (True, None, None)


def test_the_config_overrules_recognition_in_any_letter_case():
    column = profile("'a@x.example' as EMAIL", Privacy({"email": False})).columns["EMAIL"]
    assert (column.personal, column.values) == (None, {"a@x.example": 120})


@pytest.mark.parametrize(
    ("tags", "properties", "is_so"),
    [
        (["PII"], {}, True),
        (["classification:confidential"], {}, True),
        ([], {"contains_pii": True}, True),
        ([], {"pii_type": "email"}, True),
        ([], {"sensitivity": "High"}, True),
        ([], {"policy_tags": ["projects/p/taxonomies/1/policyTags/2"]}, True),
        ([], {"masking_policy": "mask_email"}, True),
        (["finance", "non-pii"], {"pii": False, "classification": "public"}, False),
        (["pii_free"], {"pii_reviewed": True, "masking_policy": "", "pii_type": "non-pii"}, False),
        ([], {"policy_tags": [], "masking_policy": None}, False),
    ],
)
def test_the_usual_markings_are_read(tags, properties, is_so):
    assert is_marked(tags, properties) is is_so
