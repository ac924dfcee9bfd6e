"""`groupby`, and what follows it."""

from dataclasses import replace

from drift_watch.lineage.flows import NOTHING, by_name, merged, mixed, used
from drift_watch.lineage.logic import Flow
from drift_watch.lineage.python.arguments import Call
from drift_watch.lineage.python.data import Frame, Grouped, Labels, Rows, Series
from drift_watch.lineage.python.known import words
from drift_watch.lineage.python.names import line_of, names_in
from drift_watch.lineage.python.operations import digested, many_values
from drift_watch.lineage.python.pandas.series import AGGREGATES, aggregates_labels, is_column_for
from drift_watch.lineage.python.values import Outside, Value, lost, not_understood

# The flow of each column, and that of the columns which are not known.
_Flows = tuple[dict[str, Flow], Flow | None]
_FIND_LABELS = words("idxmax idxmin")
_PICKS = _FIND_LABELS | words("first last unique")  # one value a group, by order or label
_KEEP_EACH_ROW = words(
    "transform shift diff rank cumsum cummax cummin cumcount ffill bfill pct_change ngroup"
)
_KEEP_THE_COLUMNS = AGGREGATES | _PICKS | _KEEP_EACH_ROW | words("skew kurt cumprod")
_ATTRIBUTES = words("obj keys groups indices ngroups ndim dtypes plot nth")


def grouped(frame: Frame, call: Call) -> Grouped:
    by = call.get("by")
    named = [k.casefold() for k in (by if isinstance(by, list) else [by]) if isinstance(k, str)]
    return Grouped(frame, _keys(frame, by, call.line), call.flag("as_index", True), named)


def resampled(frame: Frame, call: Call) -> Grouped:
    if on := call.get("on"):
        return grouped(frame, replace(call, keywords={"by": on}))
    levels = frame.rows.index or {"": frame.rows.levels}
    return Grouped(frame, {n: used(f, "group", call.line) for n, f in levels.items()}, True, [])


def _keys(frame: Frame, by: Value, line: int) -> dict[str, Flow]:
    keys = []
    for key in by if isinstance(by, list) else [by]:
        if isinstance(key, Series) and is_column_for(frame, key):
            keys.append({key.name or "": used(key.aligned_to(frame.rows), "group", line)})
        else:
            [name] = names_in(key, line)
            keys.append({name.casefold(): frame.uses([name], "group", line)})
    return by_name(keys)


def attribute(group: Grouped, name: str, line: int) -> Grouped:
    if name in _ATTRIBUTES or name.startswith("_") or group.chosen:
        raise not_understood(f"uses .{name} of a groupby", line)
    return chosen(group, name, line)


def chosen(group: Grouped, key: Value, line: int) -> Grouped:
    names = names_in(key, line)
    return replace(group, chosen=names if isinstance(key, list) else names[0])


def method(group: Grouped, name: str, call: Call) -> Value:
    frame, keys = group.frame, merged(group.keys.values())
    if name in ("head", "tail", "nth") and group.chosen is None:
        call.named("n")
        return frame.kept_by(keys | frame.rows.order)
    if name not in ("agg", "aggregate") and call.keywords.keys() & {"axis", "freq"}:
        raise call.refusal("the argument axis or freq")
    if name in _KEEP_EACH_ROW:
        return _for_each_row(group, name, call)
    is_series = isinstance(group.chosen, str) or name == "size"
    rest: Flow | None = None
    if name == "size":
        values = {"size": NOTHING}
    elif name in AGGREGATES or name in _PICKS:
        values, rest = _measured(group, name, call.values, call)
    elif name in ("agg", "aggregate"):
        values, rest = _aggregated(group, call)
        how = next(iter(call.arguments), call.get("func"))
        is_series &= not isinstance(how, list | dict | None)
    else:
        raise call.refusal()
    index = group.keys if group.as_index else {}
    rows = Rows(frame.rows.flow | keys, frame.rows.order).indexed_by(index)
    if is_series and group.as_index:
        column = None if name == "size" else next(iter(values))
        if name in _FIND_LABELS:
            choice = _measure(frame, names_in(group.chosen, call.line), "first", call.values, call)
            return Labels.chosen(Series(choice, rows, column), frame.rows, call.line)
        return Series(merged(values.values()), rows, column)
    return Frame(by_name([{} if group.as_index else group.keys, values]), rows, rest)


