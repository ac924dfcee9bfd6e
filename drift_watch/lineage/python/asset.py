"""From the source of an asset's module to its logic."""

import ast
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache

from drift_watch.lineage.code import MAX_CHARACTERS, Python
from drift_watch.lineage.flows import NOTHING, NotUnderstoodError, by_name, merged
from drift_watch.lineage.logic import Flow, Index, Input, Logic, Unreadable
from drift_watch.lineage.python import scopes, values
from drift_watch.lineage.python.arguments import Call
from drift_watch.lineage.python.connections import Connection, OpaqueTable
from drift_watch.lineage.python.pandas.data import Frame, stacked
from drift_watch.lineage.python.pandas.operations import series_in
from drift_watch.lineage.python.queries import Database
from drift_watch.lineage.python.scopes import Definition, VariableScope
from drift_watch.lineage.python.statements import Interpreter
from drift_watch.lineage.python.storage import RUNS_SQL
from drift_watch.lineage.python.values import DECLARE_THE_COLUMNS, Function, Outside, Value
from drift_watch.lineage.sql.tables import Parent

NO_RESULT = Unreadable("no return or write of data was found in its code", DECLARE_THE_COLUMNS)
_NO_INPUT = Input("", None)
_FRAME_TYPE = re.compile(r"(pandas|pandera)(\.\w+)*\.DataFrame|typing\.Any")
_CONNECTION_TYPE = re.compile(r"(duckdb|psycopg2?|pyspark|snowflake|sqlalchemy|sqlite3)\..+")


def read_python(
    code: Python, parents: Sequence[Parent], itself: Parent, only: Input | None
) -> Logic | Unreadable:
    """A frame's columns are often unknown, so one input is followed at a time: that of `only`."""
    if code.unseen_input:
        return code.unseen_input
    if len(code.text) > MAX_CHARACTERS:
        reason = f"its module is longer than {MAX_CHARACTERS:,} characters"
        return Unreadable(reason, DECLARE_THE_COLUMNS)
    try:
        return _logic(code, parents, itself, only or _NO_INPUT)
    except NotUnderstoodError as error:
        reason = error.unreadable.reason.replace(values.PLACE, f"{code.file}:")
        return replace(error.unreadable, reason=reason)
    except (RecursionError, MemoryError):
        return Unreadable("its Python code is nested too deeply to analyze", DECLARE_THE_COLUMNS)


def _logic(code: Python, parents: Sequence[Parent], itself: Parent, only: Input) -> Logic:
    database = Database(code, parents, itself, only)
    interpreter, line = _interpreter(code, database), entry_of(code).body[-1].lineno
    given = [*_run(code, interpreter), *interpreter.results, *database.written]
    parts = [p.contents if isinstance(p, OpaqueTable) else p for p in values.parts_of(given)]
    others = series_in([part for part in parts if not isinstance(part, Frame)], line)
    results = [part for part in parts if isinstance(part, Frame)]
    results += [Frame({}, other.rows, rest=other.flow) for other in others]
    if not results:
        raise NotUnderstoodError(NO_RESULT.reason, DECLARE_THE_COLUMNS)
    result = stacked(results)
    outputs = by_name([result.rows.index, result.columns])
    if only.column and only.column in {name.casefold() for name in itself.columns or ()}:
        # Its table has that column, so if its code does not give it, an input's index does.
        outputs.setdefault(only.column, merged(result.rows.given.values()))
    # Whatever reads a frame can depend on the order of its rows, and on its index.
    rows = result.rows.alignment | interpreter.conditions | (result.rest or NOTHING)
    is_within = any(isinstance(value, list | dict) for value in given)  # its columns are not those
    if is_within or itself.name in database.tables.named:  # a later run may read any of them
        rows |= merged(outputs.values())

    def placed(flow: Flow) -> Flow:
        own = (m for m in flow if m.input.table != itself.name)
        return frozenset(m if m.line else m._replace(line=line) for m in own)

    is_listed = result.rest is None and len(results) == 1 and not is_within
    has_known_levels = "" not in result.rows.index and all(r.rows.given for r in results)
    return Logic(
        {name: placed(flow) for name, flow in outputs.items()},
        placed(rows),
        frozenset(database.tables.named - {itself.name}),
        tuple(outputs) if is_listed else None,
        span=database.span,
        calls=frozenset(database.tables.calls),
        index=Index(
            tuple(result.rows.index) if has_known_levels else None,
            tuple(sorted(result.rows.given.keys() - {""})),
        ),
    )


def _interpreter(code: Python, database: Database) -> Interpreter:
    changed = scopes.changed_in_functions(parsed_module(code.text)).in_place
    known = {
        name: values.UNKNOWN if value is ... else list(value) if isinstance(value, list) else value
        for name, value in code.constants.items()
        if not ("." in name and name.rpartition(".")[2] in changed and not isinstance(value, str))
    }
    return Interpreter(database, known)


def _scope(code: Python, known: dict[str, Value], *factories: Definition) -> VariableScope:
    def apart() -> Interpreter:
        """It has no parents, so that reading any table fails."""
        return Interpreter(Database(code, [], Parent("", (), None), _NO_INPUT), known)

    module = parsed_module(code.text)
    scope = VariableScope(module, module, scopes.BUILTINS, known, apart)
    for factory in factories:
        scope = VariableScope(factory, module, scope, known, apart)
    return scope


