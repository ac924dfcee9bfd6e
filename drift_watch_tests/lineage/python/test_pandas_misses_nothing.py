"""Random pandas assets are read, and then run with each column changed.

For a long run: `PROGRAMS=20000 pytest -s` on this file. FIRST_PROGRAM sets the first seed.
"""

import os
from collections import Counter
from random import Random

import pytest

from drift_watch.lineage.logic import Input, Move, Unreadable
from drift_watch_tests.lineage.python.pandas_assets import (
    SCHEMA,
    module_of,
    result_of,
    tables,
    worker_for,
    worker_of,
)
from drift_watch_tests.lineage.python.pipelines import pipeline

FIRST = int(os.environ.get("FIRST_PROGRAM", "0"))
SEEDS = range(FIRST, FIRST + int(os.environ.get("PROGRAMS", "150")))
COLUMNS = [Input(table, column) for table in SCHEMA for column in SCHEMA[table]]


def outcome(module, frames):
    try:
        return result_of(module, frames)
    except Exception:  # noqa: BLE001 - random steps need not fit each other, or the data
        return None


def changed(drifting, random):
    frames = tables()
    frame, column = frames[drifting.table], drifting.column
    if drifting.moves:
        frame[column] = frame[column].replace("EUR", "eur")
    else:  # other values in other shares
        values = frame[column].to_numpy()
        shift = random.randrange(1, len(values))
        is_key = frame[column].is_unique
        sources = [*range(shift, len(values)), *range(shift)] if is_key else None
        frame[column] = values[sources or random.choices(range(len(values)), k=len(values))]
    return frames


def misses(module, outcome, random, counts):
    if (before := outcome(module, tables())) is None:
        return
    counts["programs that ran"] += 1
    columns_are_known = random.random() < 0.5
    worker = worker_for(module, columns_are_known=columns_are_known)
    if random.random() < 0.05:  # as another code location sees it
        worker = worker_of(worker.recorded("asset"), columns_are_known)
    moved = Input("orders", random.choice("st"), (Move.of("EUR", "eur"),))
    for drifting in (*COLUMNS, moved):
        reading = worker.read("asset", drifting)
        if isinstance(reading, Unreadable):
            assert "its code cannot be read" not in reading.reason, module  # the reader crashed
            counts["assumed"] += 1
            continue
        verdict = "exposed" if reading.reach.rows else "carries" if reading.reach else "clear"
        counts[verdict] += 1
        if verdict == "exposed" or not (after := outcome(module, changed(drifting, random))):
            continue
        altered = {name for name in {*before, *after} if after.get(name) != before.get(name)}
        if not all(map(reading.reach.includes, altered)):
            counts[f"wrongly {verdict}"] += 1
            yield f"{drifting} is `{verdict}`, but alters {altered}"


@pytest.mark.filterwarnings("ignore")
def test_no_column_of_a_pandas_asset_changes_unforeseen(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    counts, found = Counter(), []

    for seed in SEEDS:
        random = Random(seed)
        before, body = pipeline(random)
        for miss in misses(module_of(body, before), outcome, random, counts):
            found.append(f"seed {seed}: {miss} in\n{body}")

    print(f"\n{len(SEEDS)} programs:", dict(counts))
    assert not found, "\n\n".join(found[:30])
    assert counts["programs that ran"] > len(SEEDS) * 0.7
    assert counts["clear"] > counts["assumed"]  # a reader that assumes everything misses nothing
