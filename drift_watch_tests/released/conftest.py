import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import duckdb
import pytest

from drift_watch_tests.released.terminal import Terminal

HERE = Path(__file__).parent


@pytest.fixture
def terminal(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("DAGSTER_HOME", raising=False)
    return Terminal()


@pytest.fixture
def old_store(tmp_path):
    """The URL of a store that release 1 wrote, with incidents, batches and a rollout."""
    dump = (HERE.parent / "core/state/fixtures/0001.sql").read_text(encoding="utf-8")
    with closing(sqlite3.connect(tmp_path / "old.db")) as db:
        db.executescript(dump)
    return f"sqlite:///{tmp_path}/old.db"


@pytest.fixture
def project(terminal, tmp_path):
    """The working folder is a copy of `project/`, with its tables."""
    shutil.copytree(HERE / "project", tmp_path, dirs_exist_ok=True)
    with duckdb.connect(tmp_path / "warehouse.duckdb") as db:
        db.execute("create table orders (day date, amount integer, currency text)")
        db.execute("create schema payments")
        for table in ("refunds", "payments.sent_back"):
            db.execute(f"create table {table} (refunded_on date, cents integer)")
