"""What pandas does with a frame. A method or an argument that is not here makes it assumed."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache

from drift_watch.lineage.flows import NOTHING, by_name, merged, mixed, used
from drift_watch.lineage.logic import Flow
from drift_watch.lineage.python.arguments import Call
from drift_watch.lineage.python.data import Frame, Labels, Rows, Series, any_rows
from drift_watch.lineage.python.known import words
from drift_watch.lineage.python.names import line_of, name_in, names_in, texts_among
from drift_watch.lineage.python.operations import combined, digested, is_data, series_in
from drift_watch.lineage.python.pandas import groups, joins, series
from drift_watch.lineage.python.values import UNKNOWN, Function, Value, lost, not_understood

EVERY_ROW = slice(None)
CELL_BY_CELL = {
    "astype": "dtype * errors",
    "round": "decimals",
    "fillna": "value",
    "replace": "to_replace value * regex",
    "clip": "lower upper",
    **dict.fromkeys(words("abs isna notna isnull notnull convert_dtypes infer_objects"), ""),
}
_DIGESTS = {
    "to_dict": "orient * index",
    "to_numpy": "dtype",
    "value_counts": "subset * normalize sort ascending dropna",
    **dict.fromkeys(words("to_markdown to_string to_html"), "* index"),
}


def method(frame: Frame, name: str, call: Call) -> Value:
    line = call.line
    if name in CELL_BY_CELL:
        given = combined(call.named(CELL_BY_CELL[name]).values, line)
        flow = given.aligned_to(frame.rows) if is_data(call.values) else NOTHING
        result = frame.but({c: mixed(own) | flow for c, own in frame.columns.items()})
        result.rest = None if frame.rest is None else mixed(frame.rest) | flow
        return result
    if name in series.AGGREGATES or name in _DIGESTS:
        call = call.named(_DIGESTS.get(name, "q * axis skipna numeric_only min_count dropna ddof"))
        values = [frame.as_series(line), *call.values]
        if name.startswith("to_") and name != "to_numpy" and call.get("orient") != "records":
            values.append(frame.labels(line))
        return combined(values, line) if call.is_by_columns else digested(values, "aggregate", line)
    if name == "pipe":
        function, *others = call.arguments
        return call.reader.apply(function, line, frame, *others, **call.keywords)
    if name == "assign" and not call.arguments:
        frame = frame.but()
        for column, value in call.keywords.items():
            frame = with_value(frame, column, call.reader.given_to(frame, value, line), line)
        return frame
    if name not in _METHODS:
        raise call.refusal()
    work, signature = _METHODS[name]
    return work(frame, call.named(signature))


def attribute(frame: Frame, name: str, line: int) -> Value:
    if name in ("columns", "ndim"):  # names that are not known may have been made from data
        return digested([Series(frame.rest, Rows())], "select", line) if frame.rest else UNKNOWN
    if name in ("shape", "empty", "size"):
        return size_of(frame.rows)
    if name == "index":
        return frame.labels(line)
    if name in ("values", "dtypes"):
        return replace(digested([frame.as_series(line)], "select", line), base=frame.base or frame)
    if name == "name" and frame.is_row:
        return frame.labels(line)
    if name in attributes():
        raise not_understood(f"uses .{name}", line)
    return frame.column(name, line)


@cache
def attributes() -> set[str]:
    """The names that are not columns'. A row is read as its frame is, so a row's count too."""
    import pandas as pd

    return {*dir(pd.DataFrame), *dir(pd.Series)} - {"name"}


def size_of(rows: Rows) -> Series:
    return Series(rows.flow, Rows())


def item(frame: Frame, key: Value, line: int) -> Value:
    """`frame[key]`"""
    if isinstance(key, Series):
        return where(frame, key, line)
    if isinstance(key, slice):
        labels = None if series.is_counted(key) else frame.labels(line)
        return by_position(frame, [key, labels], line)
    if isinstance(key, list):
        columns = (
            {name.casefold(): used(frame.flow_of(name, line), "select", line_of(name, line))}
            for name in names_in(key, line)
        )
        return Frame(by_name(columns), frame.rows, spelt=dict(frame.spelt))
    name = name_in(key, line)
    return frame.column(name, line_of(name, line))


def located(frame: Frame, rows: Value, columns: Value, line: int) -> Value:
    """`frame.loc[rows, columns]`"""
    is_label = not isinstance(rows, Series | slice)
    if is_label and columns != EVERY_ROW and len(frame.rows.index) > 1:
        raise lost("looks up a label in a MultiIndex", line)
    if rows != EVERY_ROW:
        # A column may hold labels rather than a mask, and those can depend on the order.
        kept = where(frame, _as_key(rows), line).rows.changed_by(frame.rows.order)
        frame = frame.but(rows=kept) if isinstance(rows, Series) else frame.view(kept)
    if columns == EVERY_ROW:
        return frame.view() if rows == EVERY_ROW else frame
    return item(frame, columns if isinstance(columns, list) else names_in(columns, line)[0], line)


def where(frame: Frame, mask: Value, line: int) -> Frame:
    """A mask, or else labels of the index."""
    return frame.kept_by(used(_chosen(frame, mask, line), "filter", 0))


def _as_key(key: Value) -> Value:
    """For `where`: what is not seen to be a mask is taken for labels."""
    return [key] if series.may_be_labels(key) else key


def _chosen(frame: Frame, mask: Value, line: int) -> Flow:
    rows = frame.rows
    if isinstance(mask, Labels):  # if they are its own, it does not matter what they hold
        mask = mask.places
    if isinstance(mask, Series):
        return mask.aligned_to(rows) | merged(rows.index.values())
    return used(digested([mask, Labels.of(rows, line)], "filter", line).flow, "filter", line)


def with_value(frame: Frame, key: Value, value: Value, line: int, rows: Value = EVERY_ROW) -> Frame:
    """`frame[key] = value`, or `frame.loc[rows, key] = value`."""
    if isinstance(value, Frame):
        value = value.as_series(line)
    column = value if isinstance(value, Series) else combined([value], line)
    flow = column.aligned_to(frame.rows) if is_data(value) else NOTHING
    if not isinstance(value, Series | str | int | float | None):  # lined up by position or label
        flow |= frame.rows.alignment - frame.rows.flow
    may_be_emptier = column.rows.given and (frame.base or frame.rows.flow - column.rows.flow)
    if not frame.rows.flow:  # an empty frame takes on the rows that it is given
        frame = frame.but(rows=any_rows([frame.rows, column.rows]))
    elif may_be_emptier and column.rows is not frame.rows:
        frame = frame.kept_by(column.rows.flow)
    chosen = NOTHING if rows == EVERY_ROW else _chosen(frame, _as_key(rows), line)
    for name in names_in(key, line):
        own = flow
        if rows != EVERY_ROW:
            own = mixed(flow | frame.columns.get(name.casefold(), NOTHING) | chosen)
        frame = frame.with_column(name, used(own, "select", line))
    # A label that it does not have adds a row.
    is_mask = not series.may_be_labels(rows)
    is_mask = is_mask and all(part.rows is frame.rows for part in series_in([rows], line))
    return frame if is_mask or not chosen else frame.kept_by(chosen)


def relabelled(frame: Frame, names: Value, line: int) -> Frame:
    """`frame.columns = names`. Each may be any old column, and is most likely that of its place."""
    result, texts = with_unknown_names(frame, line), texts_among(names)
    if isinstance(names, list) and texts and frame.rest is None:
        result.columns = by_name(
            {name.casefold(): flow}
            for name, flow in zip(names_in(names, line), frame.columns.values(), strict=False)
        )
    return result


def with_unknown_names(frame: Frame, line: int) -> Frame:
    rest = frame.as_series(line).flow
    return Frame({}, frame.rows, rest=rest, is_polars=frame.is_polars, is_whole=frame.is_whole)


def by_position(frame: Frame, arguments: list[Value], line: int) -> Frame:
    chosen = digested(arguments, "rank", line).flow | frame.rows.order
    return frame.view(frame.rows.changed_by(chosen))


def renamed(frame: Frame, call: Call) -> Frame:
    if "mapper" in call.keywords and not call.is_by_columns:
        raise call.refusal("new index labels")
    mapping = call.get("mapper", call.get("columns"))
    if not isinstance(mapping, dict) or texts_among([*mapping, *mapping.values()]) is None:
        call.decide_by(call.results(mapping, Series(NOTHING, Rows())))
        return with_unknown_names(frame, call.line)
    gone = {old.casefold() for old in mapping if frame.spells(old)}
    kept = {name: flow for name, flow in frame.columns.items() if name not in gone}
    made = [
        {new.casefold(): frame.but().column(old, line_of(new, call.line)).flow}
        for old, new in mapping.items()
        if old.casefold() in frame.columns
    ]
    columns = by_name([kept, *made])
    # They keep their places, by which SQL may take them.
    places = {old.casefold(): new.casefold() for old, new in mapping.items()}
    order = [places[name] if name in gone else name for name in frame.columns]
    result = frame.but({name: columns[name] for name in (*order, *columns)})
    for new in mapping.values():
        if new.casefold() in kept and not frame.spells(new):  # two that differ only in case
            result.rest = result.columns[new.casefold()] | (result.rest or NOTHING)
        result.spelt[new.casefold()] = new
    return result


def dropped(frame: Frame, call: Call) -> Frame:
    labels = call.get("labels")
    columns = call.get("columns", labels if call.is_by_columns else None)
    rows = call.get("index", None if call.is_by_columns else labels)
    if rows is not None:
        frame = where(frame, _as_key(rows), call.line)
    names = [] if columns is None else names_in(texts_among(columns) or columns, call.line)
    must_be_there = call.get("errors", "raise") == "raise"
    unspelt = {name for name in names if must_be_there and name.casefold() not in frame.spelt}
    gone = {name.casefold() for name in names if name in unspelt or frame.spells(name)}
    return frame.but({name: flow for name, flow in frame.columns.items() if name not in gone})


def _extremes(frame: Frame, call: Call) -> Frame:
    keys = frame.uses(names_in(call.get("columns"), call.line), "rank", call.line)
    return frame.kept_by(keys | frame.rows.order)


def _explode(frame: Frame, call: Call) -> Frame:
    return frame.kept_by(frame.uses(names_in(call.get("column"), call.line), "expand", call.line))


def _first_rows(frame: Frame, call: Call) -> Frame:
    return by_position(frame, [], call.line)


def _dropna(frame: Frame, call: Call) -> Frame:
    gaps = {
        c: series.is_missing(Series(flow, frame.rows)).flow for c, flow in frame.columns.items()
    }
    return frame.kept_by(frame.but(gaps).uses(call.names("subset"), "filter", call.line))


def _repeats(frame: Frame, call: Call) -> Flow:
    return frame.uses(call.names("subset"), "deduplicate", call.line) | frame.rows.order


def _ordered_by(frame: Frame, flow: Flow) -> Frame:
    return frame.but(rows=replace(frame.rows, order=frame.rows.order | mixed(flow)))


def _sorted(frame: Frame, call: Call) -> Frame:
    keys = frame.uses(names_in(call.get("by"), call.line), "rank", call.line)
    if "key" in call.keywords:
        made = call.results(call.get("key"), Series(keys, frame.rows))
        keys |= digested([made], "rank", call.line).flow - frame.rows.flow
    return _ordered_by(frame, keys)


def _reset_index(frame: Frame, call: Call) -> Frame:
    rows = frame.rows.indexed_by({})
    if call.flag("drop", False):
        return frame.but(rows=rows)
    levels, possible = frame.rows.index or {"index": rows.order}, frame.rows.possible_levels
    result = frame.but(by_name([levels, possible | frame.columns]), rows)
    if frame.rest or "" in frame.rows.index:  # it may have a level whose name is not known
        result.rest = frame.rows.levels | (frame.rest or NOTHING)
    elif frame.rows.given.keys() - {""}:  # it may lack any of those, or have others
        result.rest = NOTHING
    return result


def _set_index(frame: Frame, call: Call) -> Frame:
    names = names_in(call.get("keys"), call.line)
    index = by_name({name.casefold(): frame.column(name, call.line).flow} for name in names)
    is_moved = call.flag("drop", True)
    columns = {n: flow for n, flow in frame.columns.items() if not (is_moved and n in index)}
    return frame.but(columns, frame.rows.indexed_by(index))


def _apply(frame: Frame, call: Call) -> Value:
    function = call.get("func")
    if not call.is_by_columns:
        raise call.refusal("a function for each column")
    if not isinstance(function, Function):
        labels = frame.labels(call.line) if series.aggregates_labels(function) else None
        return combined([frame.as_series(call.line), function, labels], call.line)
    row = replace(frame.but(), is_row=True)  # it is read as its frame is
    result = call.reader.repeat(function, call.line, row)
    return combined([Series(NOTHING, frame.rows), result], call.line)


def _get(frame: Frame, call: Call) -> Value:
    name = name_in(call.get("key"), call.line)
    column = replace(frame.but().column(name, call.line), is_one=frame.is_row)
    return replace(combined([column, call.get("default")], call.line), base=frame.base or frame)


_METHODS: dict[str, tuple[Callable[[Frame, Call], Value], str]] = {
    "add_prefix": (lambda frame, call: with_unknown_names(frame, call.line), "prefix"),
    "add_suffix": (lambda frame, call: with_unknown_names(frame, call.line), "suffix"),
    "apply": (_apply, "func axis"),
    "copy": (lambda frame, call: frame.but() if call.flag("deep", True) else frame.view(), "deep"),
    "drop": (dropped, "labels * columns index axis errors"),
    "drop_duplicates": (
        lambda frame, call: frame.kept_by(_repeats(frame, call)),
        "subset keep * ignore_index",
    ),
    "dropna": (_dropna, "* subset how thresh ignore_index"),
    "duplicated": (
        lambda frame, call: Series(mixed(_repeats(frame, call)), frame.rows),
        "subset keep",
    ),
    "explode": (_explode, "column ignore_index"),
    "get": (_get, "key default"),
    "groupby": (groups.grouped, "by * as_index sort dropna observed group_keys"),
    "head": (_first_rows, "n"),
    "join": (joins.join, "other * on how lsuffix rsuffix validate sort"),
    "merge": (joins.merge, joins.MERGE),
    "nlargest": (_extremes, "n columns keep"),
    "nsmallest": (_extremes, "n columns keep"),
    "pivot_table": (groups.pivot_table, "* values index columns aggfunc fill_value observed"),
    "rename": (renamed, "mapper * columns axis errors"),
    "resample": (groups.resampled, "rule * on closed label"),
    "reset_index": (_reset_index, "* drop"),
    "sample": (_first_rows, "n * frac random_state"),
    "set_index": (_set_index, "keys * drop verify_integrity"),
    "sort_index": (
        lambda frame, call: _ordered_by(frame, used(frame.rows.levels, "rank", call.line)),
        "* ascending level kind",
    ),
    "sort_values": (_sorted, "by * ascending na_position kind ignore_index key"),
    "tail": (_first_rows, "n"),
}
METHODS = frozenset({*_METHODS, *CELL_BY_CELL, *_DIGESTS, *series.AGGREGATES, "assign"})
