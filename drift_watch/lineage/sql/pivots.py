"""PIVOT and UNPIVOT, in the standard form after a table and in DuckDB's own."""

from sqlglot import exp

from drift_watch.lineage.logic import Flow, Use
from drift_watch.lineage.sql.expressions import ReadQuery, flow_of
from drift_watch.lineage.sql.relation import (
    NotUnderstoodError,
    OutputColumn,
    QueryResult,
    line_of,
    merged,
    mixed,
    used,
)
from drift_watch.lineage.sql.scope import SelectScope


def pivoted(pivot: exp.Pivot, source: QueryResult, read_query: ReadQuery) -> QueryResult:
    scope = SelectScope()
    scope.add("", source)
    parts = [
        *pivot.expressions,
        *(pivot.args.get("using") or []),
        *(pivot.args.get("fields") or []),
    ]
    named = {column.name.casefold() for part in parts for column in part.find_all(exp.Column)}
    kept = [field for field in source.all_fields() if field.name not in named]
    if pivot.args.get("unpivot"):
        return _unpivoted(pivot, source, kept, [f for f in source.fields if f.name in named])
    is_statement = bool(pivot.this)
    spread = pivot.expressions if is_statement else pivot.args["fields"]
    measures = (pivot.args.get("using") or []) if is_statement else pivot.expressions
    if group := pivot.args.get("group"):
        wanted = {column.name.casefold() for column in group.find_all(exp.Column)}
        kept = [field for field in source.fields if field.name in wanted]

    def flow(nodes: list[exp.Expr], use: Use) -> Flow:
        return merged(
            flow_of(node.this if isinstance(node, exp.In) else node, scope, use, read_query)
            for node in nodes
        )

    cells = flow(spread, "group") | flow(measures, "aggregate")
    rows = source.rows | used(merged(field.flow for field in kept), "group", line_of(spread[0]))
    rows |= flow(spread, "group")  # some dialects drop the rows of values that are not listed
    values = spread[0].expressions if len(spread) == 1 and isinstance(spread[0], exp.In) else []
    if not values or not all(isinstance(value.unalias(), exp.Literal) for value in values):
        return QueryResult(tuple(kept), rows | cells, unlisted=lambda _: cells)
    suffixes = [f"_{measure.alias}" if measure.alias else "" for measure in measures] or [""]
    made = (
        OutputColumn(f"{value.alias_or_name}{suffix}".casefold(), cells)
        for value in values
        for suffix in suffixes
    )
    return QueryResult((*kept, *made), rows)


def _unpivoted(
    pivot: exp.Pivot, source: QueryResult, kept: list[OutputColumn], folded: list[OutputColumn]
) -> QueryResult:
    if pivot.find(exp.Columns) or any(part.is_star for part in pivot.expressions) or not folded:
        raise NotUnderstoodError("UNPIVOT of columns that are not named is not understood")
    values = mixed(merged(field.flow for field in folded))
    if into := pivot.args.get("into"):
        labels, holders = [into.this], into.expressions
    elif pivot.this:
        labels, holders = [exp.to_identifier("name")], [exp.to_identifier("value")]
    else:
        labels = [field.this for field in pivot.args["fields"]]
        holders = [part for holder in pivot.expressions for part in holder.expressions or [holder]]
    made = [OutputColumn(label.name.casefold(), frozenset()) for label in labels]
    made += [OutputColumn(holder.name.casefold(), values) for holder in holders]
    # A null gives no row, unless they are asked for.
    dropped = frozenset() if pivot.args.get("include_nulls") else used(values, "expand", 0)
    line = line_of(pivot.expressions[0])
    return QueryResult(
        (*kept, *made), source.rows | frozenset(m._replace(line=m.line or line) for m in dropped)
    )
