"""What reading 2,000 models costs, against what sqlglot takes to parse and qualify them."""

import gc
import random
import tempfile
import time
from pathlib import Path

import sqlglot
from sqlglot.optimizer.qualify import qualify
from sqlglot.schema import MappingSchema

from drift_watch.incidents.triage.what_if import WhatIf
from drift_watch.lineage.cache import Cache
from drift_watch.lineage.sql import tables
from drift_watch.lineage.sql_folder import read_folder

COLUMNS = ["id", "day", *(f"c{n}" for n in range(14))]
SOURCES = [f"source_{n}" for n in range(100)]


def model(pick, earlier):
    one, two, (a, b, c) = pick(earlier), pick(earlier), (pick(COLUMNS[2:]) for _ in range(3))
    others = [column for column in COLUMNS[2:] if column != a]
    listed = ",\n    ".join(f"x.{column}" for column in others)
    summed = ",\n    ".join(f"sum({column}) as {column}" for column in COLUMNS[2:])
    head = f"with x as (select * from {one}),\ny as (select * from {two})\nselect x.id, x.day,"
    return pick(
        [
            f"{head} y.{b} as {a},\n    {listed}\nfrom x join y on x.id = y.id\nwhere y.{c} > 0",
            (
                f"{head} sum(y.{b}) over (partition by x.day) as {a},\n    {listed}\n"
                "from x left join y using (id)"
            ),
            (
                f"with x as (select * from {one})\n"
                f"select id, day, coalesce({b}, {c}) as {a},\n    {listed}\nfrom x"
            ),
            f"select id, day,\n    {summed}\nfrom {one}\ngroup by 1, 2",
        ]
    )


def layered(count=2000, layers=10):
    pick, models, earlier = random.Random(0).choice, {}, SOURCES
    for layer in range(layers):
        made = {f"model_{layer}_{n}": model(pick, earlier) for n in range(count // layers)}
        models |= made
        earlier = [*made, *SOURCES[:10]]
    return models


def diamonds(depth):
    models, last = {}, SOURCES[0]
    for n in range(depth):
        models[f"left_{n}"] = models[f"right_{n}"] = f"select * from {last}"
        last = f"both_{n}"
        models[last] = f"select * from left_{n} union all select * from right_{n}"
    return models


def nested(depth):
    steps = [f"s0 as (select * from {SOURCES[0]})"]
    steps += [
        f"s{n + 1} as (select * from s{n} union all select * from s{n})" for n in range(depth)
    ]
    return {"deep": f"with {', '.join(steps)} select * from s{depth}"}


def write(folder, models):
    columns = ", ".join(f"{column} int" for column in COLUMNS)
    (folder / "schema.sql").write_text("".join(f"create table {s} ({columns});" for s in SOURCES))
    for name, sql in models.items():
        (folder / f"{name}.sql").write_text(sql)


def timed(work):
    gc.collect()
    began = time.process_time()
    result = work()
    return time.process_time() - began, result


def analysed(folder, entries):
    tables.parsed.cache_clear()
    cache = Cache(entries)
    what_if = WhatIf(read_folder(folder, folder / "schema.sql", "duckdb", cache), cache=cache)
    assert not what_if.unreadable()
    return what_if, cache.fresh


def by_sqlglot(models):
    schema = MappingSchema({name: dict.fromkeys(COLUMNS, "int") for name in (*SOURCES, *models)})
    for sql in models.values():
        qualify(sqlglot.parse_one(sql, read="duckdb"), schema=schema, dialect="duckdb")


def main():
    models = layered()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write(folder, models)
        base, _ = timed(lambda: by_sqlglot(models))
        cold, (_, entries) = timed(lambda: analysed(folder, {}))
        (folder / "model_3_7.sql").write_text(models["model_3_7"] + "\nlimit 10")
        warm, (what_if, fresh) = timed(lambda: analysed(folder, entries))
    print(f"sqlglot parses and qualifies {len(models):,} models in {base:.2f} CPU s")
    print(f"cold: {cold:.2f} s, {cold / base:.2f} times that")
    again = sum(slot.startswith("logic") for slot in fresh)
    print(f"one file changed: {warm:.2f} s, {warm / base:.2f} times that; {again} read again")
    walks = []
    for column in (f"{source}.{column}" for source in SOURCES[::5] for column in ("id", "c3")):
        seconds, trace = timed(lambda column=column: what_if.trace(column))
        walks.append((seconds, len(trace.verdicts)))
    for label, (seconds, reached) in (("median", sorted(walks)[20]), ("slowest", max(walks))):
        print(f"{label} of {len(walks)} walks: {seconds:.3f} s, {reached} models reached")
    for shape in (diamonds, nested):
        costs = []
        for depth in (20, 40):
            with tempfile.TemporaryDirectory() as name:
                write(Path(name), shape(depth))
                costs.append(timed(lambda: analysed(Path(name), {})[0].trace("source_0.c3"))[0])
        print(f"{shape.__name__}: {costs[1]:.3f} s at depth 40, {costs[1] / costs[0]:.1f} times 20")


if __name__ == "__main__":
    main()
