"""Random chains of models, to be run on DuckDB with one source column changed."""

import random
from collections import Counter
from functools import cache
from itertools import product
from typing import NamedTuple

import duckdb

from drift_watch.incidents.triage.what_if import WhatIf
from drift_watch.lineage.catalog import WarehouseCatalog
from drift_watch.lineage.code import Sql
from drift_watch.lineage.graph import LineageGraph, LineageNode, given
from drift_watch.warehouse.adapters.duckdb import DuckDBAdapter

COLUMNS = ("k", "n", "m", "s", "t")  # every model has these: three numbers, then two texts
SOURCES = ("a", "b")
VALUES = ("EUR", "eur", "USD", "GBP")
SCHEMA = "(k int, n int, m int, s varchar, t varchar)"
# What the database has beside the models, known only by its catalog. Each is over one source.
UNSEEN = """
create view {0}_view as select * from {0} where n > 1 and t <> 'GBP';
create view other.{0} as select k, m as n, n as m, t as s, s as t from main.{0};
create macro {0}_most(key) as (select max(m) from {0} where k = key);
create macro other.{0}_rate() as (select sum(n) from main.{0} where s = 'USD');
create macro {0}_rows() as table select * from {0} where m < 3;
"""
# Macros under names that sqlglot knows from other engines, or that DuckDB has itself.
NAMESAKES = """
create macro nvl(x, y) as coalesce(x, (select max(m) from a), y) + (select sum(n) from a);
create macro other.ceil(x) as x + (select sum(m) from main.a);
create macro sign(x) as x + (select sum(n) from main.a);
"""


class Model(NamedTuple):
    sql: str  # as it is read
    plain: str  # as DuckDB runs it
    dialect: str = "duckdb"
    unseen: str | None = None  # the source that it reads through a view or a macro


def number(pick, x):
    return pick(
        [f"{x}.k", f"{x}.n", f"{x}.m", "1", f"{x}.n + {x}.m", f"coalesce({x}.n, 0)",
         f"length({x}.s)", f"case when {condition(pick, x)} then {x}.n else 0 end",
         f"case {x}.t when 'USD' then {x}.m when 'GBP' then 2 end",
         f"greatest({x}.n, {x}.k)", f"abs({x}.m - 2)", f"strpos({x}.t, 'U')"]
    )  # fmt: skip


def text(pick, x):
    return pick(
        [f"{x}.s", f"{x}.t", "'USD'", f"upper({x}.s)", f"left({x}.t, 1)", f"{x}.s || {x}.t",
         f"coalesce({x}.s, {x}.t)", f"nullif({x}.t, 'GBP')",
         f"case when {x}.s = 'EUR' then 'USD' else {x}.s end"]
    )  # fmt: skip


def condition(pick, x):
    return pick(
        [f"{x}.n > 2", f"{x}.s = 'USD'", f"upper({x}.s) = 'EUR'", f"{x}.t in ('EUR', 'eur')",
         f"{x}.s <> {x}.t", f"{x}.m is not null", f"{x}.t like 'E%'", f"{x}.s = 'GBP' or {x}.k = 1"]
    )  # fmt: skip


def own_syntax(pick, x):
    """A number, in ways that only DuckDB has."""
    a, b = f"{x}.{pick('knm')}", f"{x}.{pick('knm')}"
    return pick(
        [f"{x}.{pick('st')}.lower().ascii()", f"[{a}, 7][{b} % 2 + 1]", f"{{'v': {a}}}.v",
         f"list_sum([v + {a} for v in [1, {b}]])", f"if({condition(pick, x)}, {a}, 1)",
         f"list_max(list_transform([1, 2], lambda v: v * {a}))", f"xor({a}, {b})",
         f"(to_json({x})->>'{pick('knm')}')::int", f"round({a} / 3, {b}::int) * 100",
         f"date_diff('day', date '2026-01-01', date '2026-01-01' + to_days({a}::int))",
         f"length(lpad({x}.s, {a}::int, {x}.t))", f"({a} between {b} and 3)::int",
         f"({a} in (select {pick('knm')} from a ))::int", f"try_cast({a} as tinyint)",
         f"({a} > all (select {pick('knm')} from b where k = 1))::int"]
    )  # fmt: skip


