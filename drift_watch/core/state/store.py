"""Open the store, migrate it if need be, and give transactions within one deployment."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Concatenate, ParamSpec, TypeVar

import sqlalchemy as sa
from sqlalchemy.exc import ArgumentError, DBAPIError
from tenacity import retry, retry_if_exception, stop_after_delay, wait_fixed

from drift_watch.core.errors import DriftWatchError, describe, missing_extra, refuse_stray_at_sign
from drift_watch.core.state.tables import FORMAT, deployments

P = ParamSpec("P")
T = TypeVar("T")
InTransaction = Callable[Concatenate["Transaction", P], T]
_LOCK_WAIT_SECONDS = 60
_SCHEMA = "drift_watch"
_VERSION = sa.text("select version_num from alembic_version")


@dataclass(frozen=True)
class Transaction:
    """An open transaction on the store, within one deployment."""

    connection: sa.Connection
    deployment: str
    production: str | None = None  # of a branch deployment: the one whose history it may read


def revision_of(tx: Transaction) -> int:
    """A number that goes up with each write to the deployment."""
    query = sa.select(deployments.c.revision).where(deployments.c.deployment == tx.deployment)
    return tx.connection.scalar(query) or 0


class Store:
    """The state database. It opens at the first transaction, so it cannot fail a code load."""

    def __init__(self, url: str, deployment: str, production: str | None = None) -> None:
        self.production = production
        self._url_text = url
        self.deployment = deployment

    def of_production(self) -> "Store":
        """The same store, for the deployment of which this one is a branch."""
        return Store(self._url_text, self.production) if self.production else self

    def read(self) -> AbstractContextManager[Transaction]:
        return self._transaction(writing=False)

    @contextmanager
    def write(self) -> Iterator[Transaction]:
        """Begin a write. A deployment's writers take turns, so what one reads stays true."""
        with self._transaction(writing=True) as tx:
            _take_turns(tx.connection, self.deployment)
            # In a rolling deployment, a newer version may have migrated the store meanwhile.
            if (found := tx.connection.scalar(_VERSION)) != FORMAT:
                raise _too_new(found)
            counter = deployments
            bump = counter.update().values(revision=counter.c.revision + 1)
            bump = bump.where(counter.c.deployment == self.deployment)
            if not tx.connection.execute(bump).rowcount:
                tx.connection.execute(counter.insert().values(deployment=tx.deployment, revision=1))
            yield tx

    def fetch(self, query: InTransaction[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """Call `query(tx, ...)` in a read of its own."""
        with self.read() as tx:
            return query(tx, *args, **kwargs)

    def commit(self, change: InTransaction[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """Call `change(tx, ...)` in a write of its own."""
        with self.write() as tx:
            return change(tx, *args, **kwargs)

    def erase_deleted(self) -> None:
        """Rewrite a SQLite store's files, which keep deleted text. Postgres has autovacuum."""
        if self.file:
            with closing(self._engine.raw_connection()) as connection:
                connection.cursor().executescript("vacuum; pragma wal_checkpoint(truncate)")

    @property
    def file(self) -> Path | None:
        """Where the store is, if it is a SQLite file."""
        is_file = self._url.get_backend_name() == "sqlite" and self._url.database
        return Path(self._url.database or "") if is_file else None

    @contextmanager
    def _transaction(self, *, writing: bool) -> Iterator[Transaction]:
        try:
            with self._engine.execution_options(writing=writing).begin() as connection:
                yield Transaction(connection, self.deployment, self.production)
        except DBAPIError as error:
            raise self._unusable(error.orig or error) from None

    @cached_property
    def _url(self) -> sa.URL:
        refuse_stray_at_sign(self._url_text, "the store")
        try:
            url = sa.make_url(self._url_text)
        except (ArgumentError, ValueError):  # their messages can repeat a password
            problem = "The store is not a SQLAlchemy URL. Write it like sqlite:///drift_watch.db."
            raise DriftWatchError(problem) from None
        if url.drivername not in ("postgres", "postgresql"):
            return url
        if (driver := next(filter(find_spec, ("psycopg", "psycopg2")), None)) is None:
            raise missing_extra("postgres")
        query = {"connect_timeout": "10", **url.query}
        return url.set(drivername=f"postgresql+{driver}", query=query)

    @cached_property
    def _engine(self) -> sa.Engine:
        try:
            engine = sa.create_engine(self._url, poolclass=sa.NullPool, hide_parameters=True)
            if self.file:
                self.file.parent.mkdir(parents=True, exist_ok=True)
        except (ArgumentError, ImportError, OSError) as error:
            raise self._unusable(error) from None
        kind = engine.dialect.name
        if kind == "sqlite":
            sa.event.listen(engine, "connect", _prepare_sqlite)
            sa.event.listen(engine, "begin", _begin_sqlite)
        elif kind == "postgresql":
            sa.event.listen(engine, "begin", _begin_postgres)
        else:
            raise DriftWatchError(f"The store must be SQLite or Postgres, not {kind}.")
        with engine.begin() as connection:
            found = stored_format(connection)
        if found not in (None, FORMAT) and self.production:
            raise DriftWatchError(
                f"The store has format {found!r}, and this branch needs {FORMAT!r}. A branch"
                " does not change production's store. Upgrade production first, or give the"
                " branch its own store."
            )
        if found != FORMAT:
            with engine.execution_options(writing=True).begin() as connection:
                _take_turns(connection, "")
                if kind == "postgresql" and not sa.inspect(connection).has_schema(_SCHEMA):
                    connection.exec_driver_sql(f"create schema {_SCHEMA}")
                upgrade(connection)
        return engine

    def _unusable(self, error: BaseException) -> DriftWatchError:
        where = self._url.set(query={}).render_as_string(hide_password=True)
        return DriftWatchError(f"The store at {where} cannot be used. {describe(error)}")


def _take_turns(connection: sa.Connection, deployment: str) -> None:
    """Lock out other writers until the transaction ends. SQLite's BEGIN IMMEDIATE has already."""
    if connection.dialect.name == "postgresql":
        lock = sa.func.pg_advisory_xact_lock(sa.func.hashtext(f"{_SCHEMA}/{deployment}"))
        connection.execute(sa.select(lock))


def _begin_postgres(connection: sa.Connection) -> None:
    """A schema of its own lets the store share a database with Dagster, or with the data."""
    if not connection.get_execution_options().get("writing"):
        connection.exec_driver_sql("set transaction isolation level repeatable read")
    connection.exec_driver_sql(f"set local search_path = {_SCHEMA}")
    connection.exec_driver_sql(f"set local lock_timeout = '{_LOCK_WAIT_SECONDS}s'")


@retry(  # the switch to WAL ignores busy_timeout
    retry=retry_if_exception(lambda e: getattr(e, "sqlite_errorcode", 0) == sqlite3.SQLITE_BUSY),
    stop=stop_after_delay(_LOCK_WAIT_SECONDS),
    wait=wait_fixed(0.05),
    reraise=True,
)
def _prepare_sqlite(connection: sqlite3.Connection, _record: object) -> None:
    connection.isolation_level = None  # transactions are begun in _begin_sqlite
    connection.execute(f"pragma busy_timeout = {_LOCK_WAIT_SECONDS * 1000}")
    connection.execute("pragma journal_mode = wal")


def _begin_sqlite(connection: sa.Connection) -> None:
    # A plain BEGIN that later writes fails at once if another writer got there first.
    writing = connection.get_execution_options().get("writing")
    connection.exec_driver_sql("BEGIN IMMEDIATE" if writing else "BEGIN")


def stored_format(connection: sa.Connection) -> str | None:
    is_created = sa.inspect(connection).has_table("alembic_version")
    return connection.scalar(_VERSION) if is_created else None


def upgrade(connection: sa.Connection) -> None:
    # Alembic is slow to import, and needed only when the format changes.
    from alembic import command
    from alembic.config import Config
    from alembic.script import ScriptDirectory

    config = Config(attributes={"connection": connection})
    folder = Path(__file__).with_name("migrations")
    config.set_main_option("script_location", str(folder).replace("%", "%%"))
    known = {script.revision for script in ScriptDirectory.from_config(config).walk_revisions()}
    found = stored_format(connection)
    if found is not None and found not in known:
        raise _too_new(found)
    command.upgrade(config, "head")


def _too_new(found: str) -> DriftWatchError:
    return DriftWatchError(
        f"The store has format {found!r}, which this drift-watch does not know. Upgrade"
        " drift-watch, or give it a database of its own. Nothing was changed."
    )
