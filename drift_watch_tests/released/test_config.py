"""The config keys of release 1, the values that they allow, and the ways of writing them."""

import pydantic
import pytest

from drift_watch import DriftWatchConfig
from drift_watch_tests.released.pins import (
    assert_kept,
    assert_no_more_required,
    assert_none,
    pinned,
)

PINS = pinned("config")
SCHEMA = DriftWatchConfig.model_json_schema()


def parts_of(schema, path=""):
    """Each part of the JSON Schema, with the path that it describes."""
    if "$ref" in schema:
        schema = SCHEMA["$defs"][schema["$ref"].rpartition("/")[2]]
    yield path, schema
    for option in schema.get("anyOf", ()):
        yield from parts_of(option, path)
    if "items" in schema:
        yield from parts_of(schema["items"], path)
    for key, below in schema.get("properties", {}).items():
        yield from parts_of(below, f"{path}.{key}")
    if isinstance(below := schema.get("additionalProperties"), dict):
        yield from parts_of(below, f"{path}.*")


def listed(keyword):
    """By path, what the schema lists under that keyword."""
    found = {}
    for path, schema in parts_of(SCHEMA):
        if keyword in schema:
            found.setdefault(path or ".", {}).update(dict.fromkeys(schema[keyword]))
    return found


def in_full(by_path, joint="."):
    return [f"{path.rstrip('.')}{joint}{name}" for path in by_path for name in by_path[path]]


def test_the_keys():
    assert_kept("the config", in_full(PINS["keys"]), in_full(listed("properties")))


def test_no_key_has_become_required():
    of_old_sections = {p: keys for p, keys in listed("required").items() if p in PINS["keys"]}

    assert_no_more_required("the config", in_full(PINS["required"]), in_full(of_old_sections))


def test_the_allowed_values():
    assert_kept("the config", in_full(PINS["values"], ": "), in_full(listed("enum"), ": "))


@pytest.mark.parametrize("name", PINS["examples"])
def test_a_config_of_release_1_is_accepted(name):
    try:
        DriftWatchConfig(**PINS["examples"][name])
    except pydantic.ValidationError as error:
        refused = [f"{'.'.join(map(str, e['loc']))} ({e['msg']})" for e in error.errors()]
        assert_none("Refused in the config", refused)
