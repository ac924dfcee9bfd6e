"""Whole queries: CTEs, set operations, and the tables and joins of a FROM clause."""

from collections.abc import Callable
from dataclasses import replace

from sqlglot import exp

from drift_watch.exposure.logic import Flow
from drift_watch.exposure.sql.expressions import flow_of
from drift_watch.exposure.sql.relation import (
    Field,
    NotUnderstoodError,
    Relation,
    line_of,
    merged,
    refuse_other_clauses,
    used,
)
from drift_watch.exposure.sql.scope import Scope
from drift_watch.exposure.sql.select import SelectReader

_MODIFIERS = frozenset({"with_", "order", "limit", "offset"})
_SELECT_CLAUSES = _MODIFIERS | {
    *("expressions", "from_", "joins", "where", "group", "having"),
    *("qualify", "distinct", "windows", "hint"),
}
_SET_CLAUSES = _MODIFIERS | {"this", "expression", "distinct", "by_name"}
_TABLE_CLAUSES = frozenset({"this", "db", "catalog", "alias"})
_JOIN_CLAUSES = frozenset({"this", "on", "using", "side", "kind", "method", "match_condition"})


class QueryReader:
    def __init__(self, read_table: Callable[[exp.Table], Relation]) -> None:
        self._read_table = read_table

    def read(self, query: exp.Expr, outer: Scope) -> Relation:
        scope = self.with_ctes(query, outer)
        if isinstance(query, exp.Select):
            refuse_other_clauses(query, _SELECT_CLAUSES)
            if first := query.args.get("from_"):
                self._join(exp.Join(), first.this, scope)
            for join in query.args.get("joins") or []:
                self._join(join, join.this, scope)
            return SelectReader(query, scope, self.read).read()
        if isinstance(query, exp.SetOperation):
            refuse_other_clauses(query, _SET_CLAUSES)
            result = _combine(query, self.read(query.left, scope), self.read(query.right, scope))
        elif isinstance(query, exp.Subquery):
            refuse_other_clauses(query, _MODIFIERS | {"this", "alias"})
            result = self.read(query.this, scope)
        elif isinstance(query, exp.Values):
            flow = flow_of(
                exp.Tuple(expressions=query.copy().expressions), scope, "select", self.read
            )
            width = len(query.expressions[0].expressions) or 1
            result = Relation(tuple(Field(f"col{n}", flow) for n in range(width)))
        else:
            raise NotUnderstoodError(f"{query.key.upper()} is not understood")
        return SelectReader(query, scope, self.read).read_modifiers(result)

    def with_ctes(self, query: exp.Expr, outer: Scope) -> Scope:
        ctes = dict(outer.ctes)
        clause = query.args.get("with_")
        for cte in clause.expressions if clause else []:
            refuse_other_clauses(cte, frozenset({"this", "alias", "materialized"}))
            recursive = bool(clause and clause.args.get("recursive"))
            ctes[cte.alias.casefold()] = self._cte(cte, Scope(outer, dict(ctes)), recursive)
        return Scope(outer, ctes)

    def _cte(self, cte: exp.CTE, scope: Scope, recursive: bool) -> Relation:
        names, body = cte.alias_column_names, cte.this.unnest()
        if not (recursive and isinstance(body, exp.Union)):
            return self.read(cte.this, scope).renamed(names)
        anchor: exp.Expr = body
        while isinstance(anchor, exp.Union):
            anchor = anchor.left
        result, earlier = self.read(anchor, scope).renamed(names), None
        while result != earlier:  # flows only grow, so this ends
            inner = Scope(scope.outer, {**scope.ctes, cte.alias.casefold(): result})
            result, earlier = self.read(body, inner).renamed(names), result
        return result

    def _source(self, node: exp.Expr, scope: Scope) -> Relation:
        if isinstance(node, exp.Table) and isinstance(node.this, exp.Identifier):
            refuse_other_clauses(node, _TABLE_CLAUSES)
            cte = None if node.db else scope.ctes.get(node.name.casefold())
            return (cte or self._read_table(node)).renamed(node.alias_column_names)
        inner = node.this if isinstance(node, exp.Lateral) else node
        if isinstance(inner, exp.Subquery | exp.Values):
            return self.read(inner, scope).renamed(node.alias_column_names)
        if not isinstance(node, exp.Table | exp.Unnest | exp.Lateral) or node.args.get("pivots"):
            raise NotUnderstoodError(f"{node.key.upper()} in FROM is not understood")
        # A table function: its arguments decide both its rows and its values.
        flow = flow_of(node, scope, "expand", self.read)
        fields = tuple(Field(name.casefold(), flow) for name in node.alias_column_names)
        return Relation(fields, rows=flow, unlisted=None if fields else lambda _: flow)

    def _join(self, join: exp.Join, node: exp.Expr, scope: Scope) -> None:
        refuse_other_clauses(join, _JOIN_CLAUSES)
        right = self._source(node, scope)
        keys = [(key.name.casefold(), line_of(key)) for key in join.args.get("using") or []]
        if join.method == "NATURAL":
            shared = {f.name for f in scope.star()} & {f.name for f in right.all_fields()}
            keys = [(name, line_of(node)) for name in shared]
        right_scope = Scope()
        right_scope.add("", right)
        for name, line in keys:
            scope.rows |= used(scope.resolve([name]) | right_scope.resolve([name]), "join", line)
        before = (list(scope.sources), list(scope.fields))
        scope.add(node.alias_or_name, right)
        for clause in ("on", "match_condition"):
            if condition := join.args.get(clause):
                scope.rows |= flow_of(condition, scope, "join", self.read)
        scope.rows |= right.rows
        scope.order |= right.order
        if join.kind in ("SEMI", "ANTI"):
            scope.sources, scope.fields = before
        elif keys:
            names = dict(keys)
            scope.fields = before[1] + [f for f in right.fields if f.name not in names]


def _combine(operation: exp.SetOperation, left: Relation, right: Relation) -> Relation:
    if operation.args.get("by_name"):
        flows: dict[str, Flow] = {}
        for name, flow in (*left.all_fields(), *right.all_fields()):
            flows[name] = flows.get(name, flow) | flow
        fields = tuple(Field(name, flow) for name, flow in flows.items())
    elif len(left.all_fields()) == len(right.all_fields()):
        pairs = zip(left.fields, right.fields, strict=True)
        fields = tuple(Field(a.name, a.flow | b.flow) for a, b in pairs)
    else:
        raise NotUnderstoodError("the two sides of a set operation differ in width")
    result = Relation(fields, left.rows | right.rows, left.order | right.order)
    if isinstance(operation, exp.Union) and not operation.args.get("distinct"):
        return result
    compared = used(merged(field.flow for field in fields), "deduplicate", 0)
    return replace(result, rows=result.rows | compared)
