"""Run Great Expectations where the batch is. Only this module imports it, which takes seconds."""

import json
import logging
import os
import re
import threading
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import great_expectations as gx
import pandas as pd
from great_expectations.data_context.data_context.context_factory import project_manager
from great_expectations.data_context.types.base import (
    DataContextConfig,
    InMemoryStoreBackendDefaults,
    ProgressBarsConfig,
)
from great_expectations.exceptions.exceptions import DataContextRequiredError
from sqlalchemy import StaticPool

from drift_watch.contracts.gate.quarantine import scratch_view
from drift_watch.contracts.gate.validation.suite import ExpectationCheck
from drift_watch.core.decoding import read_text
from drift_watch.core.errors import DriftWatchError, describe
from drift_watch.warehouse.adapters.base import Relation, WarehouseAdapter
from drift_watch.warehouse.adapters.duckdb import DuckDBAdapter
from drift_watch.warehouse.adapters.postgres import PostgresAdapter
from drift_watch.warehouse.adapters.spark import SparkAdapter

FRAME_ROWS = 500_000  # held in pandas at once
_MAX_SUITE_BYTES = 10_000_000
_DRIVERS = {"psycopg": "postgresql+psycopg", "psycopg2": "postgresql+psycopg2"}
_GLOBAL_CONTEXT = threading.RLock()


@dataclass
class Unexpected:
    rows: int = 0
    values: list[Any] = field(default_factory=list)  # a few; a tuple each
    error: str | None = None


@dataclass(frozen=True)
class ExpectationResult:
    success: bool
    result: dict[str, Any]
    error: str | None = None  # its class
    detail: str = ""  # its text, which may quote a value


class _Borrowing(StaticPool):
    """Of one connection, which is the gate's, and so is never closed here."""

    def dispose(self) -> None: ...

    def _close_connection(self, connection: object, *, terminate: bool = False) -> None: ...


