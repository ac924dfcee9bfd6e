import json
from pathlib import Path

import pytest

from drift_watch.lineage.code import Python
from drift_watch.lineage.python.definitions import logic_digest
from drift_watch_tests.demos import drift_watch

MODULE = '''
import dagster as dg
import pandas as pd
from math import floor

RATE = 1.19
LIMITS = {"low": 1}
LIMITS["high"] = 5

def gross(net):
    return floor(LIMITS["high"]) + net * RATE

@dg.asset
def orders() -> pd.DataFrame:
    return pd.DataFrame({"net": [1], "region": ["north"]})

@dg.asset(owners=["team:finance"])
def takings(orders: pd.DataFrame) -> pd.DataFrame:
    """What came in."""
    return orders.assign(gross=gross(orders["net"]))

@dg.asset(deps=[takings], metadata={"drift_watch/sql": "select sum(gross) as gross from takings"})
def total() -> None: ...

@dg.asset
def regions(orders: pd.DataFrame) -> pd.DataFrame:
    return orders[["region"]]

def above(name, least):
    @dg.asset(name=name)
    def kept(orders: pd.DataFrame) -> pd.DataFrame:
        return orders[orders["net"] > least]
    return kept

defs = dg.Definitions([orders, takings, total, regions, above("big", 70), above("small", 1)])
'''


def digest(text):
    entry = next(n for n, line in enumerate(text.split("\n"), 1) if "def takings" in line)
    return logic_digest(Python(text, "assets.py", entry))


@pytest.mark.parametrize(
    ("old", "new", "counts"),
    [
        ("1.19", "1.2", True),
        ("] = 5", "] = 6", True),
        ("net * RATE", "net / RATE", True),
        ("import floor", "import ceil as floor", True),
        ("import floor", "import ceil, floor", False),
        ("What came in.", "Sales.", False),
        ("team:finance", "team:sales", False),
        ("owners=", 'ins={"orders": dg.AssetIn("regions")}, owners=', True),
        ('"net": [1]', '"net": [2]', False),
        ('[["region"]]', '[["net"]]', False),
        ("    return orders.assign(", "    # why\n    return orders.assign(\n", False),
    ],
)
def test_what_counts_as_an_edit_to_a_function(old, new, counts):
    assert (digest(MODULE.replace(old, new)) != digest(MODULE)) == counts


def test_two_copies_of_a_dagster_project(tmp_path):
    for side, text in {
        "base": MODULE,
        "head": MODULE.replace("1.19", "1.2").replace("70", "80"),
    }.items():
        (tmp_path / side).mkdir()
        Path(tmp_path, side, "definitions.py").write_text(text)

    said = json.loads(
        drift_watch("diff", "--base", "../base", "--json", cwd=tmp_path / "head").stdout
    )

    assert list(said["edited"]) == ["big", "takings"]
    assert "not SQL" in said["models"]["takings"]["assumed"]
    assert said["selection"] == 'key:"big" or key:"takings" or key:"total"'
