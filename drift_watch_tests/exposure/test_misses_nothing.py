"""Set CHAINS to try more of them."""

import os
import random

import duckdb
import pytest

from drift_watch.incidents.what_if import WhatIf
from drift_watch_tests.exposure.chains import COLUMNS, SOURCES, VALUES, chain, graph_of, results


@pytest.mark.parametrize("seed", range(int(os.environ.get("CHAINS", "25"))))
def test_no_model_that_a_change_alters_is_called_clear(seed):
    pick = random.Random(seed).choice
    models = chain(pick, 6)
    what_if = WhatIf(graph_of(models), "duckdb")
    assert what_if.unreadable() == {}

    with duckdb.connect(config={"threads": 1}) as db:
        before = results(db, models)
        for moved in (None, None, (pick(VALUES), pick(VALUES)), ("EUR", "eur")):
            table, column = pick(SOURCES), pick(COLUMNS[3:] if moved else COLUMNS)
            value = f"coalesce({column} + 1, 0)" if column in COLUMNS[:3] else "'USD'"
            change = f"update {table} set {column} = {value} where rowid % 3 > 0"
            if moved:
                change = f"update {table} set {column} = '{moved[1]}' where {column} = '{moved[0]}'"
            after = results(db, models, change)
            changed = {name for name in models if after[name] != before[name]}
            assert changed <= set(what_if.trace(f"{table}.{column}", moved).affected), (
                change,
                models,
            )
