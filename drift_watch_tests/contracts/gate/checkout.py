"""A gated table and its reader, on any engine."""

import dagster as dg
import duckdb

from drift_watch import DriftWatchConfig, Staging, gated_asset, with_drift_watch
from drift_watch.contracts.gate import batches
from drift_watch.examples.warehouse import Warehouse
from drift_watch.orchestration.context import wrapped_in
from drift_watch.orchestration.gate.quarantined import act_on
from drift_watch.orchestration.local_daemon import LocalDaemon
from drift_watch_tests.contracts.writing import CHECKOUT, saved
from drift_watch_tests.small_shop import DAILY, Deployment, day

FIELDS = (*CHECKOUT, "{name: day, logicalType: date, required: true}")
ROWS = "quality: [{metric: rowCount, mustBeBetween: [2, 1000]}]"


def orders_of(key, first=None, rows=10, currency="EUR", amount="amount_cents", cents=500, more=""):
    first = f"'{key}/' ||" if first is None else f"'{day(first)}/' ||"
    return f"""
        select {first} i::text as order_id, {cents}::bigint as {amount}, date '{key}' as day {more},
               case when i % 2 = 0 then '{currency}' else 'USD' end as currency
        from range({rows}) r(i)"""


class Checkout(Deployment):
    def __init__(self, folder, backend=None):
        super().__init__(folder)
        self.backend, self.feed, self.version, self.reads = backend, {}, None, []
        self.contract = saved(folder / "checkout.yaml", *FIELDS, table=ROWS)

    def sql(self, statement):
        return self.backend.run(statement) if self.backend else super().sql(statement)

    def create(self, table, query):
        if not self.backend:
            with Warehouse(path=str(self.database)).connect() as db:  # it waits for a reader
                db.execute(f"create table {table} as {query}")
            return
        self.backend.load(table, duckdb.connect().sql(query))

    def gated(self, name="orders", contract=None, **options):
        dated = {"partitions_def": DAILY, "metadata": {"partition_expr": "day"}}

        @gated_asset(contract or self.contract, name=name, **dated | options)
        def orders(context: dg.AssetExecutionContext, staging: Staging) -> dg.MaterializeResult:
            key = context.partition_key if context.has_partition_key else day(0)
            self.create(staging.table, orders_of(key, **self.feed))
            staging.contract_version = self.version
            return dg.MaterializeResult(metadata={"own": 1})

        return orders

    def start(self, *assets, **settings):
        sql = {"drift_watch/sql": "select day, sum(amount_cents) as cents from orders group by 1"}

        @dg.asset(deps=["orders"], partitions_def=DAILY, metadata=sql, owners=["team:finance"])
        def revenue(context) -> None:
            self.reads.append(context.partition_key)

        resources = {"io_manager": dg.FilesystemIOManager(base_dir=str(self.folder / "frames"))}
        place = {"database": self.database}
        if self.backend:
            resources["db"], place = self.backend.resource, {"warehouse": {"resource": "db"}}
        config = DriftWatchConfig(**{"watch": "orders", "store": self.store_url} | place | settings)
        given = dg.Definitions([*(assets or [self.gated()]), revenue], resources=resources)
        self.definitions = with_drift_watch(given, config)
        self.daemon = LocalDaemon(self.definitions, self.instance)
        return self

    def load(self, number, **feed):
        self.feed = feed
        return self.build("orders", "revenue", partition=day(number))

    def published(self, table="orders"):
        """By day, the rows and the currencies."""
        query = f"select day, count(*), min(currency), max(currency) from {table} group by 1"
        return {str(row[0]): tuple(row[1:]) for row in self.sql(query)}

    def batches(self, *states):
        with self.store.read() as tx:
            return batches.find(tx, *states)

    def broken(self):
        return [(v.column, v.rule, v.rows) for v in self.batches()[-1].violations]

    def act(self, verb, number):
        act = batches.Act(verb=verb, name="on call", reason="looked into it")
        return act_on(wrapped_in(self.definitions), self.instance, number, act)
