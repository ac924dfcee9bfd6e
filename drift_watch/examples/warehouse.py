"""A DuckDB file as a Dagster resource."""

from collections.abc import Iterator
from contextlib import contextmanager

import dagster as dg
import duckdb
from tenacity import Retrying, retry_if_exception_type, stop_after_delay, wait_fixed


class Warehouse(dg.ConfigurableResource[None]):
    path: str

    @contextmanager
    def connect(self) -> Iterator[duckdb.DuckDBPyConnection]:
        """Connect, waiting up to a minute if another run has the file: it takes one writer."""
        is_locked = retry_if_exception_type(duckdb.IOException)
        timeout, pause = stop_after_delay(60), wait_fixed(0.2)
        retry = Retrying(retry=is_locked, stop=timeout, wait=pause, reraise=True)
        with retry(duckdb.connect, self.path) as connection:
            yield connection

    def count(self, query: str, *parameters: object) -> int:
        with self.connect() as connection:
            return int(connection.execute(query, parameters).fetchall()[0][0])
