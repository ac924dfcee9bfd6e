"""The names that release 1 gave its users, in `release_1/`. The product may have more, never fewer.

These tests use only what a user can, so that moving or renaming a module leaves them as they are.
A pin changes only together with an upgrade step in docs/changelog.md.
"""

from pathlib import Path

import pytest
import yaml

ADVICE = (
    "Programs written for release 1 rely on this. Restore it, or give an upgrade step in"
    " docs/changelog.md and then change the pin in drift_watch_tests/released/release_1."
)


def pinned(topic):
    file = Path(__file__).with_name("release_1") / f"{topic}.yaml"
    return yaml.safe_load(file.read_text(encoding="utf-8"))


def assert_none(problem, names):
    __tracebackhide__ = True
    if names := sorted(map(str, names)):
        pytest.fail(f"{problem}: {', '.join(names)}.\n{ADVICE}")


def assert_kept(subject, released, present):
    __tracebackhide__ = True
    assert_none(f"Missing from {subject}", set(released) - set(present))


def assert_no_more_required(subject, released, present):
    __tracebackhide__ = True
    assert_none(f"Newly required by {subject}", set(present) - set(released))
