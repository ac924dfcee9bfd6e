"""Statements that change a table, each as a query of all that decides what it does."""

from collections.abc import Iterable

from sqlglot import exp

from drift_watch.lineage.flows import NotUnderstoodError

EXCLUDED = "excluded"  # in ON CONFLICT, the rows that were to be inserted
_CLAUSES: dict[type[exp.Expr], set[str]] = {
    exp.Delete: {"this", "with_", "using", "where"},
    exp.Update: {"this", "with_", "expressions", "from_", "where"},
    exp.Merge: {"this", "with_", "using", "on", "using_cond", "whens"},
    exp.When: {"matched", "source", "condition", "then"},
    exp.Insert: {"this", "expression"},  # within a MERGE
    exp.OnConflict: {"expressions", "action", "conflict_keys", "constraint", "where"},
    exp.Copy: {"this", "kind", "credentials", "files", "params"},
}


def refuse_unknown_clauses(node: exp.Expr) -> None:
    if not {clause for clause, value in node.args.items() if value} <= _CLAUSES[type(node)]:
        raise NotUnderstoodError(f"this form of {node.key.upper()} is not understood")


def deciding_query(statement: exp.Delete | exp.Update | exp.Merge) -> exp.Select:
    """For an UPDATE, its outputs are the values that it sets, in their order."""
    refuse_unknown_clauses(statement)
    parts, outputs = statement.args, list[exp.Expr]()
    if isinstance(statement, exp.Merge):
        source = parts["using"]
        joins = [exp.Join(this=source, on=parts.get("on") or None, using=parts.get("using_cond"))]
        for when in parts["whens"].expressions:
            outputs += _read_by(when, source.alias_or_name)
    else:
        others = [parts["from_"].this] if parts.get("from_") else parts.get("using") or []
        joins = [exp.Join(this=other) for other in others]
        outputs = [assignment.expression for assignment in statement.expressions]
    return _query(statement, outputs, statement.this, joins, parts.get("where"))


def _read_by(when: exp.When, source: str) -> list[exp.Expr]:
    refuse_unknown_clauses(when)
    action, found = when.args["then"], [*filter(None, [when.args.get("condition")])]
    every = exp.Column(this=exp.Star(), table=exp.to_identifier(source)) if source else exp.Star()
    if isinstance(action, exp.Var):  # DELETE or DO NOTHING
        return found
    if not isinstance(action, exp.Insert | exp.Update) or action.args.get("where"):
        raise NotUnderstoodError("this form of MERGE is not understood")
    refuse_unknown_clauses(action)
    if isinstance(action, exp.Insert):
        values = action.expression
        return [*found, *(values.expressions if isinstance(values, exp.Tuple) else [every])]
    given = action.args.get("expressions") or [None]
    given = given if isinstance(given, list) else [given]
    return [*found, *(each.expression if isinstance(each, exp.EQ) else every for each in given)]


def conflict_query(
    insert: exp.Expr, conflict: exp.OnConflict, target: exp.Table
) -> exp.Select | None:
    """None if it only skips rows, or puts each inserted value in its own column."""
    refuse_unknown_clauses(conflict)
    outputs = [each.expression for each in conflict.expressions if not _is_copied(each)]
    if not (outputs or conflict.args.get("where")):
        return None
    joins = [exp.Join(this=exp.to_table(EXCLUDED))]
    return _query(insert, outputs, target, joins, conflict.args.get("where"))


def _is_copied(assignment: exp.Expr) -> bool:
    value = assignment.expression
    is_inserted = isinstance(value, exp.Column) and value.table.casefold() == EXCLUDED
    return is_inserted and value.name.casefold() == assignment.this.name.casefold()


def _query(
    statement: exp.Expr,
    outputs: Iterable[exp.Expr],
    table: exp.Expr,
    joins: list[exp.Join],
    where: exp.Expr | None,
) -> exp.Select:
    named = [e if e.is_star else exp.alias_(e, f"drift_watch_{n}") for n, e in enumerate(outputs)]
    query = exp.Select(
        expressions=named or [exp.Literal.number(1)],
        from_=exp.From(this=table.copy()),
        joins=joins,
        where=where,
        with_=statement.args.get("with_"),
    )
    query.meta.update(statement.meta)
    return query
