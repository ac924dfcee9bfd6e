"""Whole queries: CTEs, set operations, and the tables and joins of a FROM clause."""

from collections.abc import Callable
from dataclasses import replace

from sqlglot import exp

from drift_watch.exposure.logic import Flow
from drift_watch.exposure.sql.expressions import flow_of
from drift_watch.exposure.sql.keys import matches_one_row
from drift_watch.exposure.sql.pivots import pivoted
from drift_watch.exposure.sql.relation import (
    Field,
    NotUnderstoodError,
    Relation,
    line_of,
    merged,
    mixed,
    refuse_other_clauses,
    used,
)
from drift_watch.exposure.sql.scope import Scope
from drift_watch.exposure.sql.select import SelectReader

_MODIFIERS = frozenset({"with_", "order", "limit", "offset"})
_SELECT_CLAUSES = _MODIFIERS | {
    *("expressions", "from_", "joins", "where", "group", "having"),
    *("qualify", "distinct", "windows", "hint", "laterals"),
}
_SET_CLAUSES = _MODIFIERS | {"this", "expression", "distinct", "by_name"}
_TABLE_CLAUSES = frozenset({"this", "db", "catalog", "alias", "pivots", "joins"})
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
            for lateral in query.args.get("laterals") or []:
                self._join(exp.Join(), lateral, scope)
            return SelectReader(query, scope, self.read).read()
        if isinstance(query, exp.SetOperation):
            refuse_other_clauses(query, _SET_CLAUSES)
            result = _combine(query, self.read(query.left, scope), self.read(query.right, scope))
        elif isinstance(query, exp.Subquery):
            refuse_other_clauses(query, _MODIFIERS | {"this", "alias", "pivots"})
            result = self.read(query.this, scope)
        elif isinstance(query, exp.Pivot):
            result = pivoted(query, self._source(query.this, scope), self.read)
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
            # Each step could move a value on again, so moves are not followed.
            fields = tuple(Field(name, mixed(flow)) for name, flow in result.fields)
            step = replace(result, fields=fields, keys=frozenset())
            inner = Scope(scope.outer, {**scope.ctes, cte.alias.casefold(): step})
            result, earlier = self.read(body, inner).renamed(names), result
        return result

    def _source(self, node: exp.Expr, scope: Scope) -> Relation:
        relation = self._plain_source(node, scope)
        for pivot in node.args.get("pivots") or []:
            relation = pivoted(pivot, relation, self.read).renamed(pivot.alias_column_names)
        return relation

    def _plain_source(self, node: exp.Expr, scope: Scope) -> Relation:
        if isinstance(node, exp.Table) and isinstance(node.this, exp.Identifier):
            refuse_other_clauses(node, _TABLE_CLAUSES)
            cte = None if node.db else scope.ctes.get(node.name.casefold())
            return (cte or self._read_table(node)).renamed(node.alias_column_names)
        inner = node.this if isinstance(node, exp.Lateral) else node
        if isinstance(inner, exp.Subquery | exp.Values):
            return self.read(inner, scope).renamed(node.alias_column_names)
        if not isinstance(node, exp.Table | exp.Unnest | exp.Lateral):
            raise NotUnderstoodError(f"{node.key.upper()} in FROM is not understood")
        # A table function: its arguments decide both its rows and its values.
        arguments = (part for part in node.iter_expressions() if part.arg_key != "pivots")
        flow = merged(flow_of(argument, scope, "expand", self.read) for argument in arguments)
        fields = tuple(Field(name.casefold(), flow) for name in node.alias_column_names)
        return Relation(
            fields, rows=flow, unlisted=None if fields and node.alias else lambda _: flow
        )

    def _join(self, join: exp.Join, node: exp.Expr, scope: Scope) -> None:
        refuse_other_clauses(join, _JOIN_CLAUSES)
        if node.args.get("joins"):
            raise NotUnderstoodError("a join in brackets is not understood")
        right = self._source(node, scope)
        alias = (node.args.get("pivots") or [node])[
            -1
        ].alias_or_name.casefold() or node.alias_or_name.casefold()
        shared = {key.name.casefold(): line_of(key) for key in join.args.get("using") or []}
        if join.method == "NATURAL":
            names = {f.name for f in scope.star()} & {f.name for f in right.all_fields()}
            shared = dict.fromkeys(names, line_of(node))
        both = replace(scope, sources=list(scope.sources), fields=list(scope.fields))
        both.add(alias, right)
        matching = right.rows | merged(
            used(both.resolve([name]) | _column_of(right, name), "join", line)
            for name, line in shared.items()
        )
        for clause in ("on", "match_condition"):
            if condition := join.args.get(clause):
                matching |= flow_of(condition, both, "join", self.read)
        scope.order |= right.order
        if join.kind in ("SEMI", "ANTI"):
            scope.rows |= matching
            return
        if join.side == "LEFT" and matches_one_row(join, alias, right, set(shared)):
            # Each row stays as it is. All that decides its match goes to the columns brought in.
            right = _with_flow(right, matching)
        else:
            scope.rows |= matching
            scope.keys = frozenset() if scope.sources else right.keys
        scope.add(alias, right, hidden=shared)


def _column_of(relation: Relation, name: str) -> Flow:
    scope = Scope()
    scope.add("", relation)
    return scope.resolve([name])


def _with_flow(relation: Relation, flow: Flow) -> Relation:
    unlisted = relation.unlisted
    return Relation(
        tuple(Field(name, own | flow) for name, own in relation.fields),
        unlisted=(lambda name: unlisted(name) | flow) if unlisted else None,
    )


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
