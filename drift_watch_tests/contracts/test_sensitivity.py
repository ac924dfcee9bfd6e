import pytest

from drift_watch_tests.contracts.writing import contract, custom


@pytest.mark.parametrize(
    ("marking", "is_sensitive"),
    [
        ("classification: PII", True),
        ("classification: Highly Restricted", True),
        ("classification: public", False),
        ("classification: non-PII", False),
        ("classification: internal", None),
        ("classification: public, tags: [pii]", True),
        ("tags: ['gdpr:personal_data']", True),
        ("tags: [finance, non-pii]", None),
        (custom(containsPII="true"), True),
        (custom(pii="email"), True),
        (custom(pii="false"), None),
        (custom(dataClassification="confidential"), True),
        ("encryptedName: a_encrypted", True),
        ("classification: public, properties: [{name: ssn, tags: [pii]}]", True),
        ("logicalType: array, items: {classification: personal}", True),
        ("logicalType: map, map: {key: {tags: [pii]}, value: {}}", True),
        ("properties: [{name: n}]", None),
    ],
)
def test_the_usual_markings_are_read(marking, is_sensitive):
    assert contract(f"{{name: a, {marking}}}").schema().fields[0].is_sensitive is is_sensitive
