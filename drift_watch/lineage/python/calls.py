"""The value of a call, by what is called: the asset's own function, a method, or a library."""

import ast
from abc import abstractmethod
from dataclasses import replace
from functools import cached_property, partial

from drift_watch.lineage.python import files, libraries, members, paths, storage, texts
from drift_watch.lineage.python.access import AccessEvaluator
from drift_watch.lineage.python.arguments import Call
from drift_watch.lineage.python.connections import Connection, OpaqueTable
from drift_watch.lineage.python.data import (
    Deferred,
    Expression,
    Frame,
    Grouped,
    Opaque,
    Rows,
    Series,
    deferring,
)
from drift_watch.lineage.python.known import PLAIN_METHODS
from drift_watch.lineage.python.names import is_key, is_plain_text
from drift_watch.lineage.python.operations import any_partition, combined, made_from
from drift_watch.lineage.python.pandas import frames, series
from drift_watch.lineage.python.values import (
    GAP,
    UNKNOWN,
    Function,
    Outside,
    Partitions,
    PathText,
    Template,
    Value,
    lost,
    parts_of,
)

_RESULTS = ("dagster.Output", "dagster.MaterializeResult")
_AS_TEXT = ("builtins.str", "builtins.repr", "builtins.format")
_OF_DICTS = ("get", "items", "keys", "values")
_STREAMS = ("sys.stdout", "sys.stderr")


