"""Frames that are put together."""

from dataclasses import replace

from drift_watch.lineage.flows import NOTHING, by_name, merged, used
from drift_watch.lineage.logic import Flow
from drift_watch.lineage.python import data, operations
from drift_watch.lineage.python.arguments import Call
from drift_watch.lineage.python.data import Frame, Rows, Series
from drift_watch.lineage.python.names import names_in
from drift_watch.lineage.python.operations import combined, digested, is_data
from drift_watch.lineage.python.pandas.series import is_column_for
from drift_watch.lineage.python.values import GAP, Value, parts_of

MERGE = "right how on * left_on right_on left_index right_index suffixes validate sort indicator"


def merge(left: Frame, call: Call) -> Frame:
    right, line, on = frame_of(call.get("right"), call.line), call.line, call.get("on")
    keys = [call.get("left_on") or on, call.get("right_on") or on]
    matching = NOTHING
    by_index = call.flag("left_index", False) or call.flag("right_index", False)
    if keys == [None, None] and not by_index:
        is_cross = call.get("how") == "cross"
        keys = [[] if is_cross else _shared(left, right)] * 2
        if not is_cross:
            matching = used((left.rest or NOTHING) | (right.rest or NOTHING), "join", line)
    matching |= _key_flow(left, keys[0], line) | _key_flow(right, keys[1], line)
    shared = set[str]()
    if not is_data(keys):
        pairs = zip(*(names_in(key or [], line) for key in keys), strict=False)
        shared = {a.casefold() for a, b in pairs if a == b}
    suffixes = call.get("suffixes", ["_x", "_y"])
    result = _joined(left, right, shared, suffixes, call).kept_by(matching)
    # A key that is a level of the index, or that is given as values, may become a column.
    if is_data(keys) or left.rows.index or right.rows.index:
        result.rest = result.rest or NOTHING
    if indicator := call.get("indicator"):
        name = "_merge" if indicator is True else names_in(indicator, line)[0]
        result = result.with_column(name, NOTHING)
    if None not in keys:
        result.rows = replace(result.rows, given=data.OWN_INDEX)
    return result


def join(left: Frame, call: Call) -> Frame:
    right, line, on = frame_of(call.get("other"), call.line), call.line, call.get("on")
    if on is not None and not right.rows.index:  # in Polars and Spark, `on` names columns of both
        raise call.refusal("a DataFrame whose index is unknown")
    matching = _key_flow(left, on, line) | _key_flow(right, None, line)
    suffixes = [call.get("lsuffix", ""), call.get("rsuffix", "")]
    return _joined(left, right, set(), suffixes, call).kept_by(matching)


def concat(call: Call) -> Value:
    given, line = call.get("objs"), call.line
    if not isinstance(given, list) or not (parts := [part for part in given if part is not GAP]):
        raise call.refusal("something other than a list of DataFrames")
    if not call.is_by_columns and all(isinstance(part, Series) for part in parts):
        return operations.with_its_index(parts, line)
    frames = [frame_of(part, line) for part in parts]
    result = data.stacked(frames)
    rows = result.rows
    if call.is_by_columns:
        meeting = rows.alignment | data.lined_up(frame.rows for frame in frames)
        result.rows = rows.changed_by(used(meeting, "join", line))
        if call.flag("ignore_index", False):  # it numbers the columns
            return Frame({}, result.rows, rest=used(result.every_column, "select", line))
    return result


def constructed(call: Call) -> Frame:
    """`pd.DataFrame(...)`"""
    given, line = call.get("data"), call.line
    if call.keywords.keys() == {"data"} and isinstance(given, Frame):
        return given.view()
    if call.keywords.keys() == {"data"} and isinstance(given, dict):
        rows = combined(given.values(), line).rows
        flows = {name: combined([given[name]], line).flow for name in names_in(list(given), line)}
        if any(isinstance(value, list | dict) and is_data(value) for value in given.values()):
            rows = digested([Series(NOTHING, rows)], "select", line).rows
        return Frame(by_name({n.casefold(): flow} for n, flow in flows.items()), rows)
    if not call.values:
        return Frame({}, Rows())
    result = operations.with_its_index(call.values, line)
    bases = (part.base for part in parts_of([given]) if isinstance(part, Series))
    return Frame({}, result.rows, rest=result.flow, base=next(filter(None, bases), None))


def frame_of(value: Value, line: int) -> Frame:
    if isinstance(value, Frame):
        return value
    if isinstance(value, Series):
        columns = {value.name: value.flow} if value.name else {}
        return Frame(columns, value.rows, rest=None if value.name else value.flow)
    raise operations.unusable(next(parts_of([value]), value), line)


def _shared(left: Frame, right: Frame) -> list[str]:
    """Where one side's columns are not all known, it may have any of the other's."""
    return [
        one.spelt.get(name, name)
        for one, other in ((left, right), (right, left))
        for name in one.columns
        if name in other.columns or other.rest is not None
    ]


def _key_flow(frame: Frame, key: Value, line: int) -> Flow:
    """Without a key it is the index."""
    if key is None:
        return used(frame.rows.levels | frame.rows.order, "join", line)
    return merged(
        used(part.aligned_to(frame.rows), "join", 0)
        if isinstance(part, Series) and is_column_for(frame, part)
        else frame.uses(names_in(part, line), "join", line)
        for part in (key if isinstance(key, list) else [key])
    )


def _joined(left: Frame, right: Frame, shared: set[str], suffixes: Value, call: Call) -> Frame:
    if not isinstance(suffixes, list) or len(suffixes) != 2:
        raise call.refusal("an unknown value for suffixes")
    result, parts = data.stacked([left, right]), []
    for one, other, suffix in ((left, right, suffixes[0]), (right, left, suffixes[1])):
        [ending] = names_in(suffix or "", call.line)
        for name, flow in one.columns.items():
            clashes = name in other.columns and name not in shared
            may_clash = other.rest is not None and name not in shared
            # Names that clash here may differ in case, and so not clash for pandas. And a frame
            # whose columns are not all known may lack one that it seems to have.
            is_sure = clashes and one.spelt.get(name, name) == other.spelt.get(name, name)
            parts += [] if is_sure and result.rest is None else [{name: flow}]
            parts += [{name + ending.casefold(): flow}] if clashes or may_clash else []
    return result.but(by_name(parts), data.any_rows([left.rows, right.rows]))
