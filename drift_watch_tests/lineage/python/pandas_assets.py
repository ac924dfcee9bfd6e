"""Functions written as assets would be, to be read by drift-watch and also run by pandas."""

import sys
from functools import cache
from types import SimpleNamespace

import duckdb
import numpy as np
import pandas as pd

from drift_watch.lineage.analyzer import ColumnAnalyzer
from drift_watch.lineage.catalog import WarehouseCatalog
from drift_watch.lineage.code import Python
from drift_watch.lineage.graph import LineageGraph, LineageNode

SCHEMA = {
    "orders": ("id", "k", "n", "m", "s", "t"),
    "rates": ("s", "rate", "k"),
    "tiers": ("tier", "bonus"),  # it comes with `tier` as its index
}
INDEXES = {"orders": (), "rates": (), "tiers": ("tier",)}
HEADER = "import duckdb\nimport numpy as np\nimport pandas as pd\nfrom helpers import helper\n"
TEXTS = ("EUR", "eur", "USD", "GBP", None)


def module_of(body, before=""):
    indented = "\n".join(f"    {line}" for line in body.strip("\n").split("\n"))
    signature = "orders, rates, tiers, db=None, context=None, api: object = None"
    return f"{HEADER}{before}def asset({signature}):\n{indented}\n"


def worker_for(module, *, columns_are_known=True, indexes=INDEXES):
    entry = next(n for n, line in enumerate(module.split("\n"), 1) if line.startswith("def asset"))
    code = Python(module, "assets.py", entry, {n: n for n in SCHEMA})
    return worker_of(code, columns_are_known, indexes)


def worker_of(code, columns_are_known, indexes=INDEXES):
    parents = [
        LineageNode(name, table=(name,), columns=columns if columns_are_known else None)
        for name, columns in SCHEMA.items()
    ]
    catalog = WarehouseCatalog(indexes=indexes)
    return ColumnAnalyzer(
        LineageGraph([*parents, LineageNode("asset", tuple(SCHEMA), code=lambda: code)], catalog),
        {},
    )


def tables():
    return {name: frame.copy() for name, frame in _tables().items()}


@cache
def _tables():
    pick = np.random.default_rng(1).choice
    orders = {"id": range(30), **{c: pick([0, 1, 2, 3, 4.0], 30) for c in "knm"}}
    orders |= {c: pick(np.array(TEXTS, dtype=object), 30) for c in "st"}
    rates = {"s": ["EUR", "USD", "GBP", "USD"], "rate": [1.1, 1, 1.3, 2], "k": [0.0, 1, 2, 3]}
    tiers = {"tier": [0.0, 1, 2, 3, 4], "bonus": [5.0, 1, 3, 2, 0]}
    return dict(zip(SCHEMA, map(pd.DataFrame, (orders, rates, tiers)), strict=True))


@cache
def _database():
    return duckdb.connect(config={"threads": 1})


def result_of(module, frames):
    """Each column's values, and under None the labels that only number its rows.

    Beside its inputs, the asset can reach the orders through a view, a resource, the context, the
    file `export.csv` and another module.
    """
    orders = frames["orders"]
    outside = SimpleNamespace(
        orders=orders.copy(),
        load=lambda *_: orders.copy(),
        largest=lambda column: orders[column].max(),
        add=lambda values, column: values + orders[column].iloc[0],
        overwrite=lambda frame, column, other: frame.__setitem__(column, frame[other]),
    )
    context = SimpleNamespace(
        partition_key="2",
        op_config={"least": 1, "column": "m"},
        log=SimpleNamespace(info=str),
        add_output_metadata=str,
        load_asset_value=outside.load,
        resources=SimpleNamespace(api=outside),
    )
    if "export.csv" in module:
        orders.to_csv("export.csv", index=False)
    inputs = {name: frame.copy() for name, frame in frames.items()}
    inputs["tiers"] = inputs["tiers"].set_index("tier")
    scope = {}
    with _database().cursor() as db:
        if "db" in module.replace("duckdb", "").replace("db=None", ""):
            for name, frame in frames.items():
                db.register(name, frame)
            db.execute("create temp view everything as from orders")
        sys.modules["helpers"] = SimpleNamespace(helper=outside)
        try:
            exec(module, scope)  # noqa: S102
            return _by_column(scope["asset"](**inputs, db=db, context=context, api=outside))
        finally:
            del sys.modules["helpers"]


def _by_column(result):
    if not isinstance(result, pd.DataFrame | pd.Series):
        return {None: repr(result)}
    frame = result.to_frame() if isinstance(result, pd.Series) else result
    levels = ((name, frame.index.get_level_values(n)) for n, name in enumerate(frame.index.names))
    columns = {}
    for name, values in (*levels, *frame.items()):
        key = None if name is None else str(name).casefold()
        columns.setdefault(key, []).extend(map(repr, values))
    return columns
