"""A writer that comes with no warning finds no lock, and what it changed is not misread."""

import os
import subprocess
import sys
from contextlib import suppress
from unittest.mock import patch

import dagster as dg
import duckdb
import pytest

from drift_watch.monitoring.project import BusyError
from drift_watch.orchestration.context import wrapped_in
from drift_watch.orchestration.reading import duckdb_locking
from drift_watch.orchestration.reading.duckdb_locking import LockedError, open_database
from drift_watch.orchestration.reading.source import AssetSource
from drift_watch.warehouse.adapters.base import Limits

COUNT = "select count(*) as n from orders"
WRITE = "import duckdb, os, sys; db = duckdb.connect(sys.argv[1])\n"
WRITE += "db.sql('insert into orders values (1)')\n"
LOCK = "import fcntl, sys; fcntl.lockf(open(sys.argv[1], 'r+b'), fcntl.LOCK_EX | fcntl.LOCK_NB)"


def succeeds(code, file):
    command = [sys.executable, "-c", code, file]
    return subprocess.run(command, capture_output=True, check=False).returncode == 0


@pytest.fixture
def site(shop):
    shop.sql("create or replace table orders as from range(3)")
    return shop


@pytest.mark.parametrize(
    "ending", ["db.close()", "os._exit(0)"], ids=["checkpoint", "only the log"]
)
def test_a_writer_succeeds_while_we_read_and_our_reading_is_dropped(site, ending):
    with (
        pytest.raises(BusyError),
        open_database(site.database, Limits(), site.instance, None) as db,
    ):
        assert db.fetch(COUNT) == [{"n": 3}]
        [(spill,)] = db.connection.sql("select current_setting('temp_directory')").fetchall()
        is_written = succeeds(WRITE + ending, site.database)

    assert is_written
    assert spill == f"{site.database}.{os.getpid()}.tmp"
    with open_database(site.database, Limits(), site.instance, None) as db:
        assert db.fetch(COUNT) == [{"n": 4}]


def test_a_writer_succeeds_while_the_file_is_still_loading(site):
    connect, written = duckdb.connect, []

    def slowly(*arguments, **named):
        connection = connect(*arguments, **named)
        written.append(succeeds(WRITE + "db.close()", site.database))
        return connection

    with (
        patch.object(duckdb, "connect", slowly),
        pytest.raises(BusyError),
        open_database(site.database, Limits(), site.instance, None) as db,
    ):
        db.fetch(COUNT)
    assert written == [True]


def test_what_is_written_between_two_tables_is_read(site):
    wrapped = wrapped_in(
        site.wrap(dg.Definitions([dg.AssetSpec("orders")]), watch="orders").definitions
    )
    orders = wrapped.project.tables["orders"]
    with AssetSource(wrapped, site.instance, None) as source:
        with source.relation(orders) as relation:
            assert relation.adapter.fetch(COUNT) == [{"n": 3}]
        assert succeeds(WRITE + "db.close()", site.database)
        with source.relation(orders) as relation:
            assert relation.adapter.fetch(COUNT) == [{"n": 4}]


def test_a_writer_in_our_own_process_keeps_its_lock(site, monkeypatch):
    monkeypatch.setattr(duckdb_locking, "LOCK_WAITS", ())
    with duckdb.connect(site.database):
        with suppress(LockedError), open_database(site.database, Limits(), site.instance, None):
            pytest.fail("it was opened")
        assert not succeeds(LOCK, site.database)
    assert succeeds(LOCK, site.database)
