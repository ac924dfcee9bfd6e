"""The part of its modules that a Python asset's result can depend on."""

import ast
from collections import defaultdict
from collections.abc import Iterator

from drift_watch.lineage.code import Python
from drift_watch.lineage.graph import reachable
from drift_watch.lineage.versions import digest_of

_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_OF_DAGSTER = ("asset", "multi_asset", "op", "graph", "graph_asset", "graph_multi_asset")
_DESCRIBING = (
    *("description", "owners", "group_name", "tags", "kinds", "compute_kind", "metadata", "deps"),
    *("check_specs", "automation_condition", "freshness_policy", "retry_policy", "op_tags", "pool"),
)


def logic_digest(code: Python) -> str:
    """Of its functions and all that they name. Comments, docstrings and layout do not count."""
    try:
        statements = ast.parse(code.python).body
    except (SyntaxError, ValueError, RecursionError):
        return digest_of(code.text)
    lines = [line for op in code.ops for line in (op.entry, *op.methods.values())]
    own = {s for s in statements if any(line in _lines_of(s) for line in lines)}
    setting = defaultdict(list)
    for statement in statements:
        _strip(statement)
        for name in _set_by(statement):
            setting[name].append(statement)
    used = own | reachable(own, lambda s: (each for n in _named_in(s) for each in setting[n]))
    parts = sorted(_text_of(statement, used) for statement in used)
    named = {name for statement in used for name in _named_in(statement)}
    own_names = (name for name in sorted(code.constants) if name.rpartition(".")[2] in named)
    values = ((name, code.constants[name]) for name in own_names if " " not in name)
    texts = [(name, value) for name, value in values if isinstance(value, str | list | dict)]
    texts += (("factory", op.given) for op in code.ops)
    in_sql_files = " ".join(code.text[len(code.python) :].split())
    return digest_of(repr([parts, texts, in_sql_files]).replace(code.folder or "\0", ""))


def _lines_of(statement: ast.stmt) -> range:
    first = min(part.lineno for part in (statement, *getattr(statement, "decorator_list", ())))
    return range(first, (statement.end_lineno or first) + 1)


def _strip(statement: ast.stmt) -> None:
    """Drop docstrings, and the arguments of Dagster's decorators that only describe an asset."""
    for node in (node for node in ast.walk(statement) if isinstance(node, _DEFINITIONS)):
        node.body = node.body[ast.get_docstring(node) is not None :]
        for number, each in enumerate(node.decorator_list):
            if (
                isinstance(each, ast.Call)
                and ast.unparse(each.func).rpartition(".")[2] in _OF_DAGSTER
            ):
                each.keywords = [word for word in each.keywords if word.arg not in _DESCRIBING]
                node.decorator_list[number] = each if each.keywords or each.args else each.func


def _set_by(statement: ast.stmt) -> Iterator[str]:
    """The names that it may give a value, or whose value it may change."""
    if isinstance(statement, _DEFINITIONS):
        yield statement.name
        return
    is_assignment = isinstance(statement, ast.Assign | ast.AnnAssign | ast.AugAssign)
    targets = getattr(statement, "targets", None) or [getattr(statement, "target", statement)]
    for node in (n for part in (targets if is_assignment else [statement]) for n in ast.walk(part)):
        if isinstance(node, ast.alias):
            yield (node.asname or node.name).partition(".")[0]
        elif isinstance(node, (ast.Name, *_DEFINITIONS)):
            yield node.id if isinstance(node, ast.Name) else node.name


def _named_in(statement: ast.stmt) -> set[str]:
    """Not a function's own parameters, which have the names of its parents."""
    nodes = list(ast.walk(statement))
    names = {node.id for node in nodes if isinstance(node, ast.Name)}
    names |= {node.attr for node in nodes if isinstance(node, ast.Attribute)}
    names |= {node.name for node in nodes if isinstance(node, ast.alias) and node.asname}
    if isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef):
        arguments = list(ast.walk(statement.args))
        in_defaults = {node.id for node in arguments if isinstance(node, ast.Name)}
        names -= {node.arg for node in arguments if isinstance(node, ast.arg)} - in_defaults
    return names


def _text_of(statement: ast.stmt, used: set[ast.stmt]) -> str:
    """Of an import, only the names that are used."""
    if not isinstance(statement, ast.Import | ast.ImportFrom):
        return ast.dump(statement)
    named = {name for each in used - {statement} for name in _named_in(each)}
    wanted = (a for a in statement.names if (a.asname or a.name).partition(".")[0] in named)
    return repr([getattr(statement, "module", ""), *sorted(map(ast.dump, wanted))])
