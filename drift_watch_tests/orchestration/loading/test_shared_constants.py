"""A loader names a table only by the entry of a shared dict that it looks up."""

import dagster as dg
import pandas as pd

from drift_watch import DriftWatchConfig, with_drift_watch
from drift_watch.incidents.triage.what_if import WhatIf
from drift_watch.lineage.logic import EVERYTHING
from drift_watch.orchestration.context import wrapped_in

FILES = {"orders": "orders.csv", "stores": "stores.csv"}


@dg.asset
def orders():
    return pd.read_csv(FILES["orders"])


@dg.asset
def stores():
    return pd.read_csv(FILES["stores"])


@dg.asset
def copied():
    return pd.read_csv(FILES["orders"])


@dg.asset
def together():
    return pd.concat(pd.read_csv(file) for file in FILES.values())


def test_only_the_assets_that_may_open_its_file_are_reached():
    assets = dg.Definitions([orders, stores, copied, together])
    graph = wrapped_in(with_drift_watch(assets, DriftWatchConfig(watch="orders"))).project.graph

    assert WhatIf(graph).walk("orders", EVERYTHING).affected == ["copied", "together"]
