"""What release 1 lets a program install and import."""

import inspect
import tomllib
from importlib.util import find_spec
from pathlib import Path

import pytest

import drift_watch
from drift_watch_tests.released.pins import (
    assert_kept,
    assert_no_more_required,
    assert_none,
    pinned,
)

PINS = pinned("python")


def test_the_imports():
    present = [name for name in drift_watch.__all__ if hasattr(drift_watch, name)]

    assert_kept("drift_watch", [*PINS["callables"], *PINS["classes"]], present)
    assert issubclass(drift_watch.DriftWatchError, Exception)


@pytest.mark.parametrize("name", PINS["callables"])
def test_the_parameters(name):
    pin = PINS["callables"][name]
    parameters = inspect.signature(getattr(drift_watch, name)).parameters.values()
    named = [p for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)]
    positional = [p.name for p in named if p.kind is p.POSITIONAL_OR_KEYWORD]

    def by_place(names):
        return [f"{name} as parameter {place}" for place, name in enumerate(names, start=1)]

    assert_kept(name, by_place(pin["positional"]), by_place(positional))
    assert_kept(name, pin.get("keywords", ()), [p.name for p in named])
    assert_no_more_required(name, pin["required"], [p.name for p in named if p.default is p.empty])


def test_the_attributes_of_staging():
    staging = drift_watch.Staging("quarantine", "batch")

    assert_kept("Staging", PINS["staging_attributes"], dir(staging))
    staging.contract_version = "2.0.0"
    assert (staging.table, staging.contract_version) == ("quarantine.batch", "2.0.0")


def test_the_script_and_the_extras():
    file = Path(drift_watch.__file__).parents[1] / "pyproject.toml"
    project = tomllib.loads(file.read_text(encoding="utf-8"))["project"]

    assert_kept("the scripts", PINS["scripts"], project["scripts"])
    assert_kept("the extras", PINS["extras"], project["optional-dependencies"])


def test_the_modules_of_the_examples():
    def exists(module):
        try:
            return find_spec(module) is not None
        except ModuleNotFoundError:  # its package is gone too
            return False

    assert_none("Modules that are gone", [name for name in PINS["modules"] if not exists(name)])
