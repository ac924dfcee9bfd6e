"""The clauses of one SELECT, once its FROM has been read into a scope."""

from dataclasses import replace

from sqlglot import exp

from drift_watch.exposure.logic import Flow, Use
from drift_watch.exposure.sql.expressions import ReadQuery, aggregates, flow_of, row_multipliers
from drift_watch.exposure.sql.keys import ONE_ROW, keys_of, output_named_by
from drift_watch.exposure.sql.relation import (
    NOTHING,
    Field,
    NotUnderstoodError,
    Relation,
    line_of,
    merged,
    refuse_other_clauses,
    used,
)
from drift_watch.exposure.sql.scope import Scope

_STAR_CLAUSES = frozenset({"except_", "replace", "rename"})


class SelectReader:
    def __init__(self, select: exp.Expr, scope: Scope, read_query: ReadQuery) -> None:
        self._select = select
        self._scope = scope
        self._read_query = read_query
        self._outputs: list[tuple[Field, exp.Expr]] = []

    def read(self) -> Relation:
        select, scope = self._select, self._scope
        scope.windows = {w.name.casefold(): w for w in select.args.get("windows") or []}
        for projection in select.expressions:
            self._project(projection)
        rows = scope.rows | self._clause("where", "filter")
        scope.aliases_compete = True
        fields = tuple(field for field, _ in self._outputs)
        grouped = self._group_keys()
        keys = keys_of(select, scope, self._outputs, self._grouped_outputs())
        if grouped is not None:
            rows |= grouped
        elif self._gives_one_row():  # what changed the rows now changes the values
            fields, rows = tuple(Field(name, flow | rows) for name, flow in fields), NOTHING
            keys = ONE_ROW
        rows |= self._clause("having", "filter") | self._clause("qualify", "filter")
        for projection in select.expressions:
            for call in row_multipliers(projection):
                rows |= scope.rows | self._flow(call, "expand")
                keys = frozenset()
        return self._finish(Relation(fields, rows | self._distinct(), scope.order, keys=keys))

    def read_modifiers(self, result: Relation) -> Relation:
        """ORDER BY and LIMIT on a query in brackets, or on a set operation."""
        self._scope.add("", result)
        self._outputs = [(field, self._select) for field in result.fields]
        return self._finish(result)

    def _finish(self, result: Relation) -> Relation:
        arguments = self._select.args
        order = result.order
        if ordering := arguments.get("order"):
            order |= merged(self._key(term.this, "rank") for term in ordering.expressions)
        distinct = arguments.get("distinct")
        picks_first = isinstance(distinct, exp.Distinct) and distinct.args.get("on")
        if picks_first or arguments.get("limit") or arguments.get("offset"):
            limits = self._clause("limit", "rank") | self._clause("offset", "rank")
            return replace(result, rows=result.rows | order | limits, order=order)
        return replace(result, order=order)

    def _project(self, projection: exp.Expr) -> None:
        if isinstance(projection, exp.Star | exp.Column) and projection.is_star:
            self._outputs += [(field, projection) for field in self._expand(projection)]
            return
        field = Field(projection.alias_or_name.casefold(), self._flow(projection, "select"))
        if isinstance(projection, exp.Alias):
            self._scope.aliases[field.name] = field.flow
        elif not isinstance(projection, exp.Column):
            field = Field(projection.sql().casefold(), field.flow)
        self._outputs.append((field, projection))

    def _expand(self, projection: exp.Expr) -> list[Field]:
        star = projection.this if isinstance(projection, exp.Column) else projection
        refuse_other_clauses(star, _STAR_CLAUSES)
        left_out = star.args.get("except_") or []
        if any(column.args.get("table") for column in left_out):
            raise NotUnderstoodError("EXCLUDE of a qualified column is not understood")
        excluded = {column.name.casefold() for column in left_out}
        replaced = {a.alias.casefold(): a for a in star.args.get("replace") or []}
        renamed = {
            a.this.name.casefold(): a.alias.casefold() for a in star.args.get("rename") or []
        }
        table = projection.table if isinstance(projection, exp.Column) else ""
        line = line_of(projection)
        return [
            Field(
                renamed.get(name, name),
                self._flow(replaced[name], "select")
                if name in replaced
                else used(flow, "select", line),
            )
            for name, flow in self._scope.star(table)
            if name not in excluded
        ]

    def _gives_one_row(self) -> bool:
        is_filtered = any(self._select.args.get(c) for c in ("having", "qualify", "distinct"))
        return not is_filtered and any(map(aggregates, self._select.expressions))

    def _group_keys(self) -> Flow | None:
        group = self._select.args.get("group")
        if not group:
            return None
        if group.args.get("all"):
            return self._of_outputs("group", [o for o in self._outputs if not _is_measure(o[1])])
        terms, flows = list(group.iter_expressions()), []
        while terms:
            term = terms.pop()
            if isinstance(term, exp.Rollup | exp.Cube | exp.GroupingSets | exp.Tuple | exp.Paren):
                terms += term.iter_expressions()
            else:
                flows.append(self._key(term, "group"))
        return merged(flows)

    def _grouped_outputs(self) -> list[str] | None:
        group = self._select.args.get("group")
        if not group or group.find(exp.Rollup, exp.Cube, exp.GroupingSets):
            return None
        if group.args.get("all"):
            mixes = [o for _, o in self._outputs if aggregates(o) and not _is_measure(o)]
            return None if mixes else [f.name for f, o in self._outputs if not _is_measure(o)]
        names = [output_named_by(term, self._scope, self._outputs) for term in group.expressions]
        return list(filter(None, names)) if names and all(names) else None

    def _distinct(self) -> Flow:
        distinct = self._select.args.get("distinct")
        if not distinct:
            return NOTHING
        if on := distinct.args.get("on"):
            return merged(self._key(term, "deduplicate") for term in on.expressions or [on])
        return self._of_outputs("deduplicate", self._outputs)

    def _key(self, term: exp.Expr, use: Use) -> Flow:
        """A term of GROUP BY or ORDER BY, which may be a position or ALL."""
        if isinstance(term, exp.Literal) and term.is_int:
            position = int(term.name)
            if not 1 <= position <= len(self._outputs):
                raise NotUnderstoodError(f"there is no column number {position}")
            return self._of_outputs(use, [self._outputs[position - 1]])
        if isinstance(term, exp.Var | exp.Column) and term.sql().lower() == "all":
            return self._of_outputs(use, self._outputs)
        return self._flow(term, use)

    def _of_outputs(self, use: Use, outputs: list[tuple[Field, exp.Expr]]) -> Flow:
        return merged(used(field.flow, use, line_of(node)) for field, node in outputs)

    def _clause(self, name: str, use: Use) -> Flow:
        clause = self._select.args.get(name)
        return self._flow(clause, use) if clause else NOTHING

    def _flow(self, node: exp.Expr, use: Use) -> Flow:
        return flow_of(node, self._scope, use, self._read_query)


def _is_measure(projection: exp.Expr) -> bool:
    """Whether GROUP BY ALL surely takes no key from it: each column is inside an aggregate."""
    outside = projection.dfs(prune=lambda node: isinstance(node, exp.AggFunc | exp.Filter))
    return aggregates(projection) and not any(isinstance(node, exp.Column) for node in outside)
