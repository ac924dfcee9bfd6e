"""Follow a function's statements, along every path at once."""

import ast
from collections import ChainMap
from collections.abc import Callable, Sequence
from functools import partial, reduce

from drift_watch.lineage.python import opaque, values
from drift_watch.lineage.python.arguments import Call
from drift_watch.lineage.python.calls import CallEvaluator
from drift_watch.lineage.python.connections import Connection
from drift_watch.lineage.python.data import Frame, Opaque, Series
from drift_watch.lineage.python.files import File
from drift_watch.lineage.python.imports import imported
from drift_watch.lineage.python.libraries import SUPPRESSION
from drift_watch.lineage.python.loops import state_of
from drift_watch.lineage.python.names import is_key, names_in
from drift_watch.lineage.python.operations import (
    any_items,
    count_of,
    digested,
    either,
    is_data,
    unusable,
)
from drift_watch.lineage.python.operators import operated
from drift_watch.lineage.python.pandas import frames
from drift_watch.lineage.python.queries import Database
from drift_watch.lineage.python.signatures import arguments_of, decorators_of, is_stub, outline_of
from drift_watch.lineage.python.values import (
    GAP,
    Function,
    Outside,
    Plain,
    Value,
    lost,
    not_understood,
)

_DEEPEST_CALL = 8
_MOST_TURNS = 8  # of a loop, until another turn adds nothing to what its variables may hold
_WINDOW = Outside("context.partition_time_window", is_library=True)
_CACHES = ("functools.cache", "functools.lru_cache")
_CONTEXT_MANAGER = "contextlib.contextmanager"