class Validator:
    def __init__(self, engine: WarehouseAdapter, context: Any) -> None:
        self._engine = engine
        self._sources = context.data_sources

    @classmethod
    @contextmanager
    def on(cls, engine: WarehouseAdapter) -> Iterator["Validator"]:
        """Great Expectations needs its global context, so the user's is put back afterwards."""
        config = DataContextConfig(
            store_backend_defaults=InMemoryStoreBackendDefaults(),
            analytics_enabled=False,
            progress_bars=ProgressBarsConfig(globally=False),
        )
        with _GLOBAL_CONTEXT:
            logger, theirs = logging.getLogger("great_expectations"), None
            level = logger.level
            with suppress(DataContextRequiredError):
                theirs = project_manager._project
            try:
                logger.setLevel(logging.CRITICAL)  # it logs values
                yield cls(engine, gx.get_context(project_config=config, mode="ephemeral"))
            finally:
                project_manager.set_project(theirs)
                logger.setLevel(level)

    def run(
        self, batch: Relation, rows: int, probes: Sequence[ExpectationCheck]
    ) -> list[Unexpected]:
        results = [Unexpected() for _ in probes]
        if isinstance(self._engine, DuckDBAdapter):
            frames = self._definition("pandas")
            for number, probe in enumerate(probes):
                for frame in self._frames(batch, rows, number, probe):
                    part = frames.get_batch({"dataframe": frame})
                    _add(results[number], _validated(part, [_expectation(number, probe)])[0])
        elif probes:
            columns = ", ".join(_columns(n, probe) for n, probe in enumerate(probes))
            with self._in_place(f"select {columns} from {batch.sql}") as whole:
                suite = [_expectation(n, probe) for n, probe in enumerate(probes)]
                for result, outcome in zip(results, self._outcomes(whole, suite), strict=True):
                    _add(result, outcome)
        return results

    def run_users(self, batch: Relation, expectations: Sequence[Any]) -> list[ExpectationResult]:
        """They may speak of the whole batch, so in pandas that is one frame."""
        if not expectations:
            return []
        sql, is_duckdb = self._engine.dialect, isinstance(self._engine, DuckDBAdapter)
        # In a frame, a UUID or an enum would not compare with text.
        values = (
            sql.text(c.sql) if is_duckdb and c.kind == "text" else c.sql for c in batch.columns
        )
        names = (sql.identifier(column.name) for column in batch.columns)
        columns = ", ".join(f"{v} as {name}" for v, name in zip(values, names, strict=True))
        with self._in_place(f"select {columns} from {batch.sql}") as whole:
            return self._outcomes(whole, expectations)

    @staticmethod
    def expectation(name: str, **arguments: Any) -> Any:
        return getattr(gx.expectations, name)(**arguments)

    @staticmethod
    def is_present(column: str) -> Any:
        """As a row condition."""
        return gx.expectations.row_conditions.Column(column).is_not_null()

    @staticmethod
    def expectations_of(suite: Any) -> list[Any]:
        """Copies, with the suite's parameters filled in."""
        if isinstance(suite, str | os.PathLike):
            text = read_text(Path(suite), _MAX_SUITE_BYTES)
            try:
                written = json.loads(text)
                suite = gx.ExpectationSuite(
                    "users", written["expectations"], written.get("suite_parameters")
                )
            except Exception as error:  # noqa: BLE001 - it has many errors of its own
                problem = describe(error)
                raise DriftWatchError(
                    f"{suite} is not a Great Expectations 1 suite. {problem}"
                ) from None
        given = suite.suite_parameters or {}

        def filled(expectation: Any) -> dict[str, Any]:
            asked = {k: v.get("$PARAMETER") for k, v in expectation if isinstance(v, dict)}
            return {key: given[name] for key, name in asked.items() if name in given}

        return [each.copy(update={"id": None, **filled(each)}) for each in suite.expectations]

    def _outcomes(self, batch: Any, expectations: Sequence[Any]) -> list[ExpectationResult]:
        """A warehouse gets one query for many, so an error is put down to each by itself."""
        outcomes = _validated(batch, expectations)
        for number in (n for n, each in enumerate(outcomes) if each.error and outcomes[1:]):
            if not isinstance(self._engine, DuckDBAdapter | SparkAdapter):
                self._engine.connection.rollback()
            [outcomes[number]] = _validated(batch, [expectations[number]])
        return outcomes

    def _frames(
        self, batch: Relation, rows: int, number: int, probe: ExpectationCheck
    ) -> Iterator[Any]:
        """Rows with the same key share a frame, so that a repeat is seen."""
        query, connection = (
            f"select {_columns(number, probe)} from {batch.sql}",
            self._engine.connection,
        )
        parts = -(-rows // FRAME_ROWS)
        if probe.rule.kind == "unique":
            needed = () if probe.arguments.get("ignore_row_if") == "never" else probe.values
            present = " and ".join(["true", *(f"{value} is not null" for value in needed)])
            for part in range(parts):
                share = f"hash({', '.join(probe.values)}) % {parts} = {part}"
                yield connection.execute(f"{query} where {present} and {share}").df()
            return
        result = connection.execute(query)
        while len(frame := result.fetch_df_chunk(FRAME_ROWS // 2048)):
            yield frame.astype(object) if "regex" in probe.arguments else frame

    @contextmanager
    def _in_place(self, query: str) -> Iterator[Any]:
        engine = self._engine
        if isinstance(engine, DuckDBAdapter):
            frame = engine.connection.execute(query).df()
            yield self._definition("pandas").get_batch({"dataframe": frame})
        elif isinstance(engine, SparkAdapter):
            with engine.in_utc():
                frame = engine.connection.sql(query)
                yield self._definition("spark", persist=False).get_batch({"dataframe": frame})
        else:
            driver = _DRIVERS.get(type(engine.connection).__module__.partition(".")[0], "snowflake")
            with warnings.catch_warnings(action="ignore"):  # that other sources take real URLs
                source = self._sources.add_or_update_sql(
                    name="warehouse",
                    connection_string=f"{driver}://drift-watch",  # never used to connect
                    kwargs={"creator": lambda: engine.connection, "poolclass": _Borrowing},
                )
            # As a query, its % and : would be taken for parameters.
            with scratch_view(engine, query) as view, _as_our_own_queries(engine):
                asset = source.add_query_asset("batch", query=f"select * from {view}")
                yield asset.add_batch_definition_whole_table("whole").get_batch()

    def _definition(self, kind: str, **options: object) -> Any:
        source = getattr(self._sources, f"add_or_update_{kind}")(name=kind, **options)
        return source.add_dataframe_asset("batch").add_batch_definition_whole_dataframe("whole")


@contextmanager
def _as_our_own_queries(engine: WarehouseAdapter) -> Iterator[None]:
    """On Postgres: in UTC, read-only and within the time limit, in all its transactions."""
    if not isinstance(engine, PostgresAdapter):
        yield
        return
    ours = {
        "timezone": "UTC",
        "statement_timeout": str(max(round(engine.limits.seconds * 1000), 1)),
        "default_transaction_read_only": "on",
    }

    def apply(values: Iterable[str]) -> None:
        engine.connection.rollback()
        pairs = zip(ours, map(engine.dialect.literal, values), strict=True)
        engine.write(*(f"set {name} = {value}" for name, value in pairs))

    with closing(engine.connection.cursor()) as cursor:
        cursor.execute("select " + ", ".join(f"current_setting('{name}')" for name in ours))
        theirs = cursor.fetchone()
    apply(ours.values())
    try:
        yield
    finally:
        apply(theirs.values() if isinstance(theirs, dict) else theirs)


def _names(number: int, probe: ExpectationCheck) -> list[str]:
    return [f"p{number}_{n}" for n in range(len(probe.values))]


def _columns(number: int, probe: ExpectationCheck) -> str:
    return ", ".join(
        f"{v} as {n}" for v, n in zip(probe.values, _names(number, probe), strict=True)
    )


def _expectation(number: int, probe: ExpectationCheck) -> Any:
    names, arguments = _names(number, probe), dict(probe.arguments)
    arguments["column_list" if names[1:] else "column"] = names if names[1:] else names[0]
    return Validator.expectation(probe.expectation, **arguments)


def _validated(batch: Any, expectations: Sequence[Any]) -> list[ExpectationResult]:
    """In their order."""
    numbered = [e.copy(update={"meta": {"n": n}}) for n, e in enumerate(expectations)]
    # Python's patterns, as in the producer's check, and not Arrow's.
    with (
        warnings.catch_warnings(action="ignore"),
        pd.option_context("mode.string_storage", "python"),
    ):
        try:
            suite = gx.ExpectationSuite("drift_watch", expectations=numbered)
            results = batch.validate(suite, result_format="BASIC").results
        except Exception as error:  # noqa: BLE001 - it has many errors of its own
            return [
                ExpectationResult(False, {}, type(error).__name__, describe(error))
                for _ in numbered
            ]
    return list(map(_outcome, sorted(results, key=lambda r: r.expectation_config.meta["n"])))


def _outcome(result: Any) -> ExpectationResult:
    info = result.exception_info or {}
    for each in [info] if "raised_exception" in info else info.values():
        if each["raised_exception"]:
            classes = re.findall(
                r"^(?:\w+\.)*([A-Z]\w+): ", each["exception_traceback"] or "", re.MULTILINE
            )
            detail = str(each["exception_message"]).strip().partition("\n")[0][:400]
            return ExpectationResult(False, {}, next(iter(classes), "an error"), detail)
    return ExpectationResult(bool(result.success), result.result)


def _add(result: Unexpected, outcome: ExpectationResult) -> None:
    result.error = result.error or outcome.error
    result.rows += int(outcome.result.get("unexpected_count") or 0)
    for value in outcome.result.get("partial_unexpected_list", ()) if not result.values else ():
        result.values.append(tuple(value.values()) if isinstance(value, dict) else (value,))
