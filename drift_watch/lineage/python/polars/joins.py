"""`join` and `join_asof`."""

from drift_watch.lineage.flows import NOTHING, by_name
from drift_watch.lineage.python.arguments import Call
from drift_watch.lineage.python.data import (
    Frame,
    stacked,
)
from drift_watch.lineage.python.names import is_plain_text, name_in
from drift_watch.lineage.python.polars.columns import uses


def join(left: Frame, call: Call) -> Frame:
    right, line = call.get("other"), call.line
    if not isinstance(right, Frame):
        raise call.refusal("something other than a frame")
    matching = NOTHING
    for frame, names in ((left, "on left_on by by_left"), (right, "on right_on by by_right")):
        keys = [call.get(name) for name in names.split() if call.get(name) is not None]
        matching |= uses(frame, keys, "join", call)
    both = stacked([left, right])
    if call.name.endswith("asof"):  # of rows that tie, it takes the last
        matching |= both.rows.order
    if call.get("how") in ("semi", "anti"):
        return left.but(rows=both.rows.changed_by(matching))
    suffix, parts = name_in(call.get("suffix", "_right"), line), [left.columns]
    for name, flow in right.columns.items():
        is_sure = name in left.columns and left.rest is None and is_plain_text(call.get("how", ""))
        is_sure &= left.spelt.get(name, name) == right.spelt.get(name, name)
        # In a right join it is the left side's key that is dropped, which frees its name.
        parts += [] if is_sure and call.get("how") != "right" else [{name: flow}]
        if name in left.columns or left.rest is not None:
            parts.append({name + suffix.casefold(): flow})
    result = both.but(by_name(parts), both.rows.changed_by(matching))
    result.rest = result.rest or NOTHING  # it may have dropped the keys of either side
    return result.in_polars()
