"""What pandas does with a column. A method that is not here makes the asset assumed."""

from collections.abc import Callable
from dataclasses import replace

from drift_watch.lineage.flows import NOTHING, merged, mixed, used
from drift_watch.lineage.logic import Move
from drift_watch.lineage.python import operations
from drift_watch.lineage.python.arguments import Call
from drift_watch.lineage.python.data import Frame, Labels, Rows, Series
from drift_watch.lineage.python.known import PLAIN_METHODS, words
from drift_watch.lineage.python.names import is_plain_text, names_in, texts_among
from drift_watch.lineage.python.values import Function, Value, lost, parts_of

_RESPELLINGS = words("upper lower casefold title strip lstrip rstrip")
# Each row of the result depends on that row alone.
_ROW_BY_ROW = _RESPELLINGS | words(
    """add sub subtract mul multiply div divide truediv floordiv mod pow radd rsub rmul rdiv abs
    ceil floor round clip eq ne ge gt le lt between isin isna isnull notna notnull fillna replace
    where mask case_when combine_first map apply copy astype convert_dtypes infer_objects to_period
    total_seconds day_name month_name normalize strftime tz_convert tz_localize isocalendar contains
    startswith endswith len slice split zfill extract match fullmatch pad removeprefix removesuffix
    capitalize"""
)
TESTS = words(
    """all any between contains duplicated endswith eq fullmatch ge gt le lt match ne notna notnull
    startswith"""
)
AGGREGATES = words("count size nunique sum prod mean median quantile min max std var sem all any")
# The result may depend on all rows and their order...
_KEEP_THE_INDEX = words(
    """apply transform argsort bfill ffill fillna replace cumsum cumprod cummax cummin diff
    drop_duplicates dropna duplicated ewm expanding explode head tail nlargest nsmallest pct_change
    rank repeat sample shift sort_values get_dummies set_categories add_categories rename_categories
    reorder_categories cat squeeze to_timestamp"""
)
_OF_ALL_ROWS = AGGREGATES.union(
    _KEEP_THE_INDEX,
    words(
        """agg aggregate argmax argmin corr cov describe factorize item kurt skew mode
        to_list tolist to_numpy unique value_counts flatten ravel"""
    ),
)
# ...and that of these on the index too.
_OF_LABELS = words(
    """asfreq drop first last get get_level_values groupby idxmax idxmin interpolate items keys
    reindex rename rename_axis resample rolling sort_index to_dict to_json to_markdown to_series
    to_string unstack"""
)
METHODS = _ROW_BY_ROW | _OF_ALL_ROWS | _OF_LABELS | PLAIN_METHODS  # it may be one value
_WINDOWS = words("rolling expanding ewm groupby")
_CALL_BY_NAME = words("agg aggregate apply transform")
_NAMES_OF_VALUES = (_ROW_BY_ROW | _OF_ALL_ROWS | words("first last cumcount")) - _CALL_BY_NAME
_MAY_GIVE_A_FRAME = words("apply extract split isocalendar")
_LOOK_UP = words("map isin replace")
_OF_THE_INDEX = words("level freq")  # keywords
_ARE_FOR_ALL_ROWS = _OF_THE_INDEX | words("method limit axis by_row")
_SHARE_CELLS = words("head tail rename squeeze to_numpy ravel reshape astype copy")
_PARTS_OF_TIME = words(
    """year quarter month week weekofyear day date time hour minute second nanosecond days dayofweek
    weekday day_of_week dayofyear day_of_year days_in_month daysinmonth start_time end_time
    is_leap_year is_month_end is_month_start is_quarter_end is_quarter_start is_year_end
    is_year_start"""
)
_OF_VALUES = PLAIN_METHODS | words(  # attributes that do not read the index
    """array categories dtype dtypes empty hasnans iat is_monotonic_decreasing
    is_monotonic_increasing is_unique left mid name ndim right shape size tz value values"""
)


