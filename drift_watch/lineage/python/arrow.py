"""What PyArrow does with a table. A method that is not here makes the asset assumed."""

from dataclasses import replace

from drift_watch.lineage.flows import NOTHING, by_name, mixed
from drift_watch.lineage.python.arguments import Call
from drift_watch.lineage.python.connections import ARROW, OpaqueTable
from drift_watch.lineage.python.data import Frame, Series, one_of
from drift_watch.lineage.python.known import words
from drift_watch.lineage.python.names import name_in, names_in
from drift_watch.lineage.python.operations import digested
from drift_watch.lineage.python.pandas import frames, joins
from drift_watch.lineage.python.values import Value

CONSTRUCTORS = words("table Table.from_pandas Table.from_pydict", "pyarrow.")
GROUPS = "the groups of an Arrow table"


def constructed(call: Call) -> OpaqueTable:
    given = call.named("data * preserve_index").get("data")
    if isinstance(given, Frame):  # whose index may become columns
        columns = frames.method(given, "reset_index", replace(call, arguments=[], keywords={}))
        return OpaqueTable(one_of([given, joins.frame_of(columns, call.line)]), ARROW)
    frame = joins.constructed(replace(call, arguments=[], keywords={"data": given}))
    return OpaqueTable(frame.kept_by(frame.rows.order), ARROW)


def column(table: OpaqueTable, name: Value, line: int) -> Series:
    return digested([table.frame.column(name_in(name, line), line)], "select", line)


def method(table: OpaqueTable, name: str, call: Call) -> Value:
    """None for a method that is not known."""
    frame, line = table.frame, call.line
    if table.kind == GROUPS:
        return _aggregated(frame, call.named("columns")) if name == "aggregate" else None
    if name == "column":
        return column(table, call.named("key").get("key"), line)
    if name == "select":
        names = names_in(call.named("columns").get("columns"), line)
        return OpaqueTable(joins.frame_of(frames.item(frame, names, line), line), ARROW)
    if name == "filter":
        mask = digested([call.named("value").get("value")], "filter", line)
        return OpaqueTable(frame.kept_by(mask.flow | frame.rows.order), ARROW)
    if name == "append_column":
        call = call.named("key value")
        added = name_in(call.get("key"), line)
        flow = digested([call.get("value")], "select", line).flow
        flow |= frame.columns.get(added.casefold(), NOTHING)  # it may have two of that name
        return OpaqueTable(frame.with_column(added, flow), ARROW)
    if name == "group_by":
        keys = names_in(call.named("keys * use_threads").get("keys"), line)
        return OpaqueTable(frame.kept_by(frame.uses(keys, "group", line)), GROUPS)
    return None


def _aggregated(frame: Frame, call: Call) -> Value:
    """The keys decide its rows already, so they need no columns of their own."""
    pairs, line = call.get("columns"), call.line
    if not isinstance(pairs, list) or not all(isinstance(p, list) and len(p) == 2 for p in pairs):
        return None
    flows = []
    for given, function in pairs:
        names = names_in(given, line)
        made = "_".join([*names, name_in(function, line)]).casefold()
        flows.append({made: mixed(frame.uses(names, "aggregate", line)) | frame.rows.order})
    return OpaqueTable(Frame(by_name(flows), frame.rows.indexed_by({}), rest=NOTHING), ARROW)
