"""A model as one version of a project defines it, in a form that can be compared and stored."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from hashlib import sha256
from typing import Protocol

from pydantic import Field
from sqlglot import TokenError, TokenType, tokenize

from drift_watch.core.records import Record
from drift_watch.lineage.sql.syntax.known import EPHEMERAL

TableName = tuple[str, ...]

_PART = r'"[^"\n]+"|`[^`\n]+`|[\w$]+'
DOTTED_NAME = re.compile(rf"(?:{_PART})(?:\.(?:{_PART}))+")
UNKNOWN = "unknown"  # as a setting
_NESTING = {TokenType.L_PAREN: 1, TokenType.R_PAREN: -1}


class Definition(Record):
    """All that decides what a model holds, apart from its inputs."""

    queries: tuple[str, ...] = ()  # that of a full build, then any that an incremental run has
    is_all_sql: bool = False  # nothing but those queries computes its rows
    dialect: str = "duckdb"
    file: str = ""
    written: str = ""  # as its author sees it: a template, or the SQL itself
    # Digests of its code with all that this calls, and of its dbt variables. None is unknown.
    source: str | None = ""
    variables: str | None = ""
    settings: dict[str, str] = Field(default_factory=dict)  # that change its rows, by their names
    run_stamps: tuple[str, ...] = ()  # in its SQL: the time or the id of the run that compiled it
    schema_name: str = ""  # the custom one of a dbt model
    enforced_columns: tuple[str, ...] = ()  # by a dbt contract
    merged_on: tuple[str, ...] = ()  # the columns by which it replaces its earlier rows
    unrunnable: str | None = None  # why running a query does not give its rows


class SavedSql(Protocol):
    """What a dbt run built a model with."""

    @property
    def sql(self) -> str: ...

    @property
    def template(self) -> str: ...


class ModelVersion(Record):
    """A table, a model or a report. A source has no logic of its own, and nor has a dashboard."""

    name: str
    parents: tuple[str, ...] = ()
    table: TableName = ()
    is_whole: bool = False  # it holds just what its query gives
    is_source: bool = False
    is_of_dbt: bool = False  # so its database and schema depend on the target
    columns: tuple[str, ...] | None = None  # of a source, if the project lists them
    is_promised: bool = False  # it is a report, or has a contract
    personal: tuple[str, ...] = ()  # the columns that are marked so
    definition: Definition = Definition()


ProjectVersion = Mapping[str, ModelVersion]


def digest_of(text: str) -> str:
    """A short hash of the text, whatever its line endings."""
    return sha256(text.replace("\r\n", "\n").encode()).hexdigest()[:16]


def parts_of(dotted: str) -> list[str]:
    """The parts of a dotted name, as they are written."""
    return re.findall(_PART, dotted)


def table_in(parts: Iterable[str]) -> TableName:
    """Without quotes, and in lower case."""
    return tuple(part.strip('"`').casefold() for part in parts)


def without_ephemerals(sql: str, dialect: str) -> str:
    """Compiled SQL without the models that dbt has pasted in. It still names them."""
    with suppress(TokenError, IndexError, StopIteration):
        while EPHEMERAL in sql:
            tokens = tokenize(sql, dialect)
            start = next(
                n
                for n, token in enumerate(tokens[:-2])
                if token.text.startswith(EPHEMERAL)
                and (tokens[n + 1].text.lower(), tokens[n + 2].text) == ("as", "(")
            )
            depth, end = 1, start + 2
            while depth:
                end += 1
                depth += _NESTING.get(tokens[end].token_type, 0)
            if tokens[end + 1].token_type == TokenType.COMMA:
                end += 1
            elif tokens[start - 1].token_type in (TokenType.WITH, TokenType.COMMA):
                start -= 1
            sql = sql[: tokens[start].start] + sql[tokens[end].end + 1 :]
    return sql
