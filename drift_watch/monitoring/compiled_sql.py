"""The SQL that built each model, as it has changed over time."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from functools import partial

from sqlalchemy import select
from sqlglot import TokenError, tokenize

from drift_watch.core.records import Record
from drift_watch.core.state import tables
from drift_watch.core.state.repository import Repository
from drift_watch.core.state.store import Transaction
from drift_watch.lineage.code import Code, Sql
from drift_watch.lineage.graph import LineageGraph, LineageNode
from drift_watch.lineage.logic import Unreadable
from drift_watch.lineage.versions import digest_of
from drift_watch.monitoring.project import Table
from drift_watch.monitoring.records import builds_since, stored_catalog

NOT_SAVED = Unreadable(
    "no dbt run has saved its current SQL",
    "Build it once in Dagster. If an op of your own runs dbt, use save_dbt_run there.",
    code="sql_not_saved",
)
_LONGEST_NUMBER = 4
_MASK = re.compile("'…[0-9a-f]{3}'")
_OF_ONE_RUN = re.compile(r"\b[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\b|\d{4}-\d\d-\d\d[\d :.T+]*")


class CompiledSql(Record):
    asset: str
    at: datetime  # when the first run with it began
    sql: str
    file: str
    template: str = ""  # of a dbt model
    deployed: str = ""  # a digest of the template in the manifest that Dagster had loaded
    dates: str = ""  # of SQL that is stored without its values: a checksum of its latest dates


COMPILED = Repository(tables.compiled, CompiledSql, lambda c: {"at": c.at.timestamp()})
Versions = dict[str, float]  # by model: the `at` of one of them
SavedSql = Mapping[str, CompiledSql]  # by model


def save_compiled(tx: Transaction, compiled: Iterable[CompiledSql]) -> None:
    """Store each model's SQL, unless only the dates and ids of its run have changed."""
    column = tables.compiled.c
    for new in compiled:
        old = COMPILED.find(tx, column.asset == new.asset, order_by=column.at.desc(), limit=1)
        if not old or (_essence(old[0]) != _essence(new) and old[0].at < new.at):
            COMPILED.put(tx, new)
        elif _essence(old[0]) == _essence(new) and old[0].dates != new.dates:
            COMPILED.put(tx, old[0].model_copy(update={"dates": new.dates}))


def save_declared_sql(tx: Transaction, table: Table, at: datetime) -> None:
    """Store the SQL that an asset is declared to run, as that of a build which began then."""
    if (code := table.declared_sql()) and (sql := without_values(code)):
        dates = dates_in(code.text)
        saved = CompiledSql(asset=table.name, at=at, sql=sql, file=code.file, dates=dates)
        save_compiled(tx, [saved])


def dates_in(sql: str) -> str:
    dates = " ".join(found[0] for found in _OF_ONE_RUN.finditer(sql))
    return dates and digest_of(dates)[:3]


def without_values(code: Sql) -> str | None:
    """The SQL with no comment, text or long number, any of which may be personal.

    Each leaves a checksum that shows an edit, and is too short to tell what it was.
    """
    try:
        return "".join(gap + masked for gap, masked, _ in _masked_tokens(code))
    except TokenError:
        return None


def with_values(saved: str, code: Sql) -> str:
    """Earlier SQL that was saved without its values, with those that the present SQL still has."""
    values: dict[str, set[str]] = defaultdict(set)
    with suppress(TokenError):
        for _, masked, text in _masked_tokens(code):
            values[masked.rstrip()].add(text)
    known = {mask: min(texts) for mask, texts in values.items() if len(texts) == 1}
    return _MASK.sub(lambda mask: known.get(mask[0], mask[0]), saved)


def has_masks(sql: str) -> bool:
    return bool(_MASK.search(sql))


def _masked_tokens(code: Sql) -> Iterator[tuple[str, str, str]]:
    """For each token: the space before it, the token without its value, and the token."""
    done = 0
    for token in tokenize(code.text, code.dialect):
        gap, text = code.text[done : token.start], code.text[token.start : token.end + 1]
        kind, masked = token.token_type.name, text
        if kind.endswith("STRING") or (kind == "NUMBER" and len(text) > _LONGEST_NUMBER):
            checksum = digest_of(_OF_ONE_RUN.sub("", token.text))[:3]
            masked = f"'…{checksum}'" + "\n" * text.count("\n")
        yield gap if gap.isspace() or not gap else " " + "\n" * gap.count("\n"), masked, text
        done = token.end + 1


def _essence(compiled: CompiledSql) -> tuple[str, str]:
    return compiled.deployed, _OF_ONE_RUN.sub("", compiled.sql)


def latest_versions(tx: Transaction) -> Versions:
    """The newest stored version of each model's SQL."""
    return {asset: times[-1] for asset, times in _versions(tx).items()}


def _versions(tx: Transaction) -> dict[str, list[float]]:
    column, times = tables.compiled.c, dict[str, list[float]]()
    query = select(column.asset, column.at).where(column.deployment == tx.deployment)
    for row in tx.connection.execute(query.order_by(column.at)):
        times.setdefault(row.asset, []).append(row.at)
    return times


def versions_to_evaluate(
    tx: Transaction, graph: LineageGraph, since: datetime, evaluated: Versions
) -> Versions:
    """Each model's first SQL to read the data drifting `since`, or its next after `evaluated`."""
    times = _versions(tx)
    chosen = {}
    for asset in filter(graph.__contains__, times):
        if asset in evaluated:
            later = (at for at in times[asset] if at > evaluated[asset])
            chosen[asset] = next(later, evaluated[asset])
            continue
        before = [at for at in times[asset] if at < since.timestamp()]
        after = times[asset][len(before) :]
        is_used = before and (
            not after
            or graph[asset].is_live
            or any(b.at.timestamp() < after[0] for b in builds_since(tx, [asset], since))
        )
        chosen[asset] = before[-1] if is_used else after[0]
    return chosen


def as_built(tx: Transaction, graph: LineageGraph, versions: Versions) -> LineageGraph:
    """The graph in which each dbt model has that version of its SQL, with the stored catalog."""
    in_use = COMPILED.find(tx, tables.compiled.c.at.in_(set(versions.values())))
    saved = {c.asset: c for c in in_use if c.at.timestamp() == versions.get(c.asset)}
    return LineageGraph(with_sql(graph, saved, latest_versions(tx)), stored_catalog(tx))


def with_sql(graph: LineageGraph, saved: SavedSql, latest: Versions) -> LineageGraph:
    """The graph with the saved SQL in place of what the manifest has for each dbt model."""
    return LineageGraph(replace(node, code=partial(_code, node, saved, latest)) for node in graph)


def _code(node: LineageNode, saved: SavedSql, latest: Versions) -> Code | Unreadable:
    code = node.code()
    if not (isinstance(code, Sql) and code.template):
        return code
    if ran := saved.get(node.name):
        is_latest = ran.at.timestamp() == latest[node.name]
        if is_latest and ran.deployed != digest_of(code.template.text):
            return NOT_SAVED  # it has changed since, and a run of that may have gone unsaved
        template = Code(ran.template.replace("\r\n", "\n"), code.template.file)
        file = re.sub(r"^.*?[\\/](?=compiled[\\/])", "target/", ran.file)
        text = ran.sql.replace("\r\n", "\n")
        return replace(code, text=text, file=file, template=template, other_branch=None)
    return code if code.text else NOT_SAVED