class Interpreter(CallEvaluator):
    def __init__(
        self, database: Database, known: dict[str, Value], member: Callable[[str], Value]
    ) -> None:
        super().__init__(database, known, member)
        self._returned: list[Value] = []  # by the call at hand
        self._may_stop = False  # at any statement, by an error that is then caught

    def run(self, function: Function, call: Call) -> Value:
        node, name = function.node, getattr(function.node, "name", "a lambda")
        if self.depth > _DEEPEST_CALL:
            raise lost(f"calls {name} through too many nested calls", call.line)
        if self.depth and is_stub(function):
            raise call.unseen(may_read_any_table=True)
        decorators = decorators_of(function) if self.depth else set()
        decorated = lost(f"calls {name}, whose decorator may change what it does", call.line)
        if not decorators <= {*_CACHES, _CONTEXT_MANAGER}:
            raise decorated
        outer = self.variables, self.is_sure, self._returned, self._may_stop, self.yielded
        yielded = self.yielded = [] if _CONTEXT_MANAGER in decorators else None
        self.variables = ChainMap(arguments_of(function, call), function.closure)  # type: ignore[arg-type]
        self.keep(self.variables.maps[0])
        returned = self._returned = []
        defaults = outline_of(function.defaults)
        self._may_stop = False
        self.depth += 1
        if isinstance(node, ast.Lambda):
            returned.append(self.value(node.body))
        elif self.block(node.body):
            returned.append(None)
        if self.depth == 1:
            self.note_use_of_data()
        self.depth -= 1
        self.variables, self.is_sure, self._returned, self._may_stop, self.yielded = outer
        if defaults != outline_of(function.defaults):  # so other assets may have changed them
            raise lost(f"calls {name}, which keeps values in a default argument", call.line)
        if yielded is not None:  # what follows its `yield` was followed too early
            if any(effects != self.effects for _, effects in yielded):
                raise decorated
            returned = [value for value, _ in yielded]
        if decorators and not all(isinstance(v, str | Connection) for v in returned):
            raise decorated  # other assets may have changed what it keeps
        if not self.depth:  # the asset's own results need not be alike
            return returned
        return reduce(partial(either, line=call.line), returned or [None])

    def block(self, statements: Sequence[ast.stmt]) -> bool:
        """Says whether any path gets to its end."""
        if not self._may_stop:
            return all(self._statement(statement) for statement in statements)
        for statement in statements:
            self._either_of([partial(self._statement, statement), lambda: True], statement.lineno)
        return True

    def _statement(self, node: ast.stmt) -> bool:
        line = node.lineno
        match node:
            case ast.Assign(targets=targets, value=given):
                value = self.value(given)
                for target in targets:
                    self.bind(target, value)
            case ast.AnnAssign(target=target, value=given) if given:
                self.bind(target, self.value(given))
            case ast.AugAssign():
                self._augmented(node)
            case ast.Expr(value=given):
                self.value(given)
            case ast.Return(value=given):
                self._returned.append(self.value(given))
                return False
            case ast.Raise(exc=error):
                if self.is_in_try and isinstance(error, ast.Call):  # a handler may read these
                    self.decide_by(self.spread(error.args), line)
                return False
            case ast.Assert(test=test, msg=message):  # a handler may read its message
                self.decide_by([self.value(test), self.is_in_try and self.value(message)], line)
            case ast.If(test=test, body=body, orelse=orelse):
                self.decide_by(count_of(self.value(test)), line)
                return self._either_of([partial(self.block, side) for side in (body, orelse)], line)
            case ast.With() | ast.AsyncWith():
                return self._with(node)
            case ast.Try():
                return self._try(node)
            case ast.For() | ast.While():
                return self._loop(node)
            case ast.Delete(targets=targets):
                for target in targets:
                    self._delete(target)
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                self.variables[node.name] = self.function(node)
            case ast.Import() | ast.ImportFrom():
                self.variables.update(self.imports(node))
            case ast.Pass() | ast.AnnAssign() | ast.Break() | ast.Continue():
                pass
            case _:
                keyword = ast.unparse(node).split()[0].rstrip(":")
                raise not_understood(f"uses `{keyword}`", line)
        return True

    def imports(self, node: ast.Import | ast.ImportFrom) -> dict[str, Value]:
        package = self.database.code.source_at(node.lineno).package
        return {name: self.member(dotted) for name, dotted in imported(node, package).items()}

    def _augmented(self, node: ast.AugAssign) -> None:
        target, line = node.target, node.lineno
        before, given = self.value(target), self.value(node.value)
        if isinstance(before, values.Fixed):
            self.bind(target, operated(node.op, before, given, line))
            return
        if isinstance(before, list) and isinstance(node.op, ast.Add):
            self.extend(before, given)
            return
        if isinstance(before, list | dict) or (isinstance(before, Plain) and before.holds_lists):
            raise lost("changes a collection in a way that drift-watch does not understand", line)
        after = operated(node.op, before, given, line)
        owner = self._owner(target) if isinstance(target, ast.Subscript | ast.Attribute) else None
        if isinstance(owner, Frame):
            is_shared = owner.shares_cells
        else:  # a column or an array changes in place, and so under any other name that it has
            is_shared = isinstance(before, Series | Plain)
        if is_shared:
            self.note_change()
            self.decide_by(after, line)
        self.bind(target, after)

    def _either_of(self, paths: Sequence[Callable[[], bool]], line: int) -> bool:
        own, was_sure = self.variables.maps[0], self.is_sure
        before, ends, given = dict(own), [], len(self._returned) + len(self.results)
        for path in paths:
            self.is_sure = False
            if path():
                ends.append(dict(own))
            own.clear()
            own.update(before)
        for name in {name for end in ends for name in end}:
            own[name] = reduce(partial(either, line=line), (e[name] for e in ends if name in e))
        # After a return on one path, what follows is not sure to happen to what that returned.
        self.is_sure = was_sure and given == len(self._returned) + len(self.results)
        return bool(ends)

    def _with(self, node: ast.With | ast.AsyncWith) -> bool:
        is_suppressed = False
        for item in node.items:
            value = self.value(item.context_expr)
            is_suppressed |= value is SUPPRESSION
            if value is not SUPPRESSION and not isinstance(value, Connection | File):
                raise unusable(value, node.lineno)
            if item.optional_vars:
                self.bind(item.optional_vars, value)
        return self._may_fail(node.body, node.lineno) if is_suppressed else self.block(node.body)

    def _try(self, node: ast.Try) -> bool:
        line, body = node.lineno, [*node.body, *node.orelse]
        parts = [part for clause in (*node.handlers, *node.finalbody) for part in ast.walk(clause)]
        goes_on_after_errors = any(isinstance(part, ast.Return | ast.Yield) for part in parts)
        goes_on_after_errors |= any(not isinstance(h.body[-1], ast.Raise) for h in node.handlers)
        if not goes_on_after_errors and not self._may_stop:  # so an error leaves no result
            goes_on = self.block(body)
            return self.block(node.finalbody) and goes_on
        self._may_fail(body, line)
        self.variables.update({h.name: values.UNKNOWN for h in node.handlers if h.name})
        handlers = [partial(self.block, handler.body) for handler in node.handlers]
        self._either_of([*handlers, lambda: True], line)
        return self.block(node.finalbody)

    def _may_fail(self, statements: Sequence[ast.stmt], line: int) -> bool:
        """Any of them may be the one that fails, and any data that they touch may decide that."""
        outer, self.touched = self.touched, []
        before = self._may_stop, self.is_in_try
        self._may_stop = self.is_in_try = True
        self.block(statements)
        self._may_stop, self.is_in_try = before
        touched, self.touched = self.touched, outer
        self.decide_by(touched, line)
        return True

    def _loop(self, node: ast.For | ast.While) -> bool:
        items, line = self.value(node.iter) if isinstance(node, ast.For) else [GAP], node.lineno
        # With a `break` or a `continue`, any statement may be the last of its turn.
        may_stop = any(isinstance(part, ast.Break | ast.Continue) for part in ast.walk(node))

        def turn(item: Value) -> bool:
            if isinstance(node, ast.For):
                self.bind(node.target, item)
            else:
                self.decide_by(count_of(self.value(node.test)), line)
            before, self._may_stop = self._may_stop, self._may_stop or may_stop
            goes_on, self._may_stop = self.block(node.body), before
            return goes_on

        if isinstance(items, list | dict) and GAP not in items and not may_stop:
            count = len(items)
            for item in list(items):
                if not turn(item):
                    return False
                if len(items) != count:
                    raise lost("changes the list that it loops over", line)
            return self.block(node.orelse)
        for _ in range(_MOST_TURNS):
            before = state_of(self)
            self.decide_by(count_of(items), line)
            turns = [partial(turn, item) for item in any_items(items, line)]
            self._either_of([*turns, lambda: True], line)
            if state_of(self) == before:
                return self._either_of([partial(self.block, node.orelse), lambda: True], line)
        raise lost("has a loop whose effect on the data drift-watch cannot work out", line)

    def bind(self, target: ast.expr, value: Value) -> None:
        line = target.lineno
        if isinstance(target, ast.Name):
            self.keep(value)
            self.variables[target.id] = value
        elif isinstance(target, ast.Tuple | ast.List):
            if value == _WINDOW and len(target.elts) == 2:
                value = [self.attribute(value, edge, line) for edge in ("start", "end")]
            elif isinstance(value, Opaque):
                value = [value] * len(target.elts)
            elif not isinstance(value, list) or len(value) != len(target.elts) or GAP in value:
                each = digested([value], "select", line) if is_data(value) else Plain((value,))
                value = [each] * len(target.elts)
            for part, item in zip(target.elts, list(value), strict=True):
                self.bind(part, item)
        elif isinstance(target, ast.Subscript):
            self._set_item(target, value)
        elif isinstance(target, ast.Attribute) and isinstance(frame := self._owner(target), Frame):
            if target.attr == "columns":
                self.decide_by(value, line)
                self.change(frame, frames.relabelled(frame, value, line))
            else:  # this sets a column only if there is one
                column = frames.attribute(frame, target.attr, line)
                if not isinstance(column, Series) or not column.name:
                    raise not_understood(f"sets .{target.attr}", line)
                after = frames.with_value(frame, target.attr, value, line)
                self.change(frame, after, is_sure=False)
        else:
            raise lost("assigns to something other than a variable or a DataFrame column", line)

    def _owner(self, target: ast.Subscript | ast.Attribute) -> Value:
        match target.value:
            case ast.Attribute(value=holder, attr="loc") | holder:
                return self.value(holder)

    def _set_item(self, target: ast.Subscript, value: Value) -> None:
        line, owner = target.lineno, self._owner(target)
        is_loc = isinstance(target.value, ast.Attribute) and target.value.attr == "loc"
        if isinstance(owner, Opaque):
            call = Call("[]", [], {}, line, self)
            opaque.computed([owner, self.value(target.slice), value], call)
        elif isinstance(owner, Frame) and owner.is_polars:
            raise lost("changes the cells of a Polars frame in place", line)
        elif isinstance(owner, Frame) and is_loc:
            rows, key = self.place(owner, target)
            after = frames.with_value(owner, key, value, line, rows)
            if owner.shares_cells:  # it writes into them, where `frame[key] =` replaces them
                self.decide_by([after.column(name, line) for name in names_in(key, line)], line)
            self.change(owner, after)
        elif isinstance(owner, Frame):
            self.change(owner, frames.with_value(owner, self.value(target.slice), value, line))
        elif type(owner) is dict and is_key(key := self.value(target.slice)):
            self.note_change()
            self.keep(value)
            if not self.is_sure and key not in owner:
                owner[GAP] = None
            owner[key] = value if self.is_sure else either(owner.get(key, value), value, line)
        elif type(owner) is dict:  # the key may be any that it has, or a new one
            self.note_change()
            self.keep(value)
            owner |= {
                old: either(item, value, line) for old, item in owner.items() if old is not GAP
            }
            owner |= {Plain((key,)): value, GAP: None}
        else:
            raise lost("assigns to something other than a variable or a DataFrame column", line)

    def _delete(self, target: ast.expr) -> None:
        line = target.lineno
        owner = self.value(target.value) if isinstance(target, ast.Subscript) else None
        if isinstance(target, ast.Subscript) and isinstance(owner, Frame):
            call = Call("del", [], {"columns": self.value(target.slice)}, line, self)
            self.change(owner, frames.dropped(owner, call))
        elif not isinstance(target, ast.Name):
            raise lost("deletes something other than a variable or a DataFrame column", line)
