"""A project as dbt has them: sources loaded from outside, and tables that each build replaces."""

import dagster as dg

from drift_watch.incidents.recovery.corrections import corrections
from drift_watch_tests.small_shop import Deployment, days_ago

MODELS = {
    "stg_orders": "select order_id, ordered_at, customer, sku, amount from raw_orders",
    "orders": "select o.*, p.type\nfrom stg_orders as o\njoin products as p on p.sku = o.sku",
    "revenue": "select ordered_at::date as day, sum(amount) as total from orders\n"
    "where type in ('beverage', 'food') group by day",
}
PARENTS = {
    "stg_orders": ["raw_orders"],
    "orders": ["stg_orders", "products"],
    "revenue": ["orders"],
    "customers": ["orders"],
    "by_product": ["orders"],
}
TIMES = {"revenue": "day", "customers": "first_ordered_at"}
HISTORY = 30
SKUS = "12"


def orders_of(first, last=None):
    """The SQL for the orders from so many days ago to so many."""
    return f"""
        select 1000 * (999 - d) + i as order_id,
               timestamp '{days_ago(0)} 07:00' - to_days(d::int)
                   + to_minutes((hash(i, d, 1) % 780)::int) as ordered_at,
               (hash(i, d, 2) % (30 * greatest(100 - d, 1)))::int as customer,
               'SKU-' || hash(i, d, 3) % {SKUS} as sku,
               (4 + hash(i, d, 4) % 2000 / 100)::double as amount
        from range({last or first}, {first + 1}) a(d), range(300) b(i)"""


class RebuiltShop(Deployment):
    """raw_orders -> stg_orders -> orders -> revenue, where orders also joins products."""

    def __init__(self, folder, history=HISTORY):
        super().__init__(folder)
        self.models, self.views, self.settings, self.checks = dict(MODELS), set(), {}, []
        products = (
            "select 'SKU-' || i as sku, if(i < 3, 'beverage', 'food') as type from range(12) t(i)"
        )
        self.sql(f"create table products as {products}")
        self.sql(f"create table raw_orders as {orders_of(history + 2, 3)}")

    def start(self, **settings):
        """Deployed, with one healthy build behind it."""
        self.replace_all()
        self.settings = settings
        self.deploy().load(2).nightly()
        assert self.incidents() == []
        return self

    def replace_all(self):
        """Build the models, with no event in Dagster."""
        for name in self.models:
            self._replace(name)

    def deploy(self):
        self.define().settle()
        return self

    def define(self):
        """Load the definitions, as in a checkout that is not deployed."""
        assets = [*map(dg.AssetSpec, ("raw_orders", "products")), *map(self._model, self.models)]
        names = ("raw_orders", *self.models)
        settings = {
            "watch": ["raw_orders", "products", "orders"],
            "reports": ["revenue"],
            "tables": {name: {"time_column": TIMES.get(name, "ordered_at")} for name in names},
        }
        definitions = dg.Definitions(assets, asset_checks=self.checks)
        return self.wrap(definitions, **settings | self.settings)

    def edit(self, name, sql):
        self.models[name] = sql
        return self.deploy()

    def load(self, day, where="true"):
        self.sql(f"insert into raw_orders from ({orders_of(day)}) where {where}")
        return self

    def nightly(self):
        self.build(*self.models)
        return self.settle()

    def finish(self):
        """Answer what is asked, as owners who want everything corrected."""
        self.answer("defect")
        self.answer("restate", "all")
        self.settle()
        return self.incident()

    def corrections(self):
        return self.store.fetch(corrections)

    def _model(self, name):
        metadata = {"drift_watch/sql": self.models[name]}
        kinds = {"view"} if name in self.views else None

        @dg.asset(name=name, deps=PARENTS[name], metadata=metadata, kinds=kinds)
        def model() -> None:
            self._replace(name)

        return model

    def _replace(self, name):
        kind = "view" if name in self.views else "table"
        self.sql(f"create or replace {kind} {name} as {self.models[name]}")
