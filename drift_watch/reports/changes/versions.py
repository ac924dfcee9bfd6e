"""The two versions of a project that are compared: as it is defined, or as it was deployed."""

import re
from collections.abc import Container, Iterator, Mapping, Sequence
from fnmatch import fnmatch
from functools import partial
from pathlib import Path

from drift_watch.core.errors import DriftWatchError
from drift_watch.core.state.store import Transaction
from drift_watch.lineage.analyzer import ColumnAnalyzer
from drift_watch.lineage.code import Declared, Python, Sql
from drift_watch.lineage.graph import NO_SOURCE, LineageGraph, LineageNode
from drift_watch.lineage.python.definitions import logic_digest
from drift_watch.lineage.versions import (
    DOTTED_NAME,
    Definition,
    ModelVersion,
    ProjectVersion,
    TableName,
    digest_of,
    parts_of,
    table_in,
)
from drift_watch.monitoring.compiled_sql import (
    COMPILED,
    CompiledSql,
    dates_in,
    has_masks,
    with_values,
    without_values,
)
from drift_watch.monitoring.project import Table

_FILE = re.compile(r"""['"]([^'"\n]+\.(?:csv|tsv|parquet|\w*json\w*|xlsx)(?:\.gz)?)['"]""")


def version_of(
    graph: LineageGraph, tables: Mapping[str, Table], contracted: Container[str]
) -> dict[str, ModelVersion]:
    """`tables` gives the markings of personal columns."""
    analyzer = ColumnAnalyzer(graph, {})
    return {
        node.name: ModelVersion(
            name=node.name,
            parents=node.parents,
            table=node.table,
            is_whole=node.is_whole,
            is_source=not (definition.queries or definition.source or definition.settings),
            is_of_dbt=node.is_of_dbt,
            is_promised=node.is_report or node.name in contracted,
            personal=tuple(c for c, is_so in tables[node.name].sensitive.items() if is_so),
            columns=node.columns if not (node.is_of_dbt or node.parents) else None,
            definition=definition,
        )
        for node in graph
        for definition in [_definition(node, analyzer)]
    }


def _definition(node: LineageNode, analyzer: ColumnAnalyzer) -> Definition:
    if node.definition:
        return node.definition(None)
    code = (node.own_code or node.code)()
    if isinstance(code, Sql):
        return _of_sql(code)
    if isinstance(code, Python):
        query = None if node.own_code else analyzer.as_query(node.name)
        return Definition(
            queries=(query,) if isinstance(query, str) else (),
            dialect=code.dialect,
            file=code.file,
            source=logic_digest(code),
        )
    return Definition(source="" if code == NO_SOURCE or isinstance(code, Declared) else None)


def _of_sql(code: Sql) -> Definition:
    return Definition(
        queries=(code.text,),
        is_all_sql=True,
        dialect=code.dialect,
        file=code.file,
        written=code.text,
        source=digest_of(code.text),
    )


def deployed_version(
    tx: Transaction, graph: LineageGraph, head: ProjectVersion
) -> tuple[dict[str, ModelVersion], list[str]]:
    """The project with the SQL that production last saved, and the models that have no SQL."""
    saved = {each.asset: each for each in sorted(COMPILED.find(tx), key=lambda each: each.at)}
    if not saved:
        raise DriftWatchError(
            f"The deployment {tx.deployment!r} has saved no SQL yet. Build its models once in"
            " Dagster, or set DRIFT_WATCH_STORE to production's store."
        )
    base, tables = dict(head), dict[str, TableName]()
    for name, model in head.items():
        if name in saved and model.definition.written:
            definition = _as_saved(graph[name], model.definition, saved[name])
            base[name] = model.model_copy(update={"definition": definition})
            tables |= _tables_in(saved[name].sql, [name, *model.parents], head)
        elif model.is_of_dbt and model.definition.written and not model.definition.unrunnable:
            del base[name]  # a dbt run would have saved it
    for name, model in base.items():
        parents = tuple(filter(base.__contains__, model.parents))
        base[name] = model.model_copy(
            update={"table": tables.get(name, model.table), "parents": parents}
        )
    models = (name for name in base if not (head[name].is_source or graph[name].is_live))
    return base, [name for name in models if name not in saved]


