"""The health report's size, and the time to write and open it, at 20 and at 200 tables.

Each table has the shop's ten columns and 120 days of history. A tenth of them have an incident.
"""

import shutil
import tempfile
import time
from datetime import timedelta
from pathlib import Path

import dagster as dg
import duckdb
import pandas as pd
from playwright.sync_api import sync_playwright

from drift_watch.examples.shop import feeds
from drift_watch_tests.benchmarks.measuring import DRIFT_WATCH, run
from drift_watch_tests.small_shop import Deployment

DAYS, SIZES = 120, (20, 200)


def deploy(site, size):
    days = [feeds.SALE_DAY - timedelta(n) for n in range(DAYS, 0, -1)]
    names = [f"orders_{n}" for n in range(size)]
    sample = "where hash(order_id, {}) % 8 = 0"  # so that no two tables have the same figures
    with duckdb.connect(site.database) as db:
        db.register("past", pd.concat(map(feeds.orders, days)))
        for number, name in enumerate(names):
            db.execute(f"create table {name} as from past {sample.format(number)}")
    partitions = dg.DailyPartitionsDefinition(str(days[0]), end_date="2026-03-17")
    metadata = {"partition_expr": "created_at"}
    specs = [dg.AssetSpec(name, partitions_def=partitions, metadata=metadata) for name in names]
    site.wrap(dg.Definitions(specs), watch=names).settle()
    with duckdb.connect(site.database) as db:
        db.register("sent", feeds.orders(feeds.EUR_DAY))
        for number, name in list(enumerate(names))[::10]:
            db.execute(f"insert into {name} from sent {sample.format(number)}")
            event = dg.AssetMaterialization(name, partition=str(feeds.EUR_DAY))
            site.instance.report_runless_asset_event(event)
    site.settle()


def opening(file):
    """Seconds until the page has loaded, and then until an opened table shows a chart."""
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        began = time.perf_counter()
        page.goto(file.as_uri())
        loaded = time.perf_counter()
        page.locator(".table summary").last.click()
        page.locator("figure .chart").first.scroll_into_view_if_needed()
        page.locator("figure svg").first.wait_for()
        return loaded - began, time.perf_counter() - loaded, page.locator("figure .chart").count()


def main():
    print("tables  MB  write s  status s  open s  first chart s  charts of a table")
    for size in SIZES:
        with tempfile.TemporaryDirectory() as folder, Deployment(Path(folder)) as site:
            deploy(site, size)
            config, file = Path(folder, "drift_watch.yaml"), Path(folder, "health.html")
            config.write_text(f"watch: orders_0\nstore: {site.store_url}\n")
            writing = run(*DRIFT_WATCH, "report", "--html", file, "--config", config).seconds
            status = run(*DRIFT_WATCH, "status", "--config", config).seconds
            figures = (file.stat().st_size / 1e6, writing, status, *opening(file))
            print(size, *(f"{figure:.3g}" for figure in figures), sep="  ", flush=True)


if __name__ == "__main__":
    main()
