"""The value of an attribute or an item, by what it is taken from."""

import ast
from functools import partial

from drift_watch.lineage.python import (
    arrow,
    members,
    operations,
    paths,
    storage,
    values,
)
from drift_watch.lineage.python.arguments import Call
from drift_watch.lineage.python.connections import ARROW, Connection, OpaqueTable
from drift_watch.lineage.python.data import (
    Deferred,
    Expression,
    Frame,
    Grouped,
    Series,
)
from drift_watch.lineage.python.expressions import Evaluator
from drift_watch.lineage.python.known import PLAIN_METHODS
from drift_watch.lineage.python.names import is_key
from drift_watch.lineage.python.operations import made_from
from drift_watch.lineage.python.pandas import frames
from drift_watch.lineage.python.polars import expressions as polars
from drift_watch.lineage.python.values import GAP, UNKNOWN, Function, Outside, Plain, Value, lost


class AccessEvaluator(Evaluator):
    def attribute(self, owner: Value, name: str, line: int) -> Value:
        if isinstance(owner, Frame | Grouped):
            self.texts.add(name)
        if isinstance(owner, Frame | Grouped | Series):
            call = Call(f".{name}", [], {}, line, self)
            work = partial(members.attribute, owner, name, call)
            return members.or_opaque(work, owner, name, call)
        if isinstance(owner, Expression):
            return polars.attribute(owner, name, line)
        if isinstance(owner, values.PathText) and (part := paths.attribute(owner, name)):
            return part
        if isinstance(owner, OpaqueTable | Connection):
            return storage.attribute(owner, name, line)
        if isinstance(owner, Outside):
            dotted = f"{owner.name}.{name}".replace("context.op_execution_context", "context")
            if owner == Outside("polars.col", is_library=True):
                self.texts.add(name)
                return polars.named(name, line)
            return (
                self.member(dotted) if owner.is_library else self.known.get(dotted, Outside(dotted))
            )
        if isinstance(owner, values.Namespace) and name in owner.constants:
            return owner.constants[name]
        if owner is values.CONFIG and (field := self.known.get(f"config.{name}")):
            return field
        if name in ("format", "format_map"):  # as a function that is passed on
            return Plain((owner, Outside("builtins.format", is_library=True)))
        if name.startswith("_") or (isinstance(owner, list | dict) and name not in PLAIN_METHODS):
            raise values.not_understood(f"uses .{name}", line)
        return made_from([owner], line)

    def item(self, node: ast.Subscript) -> Value:
        line, holder = node.slice.lineno, node.value
        indexer = holder.attr if isinstance(holder, ast.Attribute) else ""
        if isinstance(holder, ast.Attribute) and indexer in ("loc", "iloc"):
            owner = self.value(holder.value)
            if isinstance(owner, Frame):
                rows, columns = self.place(owner, node)
                if indexer == "loc":
                    return frames.located(owner, rows, columns, line)
                if columns != frames.EVERY_ROW or not isinstance(rows, slice):
                    raise lost("uses .iloc for more than a range of rows", line)
                return frames.by_position(owner, [rows], line)
            owner = self.attribute(owner, indexer, line)
        else:
            owner = self.value(holder)
        key = self.value(node.slice)
        if isinstance(owner, Frame):
            key = self.given_to(owner, key, line)
        elif isinstance(owner, Series) and isinstance(key, Function):
            key = self.apply(key, line, owner)
        if isinstance(owner, Frame | Grouped | Series):
            call = Call("[]", [key], {}, line, self)
            return members.or_opaque(
                partial(members.item, owner, key, indexer, call), owner, "", call
            )
        if isinstance(owner, values.Partitions):
            self.decide_by(key, line)
            return operations.any_partition(owner, line)
        if isinstance(owner, OpaqueTable) and owner.kind == ARROW:
            return arrow.column(owner, key, line)
        if isinstance(owner, dict) and is_key(key) and key in owner:
            return owner[key]
        if isinstance(owner, list) and GAP not in owner and isinstance(key, int):
            return owner[key] if -len(owner) <= key < len(owner) else UNKNOWN
        return made_from([owner, key], line)

    def place(self, frame: Frame, node: ast.Subscript) -> tuple[Value, Value]:
        """The rows and columns of `frame.loc[...]`."""
        keys = node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
        rows, columns, *_ = [*map(self.value, keys), frames.EVERY_ROW, frames.EVERY_ROW]
        return self.given_to(frame, rows, node.lineno), columns

    def given_to(self, frame: Frame, value: Value, line: int) -> Value:
        """Where pandas takes a function of the frame or `pd.col` in place of a value."""
        if isinstance(value, Function):
            return self.apply(value, line, frame)
        return value.on(frame) if isinstance(value, Deferred) else value
