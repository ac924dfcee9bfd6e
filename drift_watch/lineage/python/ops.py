"""Follow an asset's ops as Dagster would run them, from their inputs to the asset's output."""

import ast
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import lru_cache, partial, reduce

from drift_watch.lineage.code import Op, OpOutput, Python
from drift_watch.lineage.flows import NotUnderstoodError
from drift_watch.lineage.python import scopes, values
from drift_watch.lineage.python.arguments import Call
from drift_watch.lineage.python.connections import ARROW, Connection, OpaqueTable
from drift_watch.lineage.python.data import Frame, Opaque, Rows
from drift_watch.lineage.python.modules import Modules, function_at
from drift_watch.lineage.python.operations import digested, either
from drift_watch.lineage.python.queries import Database
from drift_watch.lineage.python.scopes import Definition
from drift_watch.lineage.python.values import DECLARE_THE_COLUMNS, Function, Output, Outside, Value

_PANDAS_TYPE = re.compile(r"(pandas|pandera(?!.*\.polars))(\.\w+)*\.DataFrame")
_POLARS_TYPE = re.compile(r"(\w+\.)*polars(\.\w+)*\.(Data|Lazy)Frame")
_PARTITIONS_TYPE = re.compile(r"(?:dict|(?:typing|collections\.abc)\.(?:Dict|Mapping))\[(.+)\]")
_SUMMARY_TYPE = re.compile(r"(bool|float|int|str|tuple|typing\.Tuple|(numpy|sklearn)\.[\w.]+)")
_CONNECTION_TYPE = re.compile(r"(duckdb|psycopg2?|pyspark|snowflake|sqlalchemy|sqlite3)\..+")
_ALIASES = {
    "dagster_polars.DataFramePartitions": "dict[polars.DataFrame]",
    "dagster_polars.LazyFramePartitions": "dict[polars.LazyFrame]",
}


class Step:
    """The ops of one asset. `run` gives all that its output may be."""

    def __init__(self, code: Python, database: Database) -> None:
        self._code, self._modules = code, Modules(code)
        self.interpreter = self._modules.interpreter(database)
        self._known = self.interpreter.known
        self._outputs: dict[OpOutput, list[Value]] = {}

    def run(self) -> list[Value]:
        for number, op in enumerate(self._code.ops):
            self.interpreter.results = []
            self.interpreter.database.doubt_tables(only_temporary=True)
            returned = self._run(op)
            if len(op.outputs) > 1:
                returned = [part for value in returned for part in _by_place(value, op)]
            given = [*returned, *self.interpreter.results]
            for name in op.outputs:
                output = OpOutput(number, name)
                self._outputs[output] = list(self._meant_for(output, given))
        return self._outputs[self._code.result]

    def _meant_for(self, output: OpOutput, given: list[Value]) -> Iterator[Value]:
        """What does not say which output it is may be any."""
        op, itself = self._code.ops[output.op], self.interpreter.database.itself.name
        for value in given:
            if not isinstance(value, Output):
                yield value
                continue
            if value.is_of_asset:
                is_other = output == self._code.result and value.name in self._code.siblings
                is_other &= value.name != itself
            else:
                is_other = value.name != output.name and value.name in op.outputs
            yield from () if is_other else self._meant_for(output, [value.value])

    def _run(self, op: Op) -> list[Value]:
        """What it returns, on each path."""
        interpreter, function = self.interpreter, function_at(self._code, op.entry)
        known = interpreter.known = self._known | self._modules.as_values(op.constants)
        scope = self._modules.scope_around(function, known)
        parameters = function.args
        if parameters.vararg or parameters.kwarg:
            raise NotUnderstoodError("its function takes *args or **kwargs", DECLARE_THE_COLUMNS)
        for name, line in op.methods.items():
            method = function_at(self._code, line)
            around, owner = self._modules.scope_around(method, {}), name.rpartition(".")[0]
            known[name] = Function(method, around, {}, (Outside(owner),) if owner else ())
        arguments: dict[str, Value] = {}
        for parameter in (*parameters.posonlyargs, *parameters.args, *parameters.kwonlyargs):
            name, kind = parameter.arg, _type_of(parameter.annotation, scope)
            if name in op.inputs:
                arguments[name] = self._input(op.inputs[name], kind, _first_use(function, name))
            else:
                is_plain = scopes.PARAMETER + name in known
                arguments[name] = values.CONFIG if is_plain else _resource(name, kind)
        call = Call(function.name, [], arguments, function.lineno, interpreter)
        returned = interpreter.run(Function(function, scope, {}), call)
        assert isinstance(returned, list)
        return returned

    def _input(
        self, source: str | OpOutput | list[str | OpOutput], kind: str | None, line: int
    ) -> Value:
        if isinstance(source, list):
            return [self._input(each, None, line) for each in source]
        if isinstance(source, OpOutput):
            value = reduce(partial(either, line=line), self._outputs[source] or [None])
            if isinstance(value, OpaqueTable):
                value = OpaqueTable(value.contents, value.kind)
            if isinstance(value, Frame) and kind and _POLARS_TYPE.fullmatch(kind):
                return value.in_polars()
            if isinstance(value, Frame) and kind and _PANDAS_TYPE.fullmatch(kind):
                return replace(value.copy(), is_polars=False)
            return _as_stored(value)
        frame = self.interpreter.database.input(source, line)
        if frame is None:
            return Outside(source)
        is_either = kind in (None, "typing.Any") and source in self._code.by_partition
        value = _as_loaded(frame, kind, line, is_polars=source in self._code.in_polars)
        if isinstance(value, Frame):
            value.may_be_partitions = is_either
        return value