def model(pick, tables):
    one, two = pick(tables), pick(tables)

    def outputs(*aliases):
        makers = (number, number, number, text, text)
        return ", ".join(
            f"{make(pick, pick(aliases))} as {c}" for make, c in zip(makers, COLUMNS, strict=True)
        )

    side = pick(["left", "left", "inner", "full", "right"])
    on = pick(
        [
            "x.k = y.k",
            "x.s = y.s",
            "upper(x.s) = y.t",
            "x.k = y.k and x.s = y.s",
            "x.k = y.n",
            "x.k = y.k or x.n = 1",
        ]
    )
    measures = f"sum({number(pick, 'x')})::int as n, count({text(pick, 'x')})::int as m"
    own, both, column = outputs("x"), outputs("x", "y"), pick(COLUMNS)
    using, group = pick(["k", "s", "k, s"]), pick(["1", "x.k", "all", "x.k, x.m", "rollup (k)"])
    combine = pick(["union all", "union", "except", "intersect"])
    first = f"row_number() over (partition by {column} order by k, n, m, s, t) = 1"
    shuffled = pick(["n, m, k, t, s", "m, k, n, s, t"])
    aggregate = pick(
        [f"sum(x.n) filter (where {condition(pick, 'x')})", f"count(distinct x.{column})",
         "median(x.m)", f"first(x.n order by x.{column}, x.n)"]
    )  # fmt: skip
    spread = f"{one} pivot (sum(n) for s in ('EUR' as e, 'USD' as u))"
    return pick(
        [
            f"select {own} from {one} x",
            f"select {own} from {one} x where {condition(pick, 'x')}",
            f"select {both} from {one} x {side} join {two} y on {on}",
            f"select {both} from {one} x left join {two} y using ({using})",
            f"select x.k, {measures}, max(x.s) as s, min(x.t) as t from {one} x group by {group}",
            f"select max(x.k) as k, {measures}, x.s, 'USD' as t from {one} x group by x.s",
            f"select 1 as k, {measures}, 'EUR' as s, max(x.t) as t from {one} x",
            f"select {both} from {one} z {side} join ( {one} x join {two} y on {on}) on z.k = x.n",
            (
                f"select k, n, m, s, t from (select * exclude (x.k, x.s, y.n, y.m, y.t)"
                f" from {one} x {side} join {two} y on {on})"
            ),
            f"select max(columns(*)) from {one} x where {condition(pick, 'x')}",
            f"with w as (select * replace (k + m as n) from {one} x) select {own} from w x",
            f"select distinct {own} from {one} x",
            f"select * from {one} {combine} select {own} from {two} x",
            f"select * replace ({number(pick, 'x')} as k) from {one} x",
            f"select * from {one} x qualify {first}",
            f"select k, (sum(n) over (partition by {column}))::int as n, m, s, t from {one}",
            f"select * from {one} order by {column}, k, n, m, s, t limit 5",
            f"select * from {one} x where {pick(['', 'not'])} exists (from {two} y where {on})",
            f"select k, (select max(y.n) from {two} y where {on}) as n, m, s, t from {one} x",
            f"with w as (select {own} from {one} x) select k, n, 1 as m, s, 'GBP' as t from w",
            f"select k, v as n, 1 as m, s, t from {one} unpivot (v for name in (n, m))",
            f"select k, e::int as n, u::int as m, 'EUR' as s, t from {spread}",
            f"select k, ({own_syntax(pick, 'x')})::int as n, 1 as m, s, 'GBP' as t from {one} x",
            f"select {own} from {one} x where {own_syntax(pick, 'x')} > 1",
            f"select {own} from {one} x {pick(['semi', 'anti'])} join {two} y on {on}",
            f"select {own} from {one} x natural join (select distinct {column} from {two} ) y",
            f"select {own} from {one} x, unnest(range({number(pick, 'x')} % 3)) u(v)",
            f"select {own} from {one} x, lateral (select y.n from {two} y where {on} limit 1) z",
            f"select distinct on ({column}) * from {one} order by {column}, k, n, m, s, t",
            f"select * from {one} union all by name select {column} from {two} x",
            f"select {own} from {one} x({shuffled})",
            f"select k, 1 as n, 1 as m, s, t from {one} x group by all having {aggregate} > 2",
            f"select k, ({aggregate})::int as n, 1 as m, s, t from {one} x group by cube (k, s, t)",
            f"select k, rank() over w as n, m, s, t from {one} window w as (order by {column})",
            (
                f"with recursive w as (select *, 0 as i from {one} union all select {shuffled},"
                f" i + 1 from w where i < 2) select k, 1 as n, 1 as m, s, 'EUR' as t from w"
            ),
        ]
    )