class _Window(Series):
    """A column whose aggregates give a value for each row or group."""


def attribute(series: Series, name: str, line: int) -> Value:
    if name in ("str", "loc", "iloc"):
        return series
    if name == "dt" or name in _PARTS_OF_TIME:
        return operations.combined([series], line)
    if name in ("cat", "codes", "components"):
        return operations.with_its_index([series], line)
    if name == "index":
        return Labels.of(series.rows, line)
    if series.rows.levels and name not in _OF_VALUES:  # as `.at` and `.axes`, or a label itself
        raise lost(f"uses .{name} of a column, which may read its index", line)
    return replace(operations.digested([series], "select", line), base=series.base)


def method(series: Series, name: str, call: Call) -> Value:
    first, line = next(iter(call.arguments), None), call.line
    if call.keywords.keys() & {"out", "buf", "path_or_buf"}:
        raise call.refusal("an output argument")
    if name in _RESPELLINGS and not call.values:
        return through(series, getattr(str, name))
    if name == "isin" and (choices := texts_among(first)) is not None:
        return through(series, lambda value: value in choices)
    if name in ("isna", "isnull", "notna", "notnull"):
        return is_missing(series)
    if name in ("reset_index", "to_frame"):
        return _as_frame(series, name, call)
    if name == "rename" and isinstance(first, str) and is_plain_text(first):
        return replace(series, name=first.casefold())
    if name == "pipe":
        return call.reader.apply(first, line, series, *call.arguments[1:], **call.keywords)
    if name not in METHODS:
        raise call.refusal()
    is_by_row = name in _ROW_BY_ROW and not call.keywords.keys() & _ARE_FOR_ALL_ROWS
    is_by_row &= not (name == "apply" and isinstance(first, str))  # that names any method
    others = [part for part in parts_of(call.values) if isinstance(part, Series)]
    given = operations.combined([series, *others], line)
    if not is_by_row:
        given = operations.many_values([given], line)
    elif name in ("map", "apply"):
        given = replace(given, is_one=not others)
    arguments = call.results(call.values, given)
    if name in _LOOK_UP and not isinstance(first, Function):  # its argument is not lined up with it
        found = operations.digested([arguments], "select", line).flow
        keys = used(merged(one.rows.levels for one in others if name != "isin"), "join", line)
        arguments = Series(found | keys, series.rows, is_one=series.is_one)
    result = operations.combined([series, arguments], line)
    base = series.base if name in _SHARE_CELLS else None
    if is_by_row:
        keeps_name = not others and name not in _MAY_GIVE_A_FRAME
        return replace(result, name=series.name if keeps_name else None, base=base)
    if name in ("idxmax", "idxmin"):
        return Labels.chosen(operations.digested([result], "aggregate", line), series.rows, line)
    by = call.get("window", call.get("by", first))
    is_by_place = name in ("rolling", "groupby") and isinstance(by, int | Series)
    reads_labels = name in _OF_LABELS and not is_by_place
    reads_labels |= bool(call.keywords.keys() & _OF_THE_INDEX)
    if name in _CALL_BY_NAME:
        reads_labels |= aggregates_labels(call.values)
    labels = Labels.of(series.rows, line) if reads_labels else None
    flow = operations.digested([result, labels], "aggregate", line).flow
    is_window = name in _WINDOWS
    keeps_index = is_window or name in _KEEP_THE_INDEX or isinstance(series, _Window)
    keeps_index |= hasattr(str, name) and name not in AGGREGATES  # those of `.str`
    rows = Rows(flow, given=series.rows.given if keeps_index else {})
    return (_Window if is_window else Series)(flow, rows, base=base, is_one=series.is_one)


def aggregates_labels(how: Value) -> bool:
    """Whether the functions that an aggregate is given, or their names, may read the index."""
    if isinstance(how, list | dict):
        return any(map(aggregates_labels, how.values() if isinstance(how, dict) else how))
    if isinstance(how, str):
        return how not in _NAMES_OF_VALUES
    return operations.may_read_index(how)


