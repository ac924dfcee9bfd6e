"""What a sample of whole rows must not leave in a profile."""

import pytest

from drift_watch.warehouse.privacy.policy import Privacy
from drift_watch_tests.monitoring.detection.histories import runs

NAME = "['Alice Moreau', 'Bob Tanaka', 'Carla Diaz', 'Derek Olsen'][1 + i % 4]"
EMAIL = "'a' || i || '@gmail.com'"


def stored(columns, privacy=None):
    return runs(columns, 5, "40", privacy=privacy)[-1].profile


@pytest.mark.parametrize(
    ("columns", "personal"),
    [
        (f"json_object({NAME}, i)::varchar as scores", "Alice"),
        (f"{{'shares': map([{NAME}], [i])}} as payload", "Alice"),
        ("map(['amoreau', 'btanaka'], [i, i]) as hours_by_employee", "amoreau"),
        (f"{{'customer': {{'name': {NAME}}}}} as payload", "Alice"),
        (f"{{'latitude': 51.50123 + i / 1e3, 'email': {EMAIL}}} as payload", "51.50"),
    ],
)
def test_personal_keys_and_values_of_objects_are_not_stored(columns, personal):
    assert personal not in stored(columns).model_dump_json()


def test_the_other_fields_of_such_an_object_are_kept():
    profile = stored(f"{{'amount': i, 'tags': [i], 'shares': map([{NAME}], [i])}} as payload")
    assert list(profile.columns["payload"].fields) == ["amount", "tags.length"]


def test_a_field_that_is_marked_later_takes_its_column_with_it():
    profile = stored("json_object('who', ['ann', 'bob'][1 + i % 2])::varchar as payload")
    [hidden] = Privacy({"payload.who": True}).protected([profile])
    assert "ann" in profile.model_dump_json()
    assert "ann" not in hidden.model_dump_json()


@pytest.mark.parametrize(("key", "is_kept"), [("patient_id", False), ("store_id", True)])
def test_figures_are_not_stored_beside_the_ids_of_people(key, is_kept):
    assert bool(stored(f"1000 + i as {key}, 70 + u as level").entities) == is_kept
    assert bool(stored(f"1000 + i % 4 as {key}, 70 + u as level").segments) == is_kept


def test_a_table_of_people_keeps_no_rows_unless_its_key_is_marked_as_harmless():
    columns = f"1000 + i as id, {EMAIL} as email, 70 + u as level"
    assert stored(columns).entities is None
    assert stored(columns, Privacy({"id": False})).entities.by == ("id",)


def test_numbers_that_may_be_personal_have_no_sketch():
    column = stored("2025550100 + 7 * i as ref").columns["ref"]
    assert (column.doubt, column.sketch) == ("long_numbers", None)
