"""The methods, attributes and items of data, each from the table of its library."""

from collections.abc import Callable
from dataclasses import replace

from drift_watch.lineage.python import opaque
from drift_watch.lineage.python.arguments import Call
from drift_watch.lineage.python.data import Expression, Frame, Grouped, Opaque, PolarsSeries, Series
from drift_watch.lineage.python.known import reaches_out
from drift_watch.lineage.python.operations import digested
from drift_watch.lineage.python.pandas import frames, groups, series
from drift_watch.lineage.python.polars import expressions, functions
from drift_watch.lineage.python.polars import frames as polars_frames
from drift_watch.lineage.python.polars import groups as polars_groups
from drift_watch.lineage.python.polars.methods import NAMESPACES
from drift_watch.lineage.python.values import UnknownOperationError, Value, lost, parts_of

Data = Frame | Grouped | Series


def or_opaque(work: Callable[[], Value], owner: Value, name: str, call: Call) -> Value:
    """The result of `work`, or if that is not in the tables, one that depends on all its data."""
    depth = call.reader.depth
    try:
        return work()
    except UnknownOperationError as error:
        if call.reader.depth != depth or reaches_out(name):  # deeper, it is in a user's function
            raise
        # A chart draws every column that it can, unless it is told which.
        return opaque.computed([owner, *call.values], call, None if name == "plot" else error)


def is_polars(frame: Frame, name: str, call: Call) -> bool:
    """An input with no annotation is taken for pandas', until it is used as only Polars' can be."""
    if frame.is_polars or "polars" not in call.reader.database.code.text:
        return frame.is_polars
    takes_expressions = any(isinstance(part, Expression) for part in parts_of(call.values))
    is_only_polars = name not in frames.attributes() or takes_expressions
    return name in polars_frames.METHODS and is_only_polars


def method(owner: Data | Expression, name: str, call: Call) -> Value:
    """Of anything but a pandas frame, which can be changed in place."""
    match owner:
        case Expression(excluded=tuple(excluded)) if name == "exclude" and not owner.namespace:
            return functions.without([*excluded, *call.values], call.line)
        case Expression():
            return expressions.method(owner, name, call)
        case Opaque():
            raise call.refusal()
        case PolarsSeries():
            return expressions.of_series(owner, name, call)
        case Series():
            return series.method(owner, name, call)
        case Grouped() if owner.frame.is_polars:
            return polars_groups.method(owner, name, call)
        case Grouped():
            return groups.method(owner, name, call)
    return polars_frames.method(owner.in_polars(), name, call)


def attribute(owner: Data, name: str, call: Call) -> Value:
    line = call.line
    match owner:
        case Opaque() if not reaches_out(name):
            return owner
        case PolarsSeries() if name in NAMESPACES - {"name", "struct"}:
            return owner
        case PolarsSeries():
            return digested([owner], "select", line)
        case Series():
            return series.attribute(owner, name, line)
        case Grouped():
            return groups.attribute(owner, name, line)
    return (polars_frames if owner.is_polars else frames).attribute(owner, name, line)


def item(owner: Data, key: Value, indexer: str, call: Call) -> Value:
    line = call.line
    match owner:
        case Opaque():
            return opaque.computed([owner, key], call)
        case Series():
            return series.filtered(owner, key, line, indexer=indexer)
        case Grouped():
            return groups.chosen(owner, key, line)
    if owner.may_be_partitions and isinstance(key, str):
        raise lost("takes a column or a partition from an input that may be a dict", line)
    if owner.is_polars:
        return polars_frames.item(owner, key, replace(call, arguments=[]))
    return frames.item(owner, key, line)
