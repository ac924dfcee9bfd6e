import pytest

from drift_watch_tests.incidents.decisions.models.provider import serving


@pytest.fixture
def provider(monkeypatch):
    with serving(monkeypatch) as server:
        yield server