def _run(code: Python, interpreter: Interpreter) -> list[Value]:
    """What it returns, on each path."""
    module, function = parsed_module(code.text), entry_of(code)
    around = [f for f in _functions_in(module) if f.lineno < function.lineno <= (f.end_lineno or 0)]
    scope = _scope(code, interpreter.known, *around)
    parameters = function.args
    if parameters.vararg or parameters.kwarg:
        raise NotUnderstoodError("its function takes *args or **kwargs", DECLARE_THE_COLUMNS)
    arguments: dict[str, Value] = {}
    for parameter in (*parameters.posonlyargs, *parameters.args, *parameters.kwonlyargs):
        name, kind = parameter.arg, _type_of(parameter.annotation, scope)
        if name in code.inputs:
            frame = interpreter.database.input(code.inputs[name], _first_use(function, name))
            is_frame = kind is None or _FRAME_TYPE.fullmatch(kind)
            other = OpaqueTable(frame, f"an input of type {kind}") if frame else Outside(name)
            arguments[name] = frame if frame and is_frame else other
        else:
            loaded = interpreter.known.get(scopes.PARAMETER + name)
            arguments[name] = loaded or _resource(name, kind)
            interpreter.known |= _ways_to_run_sql(name, kind, scope)
    call = Call(function.name, [], arguments, function.lineno, interpreter)
    returned = interpreter.run(Function(function, scope, {}), call)
    assert isinstance(returned, list)
    return returned


def _resource(name: str, kind: str | None) -> Value:
    if name.strip("_") == "context" or name == "dbt":
        return Outside(name.strip("_"), is_library=True)
    if kind is None:  # Dagster would take it for an input, so it is dbt's session
        return values.UNKNOWN if name == "config" else Connection()
    return Connection() if _CONNECTION_TYPE.fullmatch(kind) else Outside(name)


def _ways_to_run_sql(resource: str, kind: str | None, scope: VariableScope) -> dict[str, Value]:
    """A resource's `query` and the like, if its class is in the module and has no subclass."""
    classes = [node for node in scope.module.body if isinstance(node, ast.ClassDef)]
    if any(ast.unparse(base) == kind for node in classes for base in node.bases):
        return {}
    return {
        f"{resource}.{method.name}": Function(method, scope, {}, (Outside(resource),))
        for node in classes
        if node.name == kind
        for method in node.body
        if isinstance(method, Definition) and method.name in RUNS_SQL
    }


def _type_of(node: ast.expr | None, scope: Mapping[str, Value]) -> str | None:
    """The dotted name of an annotation's type, from its import."""
    match node:
        case None:
            return None
        case ast.Constant(value=str(text)):
            return _type_of(ast.parse(text, mode="eval").body, scope)
        case ast.BinOp(left=inner, right=ast.Constant(value=None)):
            return _type_of(inner, scope)
        case ast.Subscript(value=outer, slice=inner):
            name = _type_of(outer, scope)
            is_wrapped = name in ("typing.Optional", "dagster.ResourceParam")
            return _type_of(inner, scope) if is_wrapped else name
        case ast.Attribute(value=owner, attr=name):
            return f"{_type_of(owner, scope)}.{name}"
        case ast.Name(id=name) if isinstance(value := scope.get(name), Outside):
            return value.name.removeprefix("builtins.")
    return "unknown"


def is_constant(module: str, name: str) -> bool:
    """Whether the source of a module shows that its variable holds no data."""
    with suppress(SyntaxError, ValueError, RecursionError, NotUnderstoodError):
        series_in([_scope(Python(module, ""), {}).get(name, Outside(name))], 0)
        return True
    return False


@lru_cache(maxsize=64)
def parsed_module(text: str) -> ast.Module:
    """The syntax tree of a module's source."""
    return ast.parse(text)


@lru_cache(maxsize=64)
def _functions_in(module: ast.Module) -> list[Definition]:
    """The outer ones first."""
    return [node for node in ast.walk(module) if isinstance(node, Definition)]


def entry_of(code: Python) -> Definition:
    for node in _functions_in(parsed_module(code.text)):
        if min(part.lineno for part in (node, *node.decorator_list)) <= code.entry <= node.lineno:
            return node
    raise NotUnderstoodError("its function was not found in its source file", DECLARE_THE_COLUMNS)


@lru_cache(maxsize=256)
def _first_use(function: Definition, name: str) -> int:
    nodes = (node for statement in function.body for node in ast.walk(statement))
    lines = [node.lineno for node in nodes if isinstance(node, ast.Name) and node.id == name]
    return min(lines, default=function.lineno)


def names_within(code: Python, parents: Sequence[Parent], itself: Parent) -> list[str]:
    """Every name by which its code could mean a column of a parent."""
    interpreter = _interpreter(code, Database(code, parents, itself, _NO_INPUT))
    _run(code, interpreter)
    texts = {text.casefold() for text in interpreter.texts}
    quoted = {found for text in texts for found in re.findall(r'["`]([^"`\n]+)["`]', text)}
    names = {*texts, *quoted, *(word for text in texts for word in re.findall(r"\w+", text))}
    names = {name for name in names if 0 < len(name) < 256}
    pending, suffixes = set(names), ("_x", "_y", *names)
    while pending:  # a merge adds one to each name that both sides have
        pending = {name.removesuffix(suffix) for name in pending for suffix in suffixes} - names
        names |= pending
    listed = (name.casefold() for parent in parents for name in parent.columns or ())
    return sorted(filter(None, {*names, *listed, *map(str.casefold, itself.columns or ())}))
