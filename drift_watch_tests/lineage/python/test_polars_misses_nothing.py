"""Random Polars assets are read, and then run with each column changed.

For a long run: `PROGRAMS=20000 pytest -s` on this file. FIRST_PROGRAM sets the first seed.
"""

import sys
from collections import Counter
from functools import partial
from random import Random
from types import SimpleNamespace

import duckdb
import polars as pl
import pytest

from drift_watch_tests.lineage.python.pandas_assets import SCHEMA, module_of
from drift_watch_tests.lineage.python.pipelines import pipeline
from drift_watch_tests.lineage.python.test_pandas_misses_nothing import SEEDS, misses


def in_polars(body, before):
    module = module_of(body, f"import polars as pl\nimport polars.selectors as cs\n{before}")
    typed = ", ".join(f"{name}: pl.DataFrame" for name in SCHEMA)
    return module.replace(f"def asset({', '.join(SCHEMA)}", f"def asset({typed}")


def outcome(database, module, frames):
    """Each column's values, and under None the number of rows or any other result."""
    orders, scope = frames["orders"], {}
    helper = SimpleNamespace(orders=orders, largest=lambda column: orders[column].max())
    context = SimpleNamespace(partition_key="2", log=SimpleNamespace(info=str))
    inputs = {name: pl.from_pandas(frame) for name, frame in frames.items()}
    db = database.cursor()
    if "db" in module.replace("duckdb", "").replace("db=None", ""):
        db.register("orders", orders)
    sys.modules["helpers"] = SimpleNamespace(helper=helper)
    try:
        exec(module, scope)  # noqa: S102
        result = scope["asset"](**inputs, db=db, context=context)
    except (Exception, pl.exceptions.PanicException):  # noqa: BLE001 - steps need not fit
        return None
    finally:
        del sys.modules["helpers"]
        db.close()
    if not isinstance(result, pl.DataFrame):
        return {None: repr(list(result))}
    columns = {None: result.height}
    for name, values in result.to_dict(as_series=False).items():
        # A parallel sum may differ in its last digits.
        rounded = [round(value, 6) if isinstance(value, float) else value for value in values]
        columns.setdefault(name.casefold(), []).append(repr(rounded))
    return columns


@pytest.mark.filterwarnings("ignore")
def test_no_column_of_a_polars_asset_changes_unforeseen():
    counts, found = Counter(), []

    with duckdb.connect(config={"threads": 1}) as db:
        for seed in SEEDS:
            random = Random(seed)
            before, body = pipeline(random, "polars")
            module = in_polars(body, before)
            for miss in misses(module, partial(outcome, db), random, counts):
                found.append(f"seed {seed}: {miss} in\n{body}")

    print(f"\n{len(SEEDS)} programs:", dict(counts))
    assert not found, "\n\n".join(found[:30])
    assert counts["programs that ran"] > len(SEEDS) * 0.6
    assert counts["clear"] > counts["assumed"]  # a reader that assumes everything misses nothing