def through(series: Series, function: Callable[[str], str | bool]) -> Series:
    """Leave out the moves to which `function` gives the same result."""
    flow = set()
    for mention in series.flow:
        if not (texts := mention.move and mention.move.texts):
            flow.add(mention._replace(move=None))
            continue
        old, new = map(function, texts)
        if old != new:
            move = Move.of(old, new) if isinstance(old, str) and isinstance(new, str) else None
            flow.add(mention._replace(move=move))
    return Series(frozenset(flow), series.rows, series.name, is_one=series.is_one)


def is_missing(series: Series) -> Series:
    """One text that turned into another is no more missing than it was."""
    return through(series, lambda _: True)


def _as_frame(series: Series, method: str, call: Call) -> Value:
    call = call.named("name" if method == "to_frame" else "* name drop")
    if call.flag("drop", False):
        flow = operations.digested([series], "select", call.line).flow
        return Series(flow, Rows(flow), base=series.base)
    name = call.get("name", series.name)
    # After a step that is not followed closely, the index may have unknown levels.
    rest = NOTHING if "name" in call.keywords else used(series.flow, "select", call.line)
    frame = Frame({}, series.rows, rest=NOTHING if series.name else rest)
    if method == "reset_index":
        frame = frame.but(series.rows.index, series.rows.indexed_by({}))
        frame.rest = merged([frame.rest or NOTHING, *series.rows.given.values()])
    if name is not None:
        [name] = names_in(name, call.line)
        flow = series.flow | frame.columns.get(name.casefold(), NOTHING)
        frame = frame.with_column(name, flow)
    return replace(frame, base=series.base)


def is_lookup(key: Value) -> bool:
    """Whether it matters what the labels of an index hold. It does not to a mask."""
    if not isinstance(key, Series) or isinstance(key, Labels):
        return not isinstance(key, Labels)
    return not key.rows.given or bool(key.is_one and key.rows.levels)


def as_mask(value: Value) -> Value:
    return replace(value, is_mask=True) if isinstance(value, Series) else value


def may_be_labels(key: Value) -> bool:
    """In `.loc`, a column that is not seen to be a mask may be looked up in the index."""
    is_mask = isinstance(key, Series) and key.is_mask and not key.is_one
    return not (is_mask or isinstance(key, Labels))


def is_column_for(frame: Frame, key: Series) -> bool:
    """Whether it has a value for each row. Other data could be the name of a column."""
    return key.rows is frame.rows or not is_lookup(key)


def refuse_printed_index(values: list[Value], line: int) -> None:
    columns = (part for part in parts_of(values) if isinstance(part, Series))
    if any(c.rows.levels and not (c.is_one or isinstance(c, Labels)) for c in columns):
        raise lost("converts an entire column to one string, which includes its index", line)


def is_counted(key: Value) -> bool:
    return isinstance(key, slice) and all(isinstance(n, int | None) for n in (key.start, key.stop))


def filtered(series: Series, key: Value, line: int, *, indexer: str) -> Series:
    """`series[key]`, where the key may be a mask, a label or a position."""
    by_position = indexer in ("iloc", "str") or (is_counted(key) and indexer != "loc")
    is_label = not by_position and may_be_labels(key)
    key = key.places if isinstance(key, Labels) and not by_position else key
    is_one = isinstance(key, str | int) and indexer != "str"
    labels = Labels.of(series.rows, line) if is_label else Series(NOTHING, series.rows)
    meeting = key.aligned_to(series.rows) if isinstance(key, Series) else NOTHING
    chosen = operations.digested([labels, key, Series(meeting, Rows())], "filter", line).flow
    rows = Rows(series.rows.flow | chosen) if is_one else series.rows.changed_by(chosen)
    return Series(mixed(series.flow), rows, series.name, series.base, series.is_one)