def through_the_unseen(pick, tables):
    one, source = pick(tables), pick(SOURCES)
    own = f"select x.k, {{}} as n, 1 as m, x.s, 'EUR' as t from {one} x"
    relation = pick(
        [f"{source}_view", f"other.{source}", f"{source}_rows()", f"query_table('{source}_view')",
         f"query('from {source}_' || 'view')"]
    )  # fmt: skip
    sql = pick(
        [
            f"{own.format('y.n')} join {relation} y using (k)",
            f"{own.format('1')} where x.k in (select n from {relation})",
            own.format(f"{source}_most(x.k)"),
            own.format(f"x.k.{source}_most()"),
            own.format(f"other.{source}_rate()::int"),
            own.format(pick(["nvl(x.k, 0)::int", "other.ceil(x.k)::int", "sign(x.k)::int"])),
        ]
    )
    if pick([True, False, False]):  # by its own name, which does not make it a parent here
        sql = f"{own.format('y.n')} join main.{source} y using (k)"
    if f"other.{source} " in sql or f"other.{source})" in sql:  # beside the table of that name
        sql += f" union all select k, 1, 1, 'EUR', 'EUR' from {source} z"
    is_namesake = any(name in sql for name in ("nvl", "ceil", "sign"))
    return Model(sql, sql, unseen="a" if is_namesake else source)


def pipe_step(pick, tables):
    """In pipe syntax, and as a plain query of `x`, which is the result of the steps before."""
    two, column, target = pick(tables), pick(COLUMNS), pick("knm")
    makers = zip((number, number, number, text, text), COLUMNS, strict=True)
    own = ", ".join(f"{make(pick, 'x')} as {c}" for make, c in makers)
    value, test = number(pick, "x"), condition(pick, "x")
    measures = f"count({text(pick, 'x')}) as n, max({value}) as m, min(x.t) as t"
    side, order = pick(["", "left", "right", "full"]), f"order by {column}, k, n, m, s, t limit 6"
    joined = f"{side} join (select k as yk, {target} as yn from {two} ) y on x.k = y.yk"
    combined = f"{pick(['union all', 'union distinct', 'except distinct'])} (select * from {two} )"
    grouped = f"select {target} + 1 as k, s, {measures} from x group by 1, 2"
    piped, plain = pick(
        [
            (f"select {own}", f"select {own} from x"),
            (f"select distinct {own}", f"select distinct {own} from x"),
            ("distinct", "select distinct * from x"),
            (f"where {test}", f"select * from x where {test}"),
            (order.replace("limit", "|> limit"), f"select * from x {order}"),
            (f"set {target} = {value}", f"select * replace ({value} as {target}) from x"),
            (
                f"extend {value} as v |> select k, v as n, m, s, t",
                f"select k, {value} as n, m, s, t from x",
            ),
            (
                "drop k |> rename m as k |> select k, n, 1 as m, s, t",
                "select m as k, n, 1 as m, s, t from x",
            ),
            (
                f"aggregate {measures} group by x.{target} + 1 as k, s |> select k, n, m, s, t",
                f"select k, n, m, s, t from ({grouped})",
            ),
            (
                f"aggregate {measures} |> select 1 as k, n, m, 'EUR' as s, t",
                f"select 1 as k, n, m, 'EUR' as s, t from (select {measures} from x)",
            ),
            (
                f"where {test} |> {joined} |> select k, yn as n, m, s, t",
                f"select k, yn as n, m, s, t from (from x where {test}) x {joined}",
            ),
            (combined, f"select * from x {combined}"),
        ]
    )
    return piped.replace("x.", ""), plain


def piped(pick, tables):
    one = pick(tables)
    sql = pick(
        [f"from {one} ", f"select n as k, m as n, k as m, t as s, s as t from {one} ",
         f"select k, 1 as n, 1 as m, s, t from {one} group by k, s, t, {pick('nm')}"]
    )  # fmt: skip
    plain = sql
    for _ in range(pick([1, 2, 3])):
        step, query = pipe_step(pick, tables)
        sql, plain = f"{sql}\n|> {step}", f"with x as ({plain}) from ({query})"
    return Model(sql, plain, pick(["bigquery", "databricks"]))


