"""Work of a known library that is not followed step by step, such as a chart or a fitted model.

All the data that it is given decides the asset's whole result. So it does not matter what the
library makes of that data, or where it keeps it.
"""

from drift_watch.lineage.flows import NOTHING, NotUnderstoodError, merged
from drift_watch.lineage.python.arguments import Call
from drift_watch.lineage.python.connections import OpaqueTable
from drift_watch.lineage.python.data import Expression, Frame, Grouped, Labels, Opaque, Rows, Series
from drift_watch.lineage.python.known import only_uses_arguments
from drift_watch.lineage.python.operations import digested
from drift_watch.lineage.python.values import Function, Outside, Value, parts_of


def computed(
    values: list[Value], call: Call, otherwise: NotUnderstoodError | None = None
) -> Opaque:
    """`otherwise` is raised for a frame of all a parent's columns, as it may use only some."""
    line, reader, parts = call.line, call.reader, list(parts_of(values))
    frames = [p.frame if isinstance(p, Grouped) else p for p in parts if isinstance(p, _TABLES)]
    if otherwise and any(frame.is_whole for frame in frames):
        raise otherwise
    for frame in (alias for each in frames for alias in (each, *each.aliases)):
        frame.rest, frame.query = frame.rest or NOTHING, None  # it may be given more columns
    data = [part for part in parts if not isinstance(part, Function)]
    flow = digested([_data_in(part, call) for part in data], "aggregate", line).flow
    result = Opaque(flow, Rows(flow))
    reader.has_opaque_result = True
    reader.decide_by(result, line, "aggregate")
    # The library may keep a frame or a function, and use it later.
    kept = [*frames, *(part for part in parts if isinstance(part, Function))]

    def use_again() -> None:
        seen = [call.results(part, result) for part in kept]
        reader.decide_by([_data_in(part, call) for part in parts_of(seen)], line, "aggregate")

    if kept:
        reader.whenever_data_changes(use_again)
    return result


_TABLES = (Frame, Grouped)


def _data_in(part: Value, call: Call) -> Value:
    match part:
        case Frame():
            return [part.as_series(call.line), part.labels(call.line)]
        case Grouped():
            return [_data_in(part.frame, call), Series(merged(part.keys.values()), Rows())]
        case OpaqueTable() if not part.frame.is_whole:
            return _data_in(part.contents, call)
        case Series():
            return [part, Labels.of(part.rows, call.line)]
        case Expression():  # what it holds beside the columns of the frames
            columns = part.on(Frame({}, Rows(), rest=NOTHING, is_polars=True), call)
            return [Series(column.flow, Rows()) for column in columns]
        case Outside(name, True) if only_uses_arguments(name):
            return None
    return part
