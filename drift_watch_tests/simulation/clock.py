"""One virtual clock, for Dagster and the product."""

import threading
from contextlib import contextmanager
from datetime import UTC, datetime, time, timedelta
from unittest.mock import patch


class Clock:
    def __init__(self, moment):
        self.moment = moment

    def now(self):
        """No two readings are the same. Threads that poll do not move it, or replays would vary."""
        if threading.current_thread() is threading.main_thread():
            self.moment += timedelta(milliseconds=1)
        return self.moment

    def advance(self, **length):
        self.moment = self.moment.replace(microsecond=0) + timedelta(**length)

    def sleep_until_morning(self):
        self.moment = datetime.combine(self.moment.date() + timedelta(1), time(6), UTC)

    @contextmanager
    def in_dagster(self):
        with (
            patch("dagster._time._mockable_get_current_datetime", self.now),
            patch("dagster._time._mockable_get_current_timestamp", lambda: self.now().timestamp()),
        ):
            yield
