"""A table is cut into segments alike in each warehouse."""

import dagster as dg

from drift_watch_tests.small_shop import Deployment, days_ago
from drift_watch_tests.warehouse.adapters.backends import source_of

KEYS = ["o'hare", "lga"]


def rows(first, days, keys):
    return f"""select date '{days_ago(first)}' + d::int as day, airport, i::int as miles
        from range({days}) a(d), (select unnest({keys}) as airport), range(50) b(i)"""


def test_the_column_is_found_and_a_short_segment_is_named(backend, tmp_path):
    both = "['o''hare', 'lga']"
    backend.load("flights", source_of(rows(15, 14, both)))

    @dg.asset(partitions_def=dg.StaticPartitionsDefinition(KEYS))
    def flights() -> None: ...

    with Deployment(tmp_path) as shop:
        shop.wrap(
            dg.Definitions([flights], resources={"warehouse": backend.resource}),
            database=None,
            warehouse={"resource": "warehouse", "concurrency": 1},
            watch="flights",
            tables={"flights": {"time_column": "day"}},
        ).settle()
        backend.load("flights", source_of(f"{rows(1, 1, both)} where airport = 'lga' or i < 5"))
        for key in KEYS:
            shop.build("flights", partition=key)
        shop.settle()

        assert shop.incident().partition == f"{days_ago(1)}|o'hare"
        assert len(shop.incident().origin) == 1
