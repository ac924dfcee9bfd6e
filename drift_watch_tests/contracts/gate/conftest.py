import pytest

from drift_watch_tests.contracts.gate.checkout import Checkout


@pytest.fixture
def checkout(tmp_path):
    with Checkout(tmp_path) as project:
        yield project
