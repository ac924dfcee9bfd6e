"""The projects that are simulated: their tables, their SQL, and what can go wrong with them."""

from dataclasses import dataclass, replace
from datetime import date, timedelta

import dagster as dg

FIRST, HISTORY = date(2025, 3, 3), 20
REPORT = "revenue"
CATALOG = "the catalog"  # which is read, like a table, to find those that were dropped

# Each kind of fault, and the columns under which a finding may show it. None is the table itself.
SHOWS_IN = {
    "respelt": {"currency"},
    "cents": {"amount"},
    "half": {None},
    "null_time": {None, "day"},
    "epoch_time": {None, "day"},
    "renamed": {"type"},
    "duplicated": {None, "sku"},
    "filtered": {None},
    "scaled": {"amount"},
    "emptied": {None},  # by a step that then failed
    "dropped": {None},
    "absent": {None},  # a day that is due
}
STRAY = frozenset({"null_time", "epoch_time"})  # more rows, beside the day's own
VOID = frozenset({"emptied", "dropped", "absent"})
UNANNOUNCED = frozenset({"dropped", "absent"})  # even in a table that Dagster builds
OF_LOADS = ("respelt", "cents", "half", *sorted(STRAY))
OF_PRODUCTS = ("renamed", "duplicated")
OF_EDITS = ("filtered", "scaled")


def key_of(day):
    """Days are numbered from the first of the history."""
    return (FIRST + timedelta(day)).isoformat()


def orders_sql(day, fault=None, *, with_late_rows=False):
    own = 150 + day * 7 % 11 + 3 * with_late_rows
    stray_time = "null" if fault == "null_time" else "date '1970-01-01'"
    return f"""
        select {day * 1000} + i as order_id,
               if(i < {own}, date '{key_of(day)}', {stray_time}) as day,
               'SKU-' || (i + {day}) % 12 as sku,
               if(i % 10 < 3, '{"eur" if fault == "respelt" else "EUR"}', 'USD') as currency,
               (100 + i % 20 + hash(i, {day}) % 7)::double * {100 if fault == "cents" else 1}
                   as amount
        from range({own + 100 * (fault in STRAY)}) t(i)
        where {"i % 120 < 60 and i < 135" if fault == "half" else "true"}"""


def products_sql(count, fault=None):
    drink = "drink" if fault == "renamed" else "beverage"
    rows = f"select 'SKU-' || i as sku, if(i < 5, '{drink}', 'food') as type from range"
    return f"{rows}({count}) t(i)" + f" union all {rows}(1) t(i)" * (fault == "duplicated")


@dataclass(frozen=True)
class Table:
    name: str
    parents: tuple = ()
    template: str = ""  # of a model's SQL, with a place for each kind of edit
    ignores: frozenset = frozenset()  # the kinds of fault in a parent that cannot change it
    is_view: bool = False

    def sql(self, edit=None):
        kept = f"\nwhere hash(o.order_id, '{self.name}') % 10 >= 3"
        factor = 1.8 if self.name == "stg_orders" else 2  # no two edits give the same data
        sql = self.template.format(
            amount=f"o.amount * {factor} as amount" if edit == "scaled" else "o.amount",
            where=kept if edit == "filtered" else "",
        )
        reworded = "-- Tidied up.\n" + sql.replace("o.", "src.").replace(" as o", " as src")
        return reworded if edit == "reworded" else sql


@dataclass(frozen=True)
class Project:
    tables: tuple  # upstream first; the first is where orders are loaded
    watched: tuple
    is_partitioned: bool

    def __getitem__(self, name):
        return next(table for table in self.tables if table.name == name)

    @property
    def names(self):
        return [table.name for table in self.tables]

    @property
    def built(self):
        return [name for name in self.names if self.is_partitioned or self[name].parents]

    @property
    def models(self):
        return [table.name for table in self.tables if table.parents]

    @property
    def editable(self):
        """The models whose edits show in a watched table."""
        return [name for name in self.models if self.below(name) & set(self.watched)]

    def above(self, name):
        """The table and all that it is built from."""
        return {name}.union(*map(self.above, self[name].parents))

    def below(self, name):
        return {other for other in self.names if name in self.above(other)}

    def definitions(self, edits):
        daily = dg.DailyPartitionsDefinition(key_of(0)) if self.is_partitioned else None

        def asset(table):
            if table.name not in self.built:
                return dg.AssetSpec(table.name)
            metadata = {"partition_expr": "day"} if daily else {}
            if table.parents:
                metadata["drift_watch/sql"] = table.sql(edits.get(table.name))
            options = {"metadata": metadata, "kinds": {"view"} if table.is_view else None}

            @dg.asset(name=table.name, deps=table.parents, partitions_def=daily, **options)
            def never_run() -> None: ...

            return never_run

        return dg.Definitions([asset(table) for table in self.tables])

    @property
    def settings(self):
        timed = () if self.is_partitioned else (name for name in self.names if name != "products")
        tables = {name: {"time_column": "day"} for name in timed}
        return {"watch": list(self.watched), "reports": [REPORT], "tables": tables}


_ORDERS = "select o.order_id, o.day, o.sku, o.currency, {amount}"
_REVENUE = "sum(o.amount) as amount\nfrom %s as o\nwhere o.currency in ('EUR', 'USD')\ngroup by all"
_DAILY = (
    Table("orders"),
    Table("staged", ("orders",), _ORDERS + "\nfrom orders as o{where}", STRAY),
    Table("revenue", ("staged",), "select o.day, " + _REVENUE % "staged"),
    Table(
        "counts",
        ("orders",),
        "select o.day, count(*) as n\nfrom orders as o\ngroup by o.day",
        STRAY | {"respelt", "cents"},
    ),
)
_JOIN = ", p.type\nfrom stg_orders as o\njoin products as p on p.sku = o.sku{where}"
_REBUILT = (
    Table("raw_orders"),
    Table("products"),
    Table("stg_orders", ("raw_orders",), _ORDERS + "\nfrom raw_orders as o{where}"),
    Table("orders", ("stg_orders", "products"), _ORDERS + _JOIN),
    Table("revenue", ("orders",), "select o.day, o.type, " + _REVENUE % "orders"),
)
_WITH_VIEW = tuple(replace(table, is_view=table.name == "stg_orders") for table in _REBUILT)

PROJECTS = {
    "daily": Project(_DAILY, ("orders",), True),
    "daily, staged watched": Project(_DAILY, ("orders", "staged"), True),
    "dbt": Project(_REBUILT, ("raw_orders", "products", "orders"), False),
    "dbt, view": Project(_WITH_VIEW, ("raw_orders", "products", "orders"), False),
    "dbt, products unwatched": Project(_REBUILT, ("raw_orders", "orders"), False),
    "dbt, view, products unwatched": Project(_WITH_VIEW, ("raw_orders", "orders"), False),
}