def _as_saved(node: LineageNode, head: Definition, saved: CompiledSql) -> Definition:
    if node.definition:
        return node.definition(saved)
    code = Sql(head.written, head.file, head.dialect)
    if saved.dates != dates_in(code.text):
        return Definition(file=head.file, source=None)
    if without_values(code) == saved.sql:
        return head
    # Values that are no longer in the SQL were not stored, so it can be compared but not run.
    text = with_values(saved.sql, code)
    unrunnable = "the values in its deployed SQL are not stored" if has_masks(text) else None
    definition = _of_sql(Sql(text, head.file, head.dialect))
    return definition.model_copy(update={"unrunnable": unrunnable})


def _tables_in(sql: str, names: list[str], head: ProjectVersion) -> Iterator[tuple[str, TableName]]:
    """The names that dbt gave to those models' tables, in SQL for another target."""
    written = {tuple(p.strip('"`') for p in parts_of(name)) for name in DOTTED_NAME.findall(sql)}
    for name in (name for name in names if head[name].is_of_dbt):
        own = table_in(head[name].table)
        found = [t for t in written if len(t) == len(own) and table_in(t)[-1] == own[-1]]
        found = [t for t in found if table_in(t)[-2:] == own[-2:]] or found
        if len(found) == 1:
            yield name, found[0]


def with_changed_files(
    base: ProjectVersion, head: ProjectVersion, changed: Sequence[Path]
) -> ProjectVersion:
    """The base, in which a model whose SQL reads one of those files has another version of it."""
    found = dict(base)
    for name in base.keys() & head.keys() if changed else ():
        paths = [
            path.lstrip("./") for path in _FILE.findall(" ".join(head[name].definition.queries))
        ]
        if read := [
            f.name
            for f in changed
            for path in paths
            if fnmatch(f.as_posix(), f"*/{path.replace('**/', '*')}")
        ]:
            settings = base[name].definition.settings | {f"file {read[0]}": "earlier"}
            definition = base[name].definition.model_copy(update={"settings": settings})
            found[name] = base[name].model_copy(update={"definition": definition})
    return found


def neutral_table(model: ModelVersion) -> TableName:
    """A name for its table that is the same for every dbt target."""
    is_qualified = model.is_of_dbt and len(model.table) > 1
    return (f"of_{digest_of(model.name)}", model.table[-1]) if is_qualified else model.table


def neutral_queries(model: ModelVersion, project: ProjectVersion) -> tuple[str, ...]:
    """Its queries, without what differs from one dbt target or run to the next."""
    definition = model.definition
    if not model.is_of_dbt:
        return definition.queries
    read = (project[name] for name in (model.name, *model.parents) if name in project)
    names = {table_in(each.table): neutral_table(each)[0] for each in read if each.table[1:]}
    queries = (DOTTED_NAME.sub(partial(_neutral, names), sql) for sql in definition.queries)
    if stamps := "|".join(map(re.escape, sorted(definition.run_stamps, reverse=True))):
        return tuple(re.sub(stamps, "2000-01-01", sql) for sql in queries)
    return tuple(queries)


def _neutral(schemas: Mapping[TableName, str], dotted: re.Match[str]) -> str:
    parts = parts_of(dotted[0])
    for length in (3, 2):
        if len(parts) >= length and (schema := schemas.get(table_in(parts[:length]))):
            return ".".join([schema, *parts[length - 1 :]])
    return dotted[0]


def moved_sources(base: ProjectVersion, head: ProjectVersion) -> set[str]:
    """The sources that name another table, unless the models moved alike, as to another target."""
    places = {
        name: (table_in(base[name].table), table_in(head[name].table))
        for name in base.keys() & head.keys()
    }
    of_models = {(a[:-1], b[:-1]) for n, (a, b) in places.items() if not head[n].is_source}
    databases = {(a[:-1], b[:-1]) for a, b in of_models}
    return {
        name
        for name, (was, now) in places.items()
        if was != now and head[name].is_source
        if not (was[-1:] == now[-1:] and (was[:-1], now[:-1]) in of_models)
        if not (was[-2:] == now[-2:] and (was[:-2], now[:-2]) in databases)
    }
