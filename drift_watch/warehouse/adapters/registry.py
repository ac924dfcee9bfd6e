"""From whatever holds a connection to the engine that speaks through it."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager
from importlib import import_module
from types import ModuleType
from typing import Any

from drift_watch.core.errors import DriftWatchError, describe, missing_extra, refuse_stray_at_sign
from drift_watch.warehouse.adapters.base import Limits, WarehouseAdapter
from drift_watch.warehouse.adapters.postgres import PostgresAdapter
from drift_watch.warehouse.adapters.snowflake import SnowflakeAdapter
from drift_watch.warehouse.adapters.spark import SparkAdapter

# By the package that the connection's class comes from.
ENGINES: dict[str, Callable[[Any, Limits], WarehouseAdapter]] = {
    "psycopg": PostgresAdapter,
    "psycopg2": PostgresAdapter,
    "snowflake": SnowflakeAdapter,
    "fakesnow": SnowflakeAdapter,
    "pyspark": SparkAdapter,
}
_OPENERS = ("get_connection", "raw_connection", "connect", "get_client")
_HOLDERS = ("spark_session", "driver_connection", "connection")
_SECRETS = ("password", "token", "private_key", "secret")


@contextmanager
def engine_from(holder: Any, limits: Limits) -> Iterator[WarehouseAdapter]:
    """`holder` is a connection, or opens or holds one. Only what is opened here is closed."""
    with ExitStack() as opened:
        for _ in range(4):
            packages = (kind.__module__.partition(".")[0] for kind in type(holder).__mro__)
            engine = next(filter(None, map(ENGINES.get, packages)), None)
            if engine and (hasattr(holder, "cursor") or hasattr(holder, "sql")):
                yield engine(holder, limits)
                return
            if name := next((name for name in _HOLDERS if hasattr(holder, name)), None):
                holder = getattr(holder, name)
                if not callable(holder):
                    continue
                holder = holder()
            elif name := next((name for name in _OPENERS if hasattr(holder, name)), None):
                holder = getattr(holder, name)()
            else:
                break
            if isinstance(holder, AbstractContextManager) and not hasattr(holder, "sql"):
                holder = opened.enter_context(holder)
            elif hasattr(holder, "cursor"):
                opened.callback(holder.close)
    raise DriftWatchError(
        f"a {type(holder).__name__} is not a connection to Postgres, Snowflake or Spark,"
        " and has no get_connection() that gives one"
    )


@contextmanager
def engine_at(kind: str, settings: Mapping[str, Any], limits: Limits) -> Iterator[WarehouseAdapter]:
    """`settings` are the driver's own, and may hold secrets."""
    driver = (
        postgres_driver() if kind == "postgres" else _driver("snowflake", "snowflake.connector")
    )
    settings = dict(settings)
    url = [settings.pop("url")] if "url" in settings else []
    refuse_stray_at_sign("".join(url), "the warehouse")
    try:
        connection = driver.connect(*url, **settings)
    except Exception as error:  # noqa: BLE001 - each driver has its own
        reason = describe(error)
        for name, value in settings.items():
            if value and any(word in name for word in _SECRETS):
                reason = reason.replace(str(value), "***")
        if url and "Operational" not in type(error).__name__:  # it may quote the URL
            reason = "Write its URL like postgresql://user:password@host/database."
        raise DriftWatchError(f"The warehouse cannot be reached. {reason}") from None
    try:
        with engine_from(connection, limits) as engine:
            yield engine
    finally:
        connection.close()


def postgres_driver() -> ModuleType:
    return _driver("postgres", "psycopg", "psycopg2")


def _driver(extra: str, *modules: str) -> ModuleType:
    for module in modules:
        try:
            return import_module(module)
        except ImportError:
            continue
    raise missing_extra(extra)