class CallEvaluator(AccessEvaluator):
    @cached_property
    def _storage(self) -> storage.Storage:
        return storage.Storage(self.database)

    @abstractmethod
    def run(self, function: Function, call: Call) -> Value: ...

    def apply(self, function: Value, line: int, /, *arguments: Value, **keywords: Value) -> Value:
        name = function.name if isinstance(function, Outside) else "a function"
        return self._invoke(function, Call(name, list(arguments), keywords, line, self))

    def repeat(self, function: Function, line: int, given: Frame | Series) -> Value:
        parameters = function.node.args
        named = [p.arg for p in (*parameters.posonlyargs, *parameters.args, *parameters.kwonlyargs)]
        if parameters.vararg or parameters.kwarg:
            raise lost("passes a function that takes *args or **kwargs", line)
        # A parameter with a default may be given a value too, but its first is sure to be.
        keywords: dict[str, Value] = {
            name: combined([given, function.defaults[name]], line)
            if name in function.defaults and isinstance(given, Series)
            else function.defaults.get(name, given)
            for name in named
        }
        with self.repeatedly(line):
            return self.apply(function, line, **keywords | dict.fromkeys(named[:1], given))

    def called(self, node: ast.Call) -> Value:
        function, line = node.func, node.func.end_lineno or node.lineno
        if not isinstance(function, ast.Attribute):
            callee = self.value(function)
        elif isinstance(owner := self.value(function.value), Outside):
            callee = self.attribute(owner, function.attr, line)
        else:
            call = self._call(node, f".{function.attr}", line)
            if not isinstance(owner, Deferred):
                return self._method(owner, function.attr, call)
            work = partial(self._deferred_method, function.attr, call)
            return deferring(work, owner, *call.values)
        name = dotted_name(function) or (
            callee.name if isinstance(callee, Outside) else "a function"
        )
        if libraries.is_log(callee):
            if any(k.arg == "file" and dotted_name(k.value) not in _STREAMS for k in node.keywords):
                raise lost("prints to a file", line)
            self.pass_over([*node.args, *(keyword.value for keyword in node.keywords)])
            return None
        if isinstance(callee, Outside) and callee.name in _RESULTS:
            self.pass_over([k.value for k in node.keywords if k.arg in libraries.METADATA])
            keywords = [k for k in node.keywords if k.arg not in libraries.METADATA]
            node = ast.copy_location(ast.Call(function, node.args, keywords), node)
        return self._invoke(callee, self._call(node, name, line))

    def pass_over(self, logged: list[ast.expr]) -> None:
        for node in logged:
            # An error in it would decide which code runs.
            for part in [node] if self.is_in_try else libraries.to_follow(node, self.variables):
                self.value(part)

    def _call(self, node: ast.Call, name: str, line: int) -> Call:
        arguments, keywords = self.spread(node.args, is_of_call=True), dict[str, Value]()
        for keyword in node.keywords:
            value = self.value(keyword.value)
            given = {keyword.arg: value} if keyword.arg else value
            if not isinstance(given, dict) or not all(map(is_plain_text, given)):
                raise lost("unpacks arguments that are only known at run time", node.lineno)
            keywords |= given
        self.texts.update(keywords)
        return Call(name, arguments, keywords, line, self, node.end_lineno or line)

    def _invoke(self, function: Value, call: Call) -> Value:
        if isinstance(function, Function):
            return self.run(function, call)
        if not isinstance(function, Outside):
            raise call.unseen(may_read_any_table=False)
        if function.name in _AS_TEXT:
            series.refuse_printed_index(call.values, call.line)
        name = function.name if function.is_library else ""
        if (path := paths.function(name, call)) is not None:
            return path
        if name in texts.TEMPLATES and len(call.values) == 1 and isinstance(call.values[0], str):
            return Template(call.values[0], name)
        if name in files.FUNCTIONS:
            return files.function(name, call)
        read = self._storage.function(function, call)
        return self._may_raise(read, call.line) or libraries.call_of(function, call)

    def _may_raise(self, value: Value, line: int) -> Value:
        """A query or a conversion can fail on any of its values."""
        if isinstance(value, Frame | OpaqueTable):
            frame = value if isinstance(value, Frame) else value.frame
            self.touched.append(frame.as_series(line))
        return value

    def _deferred_method(self, name: str, call: Call, owner: Value, *values: Value) -> Value:
        count = len(call.arguments)
        keywords = dict(zip(call.keywords, values[count:], strict=True))
        call = replace(call, arguments=list(values[:count]), keywords=keywords)
        return self._method(owner, name, call)

    def _method(self, owner: Value, name: str, call: Call) -> Value:
        line = call.line
        if isinstance(owner, Frame | Series | Grouped):
            self.database.note_file(name, call.values)
            work = partial(self._data_method, owner, name, call)
            return members.or_opaque(work, owner, name, call)
        if isinstance(owner, Template) and name in ("render", "substitute", "safe_substitute"):
            return texts.rendered(owner, call)
        if isinstance(owner, Expression):
            return members.method(owner, name, call)
        if isinstance(owner, OpaqueTable) and name in storage.WRITES:
            return self._storage.write(owner.contents, name, call)
        if isinstance(owner, OpaqueTable):
            return storage.fetched(owner, name, call)
        if isinstance(owner, files.File) or (
            isinstance(owner, PathText) and name in files.OF_PATHS
        ):
            return files.method(owner, name, call)
        if isinstance(owner, PathText) and (path := paths.method(owner, name, call)):
            return path
        if isinstance(owner, Partitions) and name in _OF_DICTS:
            call.decide_by(call.arguments[:1])
            each = any_partition(owner, line)
            if name == "get" and len(call.values) == 1:
                return each
            if name != "get":
                return [{"items": [UNKNOWN, each], "keys": UNKNOWN, "values": each}[name], GAP]
        if name == "add" and len(call.values) == len(call.arguments):
            raise lost("may change a set with .add()", line)
        if isinstance(owner, Connection):
            return self._may_raise(self._storage.method(owner, name, call), line)
        if isinstance(owner, str):
            if name.startswith("format"):
                series.refuse_printed_index(call.values, line)
            return texts.method(owner, name, call)
        if isinstance(owner, list) and name in ("append", "extend"):
            [given] = call.values
            self.extend(owner, given if name == "extend" else [given])
            return None
        if isinstance(owner, dict) and GAP not in owner:
            if name == "get" and is_key(key := call.values[0]):
                return owner.get(key, next(iter(call.values[1:]), None))
            if name in ("keys", "values", "items"):
                return [list(x) if name == "items" else x for x in getattr(owner, name)()]
        if name not in PLAIN_METHODS:
            raise call.refusal(may_read_any_table=name.startswith(("read", "open", "load")))
        given = combined([owner], line)  # which refuses anything from outside
        return made_from([owner, call.results(call.values, given)], line)

    def _data_method(self, owner: Frame | Series | Grouped, name: str, call: Call) -> Value:
        line = call.line
        if name in storage.WRITES and type(owner) in (Frame, Series):
            assert not isinstance(owner, Grouped)
            self.note_use_of_data()
            return self._storage.write(owner, name, call)
        if isinstance(owner, Frame) and owner.may_be_partitions and name in _OF_DICTS:
            if name != "values" and not owner.is_polars:
                raise lost(f"calls .{name}() on an input that may be a dict of partitions", line)
            return self._method(Partitions({UNKNOWN: owner, GAP: None}), name, call)
        if isinstance(owner, Frame) and not members.is_polars(owner, name, call):
            return self._frame_method(owner, name, call)
        if "inplace" in call.keywords and not isinstance(owner, Opaque):
            raise lost(f"changes a column in place with {call.name}()", line)
        if name == "add" and len(call.values) == len(call.arguments) and series.is_lookup(owner):
            raise lost("may change a set with .add()", line)
        return self._may_raise(members.method(owner, name, call), line)

    def extend(self, items: list[Value], more: Value) -> None:
        self.note_change()
        self.keep(more)
        items += more if isinstance(more, list) else [more, GAP]
        items += [] if self.is_sure else [GAP]

    def keep(self, value: Value) -> None:
        """Note that it is kept, so that it may show a later change to its frame's cells."""
        for part in parts_of([value]):
            if isinstance(part, Frame | Series) and part.base:
                part.base.is_viewed = True

    def change(self, frame: Frame, after: Frame, *, is_sure: bool = True) -> None:
        self.note_change()
        frame.become(after, self.is_sure and is_sure)
        self.note_use_of_data()

    def _frame_method(self, frame: Frame, name: str, call: Call) -> Value:
        line, is_in_place = call.line, name != "pipe" and call.flag("inplace", False)
        if name != "pipe":
            others = {k: v for k, v in call.keywords.items() if k != "inplace"}
            call = replace(call, keywords=others)
        if name in ("query", "eval"):
            result = self._evaluated(frame, name, call.named("expr * engine"))
        else:
            result = frames.method(frame, name, call)
        if name in frames.CELL_BY_CELL:
            self._may_raise(result, line)
        if isinstance(result, Frame):
            self.touched.append(Series(result.rows.alignment, Rows()))
        if not is_in_place:
            return result
        if not isinstance(result, Frame) or (name in frames.CELL_BY_CELL and frame.shares_cells):
            raise call.refusal("inplace=True")
        self.change(frame, result)
        return None

    def _evaluated(self, frame: Frame, name: str, call: Call) -> Value:
        """`frame.query` or `frame.eval`"""
        text, line = call.get("expr"), call.line
        if not isinstance(text, str):
            raise lost("builds a pandas query at run time", line)
        if name == "query":
            return frames.where(frame, self._of_text(frame, text, line), line)
        frame = frame.but()
        for column, part in texts.assignments(text):
            value = self._of_text(frame, part, line)
            if column is None:
                return value
            frame = frames.with_value(frame, column, value, line)
        return frame

    def _of_text(self, frame: Frame, text: str, line: int) -> Series:
        node, columns = texts.parsed_query(text, line)
        values: dict[str, Value] = {}
        for variable, name in columns.items():
            if name == "index" or name.startswith("ilevel_"):
                labels = frame.labels(line).flow
                values[variable] = Series(labels | frame.columns.get(name, labels), frame.rows)
            else:
                values[variable] = frame.column(name, node.lineno)
        outer, self.variables = self.variables, self.variables.new_child(values)
        value = self.value(node)
        self.variables = outer
        return combined([value, text], line)


def dotted_name(node: ast.expr) -> str:
    """Its name as written, or "" if it is more than a name."""
    if isinstance(node, ast.Attribute):
        return f"{owner}.{node.attr}" if (owner := dotted_name(node.value)) else ""
    return node.id if isinstance(node, ast.Name) else ""
