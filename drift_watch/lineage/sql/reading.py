"""Whether SQL outside a model, such as a hook or a function's body, can bring data in."""

import re
from collections.abc import Sequence

from sqlglot import exp

from drift_watch.lineage.sql.model import failures_explained
from drift_watch.lineage.sql.relation import NotUnderstoodError
from drift_watch.lineage.sql.syntax.known import refuse_the_unknown
from drift_watch.lineage.sql.syntax.parsing import parsed
from drift_watch.lineage.sql.tables import is_cte, may_be_one


def only_computes(body: str, dialect: str, functions: Sequence[str] = ()) -> bool:
    """Of a function's body, which is a query or an expression. It may call `functions`."""
    is_query = re.match(r"\s*(select|with)\b", body, re.IGNORECASE)
    return reads_only(body if is_query else f"select {body}", dialect, (), functions)


def reads_only(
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
