"""A DuckDB file as a Dagster resource."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

import dagster as dg
import duckdb


class Warehouse(dg.ConfigurableResource[None]):
    path: str

    @contextmanager
    def connect(self) -> Iterator[duckdb.DuckDBPyConnection]:
        """Connect, waiting up to a minute if another run has the file: it takes one writer."""
        deadline = time.monotonic() + 60
        while True:
            try:
                connection = duckdb.connect(self.path)
                break
            except duckdb.IOException:
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.2)
        with connection:
            yield connection

    def count(self, query: str, *parameters: object) -> int:
        with self.connect() as connection:
            return int(connection.execute(query, parameters).fetchall()[0][0])
