"""Queries under one time limit, whose failures give no value of the data away."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import duckdb

from drift_watch.core.errors import DriftWatchError, describe, without_values
from drift_watch.lineage.impact.result import NotMeasuredError
from drift_watch.warehouse.adapters.base import WarehouseAdapter


class Budget:
    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._deadline = time.monotonic() + seconds

    @contextmanager
    def spent_on(self, adapter: WarehouseAdapter) -> Iterator[None]:
        """Limit the queries inside to the time left. Any failure becomes `NotMeasuredError`."""
        limits, left = adapter.limits, self._deadline - time.monotonic()
        too_late = NotMeasuredError(f"the time limit of {self._seconds:g} s was reached")
        if left <= 0:
            raise too_late
        adapter.limits = replace(limits, seconds=min(limits.seconds, left))
        try:
            yield
        except (NotMeasuredError, duckdb.InterruptException):  # a user's run wants the file
            raise
        except Exception as error:  # noqa: BLE001 - each driver has errors of its own
            if time.monotonic() >= self._deadline:
                raise too_late from None
            if isinstance(error, DriftWatchError):
                raise NotMeasuredError(describe(error).rstrip(".")) from None
            raise NotMeasuredError(f"its query failed ({without_values(error)})") from None
        finally:
            adapter.limits = limits
