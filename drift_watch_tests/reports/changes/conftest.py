import pytest

from drift_watch_tests.reports.changes.folders import Folders


@pytest.fixture
def folders(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Folders(tmp_path)