def _for_each_row(group: Grouped, name: str, call: Call) -> Value:
    rows = group.frame.rows
    shared = mixed(merged(group.keys.values())) | rows.alignment
    if name in ("ffill", "bfill") and not group.named:  # after `resample`, a row for each period
        rows = rows.changed_by(shared)
    if name in ("cumcount", "ngroup"):
        call.named("ascending")
        return Series(shared, rows)
    how, *others = call.values if name == "transform" else [name, *call.values]
    values, rest = _measured(group, how, others, call)
    if isinstance(group.chosen, str):
        return Series(merged(values.values()) | shared, rows)
    if name == "shift" and any(isinstance(value, list) for value in others):  # names for each
        return Frame({}, rows, merged([*values.values(), shared, rest or NOTHING]))
    flows = {column: flow | shared for column, flow in values.items()}
    return Frame(flows, rows, None if rest is None else rest | shared)


def _aggregated(group: Grouped, call: Call) -> _Flows:
    frame, line = group.frame, call.line
    if call.arguments or "func" in call.keywords:
        how = call.named("func * numeric_only").get("func")
        if isinstance(how, dict):
            names = names_in(list(how), line)
            flows = by_name({n.casefold(): _measure(frame, [n], how[n], [], call)} for n in names)
            has_levels = any(isinstance(one, list) for one in how.values())  # in its columns' names
            return flows, merged(flows.values()) if has_levels else None
        values, rest = _measured(group, how, [], call)
        if isinstance(how, list):  # its columns are named for the functions
            return {}, merged([*values.values(), rest or NOTHING])
        return values, rest
    measures = []
    for name, given in call.keywords.items():
        pair = [group.chosen, given] if isinstance(group.chosen, str) else given
        if not isinstance(pair, list) or len(pair) != 2:
            raise call.refusal(f"the aggregate {name}")
        flow = _measure(frame, names_in([pair[0]], line), pair[1], [], call)
        measures.append({name.casefold(): flow})
    return by_name(measures), None


def _measured(group: Grouped, how: Value, arguments: list[Value], call: Call) -> _Flows:
    frame, line = group.frame, call.line
    others = [frame.spelt.get(name, name) for name in frame.columns if name not in group.named]
    names = others if group.chosen is None else names_in(group.chosen, line)
    is_apart = _name_of(how) in (AGGREGATES | _PICKS | _KEEP_EACH_ROW) - {"transform"}
    flows = (
        {name.casefold(): _measure(frame, [name] if is_apart else names, how, arguments, call)}
        for name in names
    )
    if group.chosen is not None or frame.rest is None:
        return by_name(flows), None
    rest = _measure(frame, [] if is_apart else names, how, arguments, call)
    return by_name(flows), rest | frame.rest


def _measure(frame: Frame, columns: list[str], how: Value, given: list[Value], call: Call) -> Flow:
    line, name = call.line, _name_of(how)
    if isinstance(how, str) and how not in _KEEP_THE_COLUMNS:
        raise lost("aggregates a groupby with a function that drift-watch does not know", line)
    flow = mixed(merged(frame.uses([c], "aggregate", line_of(c, line)) for c in columns))
    if name in AGGREGATES and not given:
        return flow
    labels = frame.labels(line) if aggregates_labels(how) else None
    group = many_values([Series(flow, frame.rows), *given], 0)
    made = digested([call.results([how, *given], group), labels], "aggregate", line)
    return flow | frame.rows.alignment | made.flow


def _name_of(function: Value) -> str:
    if isinstance(function, Outside) and function.is_pure:
        return function.name.rpartition(".")[2]
    return function if isinstance(function, str) else ""


def pivot_table(frame: Frame, call: Call) -> Frame:
    line = call.line
    index = _keys(frame, call.get("index", []), line)
    spread = merged(_keys(frame, call.get("columns", []), line).values())
    cells = frame.uses(call.names("values"), "aggregate", line)
    how = call.results(call.get("aggfunc"), Series(cells, frame.rows))
    labels = frame.labels(line) if aggregates_labels(call.get("aggfunc")) else None
    given = digested([how, call.get("fill_value"), labels], "select", line)
    # A group whose values are all missing gives no row, and no column.
    flow = frame.rows.alignment | merged(index.values()) | spread | cells | given.flow
    call.reader.decide_by(Series(flow, Rows()), line)  # the names of its columns are data
    return Frame({}, Rows(flow).indexed_by(index), rest=NOTHING)
