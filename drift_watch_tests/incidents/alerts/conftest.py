import pytest

from drift_watch_tests.incidents.alerts.servers import serving


@pytest.fixture
def inbox(monkeypatch):
    with serving(monkeypatch) as inbox:
        yield inbox
