"""What profiling one day of a year-long Postgres table reads, and what it costs this process."""

import time

import psycopg

from drift_watch_tests.benchmarks.measuring import python
from drift_watch_tests.postgres_server import running_server

CREATE = """
create table orders (id bigint, created_at timestamp, currency text, amount numeric, token text)"""
FILL = """
insert into orders select i, timestamp '{start}' + i * interval '{days} days' / {rows},
    (array['EUR', 'USD', 'GBP'])[i % 3 + 1], (i * 7919 % 100000) / 100.0, md5(i::text)
from generate_series(0::bigint, {rows} - 1) as i"""
PROFILE = """
import sys
from datetime import UTC, datetime, timedelta
from drift_watch.core.periods import GrainCalendar
from drift_watch.warehouse.adapters.base import Limits
from drift_watch.warehouse.adapters.registry import engine_at
from drift_watch.warehouse.privacy.policy import Privacy
day = GrainCalendar().named(sys.argv[2])
with engine_at("postgres", {"url": sys.argv[1]}, Limits()) as engine:
    table = engine.find(("orders",))
    time = table.time_column("created_at")
    table.latest_time(time, "UTC", day.end)
    print(table.profile_periods(time, [day], Privacy())[0].rows)
"""
READ = """select seq_tup_read + idx_tup_fetch from pg_stat_user_tables where relname = 'orders'"""


def main():
    with (
        running_server() as new_database,
        psycopg.connect(url := new_database(), autocommit=True) as db,
    ):
        db.execute(CREATE)
        db.execute(FILL.format(start="2025-01-01", days=365, rows=365 * 10_000))
        db.execute(FILL.format(start="2026-01-01", days=1, rows=100_000))
        db.execute(FILL.format(start="2026-01-02", days=1, rows=1_000_000))
        db.execute("create index on orders (created_at)")
        db.execute("vacuum analyze orders")

        def rows_read():
            db.execute("select pg_stat_force_next_flush()")
            time.sleep(1.5)  # statistics are reported a moment later
            return db.execute(READ).fetchone()[0]

        print("rows in the day, rows read, times the day, seconds, our MB")
        for day in ("2025-07-01", "2026-01-01", "2026-01-02"):
            before = rows_read()
            cost = python(PROFILE, url, day)
            rows, read = int(cost.output), rows_read() - before
            print(f"{rows:,} {read:,} {read / rows:.2f} {cost.seconds:.1f} {cost.megabytes:.0f}")


if __name__ == "__main__":
    main()
