"""Data that enters a model outside its SQL: through dbt functions, hooks and templates' queries."""

import re
from collections.abc import Iterator, Mapping, Sequence

from jinja2 import TemplateError
from sqlglot import exp

from drift_watch.exposure.dbt.artifacts import Resource
from drift_watch.exposure.dbt.loading import changes_rows
from drift_watch.exposure.dbt.templates import Templates
from drift_watch.exposure.logic import Unreadable
from drift_watch.exposure.sql.known import refuse_the_unknown
from drift_watch.exposure.sql.model import failures_explained
from drift_watch.exposure.sql.parsing import parsed
from drift_watch.exposure.sql.relation import NotUnderstoodError
from drift_watch.exposure.sql.tables import is_cte, may_be_one

# A table that is written out, and so comes from no `ref`; or all the columns of any table.
_NOT_BY_NAME = re.compile(
    r"""\bselect\b[^;]*?\b(?:from|join)[ \t\n]+[a-z_"`]|(?:\bselect|\bdistinct|[,.])\s*\*""",
    re.IGNORECASE,
)


def functions_behind(resource: Resource, functions: Mapping[str, Resource]) -> list[str]:
    """The unique ids of those that it calls, itself or through other functions."""
    found, pending = set[str](), [resource]
    while pending:
        fresh = (functions.keys() & set(pending.pop().depends_on.nodes)) - found
        found |= fresh
        pending += (functions[unique_id] for unique_id in fresh)
    return sorted(found)


def name_in_sql(function: Resource) -> str:
    return f"{function.schema_name}.{function.identifier or function.name}".casefold()


def reads_no_table(function: Resource, dialect: str, others: Sequence[str]) -> bool:
    """`others` are the functions that it may call, each of which is checked in turn."""
    body = function.compiled_code or function.raw_code
    is_query = re.match(r"\s*(select|with)\b", body, re.IGNORECASE)
    if function.language != "sql" or re.search(r"\{[{%]", body):
        return False
    return _reads_only(body if is_query else f"select {body}", dialect, (), others)


def unseen_in_templates(
    model: Resource, templates: Templates, dialect: str, tables: Sequence[Sequence[str]]
) -> Unreadable | None:
    """`tables` are its own and its parents', whose columns are followed by the words used."""
    for hook in _hooks(model):
        if changes_rows(templates.with_macros(hook)):
            try:
                sql = templates.render(templates.parse(hook), model, is_incremental=True)
            except TemplateError:
                sql = None
            if sql is None or not _reads_only(sql, dialect, tables):
                reason = "a hook changes its rows, and what that reads is not understood"
                return Unreadable(reason, may_read_any_table=True)
    if templates.runs_queries(model) and any(map(_NOT_BY_NAME.search, templates.queries(model))):
        reason = "its template runs a query with a star, or on a table that is no ref or source"
        return Unreadable(reason, may_read_any_table=True)
    return None


def _hooks(model: Resource) -> Iterator[str]:
    for hook in (*model.config.pre_hook, *model.config.post_hook):
        yield str(hook.get("sql", "") if isinstance(hook, dict) else hook)


def _reads_only(
    sql: str, dialect: str, tables: Sequence[Sequence[str]], functions: Sequence[str] = ()
) -> bool:
    """Whether it reads none but `tables`, and names each column that it takes from them."""

    def is_listed(table: exp.Table) -> bool:
        name = [part.name.casefold() for part in table.parts]
        return any(name[-1] == t[-1].casefold() and may_be_one(name, t) for t in tables if t)

    try:
        with failures_explained():
            for statement in filter(None, parsed(sql, dialect)):
                if isinstance(statement, exp.Command):
                    return False
                outermost = statement.dfs(prune=lambda node: isinstance(node, exp.Query | exp.Func))
                for part in (node for node in outermost if isinstance(node, exp.Query | exp.Func)):
                    refuse_the_unknown(part, dialect, functions=functions)
                named = (
                    t for t in statement.find_all(exp.Table) if isinstance(t.this, exp.Identifier)
                )
                stars = (
                    s for s in statement.find_all(exp.Star) if not isinstance(s.parent, exp.Count)
                )
                if any(stars) or not all(is_cte(t, dialect) or is_listed(t) for t in named):
                    return False
    except NotUnderstoodError:
        return False
    return True
