"""Whether another turn of a loop can add anything to what the variables may hold."""

from collections import ChainMap
from collections.abc import Hashable

from drift_watch.lineage.python.connections import Connection, OpaqueTable
from drift_watch.lineage.python.data import Frame, Rows, Series
from drift_watch.lineage.python.expressions import Evaluator
from drift_watch.lineage.python.values import GAP, Function, Output, Plain, Value, parts_of


def state_of(reader: Evaluator) -> Hashable:
    """It is equal for two states in which the same inputs can change the same things."""
    scopes: list[object] = [reader.variables]
    for scope in scopes:
        scopes += scope.maps if isinstance(scope, ChainMap) else ()
    scopes = [scope for scope in scopes if isinstance(scope, dict)]  # a module's cannot change
    given = [*reader.results, *reader.database.written, *reader.database.frames_made, GAP]
    return _state([scopes, given]), reader.conditions


def _state(value: Value) -> Hashable:
    match value:
        case Frame():
            return frozenset(value.columns.items()), value.rest, _state(value.rows)
        case Series():
            return value.flow, value.name, _state(value.rows)
        case Rows():
            return value.flow, value.order, value.levels
        case OpaqueTable():
            return _state(value.contents)
        case Connection():
            return _state(value.result)
        case Output():
            return value.name, _state(value.value)
        case Function():
            return value.node
        case dict():
            return frozenset((_state(key), _state(item)) for key, item in value.items())
        case list():
            return (frozenset if GAP in value else tuple)(map(_state, value))
        case Plain() | slice():
            return type(value), frozenset(map(_state, parts_of([value])))
        case str():
            return str(value), frozenset(map(_state, parts_of([value])))
    return value