def plain_model(pick, tables):
    sql = model(pick, tables)
    return Model(sql, sql)


def chain(pick, length):
    models = {}
    for position in range(length):
        make = pick([*[plain_model] * 7, piped, piped, through_the_unseen])
        models[f"model_{position}"] = make(pick, [*SOURCES, *SOURCES, *models])
    return models


def graph_of(models, catalog):
    types = dict(zip(COLUMNS, ("int", "int", "int", "text", "text"), strict=True))
    nodes = [
        LineageNode(name, table=(name,), columns=COLUMNS, types=types, is_external=True)
        for name in SOURCES
    ]
    for name, (sql, _, dialect, unseen) in models.items():
        parents = [node.name for node in nodes if f" {node.name} " in f"{sql} "]
        if "query('" in sql and unseen not in {*parents, *LineageGraph(nodes).ancestors(*parents)}:
            parents.append(unseen)  # its name is put together, so nothing else ties the model to it
        code = given(Sql(sql, "model.sql", dialect))
        nodes.append(LineageNode(name, tuple(parents), (name,), code, is_whole=True))
    return LineageGraph(nodes, catalog)


@cache
def catalog_of(db):
    with DuckDBAdapter() as engine:
        own, engine.connection = engine.connection, db
        views, functions = engine.views(None), engine.functions()
        engine.connection = own
    return WarehouseCatalog.of(views, functions, [(name,) for name in SOURCES], "duckdb")


def results(db: duckdb.DuckDBPyConnection, models, change="select 1"):
    """Of the models up to the first whose joins multiply its rows too far."""
    found = {}
    db.execute(f"begin; {change}")
    for name, each in models.items():
        [(rows,)] = db.execute(f"create table {name} as {each.plain}").fetchall()
        if rows > 150:
            break
        found[name] = db.execute(f"from {name} order by all").fetchall()
    db.execute("rollback")
    return found


def database():
    db = duckdb.connect(config={"threads": 1})
    db.execute("create schema other")
    for salt, name in enumerate(SOURCES):
        numbers = ", ".join(f"nullif(hash(i, {salt}, {n}) % 6, 5)" for n in range(3))
        texts = ", ".join(f"{list(VALUES)}[(hash(i, {salt}, {n}) % 5)::int + 1]" for n in (3, 4))
        db.execute(f"create table {name} {SCHEMA}")
        db.execute(f"insert into {name} select {numbers}, {texts} from range(12) r(i)")
        db.execute(UNSEEN.format(name))
    return db.execute(NAMESAKES)


def changes(pick):
    """Each is a table, a column, the move if it is one, and the SQL that makes it."""
    for table, column in product(SOURCES, COLUMNS):
        value = f"coalesce({column} + 1, 0)" if column in COLUMNS[:3] else "'USD'"
        yield table, column, None, f"update {table} set {column} = {value} where rowid % 3 > 0"
    for old, new in ((pick(VALUES), pick(VALUES)), ("EUR", "eur")):
        table, column = pick(SOURCES), pick(COLUMNS[3:])
        change = f"update {table} set {column} = '{new}' where {column} = '{old}'"
        yield table, column, (old, new), change


def trial(db, seed):
    """Run one chain under each change of which some model is called clear.

    Gives counts, the models that were wrongly clear, and those that should have been readable.
    """
    pick = random.Random(seed).choice
    models = chain(pick, 3)
    graph, before = graph_of(models, catalog_of(db)), results(db, models)
    what_if, counts, wrong = WhatIf(graph), Counter(queries=len(before)), []
    for table, column, moved, change in changes(pick):
        trace = what_if.trace(f"{table}.{column}", moved)
        judged = before.keys() & {*trace.verdicts, *trace.unreached}
        clear = before.keys() - set(trace.affected)  # with those that the walk did not reach
        counts.update(verdicts=len(judged), clear=len(clear & judged), apart=len(clear - judged))
        if clear:
            after = results(db, models, change)
            altered = (
                name for name in sorted(clear) if after.get(name, before[name]) != before[name]
            )
            wrong += [(change, name, models[name].sql) for name in altered]
    unseen = [name for name in models if models[name].unseen]
    excused = {*unseen, *graph.descendants(*unseen)}
    unreadable = what_if.unreadable().items()
    return counts, wrong, {models[n].sql: why.reason for n, why in unreadable if n not in excused}
