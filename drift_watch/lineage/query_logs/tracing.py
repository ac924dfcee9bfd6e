"""The target's columns that a statement touches, and the literals that it compares them with.

Whatever a statement names itself counts, used or not, as removing that would break it. A star, and
a view's list of columns, count only as far as something takes their columns up.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from sqlglot import exp

from drift_watch.lineage.query_logs.catalog import LogCatalog, LogCatalogEntry, name_of
from drift_watch.lineage.query_logs.comparisons import (
    Copies,
    Touch,
    alternatives,
    comparisons,
    is_any_of,
)

_SPELLINGS: dict[type[exp.Expr], str] = {exp.Lower: "lower", exp.Upper: "upper", exp.Trim: "trim"}
_TRANSPARENT = (
    exp.Paren,
    exp.Alias,
    exp.Cast,
    exp.Coalesce,
    exp.Nullif,
    exp.Date,
    exp.TsOrDsToDate,
)
_OWN_CLAUSES = ("with_", "from_", "joins", "laterals", "expressions", "into", "locks", "hint")


@dataclass(frozen=True)
class _Value:
    touches: frozenset[Touch] = frozenset()
    copies: Copies = frozenset()

    def __or__(self, other: "_Value") -> "_Value":
        return _Value(self.touches | other.touches, self.copies | other.copies)


_Fields = list[tuple[str, _Value]]


@dataclass
class _Scope:
    outer: "_Scope | None" = None
    ctes: dict[str, _Fields] = field(default_factory=dict)
    sources: list[tuple[str, _Fields]] = field(default_factory=list)
    aliases: dict[str, _Value] = field(default_factory=dict)

    def outwards(self) -> Iterator["_Scope"]:
        yield self
        yield from self.outer.outwards() if self.outer else ()


class Tracer:
    def __init__(self, catalog: LogCatalog, dialect: str) -> None:
        self._catalog = catalog
        self._dialect = dialect
        self._touches: set[Touch] = set()
        self._inside: list[LogCatalogEntry] = []  # views
        self._expanded: dict[LogCatalogEntry, _Fields] = {}
        self._reads = 0
        self.views: set[str] = set()
        self.followed: set[int] = set()  # the id of each table's node that was looked up
        self.view_queries: list[exp.Expr] = []

    @property
    def has_read(self) -> bool:
        return bool(self._reads)

    def statement(self, node: exp.Expr) -> set[Touch]:
        self._take(self._query(node, _Scope()))
        return self._touches

    def _take(self, fields: _Fields) -> None:
        self._touches.update(touch for _, value in fields for touch in value.touches)

    def _query(self, node: exp.Expr, outer: _Scope) -> _Fields:
        scope = _Scope(outer)
        for cte in clause.expressions if (clause := node.args.get("with_")) else ():
            if clause and clause.args.get("recursive"):
                scope.ctes[cte.alias.casefold()] = []
            scope.ctes[cte.alias.casefold()] = _renamed(self._query(cte.this, scope), cte)
        if isinstance(node, exp.Select):
            return self._select(node, scope)
        if isinstance(node, exp.SetOperation):
            left, right = self._query(node.this, scope), self._query(node.expression, scope)
            if node.args.get("distinct") or len(left) != len(right):
                self._take([*left, *right])
            merged = [(n, a | b) for (n, a), (_, b) in zip(left, right, strict=False)]
            return merged if len(left) == len(right) else [*left, *right]
        if isinstance(node, exp.Subquery | exp.Paren):
            return self._query(node.this, scope)
        if isinstance(node, exp.Table):
            self._add_source(node, scope)
            return [each for _, fields in scope.sources for each in fields]
        return self._write(node, scope)

    def _write(self, node: exp.Expr, scope: _Scope) -> _Fields:
        if isinstance(node, exp.Copy):
            tables = [t for t in (node.this, *node.args.get("files", ())) if t is not None]
            return [each for table in tables for each in self._copied(table, scope)]
        if isinstance(node, exp.Insert | exp.Create):
            if conflict := node.args.get("conflict"):
                self._touches |= self._value(conflict, scope).touches
            source = node.expression or (node.args.get("clone") and node.args["clone"].this)
            return self._query(source, scope) if isinstance(source, exp.Expr) else []
        using, start = node.args.get("using") or [], node.args.get("from_")
        own = [node.this] if isinstance(node, exp.Update | exp.Delete | exp.Merge) else []
        sources = [*own, *(using if isinstance(using, list) else [using]), start and start.this]
        for source in filter(None, sources):
            self._add_source(source, scope)
        self._use_clauses(node, scope, ("with_", "using", "from_", *(["this"] if own else [])))
        if any(
            isinstance(each.this, exp.Star | exp.Var | None)
            and not each.expressions
            and not each.expression
            for each in node.find_all(exp.Insert, exp.Update)
            if each is not node
        ):
            return [each for _, fields in scope.sources for each in fields]  # MERGE's INSERT *
        return []

    def _copied(self, node: exp.Expr, scope: _Scope) -> _Fields:
        if isinstance(node, exp.Schema):
            wanted = {each.name.casefold() for each in node.expressions}
            return [each for each in self._copied(node.this, scope) if each[0] in wanted]
        if isinstance(node, exp.Column | exp.Identifier | exp.Dot):
            node = exp.to_table(node.sql(self._dialect), dialect=self._dialect)
        return self._query(node, scope) if isinstance(node, exp.Table | exp.Query) else []

    def _select(self, node: exp.Select, scope: _Scope) -> _Fields:
        if start := node.args.get("from_"):
            self._add_source(start.this, scope)
        self._add_joins(node, scope)
        for lateral in node.args.get("laterals") or ():
            self._add_source(lateral, scope)
        fields: _Fields = []
        for each in node.expressions:
            if each.is_star and isinstance(each, exp.Star | exp.Column):
                fields += self._star(each, scope)
                continue
            fields.append((each.alias_or_name.casefold(), value := self._value(each, scope)))
            scope.aliases[fields[-1][0]] = value
            if not self._inside:
                self._touches |= value.touches
        if node.args.get("distinct") or node.args.get("group"):
            self._take(fields)
        self._use_clauses(node, scope, _OWN_CLAUSES)
        return fields

    def _use_clauses(self, node: exp.Expr, scope: _Scope, apart_from: tuple[str, ...]) -> None:
        for clause in node.iter_expressions():
            if clause.arg_key not in apart_from:
                self._touches |= self._value(clause, scope).touches

    def _add_joins(self, node: exp.Expr, scope: _Scope) -> None:
        for join in node.args.get("joins") or ():
            before = {name for _, fields in scope.sources for name, _ in fields}
            self._add_source(join.this, scope)
            shared = {each.name.casefold() for each in join.args.get("using") or ()}
            if join.method == "NATURAL":
                added = {name for name, _ in scope.sources[-1][1]}
                shared = before & added if before and added else before | added
            self._take([f for _, fields in scope.sources for f in fields if f[0] in shared])
            self._use_clauses(join, scope, ("this", "using"))

    def _add_source(self, node: exp.Expr, scope: _Scope) -> None:
        fields: _Fields = []
        if isinstance(node, exp.Table) and isinstance(node.this, exp.Identifier | exp.Dot):
            fields = self._table(node, scope)
        elif isinstance(node, exp.Subquery) and isinstance(node.this, exp.Table) and not node.alias:
            self._add_source(node.this, scope)  # joins in brackets
            return
        elif isinstance(node, exp.Subquery) or isinstance(node.this, exp.Query):
            fields = self._query(node.this, scope)
        else:  # a function, which may be given columns
            self._use_clauses(node, scope, ("joins",))
        if node.args.get("pivots"):
            self._take(fields)
        scope.sources.append((node.alias_or_name.casefold(), _renamed(fields, node)))
        self._add_joins(node, scope)

    def _table(self, node: exp.Table, scope: _Scope) -> _Fields:
        name = name_of(node)
        self.followed.add(id(node))
        for each in scope.outwards() if len(name) == 1 else ():
            if name[0] in each.ctes:
                return each.ctes[name[0]]
        entry = self._catalog.find(name)
        if entry is None:
            return []
        if entry is self._catalog.target:
            self._reads += 1
            return [
                (c.casefold(), _Value(frozenset([Touch(c)]), frozenset([(c, ())])))
                for c in entry.columns
            ]
        if entry.query is None or entry in self._inside:
            return [(column.casefold(), _Value()) for column in entry.columns]
        if entry not in self._expanded:
            self._expanded[entry] = self._view(entry, entry.query)
        return self._expanded[entry]

    def _view(self, entry: LogCatalogEntry, query: exp.Expr) -> _Fields:
        reads = self._reads
        self._inside.append(entry)
        self.view_queries.append(query)
        fields = self._query(query, _Scope())
        self._inside.pop()
        if self._reads > reads:
            self.views.add(".".join(entry.name))
        return _with_names(fields, entry.columns)

    def _star(self, node: exp.Expr, scope: _Scope) -> _Fields:
        star, table = node.find(exp.Star) or node, node.text("table").casefold()
        left_out = {each.name.casefold() for each in star.args.get("except_") or ()}
        self._use_clauses(star, scope, ("except_",))
        sources = (fields for alias, fields in scope.sources if table in ("", alias))
        return [each for fields in sources for each in fields if each[0] not in left_out]

    def _value(self, node: exp.Expr, scope: _Scope) -> _Value:
        if isinstance(node, exp.Column):
            return _merged(self._star(node, scope)) if node.is_star else _column(node, scope)
        if isinstance(node, exp.Query):
            fields = self._query(node, scope)
            return _Value() if isinstance(node.parent, exp.Exists) else _merged(fields)
        if isinstance(node, exp.Star):
            is_counted = isinstance(node.parent, exp.Count)
            return _Value() if is_counted else _merged(self._star(node, scope))
        # Flattened, since a long chain of ORs is deeper than Python's stack.
        children = node.flatten() if isinstance(node, exp.Connector) else node.iter_expressions()
        parts = {id(child): (child, self._value(child, scope)) for child in children}
        values = {key: value for key, (_, value) in parts.items()}
        touches = frozenset(touch for value in values.values() for touch in value.touches)
        if isinstance(node, exp.Connector):
            return _Value(alternatives(touches) if is_any_of(node) else touches)
        copies = values.get(id(node.this), _Value()).copies
        if spelling := _SPELLINGS.get(type(node)):
            return _Value(touches, frozenset((c, (*through, spelling)) for c, through in copies))
        if tests := frozenset(comparisons(node, {key: v.copies for key, v in values.items()})):
            touches = touches - {Touch(test.column) for test in tests} | tests
        return _Value(touches, copies if isinstance(node, _TRANSPARENT) else frozenset())


def _column(node: exp.Column, scope: _Scope) -> _Value:
    name, table = node.name.casefold(), node.table.casefold()
    for each in scope.outwards():
        sources = [fields for alias, fields in each.sources if table in ("", alias)]
        if found := [f for fields in sources for f in fields if f[0] == name]:
            return _merged(found)
        if table and sources:
            return _Value()
        if not table and name in each.aliases:
            return each.aliases[name]
        # A whole row, as in to_json(o); or a field of a struct, as in address.city.
        whole = [f for alias, fields in each.sources if alias == name and not table for f in fields]
        if found := whole or [f for _, fields in each.sources for f in fields if f[0] == table]:
            return replace(_merged(found), copies=frozenset())
    return _Value()


def _merged(fields: _Fields) -> _Value:
    return _Value(
        frozenset(touch for _, value in fields for touch in value.touches),
        frozenset(copy for _, value in fields for copy in value.copies),
    )


def _renamed(fields: _Fields, node: exp.Expr) -> _Fields:
    return _with_names(fields, tuple(node.alias_column_names))


def _with_names(fields: _Fields, names: tuple[str, ...]) -> _Fields:
    renamed = [(name.casefold(), value) for name, (_, value) in zip(names, fields, strict=False)]
    return [*renamed, *fields[len(renamed) :]]
