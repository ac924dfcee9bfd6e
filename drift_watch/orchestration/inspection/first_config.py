"""A proposal as the text of a config file."""

import json
import re
from collections.abc import Iterator
from datetime import timedelta

from drift_watch.core.periods import now
from drift_watch.orchestration.inspection.proposal import Proposal

_STALE = timedelta(days=7)


def as_yaml(proposal: Proposal, schema_file: str) -> str:
    """The proposal as the text of a config file, with comments."""
    lines = [f"# yaml-language-server: $schema={schema_file}"]
    lines += ["# `drift-watch doctor` checks this file and the tables that it names."]
    for section in (_connection, _watch, _tables, _reports):
        lines += ["", *section(proposal)]
    lines += ["", "# Who says whether a drift is a defect.", "# platform_owner: team:data-platform"]
    lines += ["", "# Data may look different on this country's public holidays.", "# country: US"]
    lines += ["", "# The base URL of the links in a note.", "# dagster_url: http://localhost:3000"]
    lines += ["", "# If runs execute on other machines, set DRIFT_WATCH_STORE to a Postgres URL."]
    return "\n".join([*lines, "store: sqlite:///.drift-watch/store.db", ""])


def _connection(proposal: Proposal) -> Iterator[str]:
    if database := proposal.connection.get("database"):
        yield f"database: {_text(database)}"
    elif warehouse := proposal.connection.get("warehouse"):
        yield from ("warehouse:", f"  resource: {_text(warehouse['resource'])}")
    elif proposal.has_warehouse:
        yield "# Tables are read through dbt's profile, or through each asset's own resources."
    else:
        yield "# Assets that return frames are read as they are. For tables, set one of:"
        yield from ("# database: warehouse.duckdb", "# warehouse: {resource: KEY}")
    if proposal.sql_folder:
        yield f"sql_folder: {_text(proposal.sql_folder)}"


def _watch(proposal: Proposal) -> Iterator[str]:
    yield from ("# The tables to profile. Any Dagster selection will do.", "watch:")
    yield from (f"  - {_text(name)}  # {_comment(why)}" for name, why in proposal.watched.items())
    yield from (f"  # - {_text(name)}  # {why}" for name, why in proposal.left_out.items())


def _tables(proposal: Proposal) -> Iterator[str]:
    lines = []
    for table in proposal.tables.values():
        own = [f"table: {_text(table.table)}"] if table.table else []
        if table.time_column:
            others = f"  # or {', '.join(map(_text, table.others))}" if table.others else ""
            own.append(f"time_column: {_text(table.time_column)}{others}")
        if table.name in proposal.watched and table.latest and now() - table.latest > _STALE:
            advice = f"Its last rows are from {table.latest:%F}. If no more are due, add:"
            own += [f"# {advice}", "# due_hours: 8760"]
        lines += [f"  {_text(table.name)}:", *(f"    {line}" for line in own)] if own else []
    yield "# Guesses. A time column splits a table into days, so a row's time must never change."
    yield from ["tables:", *lines] if lines else ["# tables: {orders: {time_column: created_at}}"]


def _reports(proposal: Proposal) -> Iterator[str]:
    yield "# The assets that people read. Each one's owner is asked before an incident is settled."
    yield "# These have no dependants. dbt's exposures and metrics count without being listed."
    yield "reports:" if proposal.reports else "# reports: [revenue]"
    yield from (f"  - {_text(name)}" for name in proposal.reports)


def _text(value: str) -> str:
    is_plain = re.fullmatch(r"[A-Za-z_][\w/.-]*", value) and value.lower() != "null"
    return value if is_plain else json.dumps(value)


def _comment(text: str) -> str:
    return " ".join(text.split())
