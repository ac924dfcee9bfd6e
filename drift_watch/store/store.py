"""Transactions on the store, each within one deployment."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from sqlalchemy import URL, Connection, Engine, NullPool, create_engine, event, make_url
from sqlalchemy.exc import ArgumentError, DBAPIError

from drift_watch.errors import DriftWatchError, describe
from drift_watch.store import tables
from drift_watch.store.upgrade import stored_format, upgrade

_LOCK_WAIT_SECONDS = 60


@dataclass(frozen=True)
class Transaction:
    connection: Connection
    deployment: str


class Store:
    """Nothing is opened until the first transaction, so a broken store cannot fail a load."""

    def __init__(self, url: str, deployment: str) -> None:
        self._url_text = url
        self.deployment = deployment

    def read(self) -> AbstractContextManager[Transaction]:
        return self._transaction(writing=False)

    @contextmanager
    def write(self) -> Iterator[Transaction]:
        """Writers of one deployment take turns, so what one reads stays true until it commits."""
        with self._transaction(writing=True) as tx:
            counter = tables.deployments
            bump = counter.update().values(revision=counter.c.revision + 1)
            bump = bump.where(counter.c.deployment == self.deployment)
            if not tx.connection.execute(bump).rowcount:
                tx.connection.execute(
                    counter.insert().values(deployment=self.deployment, revision=1)
                )
            yield tx

    @property
    def file(self) -> Path | None:
        """Where the store is, if it is a SQLite file."""
        is_file = self._url.get_backend_name() == "sqlite" and self._url.database
        return Path(self._url.database or "") if is_file else None

    @contextmanager
    def _transaction(self, *, writing: bool) -> Iterator[Transaction]:
        try:
            with self._engine.execution_options(writing=writing).begin() as connection:
                yield Transaction(connection, self.deployment)
        except DBAPIError as error:
            raise self._unusable(error.orig or error) from None

    @cached_property
    def _url(self) -> URL:
        try:
            return make_url(self._url_text)
        except (ArgumentError, ValueError):  # their messages can repeat a password
            raise DriftWatchError(
                "The store is not a SQLAlchemy URL. Write it like sqlite:///drift_watch.db."
            ) from None

    @cached_property
    def _engine(self) -> Engine:
        try:
            engine = create_engine(self._url, poolclass=NullPool, hide_parameters=True)
            if self.file:
                self.file.parent.mkdir(parents=True, exist_ok=True)
        except (ArgumentError, ImportError, OSError) as error:
            raise self._unusable(error) from None
        if engine.dialect.name == "sqlite":
            event.listen(engine, "connect", _prepare_sqlite)
            event.listen(engine, "begin", _begin_sqlite)
        with engine.begin() as connection:
            is_current = stored_format(connection) == tables.FORMAT
        if not is_current:
            with engine.execution_options(writing=True).begin() as connection:
                upgrade(connection)
        return engine

    def _unusable(self, error: BaseException) -> DriftWatchError:
        where = self._url.set(query={}).render_as_string(hide_password=True)
        return DriftWatchError(f"The store at {where} cannot be used. {describe(error)}")


def _prepare_sqlite(connection: sqlite3.Connection, _record: object) -> None:
    connection.isolation_level = None  # transactions are begun in _begin_sqlite
    connection.execute(f"pragma busy_timeout = {_LOCK_WAIT_SECONDS * 1000}")
    deadline = time.monotonic() + _LOCK_WAIT_SECONDS
    while True:
        try:
            connection.execute("pragma journal_mode = wal")
            return
        except sqlite3.OperationalError as error:  # the switch to WAL ignores busy_timeout
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.05)


def _begin_sqlite(connection: Connection) -> None:
    # A plain BEGIN that later writes fails at once if another writer got there first.
    writing = connection.get_execution_options().get("writing")
    connection.exec_driver_sql("BEGIN IMMEDIATE" if writing else "BEGIN")
