"""`group_by`, and what follows it."""

from dataclasses import replace

from drift_watch.lineage.flows import NOTHING, by_name, merged
from drift_watch.lineage.python.arguments import Call
from drift_watch.lineage.python.data import (
    Column,
    Frame,
    Grouped,
)
from drift_watch.lineage.python.known import words
from drift_watch.lineage.python.names import name_in
from drift_watch.lineage.python.polars.columns import as_used, given_in, with_columns
from drift_watch.lineage.python.polars.expressions import every_column, many

_OF_GROUPS = words("all first head last max mean median min n_unique quantile sum tail")


def group_by(frame: Frame, call: Call) -> Grouped:
    call.decide_by(call.get("maintain_order"))
    keywords = {name: value for name, value in call.keywords.items() if name != "maintain_order"}
    return _grouped(frame, given_in(frame, replace(call, keywords=keywords)), call)


def by_time(frame: Frame, call: Call) -> Grouped:
    keys = many([call.get("group_by") or [], call.get("index_column")], call.line).on(frame, call)
    return _grouped(frame, [*keys, Column(None, NOTHING)], call)  # and perhaps its bounds


def _grouped(frame: Frame, keys: list[Column], call: Call) -> Grouped:
    keys = [*keys, *(Column(None, NOTHING) for key in keys if key.is_unsure)]
    flows = by_name({key.name or "": as_used(key.flow, "group", call)} for key in keys)
    return Grouped(frame, flows, False, [])


def method(group: Grouped, name: str, call: Call) -> Frame:
    frame, line = group.frame, call.line
    if name == "agg":
        columns = given_in(frame, call)
    elif name in ("len", "count"):
        columns = [Column(name_in(call.named("name").get("name") or name, line), NOTHING)]
    elif name in _OF_GROUPS:
        call.decide_by(call.values)
        columns = every_column(line).on(frame, call)
    else:
        raise call.refusal()
    keys = [Column(key or None, flow) for key, flow in group.keys.items()]
    values = [
        c._replace(
            flow=as_used(c.flow, "aggregate", call) | frame.rows.order,
            reshapes=False,
            length=NOTHING,
        )
        for c in columns
    ]
    rows = frame.rows.changed_by(merged(group.keys.values()) | frame.rows.order)
    return with_columns(Frame({}, rows, is_polars=True), [*keys, *values], line)