def _as_stored(value: Value) -> Value:
    """Each op that takes it gets a copy."""
    if isinstance(value, dict):
        return {key: _as_stored(item) for key, item in value.items()}
    if isinstance(value, list):
        return type(value)(map(_as_stored, value))
    return value.copy() if isinstance(value, Frame) else value


def _as_loaded(frame: Frame, kind: str | None, line: int, *, is_polars: bool) -> Value:
    if kind in (None, "typing.Any"):
        return frame.in_polars() if is_polars else frame
    assert kind
    if _PANDAS_TYPE.fullmatch(kind):
        return frame
    if _POLARS_TYPE.fullmatch(kind):
        return frame.in_polars()
    if partitions := _PARTITIONS_TYPE.fullmatch(_ALIASES.get(kind, kind)):
        each = _as_loaded(frame, partitions[1], line, is_polars=is_polars)
        if isinstance(each, Frame) and partitions[1] != "typing.Any":
            return values.Partitions({values.UNKNOWN: each, values.GAP: None})
    if _SUMMARY_TYPE.fullmatch(kind):  # such as a fitted model, which has no columns to tell apart
        flow = digested([frame.as_series(line)], "aggregate", line).flow
        return Opaque(flow, Rows(flow))
    return OpaqueTable(frame, ARROW if kind == "pyarrow.Table" else f"an input of type {kind}")


def _by_place(returned: Value, op: Op) -> list[Value]:
    """A tuple has one item for each output."""
    if isinstance(returned, list) and any(isinstance(item, Output) for item in returned):
        returned = (
            returned
            if isinstance(returned, values.Fixed)
            else values.Fixed([*returned, values.GAP])
        )
    if not isinstance(returned, values.Fixed):
        return [returned]
    if len(returned) != len(op.outputs) or values.GAP in returned:
        return [item for item in returned if item is not values.GAP]
    pairs = zip(returned, op.outputs, strict=True)
    return [v if isinstance(v, Output) else Output(v, name, False) for v, name in pairs]


def _resource(name: str, kind: str | None) -> Value:
    if name.strip("_") == "context" or name == "dbt":
        return Outside(name.strip("_"), is_library=True)
    if kind is None:  # Dagster would take it for an input, so it is dbt's session
        return values.UNKNOWN if name == "config" else Connection(name)
    return Connection(name) if _CONNECTION_TYPE.fullmatch(kind) else Outside(name)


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
            if isinstance(inner, ast.Tuple) and _PARTITIONS_TYPE.fullmatch(f"{name}[_]"):
                return f"{name}[{_type_of(inner.elts[-1], scope)}]"
            is_wrapped = name in ("typing.Optional", "dagster.ResourceParam")
            return _type_of(inner, scope) if is_wrapped else name
        case ast.Attribute(value=owner, attr=name):
            return f"{_type_of(owner, scope)}.{name}"
        case ast.Name(id=name) if isinstance(value := scope.get(name), Outside):
            return value.name.removeprefix("builtins.")
    return "unknown"


@lru_cache(maxsize=256)
def _first_use(function: Definition, name: str) -> int:
    nodes = (node for statement in function.body for node in ast.walk(statement))
    lines = [node.lineno for node in nodes if isinstance(node, ast.Name) and node.id == name]
    return min(lines, default=function.lineno)
