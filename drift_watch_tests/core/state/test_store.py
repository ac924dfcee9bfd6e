import subprocess
import sys

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import text

from drift_watch.core.errors import DriftWatchError
from drift_watch.core.state import tables, tasks
from drift_watch.core.state.store import Store, stored_format

WRITER = """
import sys
from drift_watch.core.state import tasks
from drift_watch.core.state.store import Store
for _ in range(25):
    with Store(sys.argv[1], "default").write() as tx:
        count = len(tasks.find(tx, "profile"))
        tasks.enqueue(tx, tasks.Task(kind="profile", asset=str(count)))
"""


@pytest.fixture
def url(store_url):
    return store_url


def test_the_migrations_give_exactly_the_declared_tables(url):
    with Store(url, "default").read() as tx:
        assert compare_metadata(MigrationContext.configure(tx.connection), tables.metadata) == []
        assert stored_format(tx.connection) == tables.FORMAT


def test_every_record_carries_its_deployment_and_sees_no_other(url):
    assert all(
        "deployment" in table.primary_key.columns for table in tables.metadata.tables.values()
    )
    with Store(url, "production").write() as tx:
        tasks.enqueue(tx, tasks.Task(kind="profile", asset="orders"))
    with Store(url, "branch").read() as tx:
        assert tasks.find(tx, "profile") == []


def test_processes_that_create_and_write_it_at_once_lose_nothing(url):
    writers = [subprocess.Popen([sys.executable, "-c", WRITER, url]) for _ in range(4)]

    assert [writer.wait() for writer in writers] == [0] * 4
    with Store(url, "default").read() as tx:
        assert sorted(int(task.asset) for task in tasks.find(tx, "profile")) == list(range(100))


def test_a_store_of_an_unknown_format_is_refused(url):
    with (already_open := Store(url, "default")).write() as tx:
        tx.connection.execute(text("update alembic_version set version_num = '9999'"))
    with pytest.raises(DriftWatchError, match="Upgrade drift-watch"), already_open.write():
        pass
    with pytest.raises(DriftWatchError, match="Upgrade drift-watch"), Store(url, "default").read():
        pass


@pytest.mark.parametrize("password", ["hun@ter2", "hun/ter2"])
def test_a_password_that_breaks_its_url_is_refused_unseen(password):
    store = Store(f"postgresql://user:{password}@127.0.0.1/db", "default")
    with pytest.raises(DriftWatchError, match="write @ as %40") as refusal, store.read():
        pass
    assert "ter2" not in str(refusal.value)
