"""SQL that can give another result each time, so that a difference would prove nothing."""

from sqlglot import exp

_RANDOM = {
    "rand", "randn", "randstr", "random", "uniform", "normal", "zipf", "shuffle", "nextval",
    "currval", "uuid", "uuidv4", "uuidv7", "uuid_string", "uuid_generate_v4", "gen_random_uuid",
    "generate_uuid", "monotonically_increasing_id", "clock_timestamp", "timeofday", "txid_current",
}  # fmt: skip
_CLOCK = {
    "now", "today", "current_date", "current_time", "current_timestamp", "current_datetime",
    "localtime", "localtimestamp", "current_localtime", "current_localtimestamp", "sysdate",
    "systimestamp", "getdate", "get_current_time", "get_current_timestamp", "utc_timestamp",
    "transaction_timestamp", "statement_timestamp",
}  # fmt: skip


def why_not_repeatable(tree: exp.Expr) -> str | None:
    for node in tree.walk():
        name = _function_name(node)
        if name in _RANDOM or name.startswith("system$"):
            return f"it calls {name}()"
        if name in _CLOCK and not _is_a_stamp(node, tree):
            return "it reads the clock"
        if isinstance(node, exp.TableSample):
            return "it takes a sample"
        if _is_any_rows(node):
            return "it has LIMIT without ORDER BY"
    return None


def _function_name(node: exp.Expr) -> str:
    if isinstance(node, exp.Anonymous):
        return node.name.casefold()
    return node.sql_name().casefold() if isinstance(node, exp.Func) else ""


def _is_a_stamp(node: exp.Expr, tree: exp.Expr) -> bool:
    """Such as `now() as loaded_at`, which is the same on both sides of one query."""
    while isinstance(node.parent, exp.Cast | exp.Paren | exp.AtTimeZone):
        node = node.parent
    alias = node.parent
    if not (isinstance(alias, exp.Alias) and isinstance(alias.parent, exp.Select)):
        return False
    name = alias.alias.casefold()
    uses = (column for column in tree.find_all(exp.Column) if column.name.casefold() == name)
    return all(isinstance(column.parent, exp.Select) for column in uses)


def _is_any_rows(node: exp.Expr) -> bool:
    if not isinstance(node, exp.Select | exp.SetOperation) or not node.args.get("limit"):
        return False
    return not node.args.get("order") and not isinstance(node.parent, exp.Exists)
